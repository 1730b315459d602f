package postgres

import (
	"context"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

func (c *conn) List(ctx context.Context, schema string) ([]dialect.Listed, error) {
	rows, err := c.Texts(ctx, `SELECT c.relname, (SELECT p.relname FROM pg_class p
			WHERE c.relispartition AND p.oid = pg_partition_root(c.oid) AND p.relnamespace = c.relnamespace)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1 AND c.relkind IN ('r', 'p', 'm', 'v', 'f') ORDER BY 1`, dialect.Text(schema))
	listed := make([]dialect.Listed, len(rows))
	for i, r := range rows {
		listed[i] = dialect.Listed{Table: r[0], PartitionOf: r[1]}
	}
	return listed, err
}

// Identity goes by the microsecond at which the server started. A server that was restored from another's backup has
// that one's system identifier.
func (c *conn) Identity(ctx context.Context) (string, error) {
	rows, err := c.Texts(ctx, "SELECT pg_postmaster_start_time() || ' ' || current_setting('port')")
	if err != nil {
		return "", err
	}
	return dialect.Identity(dialect.Postgres, rows[0][0], false), nil
}
