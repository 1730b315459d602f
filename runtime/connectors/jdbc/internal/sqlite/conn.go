// Package sqlite is the dialect of SQLite.
package sqlite

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/sqldriver"
)

// Schema is SQLite's name for the file that a connection opened.
const Schema = "main"

var syntax = dialect.Dialect{
	Catalog: dialect.SQLite, Classify: classify, Decode: sqldriver.Decode,
	// A name in double quotes that matches no column would be taken for a string.
	QuoteMark: "`", Embedded: true, RowComparison: true, Truncate: "DELETE FROM ",
}

// Dialect returns the dialect.
func Dialect() *dialect.Dialect {
	return dialect.New(syntax, sourceName, connect, createDatabase, counts)
}

type conn struct {
	sqldriver.Conn
	// source is the driver's name for the file at path.
	path, source string
}

func sourceName(endpoint dialect.Endpoint) (string, error) {
	wait := cmp.Or(endpoint.Parameters["busy_timeout"], "60000")
	if _, err := strconv.ParseUint(wait, 10, 31); err != nil {
		return "", errors.New("busy_timeout must be a number of milliseconds")
	}
	// The default level does not sync the removal of the journal, which is what commits a transaction.
	pragmas := []string{"busy_timeout(" + wait + ")", "synchronous(EXTRA)"}
	if endpoint.Parameters["foreign_keys"] == "true" {
		pragmas = append(pragmas, "foreign_keys(ON)")
	}
	query := url.Values{"mode": {"rw"}, "_pragma": pragmas}
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(endpoint.Address), RawQuery: query.Encode()}).String(), nil
}

func connect(_ context.Context, endpoint dialect.Endpoint) (dialect.Conn, error) {
	if _, err := os.Stat(endpoint.Address); errors.Is(err, fs.ErrNotExist) {
		return nil, dialect.Errorf(dialect.NoDatabase, "the database file does not exist")
	}
	name, err := sourceName(endpoint)
	if err != nil {
		return nil, dialect.Errorf(dialect.Fatal, "%w", err)
	}
	opened, err := (&sqlite.Driver{}).Open(name)
	if err != nil {
		return nil, err
	}
	return &conn{
		Conn: sqldriver.Conn{Driver: opened.(sqldriver.Driver), Syntax: &syntax, RowsPerStatement: 32},
		path: endpoint.Address, source: name,
	}, nil
}

// createDatabase makes an empty file, which is an empty database.
func createDatabase(_ context.Context, endpoint dialect.Endpoint, _ string) error {
	if err := os.MkdirAll(filepath.Dir(endpoint.Address), 0o777); err != nil {
		return dialect.Errorf(dialect.Fatal, "%w", err)
	}
	// Closing any descriptor of a file drops the locks that the process holds on it, so an existing one is not opened.
	file, err := os.OpenFile(endpoint.Address, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return dialect.Errorf(dialect.Fatal, "%w", err)
	}
	return file.Close()
}

func classify(err error) dialect.Class {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return dialect.Outage
	}
	if code := failure.Code(); code == sqlite3.SQLITE_CONSTRAINT_UNIQUE || code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY {
		return dialect.Duplicate
	}
	switch failure.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return dialect.Contention
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return dialect.Fatal
	case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return dialect.Misfit
	case sqlite3.SQLITE_ERROR:
		return dialect.Refusal
	default:
		return dialect.Outage
	}
}

// Begin takes the write lock at once. A transaction that read first could not wait for it.
func (c *conn) Begin(ctx context.Context, _ bool) error {
	_, err := c.Exec(ctx, "BEGIN IMMEDIATE")
	return err
}

// Obstacle finds none, since whoever may write the file may do anything in it.
func (c *conn) Obstacle(context.Context, dialect.Name, string, []string) (string, error) {
	return "", nil
}
