package mysql

import (
	"context"
	"crypto/rand"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// A transaction that has only read has no lasting id, so it is known by its connection and its start.
const snapshotsQuery = `SELECT concat(trx_mysql_thread_id, ' ', trx_started) FROM information_schema.INNODB_TRX
	WHERE trx_mysql_thread_id NOT IN (0, connection_id()) AND trx_isolation_level = 'REPEATABLE READ'`

// HasOlderReaders must assume that there are some if the user may not look, or the list is out of date.
func (c *conn) HasOlderReaders(ctx context.Context) (bool, error) {
	stale, err := dialect.Persists(ctx, func() (bool, error) { return c.listIsStale(ctx) })
	if err != nil && classify(err).Refused() || stale {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return dialect.Outlast(ctx, c, snapshotsQuery)
}

// listIsStale has a query look for itself. The server renews its list of transactions only after 100 ms in which
// nobody has read it.
func (c *conn) listIsStale(ctx context.Context) (bool, error) {
	if _, err := c.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT"); err != nil {
		return false, err
	}
	found, err := c.Texts(ctx, "SELECT 1 FROM information_schema.INNODB_TRX WHERE locate('"+rand.Text()+"', trx_query)")
	if _, lost := c.Exec(ctx, "ROLLBACK"); lost != nil {
		return false, lost
	}
	return len(found) == 0, err
}

// Seal rebuilds the table, after which the server tells an older reader to begin again.
func (c *conn) Seal(ctx context.Context, staging dialect.Name) error {
	_, err := c.Exec(ctx, "ALTER TABLE "+syntax.Table(staging)+" FORCE, ALGORITHM = COPY")
	return err
}
