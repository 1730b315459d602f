package dialect

import (
	"math/big"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/row"
)

// Relation describes a table, a view or the result of a query.
type Relation struct {
	Columns     []Column
	PrimaryKey  row.Key
	Constraints []row.Constraint
	Comment     string
	Omitted     []string
	// Rows is an estimate.
	Rows int64
	// Address is the hidden column that says where a row is stored, if there is one.
	Address *Column
	// Bulk is set when plain inserts are far faster than upserts.
	Bulk bool
}

// Column is a column with what its dialect must know to read and write it.
type Column struct {
	row.Column
	// Code is the dialect's number for the column's type, and BaseCode that for the type which lies beneath it.
	Code, BaseCode uint32
	// Computed is set when the database fills the column, and refuses values for it.
	Computed bool
	// Unordered is set when ORDER BY and comparison with a value that was read can disagree.
	Unordered bool
	// CastTo is the type to which a value must be cast before it is compared with the column, if any.
	CastTo string
	// Prefix is an operator to put before the column when it is selected.
	Prefix string
	// Precision is what a decimal declares, even with a Scale that no row type allows.
	Precision int
	// Padded is set for a CHAR, which does not tell spaces at the end of a value from its own.
	Padded bool
	// ReplacesNull is set when the database would put a value of its own in the place of a null.
	ReplacesNull bool
	// Element describes the elements of one of the database's own arrays.
	Element *Column
	// Intake is set for a column that is written to. See [Column.Fed].
	Intake Intake
}

// Index returns the position of the column with this name or else, as databases commonly fold case, of the only one
// that differs from it in case alone. Otherwise it returns -1.
func (r *Relation) Index(name string) int {
	found, matches := -1, 0
	for i, column := range r.Columns {
		if column.Name == name {
			return i
		}
		if strings.EqualFold(column.Name, name) {
			found, matches = i, matches+1
		}
	}
	if matches != 1 {
		return -1
	}
	return found
}

// UniqueKeys returns the columns of the primary key and of each unique key.
func (r *Relation) UniqueKeys() [][]string {
	var keys [][]string
	if len(r.PrimaryKey.Columns) > 0 {
		keys = append(keys, r.PrimaryKey.Columns)
	}
	for _, constraint := range r.Constraints {
		if constraint.Type == row.UniqueKey {
			keys = append(keys, ColumnNames(constraint))
		}
	}
	return keys
}

// IsUnique reports whether a unique key consists of just these columns.
func (r *Relation) IsUnique(columns []string) bool {
	wanted := slices.Sorted(slices.Values(columns))
	return slices.ContainsFunc(r.UniqueKeys(), func(key []string) bool {
		return slices.Equal(wanted, slices.Sorted(slices.Values(key)))
	})
}

// IndexPart is one column of an index, as catalogs list them.
type IndexPart struct {
	Index           string
	Column          row.SortedColumn
	Primary, Unique bool
	// Special is set when the index is more than a sorted list of whole columns over all rows.
	Special bool
}

// AddIndexes gathers parts, in which those of one index follow each other, into keys and constraints.
func (r *Relation) AddIndexes(parts []IndexPart) {
	for len(parts) > 0 {
		first := parts[0]
		index, special := row.Constraint{Name: first.Index, Type: row.IndexKey}, false
		for ; len(parts) > 0 && parts[0].Index == first.Index; parts = parts[1:] {
			index.Columns = append(index.Columns, parts[0].Column)
			special = special || parts[0].Special
		}
		if first.Unique {
			index.Type = row.UniqueKey
		}
		switch {
		case first.Primary:
			r.PrimaryKey = row.Key{Name: index.Name, Columns: ColumnNames(index)}
		case special:
			r.Omitted = append(r.Omitted, "index "+index.Name)
		default:
			r.Constraints = append(r.Constraints, index)
		}
	}
}

// ColumnNames returns the names of a constraint's columns.
func ColumnNames(constraint row.Constraint) []string {
	names := make([]string, len(constraint.Columns))
	for i, column := range constraint.Columns {
		names[i] = column.Name
	}
	return names
}

// Indexes returns those constraints of a table that a database keeps as indexes.
func Indexes(table *row.Table) []row.Constraint {
	return slices.DeleteFunc(slices.Clone(table.Constraints), func(constraint row.Constraint) bool {
		return constraint.Type != row.IndexKey && constraint.Type != row.UniqueKey || len(constraint.Columns) == 0
	})
}

// SortedColumns returns the columns of an index as SQL.
func (d *Dialect) SortedColumns(index row.Constraint) string {
	parts := make([]string, len(index.Columns))
	for i, column := range index.Columns {
		parts[i] = d.Quote(column.Name)
		if column.Descending {
			parts[i] += " DESC"
		}
	}
	return strings.Join(parts, ", ")
}

// Repeats reports whether a column's declaration, and its default, are in the dialect's own words.
func (d *Dialect) Repeats(table *row.Table, column row.Column) bool {
	return table.Catalog == d.Catalog && column.Declared != ""
}

// IsJSON reports whether a string column is known to hold JSON.
func IsJSON(table *row.Table, column row.Column) bool {
	// SQLite does not enforce what a column declares.
	return table.Catalog != SQLite && (column.Declared == "json" || column.Declared == "jsonb")
}

// IsUUID reports whether a string column is known to hold UUIDs.
func IsUUID(table *row.Table, column row.Column) bool {
	return table.Catalog != SQLite && column.Declared == "uuid"
}

// FractionDigits returns the digits of a second that a new time column needs on a server that keeps microseconds.
func FractionDigits(column row.Column) int {
	if column.Declared == "" || column.Scale == nil {
		return 6
	}
	return min(*column.Scale, 6)
}

// RisingNext returns the next value of a sequence if a plain counter can take that over, or else nil.
func RisingNext(s *row.Sequence) *big.Int {
	if s == nil || s.Next == nil || s.Increment < 0 || s.Next.Cmp(big.NewInt(1)) <= 0 {
		return nil
	}
	return s.Next
}
