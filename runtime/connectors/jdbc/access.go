package jdbc

import (
	"cmp"
	"context"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// access is how a reader or an enumerator comes by a connection for each piece of its work.
type access interface {
	// open runs start, which must be safe to repeat. If that succeeds, the connection is the caller's until done.
	open(ctx context.Context, table *selection, start func(dialect.Conn) error) error
	// done ends the work, which has no open cursor and may have failed. It returns the error to report.
	done(ctx context.Context, failure error) error
	// close drops the connection, whatever it is doing.
	close()
}

// ownLink is access without a snapshot, in which each query sees what was committed when it began.
type ownLink struct {
	link
	parking *parking
}

func (l *ownLink) open(ctx context.Context, table *selection, start func(dialect.Conn) error) error {
	l.parking.collect(ctx, &l.link)
	return l.do(ctx, table.database, 1, start)
}

func (l *ownLink) done(_ context.Context, failure error) error {
	if failure != nil {
		failure = dialect.Explain(l.conn, failure)
		l.close()
	}
	return failure
}

// lease is access to a snapshot.
type lease struct {
	snapshot *snapshot
	pool     *pool
	conn     dialect.Conn
	isOrigin bool
}

func (l *lease) open(ctx context.Context, table *selection, start func(dialect.Conn) error) error {
	chosen, err := l.snapshot.open(ctx)
	if err == nil {
		err = chosen.unreadable[table]
	}
	if err != nil {
		return err
	}
	for l.pool = chosen.poolOf(table); ; {
		if l.conn, l.isOrigin, err = l.pool.borrow(ctx, table); err != nil {
			return err
		}
		if err = l.enter(ctx, table.database); err == nil {
			err = start(l.conn)
		}
		if err == nil {
			return nil
		}
		err = l.done(ctx, err)
		switch class := table.database.dialect.Class(err); {
		case l.isOrigin || ctx.Err() != nil || l.pool.isClosed():
			return err
		case class == dialect.Contention:
			l.pool.confine(table)
		case class != dialect.Outage:
			return err
		}
	}
}

// enter makes the job's own SQL mean the same as on a connection to the table's database, where one pool serves all.
func (l *lease) enter(ctx context.Context, db database) error {
	if db.dialect.Schemas || !l.snapshot.spansDatabases || db.Database == "" {
		return nil
	}
	_, err := l.conn.Exec(ctx, "USE "+db.dialect.Quote(db.Database))
	return err
}

func (l *lease) done(ctx context.Context, failure error) error {
	conn := l.conn
	if failure != nil && !concernsOneTable(l.pool.database.dialect, failure) {
		l.close()
		return dialect.Explain(conn, failure)
	}
	// This also shows that the transaction has lasted, which a deadlock would have ended.
	if _, err := conn.Exec(ctx, dialect.Rewind); err != nil {
		l.close()
		return dialect.Errorf(dialect.Outage, "the snapshot was lost: %w", dialect.Explain(conn, cmp.Or(failure, err)))
	}
	l.conn = nil
	if l.pool.giveBack(conn, l.isOrigin); l.isOrigin {
		return failure
	}
	return cmp.Or(l.pool.checkOrigin(ctx), failure)
}

func (l *lease) close() {
	if l.conn != nil {
		l.pool.discard(l.conn, l.isOrigin)
		l.conn = nil
	}
}
