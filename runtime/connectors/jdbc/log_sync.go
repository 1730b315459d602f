package jdbc

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	// logSyncBytes is the size from which a commit overflows the log buffer of a server with default settings.
	logSyncBytes = 4 << 20
	// The pause between two requests follows the pace at which the log grows, within these bounds.
	shortestSyncPause = 5 * time.Millisecond
	longestSyncPause  = time.Second
)

// logSyncer has a server sync its log in the background during large commits. Left alone, the loads stop to sync each
// file of the log themselves, all at once, for about a quarter of their time.
//
// It has a connection of its own. No commit waits for it, or learns of its failures.
type logSyncer struct {
	commits chan loading
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// loading is a commit under way.
type loading struct {
	to   database
	over chan struct{}
}

func startLogSyncer(tag string, log *slog.Logger) *logSyncer {
	ctx, cancel := context.WithCancel(context.Background())
	s := &logSyncer{commits: make(chan loading, 1), cancel: cancel}
	s.running.Go(func() { s.run(ctx, &link{tag: tag}, log) })
	return s
}

// follow keeps the log of a database moving until the result is called.
func (s *logSyncer) follow(to database) (stop func()) {
	commit := loading{to, make(chan struct{})}
	select {
	case s.commits <- commit:
	default: // It has given up, or is still waiting for the server.
	}
	return func() { close(commit.over) }
}

func (s *logSyncer) close() {
	s.cancel()
	s.running.Wait()
}

func (s *logSyncer) run(ctx context.Context, l *link, log *slog.Logger) {
	defer l.close()
	for {
		select {
		case <-ctx.Done():
			return
		case commit := <-s.commits:
			err := commit.keepSyncing(ctx, l)
			if err == nil || ctx.Err() != nil {
				continue
			}
			log.Debug("cannot have the server sync its log in the background", "error", err)
			if l.close(); commit.to.dialect.Class(err) != dialect.Outage {
				return
			}
		}
	}
}

func (c loading) keepSyncing(ctx context.Context, l *link) error {
	for pause := shortestSyncPause; ; {
		select {
		case <-c.over:
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		conn, err := l.open(ctx, c.to)
		if err != nil {
			return err
		}
		started, err := conn.Exec(ctx, c.to.dialect.StartLogSync)
		switch {
		case err != nil:
			return err
		case started > 0:
			pause = max(pause/2, shortestSyncPause)
		default:
			pause = min(pause+pause/4, longestSyncPause)
		}
	}
}

// syncLogDuring starts to follow the commit of shares if that pays, on the server that takes the largest of them.
func (c *committer) syncLogDuring(shares []*share) (stop func()) {
	var size int64
	for _, s := range shares {
		size += s.size
	}
	if c.sink.dialect.StartLogSync == "" || size < logSyncBytes {
		return func() {}
	}
	if c.logSyncer == nil {
		c.logSyncer = startLogSyncer(c.lanes[0].tag, c.attempt.Log)
	}
	largest := slices.MaxFunc(shares, func(a, b *share) int { return cmp.Compare(a.size, b.size) })
	return c.logSyncer.follow(largest.database)
}
