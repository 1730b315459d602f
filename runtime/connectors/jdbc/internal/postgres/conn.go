// Package postgres is the dialect of PostgreSQL.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stall"
)

var syntax = dialect.Dialect{
	Catalog: dialect.Postgres, TableOptions: []string{"fillfactor", "tablespace"}, Classify: classify,
	Decode:    decodeField,
	QuoteMark: `"`, NameBytes: maxNameBytes, Numbered: true, Schemas: true, RowComparison: true, SlowToConnect: true,
	InsertModifier: "OVERRIDING SYSTEM VALUE ", ShareLock: " FOR SHARE", Truncate: "TRUNCATE TABLE ",
	StartLogSync: startLogSync,
}

// startLogSync commits a transaction that has an id and no changes. Such a commit waits for nothing, and wakes the
// server's log writer, which otherwise sleeps for 200 ms at a time. 1 MiB is the least that it syncs by default.
const startLogSync = "SELECT txid_current() WHERE pg_current_wal_insert_lsn() - pg_current_wal_flush_lsn() >= 1048576"

// Dialect returns the dialect.
func Dialect() *dialect.Dialect {
	return dialect.New(syntax, configure, connect, createDatabase, counts)
}

// settings makes values read the same on every server, makes a commit durable, and has the server notice a client
// that vanished while it held locks.
const settings = `SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres';
SET extra_float_digits = 3; SET bytea_output = 'hex'; SET standard_conforming_strings = on; SET jit = off;
SET tcp_keepalives_idle = 60;
SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local'), false)`

type conn struct {
	pg    *pgconn.PgConn
	wire  *wire
	watch stall.Watch
	// statements holds the names of those that are prepared, by their SQL.
	statements map[string]string
}

func connect(ctx context.Context, endpoint dialect.Endpoint) (dialect.Conn, error) {
	c, err := dial(ctx, endpoint, nil)
	if err != nil {
		if classify(err).Refused() {
			return nil, dialect.Errorf(dialect.Fatal, "%w", err)
		}
		return nil, err
	}
	if endpoint.ConnectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, endpoint.ConnectTimeout)
		defer cancel()
	}
	setUp := c.encodingSetting() + lifting(statementLimits) + "; " + settings
	if endpoint.AllRows {
		setUp += "; SET row_security = off"
	}
	if _, err = c.Exec(ctx, setUp); err == nil {
		err = c.startWatch(ctx, endpoint)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// dial logs in. If only is set, it leaves the endpoint's other addresses out.
func dial(ctx context.Context, endpoint dialect.Endpoint, only net.Addr) (*conn, error) {
	config, err := configure(endpoint)
	if err != nil {
		return nil, dialect.Errorf(dialect.Fatal, "%w", err)
	}
	if dialAny := config.DialFunc; only != nil {
		config.ValidateConnect = nil
		config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != only.String() {
				return nil, errors.New("another server is wanted")
			}
			return dialAny(ctx, network, address)
		}
	}
	c := &conn{statements: map[string]string{}}
	// The driver tries one address after another, so the last frontend is that of the connection.
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		stream := stall.Stream{Watch: &c.watch, From: r, To: w}
		c.wire = newWire(stream)
		return pgproto3.NewFrontend(c.wire, stream)
	}
	if c.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, cmp.Or(loginRefusal(err), err)
	}
	return c, nil
}

// loginRefusal picks out a server's last word on the user or the database. The driver lists every try, and the first
// is often one with TLS that the server does not offer.
func loginRefusal(err error) (refusal error) {
	switch e := err.(type) { //nolint:errorlint // This walks the tree of errors itself, to find the last.
	case *pgconn.PgError:
		if class := classify(e); class == dialect.Fatal || class == dialect.NoDatabase {
			return e
		}
	case interface{ Unwrap() []error }:
		for _, try := range e.Unwrap() {
			refusal = cmp.Or(loginRefusal(try), refusal)
		}
	case interface{ Unwrap() error }:
		return loginRefusal(e.Unwrap())
	}
	return refusal
}

func createDatabase(ctx context.Context, endpoint dialect.Endpoint, via string) error {
	name := endpoint.Database
	if endpoint.Database = via; via == name {
		endpoint.Database = "postgres"
	}
	c, err := connect(ctx, endpoint)
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Exec(ctx, "CREATE DATABASE "+syntax.Quote(name)); classify(err) != dialect.Duplicate {
		return err
	}
	return nil
}

func (c *conn) query(ctx context.Context, sql string, arguments []dialect.Value, formats []int16) *pgconn.ResultReader {
	values, codes := make([][]byte, len(arguments)), make([]uint32, len(arguments))
	argumentFormats := make([]int16, len(arguments))
	for i, argument := range arguments {
		if argument.Kind != dialect.KindNull {
			values[i] = append([]byte{}, argument.Data...)
		}
		switch argument.Kind {
		case dialect.KindInt:
			codes[i], argumentFormats[i] = pgtype.Int8OID, pgtype.BinaryFormatCode
		case dialect.KindNative:
			codes[i], argumentFormats[i] = argument.Code, pgtype.BinaryFormatCode
		}
	}
	return c.pg.ExecParams(ctx, sql, values, codes, argumentFormats, formats)
}

func (c *conn) Exec(ctx context.Context, sql string, arguments ...dialect.Value) (int64, error) {
	if len(arguments) > 0 {
		tag, err := c.query(ctx, sql, arguments, nil).Close()
		return tag.RowsAffected(), explain(err)
	}
	results, err := c.pg.Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 {
		return 0, explain(err)
	}
	tag := results[len(results)-1].CommandTag
	if sql == "COMMIT" && tag.String() != sql {
		return 0, errors.New("the server rolled the transaction back")
	}
	return tag.RowsAffected(), nil
}

func (c *conn) Texts(ctx context.Context, sql string, arguments ...dialect.Value) ([][]string, error) {
	return readTexts(c.query(ctx, sql, arguments, nil))
}

func readTexts(result *pgconn.ResultReader) ([][]string, error) {
	var rows [][]string
	for result.NextRow() {
		texts := make([]string, len(result.Values()))
		for i, value := range result.Values() {
			texts[i] = string(value)
		}
		rows = append(rows, texts)
	}
	_, err := result.Close()
	return rows, err
}

func (c *conn) Begin(ctx context.Context, impatient bool) error {
	sql := "BEGIN ISOLATION LEVEL READ COMMITTED"
	if impatient {
		sql += "; SET LOCAL lock_timeout = '2s'"
	}
	_, err := c.Exec(ctx, sql)
	return err
}

func (c *conn) CheckNow(ctx context.Context) error {
	_, err := c.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE")
	return err
}

func (c *conn) Tag(ctx context.Context, tag string) error {
	_, err := c.Exec(ctx, "SELECT set_config('application_name', $1, false)", dialect.Text(tag))
	return err
}

func (c *conn) Evict(ctx context.Context, tag string) error {
	_, err := c.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = $1 AND usename = session_user AND pid <> pg_backend_pid()`, dialect.Text(tag))
	return err
}

func (c *conn) Close() {
	c.watch.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx) // The socket is closed whatever happens, and the server then rolls back.
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
	}
}
