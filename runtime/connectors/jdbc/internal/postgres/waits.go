package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// A statement lasts as long as the slowest sink makes it, and a snapshot sits idle meanwhile.
const (
	statementLimits = "'statement_timeout', 'transaction_timeout'"
	idleLimits      = "'idle_in_transaction_session_timeout'"
)

// lifting selects a row for each limit that it turns off. It leaves those alone that the server lacks, and those that
// the job's URL has set.
func lifting(limits string) string {
	return "SELECT set_config(name, '0', false) FROM unnest(ARRAY[" + limits + `]) name
	WHERE CASE WHEN current_setting(name, true) <> '0'
		THEN (SELECT source <> 'client' FROM pg_settings s WHERE s.name = name.name) END`
}

func (c *conn) lift(ctx context.Context, limits string) error {
	_, err := c.Exec(ctx, lifting(limits))
	return err
}

func (c *conn) Stalled() bool { return c.watch.Stalled() }

// startWatch asks the server for the number of the session, since a pooler makes up the one that the driver is told.
func (c *conn) startWatch(ctx context.Context, endpoint dialect.Endpoint) error {
	rows, err := c.Texts(ctx, "SELECT pg_backend_pid(), "+identityFacts)
	if err != nil {
		return err
	}
	pid, address := rows[0][0], c.pg.Conn().RemoteAddr()
	c.watch.Start(c.pg.Conn(), dialect.Session{
		Identity: identityOf(rows[0][1]),
		Connect:  func(ctx context.Context) (dialect.Conn, error) { return dial(ctx, endpoint, address) },
		Answered: func(err error) bool { return errors.As(err, new(*pgconn.PgError)) },
		Working: "SELECT 1 FROM pg_stat_activity WHERE pid = " + pid +
			" AND coalesce(wait_event, '') NOT IN ('ClientRead', 'ClientWrite')",
		End: "SELECT pg_terminate_backend(" + pid + ")",
	}.Probe)
	return nil
}
