package jdbc

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// spreadBytes is the size from which one table's rows are worth several connections.
const spreadBytes = 1 << 20

// spread tries to publish a large share over several lanes, committing on none until all have loaded. After any failure
// it leaves the share to [committer.publish], which learns from the markers what is left, and alone gives a verdict.
func (c *committer) spread(ctx context.Context, s *share) {
	for _, p := range s.parts {
		// Another epoch may have sent a key to another queue, so its rows must keep their turn.
		if p.Epoch != s.parts[0].Epoch {
			return
		}
	}
	groups := groupBy(s.parts, func(p part) int { return p.Queue % len(c.lanes) })
	if len(groups) < 2 || s.size < spreadBytes || s.habits.lanesMeet {
		return
	}
	lanes := c.lanes[:len(groups)]
	err := hoping(c.sink.dialect, &s.habits.keysMeet, func(h *hope) error {
		c.sink.brake.Shut()
		err := sideBySide(lanes, func(i int, l *lane) error {
			defer c.sink.brake.Open() // As soon as one lane is idle.
			return c.loadAndHold(ctx, l, s, groups[i], h)
		})
		if err != nil {
			for _, l := range lanes {
				l.rollBack(ctx)
			}
			return err
		}
		return sideBySide(lanes, func(_ int, l *lane) error { return l.commit(ctx) })
	})
	if s.done = err == nil; !s.done {
		s.habits.lanesMeet = c.sink.dialect.Class(err) == dialect.Contention
		c.attempt.Log.Debug("loading over several connections failed, so one is tried",
			"table", s.parts[0].Source, "error", err)
	}
}

// loadAndHold leaves the lane's transaction open, with nothing left that could refuse it. The transaction is impatient,
// because the database cannot see that the holder of a lock may in turn be waiting for this lane to finish.
func (c *committer) loadAndHold(ctx context.Context, l *lane, s *share, parts []part, h *hope) error {
	conn, err := l.open(ctx, s.database)
	if err != nil {
		return err
	}
	return l.begin(ctx, true, func() error {
		claimed, err := c.claim(ctx, l, s, parts)
		if err == nil {
			err = c.load(ctx, l, claimed, h.forAnyPart)
		}
		if deferrer, ok := conn.(dialect.Deferrer); ok && err == nil {
			err = deferrer.CheckNow(ctx)
		}
		return err
	})
}

// sideBySide runs work on every lane to its end, and returns the first error.
func sideBySide(lanes []*lane, work func(int, *lane) error) error {
	var group errgroup.Group
	for i, l := range lanes {
		group.Go(func() error { return work(i, l) })
	}
	return group.Wait()
}
