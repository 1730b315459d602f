package row

import (
	"math/big"
	"slices"
	"strings"
)

// TableID names a table. Database and Schema may be empty.
type TableID struct {
	Database, Schema, Name string
}

// String joins the parts that are present with dots.
func (id TableID) String() string {
	parts := []string{id.Database, id.Schema, id.Name}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
}

// Table describes the rows of one table. It does not change once a job is planned.
type Table struct {
	ID TableID
	// Catalog names where the description came from, such as a connector or a database dialect.
	Catalog     string
	Columns     []Column
	PrimaryKey  Key
	Constraints []Constraint
	// KeysUnproven is set when different rows may have one key, as after a union or a transform that changes a key's
	// values. The keys still say which row an update or a delete means, but an inserted row must replace no other.
	KeysUnproven bool
	Comment      string
	// Omitted lists, in words, what the source's table has and this description cannot carry, such as a foreign key.
	Omitted []string
}

// Column describes one column of a table.
type Column struct {
	Name    string
	Type    Type
	NotNull bool
	// Length is the greatest length of a string or the dimension of a vector; 0 if not declared.
	Length int64
	// Scale is the declared number of fractional digits, or nil.
	Scale *int
	// Default is the text of the default value, or nil.
	Default *string
	Comment string
	// Declared is the column's type in the words of the table's Catalog, so that a sink of the same kind can repeat it.
	// Whatever changes Type clears it.
	Declared string
	// AutoIncrement is set when the source fills the column from a sequence.
	AutoIncrement bool
	// Sequence says how an AutoIncrement column counts, or is nil if it only follows its greatest value.
	Sequence *Sequence
	// OnUpdate is what the source sets the column to when its row changes, in the words of the table's Catalog.
	OnUpdate string
}

// Sequence describes a counter as it stood when the job was planned.
type Sequence struct {
	// Next is the next value, or nil if the user may not read it. It is past Min or Max when all have been used.
	Next                       *big.Int
	Start, Increment, Min, Max int64
	Cycles                     bool
}

// Key is a primary key. A table without one has no Columns here.
type Key struct {
	Name    string
	Columns []string
}

// ConstraintType says what a [Constraint] is.
type ConstraintType string

// The constraint types, in SeaTunnel's spelling.
const (
	IndexKey       ConstraintType = "INDEX_KEY"
	UniqueKey      ConstraintType = "UNIQUE_KEY"
	ForeignKey     ConstraintType = "FOREIGN_KEY"
	VectorIndexKey ConstraintType = "VECTOR_INDEX_KEY"
)

// Constraint is a key other than the primary one.
type Constraint struct {
	Name    string
	Type    ConstraintType
	Columns []SortedColumn
}

// SortedColumn is one column of a [Constraint].
type SortedColumn struct {
	Name       string
	Descending bool
}

// Index returns the position of the named column, or -1.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(column Column) bool { return column.Name == name })
}

// Names returns the names of the columns, in order.
func (t *Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = column.Name
	}
	return names
}

// RowType returns the columns' names and types as one type.
func (t *Table) RowType() Type {
	fields := make([]Field, len(t.Columns))
	for i, column := range t.Columns {
		fields[i] = Field{Name: column.Name, Type: column.Type}
	}
	return RowOf(fields...)
}

// FirstUniqueKey returns the columns of the first unique key, or nil.
func (t *Table) FirstUniqueKey() []string {
	for _, constraint := range t.Constraints {
		if constraint.Type != UniqueKey {
			continue
		}
		names := make([]string, len(constraint.Columns))
		for i, column := range constraint.Columns {
			names[i] = column.Name
		}
		return names
	}
	return nil
}
