package sqlite

import (
	"context"
	"errors"
	"slices"

	"modernc.org/sqlite"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/sqldriver"
)

// A transaction takes its lock, and with it its instant, when it first reads.
const beginSnapshot = "BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1; " + dialect.Mark

// Survey looks at the program that SQLite compiles for the query, which opens each table or index by its first page.
func (c *conn) Survey(ctx context.Context, read dialect.Read) (found dialect.Footprint, err error) {
	found.Read = read
	if read.Table.Table != "" {
		found.Tables = append(found.Tables, read.Table)
	}
	ask := c.Inquiry(ctx, &err)
	for _, step := range ask("EXPLAIN " + read.SQL) {
		if code, page, file := step[1], step[3], step[4]; (code == "OpenRead" || code == "ReopenIdx") && file == "0" {
			for _, r := range ask("SELECT tbl_name FROM sqlite_schema WHERE rootpage = " + page) {
				if name := (dialect.Name{Schema: Schema, Table: r[0]}); !slices.Contains(found.Tables, name) {
					found.Tables = append(found.Tables, name)
				}
			}
		}
	}
	return found, err
}

// Checksum is never needed, since a transaction covers the whole file.
func (c *conn) Checksum(context.Context, dialect.Name) (string, error) {
	return "", errors.ErrUnsupported
}

func (c *conn) Freeze(ctx context.Context, freezing dialect.Freezing) (*dialect.Instant, error) {
	instant := new(dialect.Instant)
	mode, err := c.Texts(ctx, "PRAGMA journal_mode")
	if err != nil {
		return nil, err
	}
	if freezing.Written && mode[0][0] != "wal" {
		err = c.stepAside()
	} else if instant.Companions = c.beginTogether(ctx, freezing); instant.Companions != nil {
		return instant, nil
	}
	if err == nil {
		_, err = c.Exec(ctx, beginSnapshot)
	}
	return instant, err
}

// beginTogether begins a transaction on c and on the connections that it returns, if a witness sees no commit
// meanwhile. Any obstacle leaves it with none.
func (c *conn) beginTogether(ctx context.Context, freezing dialect.Freezing) (companions []dialect.Conn) {
	if freezing.Companions == 0 {
		return nil
	}
	// A writer that waits for one of these readers keeps the next one out, so they must not wait in turn.
	connect := func() (dialect.Conn, error) {
		opened, err := freezing.Connect(ctx)
		if err == nil {
			companions = append(companions, opened)
			_, err = opened.Exec(ctx, "PRAGMA busy_timeout = 0")
		}
		return opened, err
	}
	var before, after [][]string
	witness, err := connect()
	if err == nil {
		before, err = witness.Texts(ctx, "PRAGMA data_version")
	}
	if err == nil {
		_, err = c.Exec(ctx, beginSnapshot)
	}
	for i := 0; i < freezing.Companions && err == nil; i++ {
		var companion dialect.Conn
		if companion, err = connect(); err == nil {
			_, err = companion.Exec(ctx, beginSnapshot)
		}
	}
	if err == nil {
		after, err = witness.Texts(ctx, "PRAGMA data_version")
	}
	if err != nil || before[0][0] != after[0][0] {
		dialect.CloseAll(companions)
		_, _ = c.Exec(ctx, "ROLLBACK") // It may not have begun.
		return nil
	}
	witness.Close()
	return companions[1:]
}

// stepAside turns c into a connection to a private copy of its file, so that its lock keeps no commit waiting.
// A database without a name is a temporary file, which is gone when it closes or the process dies.
func (c *conn) stepAside() error {
	opened, err := (&sqlite.Driver{}).Open("")
	if err != nil {
		return err
	}
	c.Close()
	c.Driver = opened.(sqldriver.Driver)
	copying, err := opened.(interface {
		NewRestore(string) (*sqlite.Backup, error)
	}).NewRestore(c.source)
	if err != nil {
		return err
	}
	// One step is one read transaction.
	_, err = copying.Step(-1)
	return errors.Join(err, copying.Finish())
}
