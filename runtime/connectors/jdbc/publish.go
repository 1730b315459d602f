package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stage"
)

// part is what one writer prepared for one checkpoint. It is published whole, once.
type part struct {
	connector.Prepared
	manifest
}

// name tells a part from the others of its table.
func (p part) name() string { return fmt.Sprintf("%d-%d-%d", p.Epoch, p.Queue, p.Checkpoint) }

func decodeParts(prepared []connector.Prepared) ([]part, error) {
	parts := make([]part, len(prepared))
	for i, p := range prepared {
		parts[i].Prepared = p
		if err := json.Unmarshal(p.Data, &parts[i].manifest); err != nil {
			return nil, connector.Permanent(fmt.Errorf("read what checkpoint %d prepared: %w", p.Checkpoint, err))
		}
		if version := parts[i].Version; version < 1 || version > manifestVersion {
			return nil, connector.Permanent(fmt.Errorf(
				"checkpoint %d was prepared in format %d, and this release reads up to %d",
				p.Checkpoint, version, manifestVersion))
		}
	}
	return parts, nil
}

// share is one upstream table's parts of a commit, and the outcome.
type share struct {
	parts []part
	// size is that of the staged rows.
	size     int64
	database database
	habits   *habits
	done     bool
	err      error
}

// habits is what a committer has learned about a destination. One goroutine at a time loads a destination.
type habits struct {
	// keysMeet is set once a bulk insert was refused where an upsert was asked for.
	keysMeet bool
	// lanesMeet is set once transactions that loaded it side by side waited for each other.
	lanesMeet bool
	// sifted is set once rows may have been set aside.
	sifted bool
	// storage is the version of the table's pages before this attempt's first commit, where the database has one.
	storage string
	// commits counts those of this attempt that had rows for it.
	commits int
}

func (c *committer) Commit(ctx context.Context, commit connector.Commit) error {
	// The writers that have more rows have started their next files by now.
	c.removeSpares()
	parts, err := decodeParts(commit.Prepared)
	if err != nil {
		return err
	}
	var shares []*share
	for _, parts := range groupBy(parts, func(p part) string { return p.Source }) {
		s, err := c.newShare(ctx, parts)
		if err != nil {
			return judge(c.sink.dialect, err)
		}
		shares = append(shares, s)
	}
	defer c.syncLogDuring(shares)()
	for _, s := range shares {
		if !s.done {
			c.spread(ctx, s)
		}
	}
	if err := c.publishEach(ctx, shares); err != nil {
		return err
	}
	var failures []error
	for _, s := range shares {
		first := s.parts[0]
		switch {
		case s.err == nil:
			c.release(s.parts)
		case first.Target < 0 && errors.Is(s.err, connector.ErrRefused):
			c.attempt.Log.Warn("dropped the refused rows of a table that has left the job",
				"table", first.Source, "error", s.err)
		case first.Target < 0:
			return c.failure(s)
		default:
			failures = append(failures, &connector.TargetError{Target: first.Target, Err: c.failure(s)})
		}
	}
	return errors.Join(failures...)
}

func (c *committer) failure(s *share) error {
	return fmt.Errorf("commit to %s: %w", describeDestination(s.parts[0].Load.Name), judge(c.sink.dialect, s.err))
}

// newShare returns only an error that concerns every table.
func (c *committer) newShare(ctx context.Context, parts []part) (*share, error) {
	first := parts[0]
	to := destination{first.Place, first.Load.Name.Table, first.Load.Statement}
	if c.habits[to] == nil {
		c.habits[to] = &habits{}
	}
	s := &share{parts: parts, database: c.sink.databaseAt(first.Place), habits: c.habits[to]}
	for _, p := range parts {
		for _, segment := range p.Segments {
			s.size += segment.Size()
		}
	}
	s.habits.commits++
	if s.err = c.own(ctx, first.Place, false); s.err == nil && s.habits.storage == "" && c.mayBeEmptied(first) {
		s.habits.storage, s.err = c.storageOf(ctx, first.Place, first.Load.Name)
	}
	if s.done = s.err != nil; s.done && !concernsOneTable(c.sink.dialect, s.err) {
		return nil, s.err
	}
	return s, nil
}

