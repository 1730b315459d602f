// Package dialect is what the Jdbc connector needs from a kind of database, and the SQL that all kinds share.
package dialect

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/row"
)

// The catalog names of the dialects, in SeaTunnel's spelling.
const (
	Postgres = "Postgres"
	MySQL    = "MySQL"
	SQLite   = "Sqlite"
)

// Dialect describes one kind of database.
type Dialect struct {
	// Catalog goes into [row.Table.Catalog].
	Catalog string
	// Check finds what is wrong with an endpoint, without connecting.
	Check   func(Endpoint) error
	Connect func(context.Context, Endpoint) (Conn, error)
	// CreateDatabase makes the endpoint's database. It may connect to the database named by via to do so.
	CreateDatabase func(ctx context.Context, endpoint Endpoint, via string) error
	// Classify sorts the errors of the driver. Use [Dialect.Class].
	Classify func(error) Class
	// Decode returns a vector of the one value, not null, that was encoded for a column of load.
	Decode func(load *Load, column int, field []byte) row.Vector
	// Counts reports whether a new table numbers its rows in a column that has [row.Column.AutoIncrement].
	Counts func(*row.Table, row.Column) bool
	// TableOptions lists the keys of table_options.
	TableOptions []string

	// QuoteMark encloses a name.
	QuoteMark string
	// NameBytes, if set, is the length to which the database cuts a name without complaint.
	NameBytes int
	// Numbered is set when placeholders are written $1 and not ?.
	Numbered bool
	// Schemas is set when a database is divided into schemas. Otherwise a [Name] holds the database in their place.
	Schemas bool
	// Embedded is set when the database is one file, which has one writer at a time and which a reader locks.
	Embedded bool
	// SlowToConnect is set when the server starts a process for each connection.
	SlowToConnect bool
	// RowComparison is set when (a, b) > (x, y) is answered from an index.
	RowComparison bool
	// BackslashEscapes is set when a backslash escapes a quote in an ordinary string literal.
	BackslashEscapes bool
	// DuplicateKeyClause is set when an upsert is written ON DUPLICATE KEY, and not ON CONFLICT.
	DuplicateKeyClause bool
	// InsertModifier stands before VALUES.
	InsertModifier string
	// ShareLock ends a SELECT that keeps its rows from changing until the transaction ends.
	ShareLock string
	// Truncate, followed by a table, empties it.
	Truncate string
	// TransactionalTable ends a CREATE TABLE whose rows must follow transactions.
	TransactionalTable string
	// StartLogSync, if set, is a query that has the server sync its log in the background. It returns no row, and does
	// nothing, while little of the log is unsynced.
	StartLogSync string
}

// New completes a syntax with the functions that use it, and that its declaration therefore cannot name.
// An endpoint passes the check if configure accepts it.
func New[Config any](
	syntax Dialect,
	configure func(Endpoint) (Config, error),
	connect func(context.Context, Endpoint) (Conn, error),
	createDatabase func(ctx context.Context, endpoint Endpoint, via string) error,
	counts func(*row.Table, row.Column) bool,
) *Dialect {
	syntax.Connect, syntax.CreateDatabase, syntax.Counts = connect, createDatabase, counts
	syntax.Check = func(endpoint Endpoint) error {
		_, err := configure(endpoint)
		return err
	}
	return &syntax
}

// Endpoint says where a database is and how to log in.
type Endpoint struct {
	// Scheme is what follows "jdbc:" in the URL, in lower case.
	Scheme string
	// Address is a list of host:port, or the path of a file. It holds no secret.
	Address, Database string
	User, Password    string
	// Parameters come from the URL and from the properties option. Their keys are in lower case.
	Parameters     map[string]string
	ConnectTimeout time.Duration
	// AllRows makes a query fail where row-level security would filter it.
	AllRows bool
}

// Name names a table within a connection's database.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

func (n Name) String() string { return n.Schema + "." + n.Table }

// Quote returns a name as SQL.
func (d *Dialect) Quote(name string) string { return Enclose(name, d.QuoteMark) }

// CutName returns as much of a name as the database keeps.
func (d *Dialect) CutName(name string) string {
	if d.NameBytes == 0 || len(name) <= d.NameBytes {
		return name
	}
	return strings.ToValidUTF8(name[:d.NameBytes], "")
}

// Enclose puts text between two marks, and doubles those within it.
func Enclose(text, mark string) string {
	return mark + strings.ReplaceAll(text, mark, mark+mark) + mark
}

// QuoteAll returns names as an SQL list.
func (d *Dialect) QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Table returns a table's name as SQL.
func (d *Dialect) Table(name Name) string { return d.Quote(name.Schema) + "." + d.Quote(name.Table) }

// Placeholder returns the placeholder of argument n, counting from 1.
func (d *Dialect) Placeholder(n int) string {
	if d.Numbered {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}
