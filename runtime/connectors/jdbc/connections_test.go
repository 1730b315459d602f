package jdbc

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// countedServer answers every statement with exec, and counts what it is asked.
type countedServer struct {
	exec                        func(context.Context) (int64, error)
	connected, open, statements atomic.Int64
}

type countedConn struct {
	dialect.Conn
	server *countedServer
}

func (s *countedServer) database() database {
	return database{dialect: &dialect.Dialect{
		SlowToConnect: true,
		Classify:      func(error) dialect.Class { return dialect.Outage },
		Connect: func(context.Context, dialect.Endpoint) (dialect.Conn, error) {
			s.connected.Add(1)
			s.open.Add(1)
			return countedConn{server: s}, nil
		},
	}}
}

func (c countedConn) Exec(ctx context.Context, _ string, _ ...dialect.Value) (int64, error) {
	c.server.statements.Add(1)
	return c.server.exec(ctx)
}

func (c countedConn) Close() { c.server.open.Add(-1) }

func TestAParkedConnectionIsUsedOnceOrElseClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server countedServer
		var p parking
		var first, second, third link
		for _, l := range []*link{&first, &second, &third} {
			p.collect(t.Context(), l)
			_, err := l.open(t.Context(), server.database())
			require.NoError(t, err)
			if l == &first {
				p.park(l)
			}
		}
		time.Sleep(2 * parkingTime)
		assert.EqualValues(t, 2, server.connected.Load())
		assert.EqualValues(t, 2, server.open.Load(), "one that was collected stays open")

		p.park(&second)
		p.park(&third)
		assert.EqualValues(t, 1, server.open.Load())
		time.Sleep(2 * parkingTime)
		assert.Zero(t, server.open.Load())
	})
}

// syncDuringTwoCommits follows two commits of a second each, a minute apart.
func syncDuringTwoCommits(t *testing.T, exec func(context.Context) (int64, error)) *countedServer {
	server := &countedServer{exec: exec}
	synctest.Test(t, func(*testing.T) {
		syncer := startLogSyncer("", slog.New(slog.DiscardHandler))
		for range 2 {
			stop := syncer.follow(server.database())
			time.Sleep(time.Second)
			stop()
			time.Sleep(time.Minute)
		}
		syncer.close()
	})
	assert.Zero(t, server.open.Load())
	return server
}

func TestTheLogIsSyncedOnlyAsOftenAsItGrows(t *testing.T) {
	busy := syncDuringTwoCommits(t, func(context.Context) (int64, error) { return 1, nil })
	assert.InDelta(t, 400, busy.statements.Load(), 2)
	assert.EqualValues(t, 1, busy.connected.Load())
	quiet := syncDuringTwoCommits(t, func(context.Context) (int64, error) { return 0, nil })
	assert.InDelta(t, 34, quiet.statements.Load(), 2)
}

func TestTroubleInSyncingTheLogHoldsUpNoCommit(t *testing.T) {
	refusing := syncDuringTwoCommits(t, func(context.Context) (int64, error) { return 0, refusef("no right") })
	assert.EqualValues(t, 1, refusing.statements.Load(), "it is not asked again")
	failing := syncDuringTwoCommits(t, func(context.Context) (int64, error) { return 0, io.ErrUnexpectedEOF })
	assert.EqualValues(t, 2, failing.connected.Load(), "once for each commit")
	silent := syncDuringTwoCommits(t, func(ctx context.Context) (int64, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
	assert.EqualValues(t, 1, silent.statements.Load())
}
