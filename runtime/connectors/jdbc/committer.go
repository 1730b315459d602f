package jdbc

import (
	"context"
	"fmt"
	"sync"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// maxLanes bounds the connections of a committer, which has one for each queue up to this number.
const maxLanes = 8

type committer struct {
	sink    *sink
	attempt connector.SinkAttempt
	// lanes[0] also serves everything that is not a load.
	lanes []*lane
	// owned holds the places that this attempt has taken over.
	owned  map[place]bool
	habits map[destination]*habits
	// audited is set once the tables' rows have been counted.
	audited bool
	// published holds, for each staged file that is still needed, the tables whose rows in it are published.
	published map[string]map[string]bool
	// freeing closes the files that were removed while open.
	freeing sync.WaitGroup
	// logSyncer is nil until the first large commit.
	logSyncer *logSyncer
}

func (s *sink) NewCommitter(ctx context.Context, attempt connector.SinkAttempt) (connector.Committer, error) {
	c := &committer{
		sink: s, attempt: attempt,
		owned: map[place]bool{}, habits: map[destination]*habits{}, published: map[string]map[string]bool{},
	}
	for len(c.lanes) == 0 || len(c.lanes) < min(attempt.Queues, maxLanes) && !s.dialect.Embedded {
		c.lanes = append(c.lanes, &lane{link: link{tag: connectionTag(attempt.Attempt, attempt.Epoch)}})
	}
	for _, t := range s.targets {
		t.binding.Store(nil) // The tables may have been repaired since the last attempt.
	}
	s.parking.collect(ctx, &c.lanes[0].link)
	if !s.marked {
		return c, nil
	}
	for _, targets := range groupBy(s.targets, (*target).place) {
		// A place that is missing or forbidden is made, or reported for its tables, when they are set up or committed.
		err := c.own(ctx, targets[0].place(), false)
		if class := s.dialect.Class(err); err != nil && !class.Refused() && class != dialect.NoDatabase {
			_ = c.Close() // It cannot fail.
			return nil, judge(s.dialect, err)
		}
	}
	return c, nil
}

func (c *committer) marker(at place) marker {
	return marker{dialect: c.sink.dialect, schema: at.Schema, attempt: c.attempt.Attempt}
}

// do runs work that is safe to repeat in a place.
func (c *committer) do(ctx context.Context, at place, work func(dialect.Conn) error) error {
	return c.lanes[0].do(ctx, c.sink.databaseAt(at), c.sink.commitAttempts, work)
}

// fenced runs work in a transaction of the first lane that no newer attempt can overtake in any of the places.
func (c *committer) fenced(ctx context.Context, places []place, work func() error) error {
	l := c.lanes[0]
	return l.transact(ctx, func() error {
		for _, at := range places {
			if !c.sink.marked {
				break
			}
			if err := c.marker(at).fence(ctx, l.conn); err != nil {
				return err
			}
		}
		return work()
	})
}

// own takes a place over, unless that is done. The place must have its marker table, or create must be set.
func (c *committer) own(ctx context.Context, at place, create bool) error {
	if c.owned[at] {
		return nil
	}
	m := c.marker(at)
	err := c.do(ctx, at, func(conn dialect.Conn) error {
		exists, err := m.exists(ctx, conn)
		switch {
		case err != nil || exists:
		case create:
			err = m.create(ctx, conn)
		default:
			err = refusef("it is missing, and with it the evidence of what this run has committed")
		}
		if err != nil {
			return err
		}
		return m.takeOver(ctx, conn)
	})
	if err != nil {
		return fmt.Errorf("marker table %s: %w", m.name(), err)
	}
	c.owned[at] = true
	return nil
}

func (c *committer) Sweep(ctx context.Context, checkpoint uint64, keep []connector.Prepared) error {
	for at := range c.owned {
		var last uint64
		err := c.do(ctx, at, func(conn dialect.Conn) (err error) {
			last, err = c.marker(at).lastCheckpoint(ctx, conn)
			return err
		})
		if err != nil {
			return judge(c.sink.dialect, err)
		}
		if last > checkpoint {
			return fmt.Errorf("%s shows checkpoint %d of this run: %w",
				c.marker(at).name(), last, connector.ErrTargetAhead)
		}
	}
	if checkpoint > 0 {
		if err := c.auditRefreshes(ctx); err != nil {
			return err
		}
	}
	return c.removeUnkept(keep)
}

func (c *committer) Close() error {
	c.removeSpares()
	for _, l := range c.lanes {
		l.close()
	}
	if c.logSyncer != nil {
		c.logSyncer.close()
	}
	c.freeing.Wait()
	return nil
}