// publishEach gives each share that is not done one transaction. Those of one destination take turns, so that they
// cannot deadlock. It returns only an error that concerns every table.
func (c *committer) publishEach(ctx context.Context, shares []*share) error {
	work := make(chan []*share, len(shares))
	for _, turn := range groupBy(shares, func(s *share) *habits { return s.habits }) {
		work <- turn
	}
	close(work)
	group, ctx := errgroup.WithContext(ctx)
	for _, l := range c.lanes[:min(len(c.lanes), len(work))] {
		group.Go(func() error {
			for turn := range work {
				for _, s := range turn {
					if s.done {
						continue
					}
					if s.err = c.publish(ctx, l, s); s.err != nil && !concernsOneTable(c.sink.dialect, s.err) {
						return c.failure(s)
					}
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *committer) publish(ctx context.Context, l *lane, s *share) error {
	d := c.sink.dialect
	// unpublished is set while the transaction holds the claim on every part. Only then is a refusal known to leave
	// nothing of the share in the target.
	var unpublished bool
	transaction := func(loaderOf func(part) loader) error {
		unpublished = false
		return l.transact(ctx, func() error {
			claimed, err := c.claim(ctx, l, s, s.parts)
			if err != nil {
				return err
			}
			unpublished = len(claimed) == len(s.parts)
			return c.load(ctx, l, claimed, loaderOf)
		})
	}
	err := l.do(ctx, s.database, c.sink.commitAttempts, func(dialect.Conn) error {
		err := hoping(d, &s.habits.keysMeet, func(h *hope) error { return transaction(h.forAnyPart) })
		if c.attempt.SetAside == nil || s.parts[0].Target < 0 || !d.Class(err).BlamesRow() {
			return err
		}
		s.habits.sifted = true
		return transaction(func(p part) loader { return newSieve(c.attempt, p.Target, p.name(), p.Source).load })
	})
	if !unpublished || !d.Class(err).Refused() || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The rows will be read again, the refused ones among them.
	if err := c.takeBackDeadLetters(s, s.parts); err != nil {
		return err
	}
	return connector.Mark(err, connector.ErrRefused)
}

func (h *hope) forAnyPart(part) loader { return h.load }

// claim returns the parts that are yet to be published. The lane's transaction then holds the sole right to do so.
func (c *committer) claim(ctx context.Context, l *lane, s *share, parts []part) (claimed []part, err error) {
	m := c.marker(parts[0].Place)
	if err := m.fence(ctx, l.conn); err != nil {
		return nil, err
	}
	for _, p := range parts {
		won, err := m.claim(ctx, l.conn, p)
		if err != nil {
			return nil, err
		}
		if won {
			claimed = append(claimed, p)
		}
	}
	return claimed, c.takeBackDeadLetters(s, claimed)
}

// takeBackDeadLetters drops what an earlier try at unpublished parts may have set aside. The table may take it now.
func (c *committer) takeBackDeadLetters(s *share, parts []part) error {
	for _, p := range parts {
		if c.attempt.SetAside != nil && p.Target >= 0 && (s.habits.sifted || p.Epoch != c.attempt.Epoch) {
			if err := c.attempt.SetAside(p.Target, p.name(), nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *committer) load(ctx context.Context, l *lane, parts []part, loaderOf func(part) loader) (err error) {
	for _, p := range parts {
		m, to := c.marker(p.Place), &p.Load
		if p.Redirected {
			if to, err = m.redirect(ctx, l.conn, p.Load); err != nil {
				return err
			}
		}
		l.added, l.refused = 0, 0
		if err := c.loadSegments(ctx, l, p, to, loaderOf(p)); err != nil {
			return err
		}
		present := l.added
		if p.Distinct > 0 {
			present = p.Distinct - l.refused
		}
		// The table of a stream is expected to lose rows to its users.
		if present != 0 && !c.sink.streaming {
			if err := m.tally(ctx, l.conn, p, l.added, present); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *committer) loadSegments(ctx context.Context, l *lane, p part, to *dialect.Load, load loader) error {
	for _, segment := range p.Segments {
		file, err := l.blocks.Open(c.attempt.Scratch, c.attempt.ScratchDir, segment)
		if err == nil {
			err = load(ctx, l, to)
			_ = file.Close() // It was only read.
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return connector.Mark(refusef("the rows of checkpoint %d are neither staged nor marked as published, "+
				"so the target or the state directory has lost them; start over with --fresh: %w", p.Checkpoint, err),
				connector.ErrTargetBehind)
		case errors.Is(err, stage.ErrDamaged):
			return refusef("%s: %w", segment.File, err)
		case err != nil:
			return err
		}
	}
	return nil
}
