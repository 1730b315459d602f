package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// binding fits an upstream table to its destination as the database has it. It is read-only.
type binding struct {
	load dialect.Load
	// redirected is set when the rows go to a staging table, in place of the one that load names.
	redirected bool
	// distinct is set when inserted rows are upserts by a key that a database has kept unique.
	distinct bool
	// counted is set when a loaded column has a sequence.
	counted bool
	// fields are the values of a row, and keyFields those of its key.
	fields, keyFields []field
	// packers, if there are any, has one for each of fields.
	packers []dialect.ColumnEncoder
	// insert is what is done with an inserted row, and update with any other new version of a row.
	insert, update change
}

type field struct {
	column int
	encode dialect.Encoder
	// refusesNull is set where the database would put a value of its own in the place of a null.
	refusesNull bool
}

// change is the way in which the new version of a row reaches a table.
type change struct {
	operation dialect.Operation
	// deletesFirst stands in for an upsert where no unique key could bring one about.
	deletesFirst bool
}

// bind returns the binding of t, and makes it over l if this attempt has none yet.
func (t *target) bind(ctx context.Context, l *link, attempt connector.Attempt) (*binding, error) {
	if t.err != nil {
		return nil, t.err
	}
	if b := t.binding.Load(); b != nil {
		return b, nil
	}
	var b *binding
	err := l.do(ctx, t.database, 1, func(conn dialect.Conn) (err error) {
		if t.statement != "" {
			execute := change{operation: dialect.Execute}
			b = &binding{load: dialect.Load{Name: t.name, Statement: t.statement}, insert: execute, update: execute}
			return b.bindFields(ctx, conn, t.upstream, t.parameters, nil)
		}
		b, err = t.bindTable(ctx, conn, marker{t.database.dialect, t.name.Schema, attempt})
		return err
	})
	if err != nil {
		return nil, err
	}
	t.binding.Store(b)
	return b, nil
}

func (t *target) bindTable(ctx context.Context, conn dialect.Conn, m marker) (*binding, error) {
	holder, err := t.holder(ctx, conn, m)
	if err != nil {
		return nil, err
	}
	b := &binding{redirected: holder != t.name}
	relation, err := conn.Describe(ctx, holder)
	if b.redirected && errors.Is(err, dialect.ErrNoTable) {
		return nil, t.lostStaging(holder.Table)
	}
	if err != nil {
		return nil, err
	}
	b.load = dialect.Load{Name: holder, Bulk: relation.Bulk}
	var columns []int
	var targets []dialect.Column
	for i, column := range t.definition.Columns {
		j := relation.Index(column.Name)
		switch {
		case j < 0:
			return nil, refusef("the table has no column %q; add it, or leave it out with a transform", column.Name)
		case slices.Contains(b.load.Columns, relation.Columns[j].Name):
			return nil, refusef("two columns would be written to %q", relation.Columns[j].Name)
		case relation.Columns[j].Computed && slices.Contains(t.keys, i):
			return nil, refusef("the key %q is a generated column; choose another with primary_keys", column.Name)
		case !relation.Columns[j].Computed:
			columns, targets = append(columns, i), append(targets, relation.Columns[j].Fed(t.upstream, column, t.rounds))
			b.load.Columns = append(b.load.Columns, relation.Columns[j].Name)
		}
	}
	if len(columns) == 0 {
		return nil, refusef("there is no column to write")
	}
	for _, key := range t.keys {
		b.load.Keys = append(b.load.Keys, slices.Index(columns, key))
	}

	b.counted = slices.ContainsFunc(targets, func(column dialect.Column) bool { return column.AutoIncrement })
	b.chooseChanges(t, relation, targets)
	if inspector, ok := conn.(dialect.KeyInspector); ok {
		if err := inspector.InspectKeys(ctx, &b.load); err != nil {
			return nil, err
		}
	}
	err = b.bindFields(ctx, conn, t.upstream, columns, targets)
	b.load.Name = t.name
	return b, err
}

func (b *binding) bindFields(
	ctx context.Context, conn dialect.Conn, table *row.Table, columns []int, targets []dialect.Column,
) error {
	types := make([]row.Type, len(columns))
	for i, column := range columns {
		types[i] = table.Columns[column].Type
	}
	encoders, err := conn.Bind(ctx, &b.load, types, targets)
	if err != nil {
		return err
	}
	for i, column := range columns {
		b.fields = append(b.fields, field{column, encoders[i], targets != nil && targets[i].ReplacesNull})
	}
	b.keyFields = dialect.Pick(b.fields, b.load.Keys)
	if packer, ok := conn.(dialect.Packer); ok && b.load.Codes != nil {
		for i, target := range targets {
			b.packers = append(b.packers, packer.ColumnEncoder(types[i], target, encoders[i]))
		}
	}
	return nil
}

// failure names the destination in an error, and marks it as [judge] does.
func (t *target) failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, t, judge(t.database.dialect, err))
}
