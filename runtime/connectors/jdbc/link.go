package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	retryPause = 200 * time.Millisecond
	// contentionAttempts is the least number of tries for work that loses a deadlock.
	contentionAttempts = 3
)

// link holds at most one connection, to whichever database it was last asked for. So the number of connections does
// not grow with the number of tables or of databases.
type link struct {
	// tag, if set, labels each connection so that a later epoch can end it.
	tag  string
	conn dialect.Conn
	to   database
}

func (l *link) reaches(to database) bool {
	return l.conn != nil && l.to.Address == to.Address && l.to.Database == to.Database && l.to.User == to.User
}

func (l *link) open(ctx context.Context, to database) (dialect.Conn, error) {
	if l.reaches(to) {
		return l.conn, nil
	}
	l.close()
	conn, err := to.dialect.Connect(ctx, to.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", to, err)
	}
	if err := l.adopt(ctx, conn, to); err != nil {
		return nil, err
	}
	return conn, nil
}

// adopt makes conn the link's own, or else closes it.
func (l *link) adopt(ctx context.Context, conn dialect.Conn, to database) error {
	l.conn, l.to = conn, to
	if server, ok := conn.(dialect.Server); ok && l.tag != "" {
		if err := server.Tag(ctx, l.tag); err != nil {
			l.close()
			return err
		}
	}
	return nil
}

func (l *link) close() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

// do runs work that is safe to repeat, up to attempts times while it meets an outage. A connection that was left idle
// may have been closed by the server, so a failure on one does not count.
func (l *link) do(ctx context.Context, to database, attempts int, work func(dialect.Conn) error) error {
	if l.reaches(to) {
		attempts++
	}
	for attempt := 1; ; attempt++ {
		conn, err := l.open(ctx, to)
		if err == nil {
			err = dialect.Explain(conn, work(conn))
		}
		if err == nil {
			return nil
		}
		switch to.dialect.Class(err) {
		case dialect.Outage:
			l.close()
		case dialect.Contention:
			attempts = max(attempts, contentionAttempts)
		default:
			return err
		}
		if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		if attempt >= attempts || ctx.Err() != nil {
			return err
		}
		select {
		case <-time.After(time.Duration(attempt-1) * retryPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// begin starts a transaction and runs work in it. It leaves the transaction open, or after a failure rolls it back.
func (l *link) begin(ctx context.Context, impatient bool, work func() error) error {
	if l.conn == nil {
		return errors.New("the connection was lost in rolling back")
	}
	err := l.conn.Begin(ctx, impatient)
	if err == nil {
		err = work()
	}
	if err != nil {
		l.rollBack(ctx)
	}
	return err
}

func (l *link) commit(ctx context.Context) error {
	_, err := l.conn.Exec(ctx, "COMMIT")
	if err != nil {
		l.rollBack(ctx) // SQLite keeps the transaction open.
	}
	return err
}

func (l *link) rollBack(ctx context.Context) {
	if l.conn == nil {
		return
	}
	if _, err := l.conn.Exec(ctx, "ROLLBACK"); err != nil {
		l.close()
	}
}

// transact runs work in a transaction of its own.
func (l *link) transact(ctx context.Context, work func() error) error {
	if err := l.begin(ctx, false, work); err != nil {
		return err
	}
	return l.commit(ctx)
}

// judge marks err as permanent unless time may cure it.
func judge(d *dialect.Dialect, err error) error {
	if class := d.Class(err); err == nil || class == dialect.Outage || class == dialect.Contention ||
		errors.Is(err, connector.ErrFenced) {
		return err
	}
	return connector.Permanent(err)
}

// concernsOneTable reports whether work on other tables can succeed in spite of err.
func concernsOneTable(d *dialect.Dialect, err error) bool {
	class := d.Class(err)
	return class != dialect.Outage && class != dialect.Fatal
}

// refusef makes an error that concerns one table, and that trying again cannot cure.
func refusef(format string, args ...any) error {
	return dialect.Errorf(dialect.Refusal, format, args...)
}
