package dialect

import (
	"context"
	"strconv"

	"github.com/culvert/culvert/runtime/row"
)

// Conn is one connection. One goroutine uses it at a time.
type Conn interface {
	// Exec returns the number of rows that the statement changed.
	Exec(ctx context.Context, sql string, arguments ...Value) (int64, error)
	// Texts returns a small result, with nulls as empty strings.
	Texts(ctx context.Context, sql string, arguments ...Value) ([][]string, error)
	// Select starts a query whose result has the given columns. The context must outlive the cursor.
	Select(ctx context.Context, sql string, arguments []Value, columns []Column) (Cursor, error)
	// Begin starts a transaction. An impatient one fails with [Contention] after a short wait for a lock.
	Begin(ctx context.Context, impatient bool) error
	Close()

	// Identity is the same for one server or file under any address, and differs between them. It needs no right.
	// It holds while a job is planned, and is not for storing.
	Identity(ctx context.Context) (string, error)
	// DefaultSchema returns the schema of a table that is named without one.
	DefaultSchema(ctx context.Context) (string, error)
	// List returns the tables and views of a schema, or in a database with schemas of all if it is "", sorted by name.
	List(ctx context.Context, schema string) ([]Listed, error)
	// Describe fails with [ErrNoTable] if there is no such table.
	Describe(ctx context.Context, name Name) (*Relation, error)
	DescribeQuery(ctx context.Context, sql string) (*Relation, error)
	// Vet fits the description of a table for reading all of it. It takes out what the catalog claims and the rows need
	// not keep to, and fails if the user sees only a part.
	Vet(ctx context.Context, name Name, relation *Relation) (Collations, error)
	Snapshotter

	// Create makes a table with its keys and indexes.
	Create(ctx context.Context, name Name, table *row.Table, options map[string]string) error
	// Advance moves the sequence of an AutoIncrement column past the column's values and, unless from is nil, to where
	// that stands. It never moves one back.
	Advance(ctx context.Context, name Name, column string, from *row.Sequence) error
	// Bind completes load, and returns an encoder from each of types. For a table, targets holds the column that each
	// type goes to; for a statement it is nil.
	Bind(ctx context.Context, load *Load, types []row.Type, targets []Column) ([]Encoder, error)
	// Load applies rows, in order, within the open transaction. It returns the number of rows that it changed.
	Load(ctx context.Context, load *Load, operation Operation, rows Blocks) (int64, error)
	// Obstacle says why the user could not commit rows to tables together with rows of the marker table, which is made
	// by the given statement if it is missing. It returns "" if nothing stands in the way, and changes nothing.
	Obstacle(ctx context.Context, marker Name, create string, tables []string) (string, error)

	Refresher
}

// Number reads an integer from [Conn.Texts], or a null as 0.
func Number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Server is a [Conn] to a database that other processes connect to as well.
type Server interface {
	// Tag labels the connection, with at most 56 characters.
	Tag(ctx context.Context, tag string) error
	// Evict ends the user's connections that carry tag.
	Evict(ctx context.Context, tag string) error
}

// Schemer is a [Conn] whose database is divided into schemas.
type Schemer interface {
	// CreateSchema makes a schema if it is missing.
	CreateSchema(ctx context.Context, schema string) error
}

// Deferrer is a [Conn] that can put checks off until the end of a transaction.
type Deferrer interface {
	// CheckNow runs those checks.
	CheckNow(ctx context.Context) error
}

// Packer is a [Conn] that can encode a column at a time, for a table whose [Load] has Codes.
type Packer interface {
	// ColumnEncoder takes the encoder that [Conn.Bind] returned for the column.
	ColumnEncoder(from row.Type, to Column, encode Encoder) ColumnEncoder
}

// Pager is a [Conn] that addresses rows by page.
type Pager interface {
	// Pages returns the number of pages of a table, and a version that changes when its rows get new addresses.
	Pages(ctx context.Context, name Name) (count int64, version string, err error)
	// PageStart returns the least address of a page.
	PageStart(page int64) Value
}

// Attacher is a [Conn] whose tables can gain a partition with rows of its own while a snapshot is read.
type Attacher interface {
	// Attached returns the partitions that were attached to these tables since the transaction's snapshot.
	Attached(ctx context.Context, tables []Name) ([]string, error)
}

// Cursor is a result being read.
type Cursor interface {
	// Next moves to the next row, and returns its size in bytes. At the end it returns io.EOF.
	Next() (int, error)
	// Append adds a value of the row to a vector. After an error the vector must be truncated.
	Append(column int, to *row.Vector) error
	// Value returns a copy of a value of the row, to be bound in a later statement.
	Value(column int) Value
	// TakeTally sums up the rows that were passed since its last call, as the server sent them.
	TakeTally() Tally
	// Close reads past the rows that are left, unless the context of the query was cancelled.
	Close() error
}

// Hoarder is a [Cursor] that receives rows ahead of time, and can decode many at once much faster than one by one.
type Hoarder interface {
	// AppendArrived adds rows that follow the current one to a batch, within the limits, and returns their number and
	// their size in bytes. It never waits, and stops before a row that it cannot read. No row is current afterwards.
	AppendArrived(batch *row.Batch, mostRows, mostBytes int) (rows, size int)
}
