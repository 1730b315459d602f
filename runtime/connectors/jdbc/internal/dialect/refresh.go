package dialect

import (
	"context"

	"github.com/culvert/culvert/runtime/row"
)

// Refresh replaces the rows of a table with those of a staging table in the same schema.
type Refresh struct {
	Name, Staging Name
	// Columns names the columns that the job loads.
	Columns []string
	// Triggered is set if filling the table may fire triggers.
	Triggered bool
	// Fellows names the tables of the schema that the sink refreshes, this one among them.
	Fellows []string
	// Recreated is nil if the table keeps its definition. Otherwise it is the new one, with its table options.
	Recreated *row.Table
	Options   map[string]string
}

// RetiredSuffix turns the name of a staging table into that of the table which it has replaced.
const RetiredSuffix = "_old"

// Retired is the name under which the old table waits to be dropped.
func (r Refresh) Retired() Name { return Name{r.Staging.Schema, r.Staging.Table + RetiredSuffix} }

// ForeignKey ties the rows of a child table to those of a parent.
type ForeignKey struct {
	Name          string
	Child, Parent Name
	// Columns of the child, and those of the parent that they refer to.
	Columns, Referenced []string
}

// Replacement is refreshes that must take effect together, with the foreign keys from and to their tables.
type Replacement struct {
	// Refreshes has those with triggers first.
	Refreshes   []Refresh
	ForeignKeys []ForeignKey
	// Transact runs work in a transaction that is fenced, and that records the replacement.
	Transact func(work func() error) error
}

// ErrCannotSwap says that a staging table would not be a faithful stand-in, so that the table must be rewritten.
var ErrCannotSwap = Errorf(Refusal, "the table cannot be exchanged for a copy")

// Refresher is the part of a [Conn] that refreshes tables.
type Refresher interface {
	// Definition returns a text that changes whenever a table's columns, constraints or indexes do.
	Definition(ctx context.Context, name Name) (string, error)
	// MayHaveTriggers reports whether the table has triggers or rules, or the user could not see them.
	MayHaveTriggers(ctx context.Context, name Name) (bool, error)
	// Stage makes the empty staging table, which refuses the rows that the table would and is shown to nobody else.
	Stage(ctx context.Context, refresh Refresh) error
	// Rehearse fails, naming the obstacle, if the staging table could not take the table's place. It changes nothing.
	Rehearse(ctx context.Context, refresh Refresh) error
	// Stagings returns the tables of a schema whose names have a prefix.
	Stagings(ctx context.Context, schema, prefix string) ([]string, error)
	// ForeignKeys returns all that the connection can see.
	ForeignKeys(ctx context.Context) ([]ForeignKey, error)

	// HasOlderReaders reports whether a transaction that began before the call may still be reading, after a short
	// wait. If the tables were swapped it would see only part of the new rows.
	HasOlderReaders(ctx context.Context) (bool, error)
	// Seal keeps such readers from seeing part of a staging table.
	Seal(ctx context.Context, staging Name) error
	// Swap puts the staging tables in the tables' places, with their grants, views and foreign keys. It fails with
	// [Contention] rather than keep readers queued behind a long one.
	Swap(ctx context.Context, replacement Replacement) error
	// Rewrite deletes the tables' rows and copies those of the staging tables in. It is slower than Swap, and suits
	// every table that keeps its definition.
	Rewrite(ctx context.Context, replacement Replacement) error
}

// Retirer is a [Refresher] whose Swap cannot drop the old table in the same step.
type Retirer interface {
	// Retire drops it, and leaves the foreign keys that led to it leading to the new one. It is safe to repeat.
	Retire(ctx context.Context, refresh Refresh) error
}

// CopyStaged returns the statement that adds the rows of the staging table to the table.
func (d *Dialect) CopyStaged(refresh Refresh) string {
	columns := d.QuoteAll(refresh.Columns)
	return "INSERT INTO " + d.Table(refresh.Name) + " (" + columns + ") " + d.InsertModifier +
		"SELECT " + columns + " FROM " + d.Table(refresh.Staging)
}

// ExecAll runs statements in order, up to the first that fails.
func ExecAll(ctx context.Context, conn Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// FirstColumn returns the first value of each row of a query.
func FirstColumn(ctx context.Context, conn Conn, sql string, arguments ...Value) ([]string, error) {
	rows, err := conn.Texts(ctx, sql, arguments...)
	values := make([]string, len(rows))
	for i, r := range rows {
		values[i] = r[0]
	}
	return values, err
}

// Narrowed describes a table of only some columns of the relation, with the unique keys that lie within them.
func (r *Relation) Narrowed(catalog string, columns []string) *row.Table {
	table := &row.Table{Catalog: catalog}
	for _, name := range columns {
		if i := r.Index(name); i >= 0 {
			table.Columns = append(table.Columns, r.Columns[i].Column)
		}
	}
	for _, key := range r.UniqueKeys() {
		unique := row.Constraint{Type: row.UniqueKey}
		for _, name := range key {
			if table.Index(name) >= 0 {
				unique.Columns = append(unique.Columns, row.SortedColumn{Name: name})
			}
		}
		if len(unique.Columns) == len(key) {
			table.Constraints = append(table.Constraints, unique)
		}
	}
	return table
}
