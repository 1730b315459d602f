package postgres

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// snapshotsQuery lists the transactions of other users of the database that hold a snapshot. Autovacuum has no user.
const snapshotsQuery = `SELECT l.virtualxid FROM pg_stat_activity a JOIN pg_locks l USING (pid)
WHERE a.datname = current_database() AND a.pid <> pg_backend_pid() AND a.usesysid IS NOT NULL
	AND a.backend_xmin IS NOT NULL AND l.virtualxid = l.virtualtransaction`

func (c *conn) HasOlderReaders(ctx context.Context) (bool, error) {
	return dialect.Outlast(ctx, c, snapshotsQuery)
}

// Seal loads the rows once more, frozen, so that every snapshot sees them all. Only COPY can do that, and only into a
// table that its transaction has emptied, so they wait in a file that has no name.
func (c *conn) Seal(ctx context.Context, staging dialect.Name) error {
	spool, err := os.CreateTemp("", "culvert-rows-")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	table, buffered := syntax.Table(staging), bufio.NewWriter(spool)
	if _, err := c.Exec(ctx, "LOCK TABLE "+table); err != nil {
		return err
	}
	_, err = c.pg.CopyTo(ctx, buffered, "COPY "+table+" TO STDOUT")
	if err = errors.Join(err, buffered.Flush()); err != nil {
		return err
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if _, err := c.Exec(ctx, syntax.Truncate+table); err != nil {
		return err
	}
	_, err = c.pg.CopyFrom(ctx, spool, "COPY "+table+" FROM STDIN (FREEZE)")
	return err
}
