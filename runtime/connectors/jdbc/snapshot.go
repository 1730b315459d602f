package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// snapshotSource is a source whose job has not turned the snapshot off.
type snapshotSource struct{ *source }

// snapshot is a source at one instant.
type snapshot struct {
	*source
	attempt connector.SnapshotAttempt
	saved   enumeratorState

	// opening is held while the instant is chosen.
	opening  *semaphore.Weighted
	mu       sync.Mutex
	instant  *instant
	released bool
}

func (s snapshotSource) NewSnapshot(_ context.Context, attempt connector.SnapshotAttempt) (connector.Snapshot, error) {
	saved, err := decodeState(attempt.State)
	if err != nil {
		return nil, err
	}
	if len(saved.Divided) == 0 {
		saved.Tallied = true
	} else if !saved.Tallied {
		attempt.Log.Warn("this run has read rows without a snapshot, which cannot be compared with the source; " +
			"for a copy of one instant, start over with --fresh")
	}
	return &snapshot{source: s.source, attempt: attempt, saved: saved, opening: semaphore.NewWeighted(1)}, nil
}

func (s *snapshot) NewEnumerator(_ context.Context, _ connector.Attempt, state []byte) (connector.Enumerator, error) {
	return s.newEnumerator(s, &lease{snapshot: s}, state)
}

func (s *snapshot) NewReader(context.Context, connector.Attempt, int) (connector.Reader, error) {
	return &reader{source: s.source, snapshot: s, access: &lease{snapshot: s}}, nil
}

// tables returns those that take part in the attempt.
func (s *snapshot) tables() (tables []*selection) {
	for _, table := range s.info.Tables {
		if id := table.ID.String(); !s.attempt.Isolated[id] {
			tables = append(tables, s.selections[id])
		}
	}
	return tables
}

func (s *snapshot) Divided() bool {
	divided := s.saved.dividedSet()
	return !slices.ContainsFunc(s.tables(), func(t *selection) bool { return !divided[t.table.ID.String()] })
}

func (s *snapshot) Forget(tables []string) ([]byte, error) {
	state := s.saved
	state.Divided = slices.DeleteFunc(slices.Clone(state.Divided), func(id string) bool {
		return slices.Contains(tables, id)
	})
	return json.Marshal(state)
}

// open chooses the instant, unless that is done.
func (s *snapshot) open(ctx context.Context) (*instant, error) {
	if err := s.opening.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.opening.Release(1)
	s.mu.Lock()
	chosen, released := s.instant, s.released
	s.mu.Unlock()
	if released {
		return nil, errInstantLost
	}
	if chosen != nil {
		return chosen, nil
	}
	chosen, err := s.freeze(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instant = chosen; s.released {
		chosen.close()
	}
	return chosen, nil
}

func (s *snapshot) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released = true; s.instant != nil {
		s.instant.close()
	}
}

// Unchanged reads again the part of a split that its position has passed. If the rows are the same, they and the rest
// of the split are the table as it is now, wherever an update or a rewrite has moved them.
func (s *snapshot) Unchanged(ctx context.Context, split connector.Split, finished bool) (bool, error) {
	table := s.selections[split.Table]
	var at position
	if err := json.Unmarshal(split.Position, &at); err != nil {
		return false, tableFailure(table, refusef("read the position of split %s: %w", split.ID, err))
	}
	switch {
	case !table.fits(at):
		return at.Copied == nil && at.isWholeTable(), nil
	case at.Copied == nil:
		return true, nil
	}
	l := lease{snapshot: s}
	var cursor dialect.Cursor
	err := l.open(ctx, table, func(conn dialect.Conn) (err error) {
		cursor, err = table.selectSpan(ctx, conn, at.passed(finished), 0)
		return err
	})
	if err != nil {
		return false, tableFailure(table, err)
	}
	for err == nil {
		_, err = cursor.Next()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err = l.done(ctx, err); err != nil {
		return false, tableFailure(table, err)
	}
	return cursor.TakeTally() == at.Copied.Tally, nil
}

// watched returns the tables beneath a selection that the instant does not cover, and that must therefore not change
// while they are read. A source of one statement has an instant of its own.
func (s *snapshot) watched(table *selection) []dialect.Name {
	if len(s.selections) == 1 && (table.method == atOnce || table.method == byPartition) {
		return nil
	}
	return table.footprint.Unversioned
}

// checkWatched follows the last query of a split. What was the same before the instant and after the read has been
// read as of the instant.
func (s *snapshot) checkWatched(ctx context.Context, conn dialect.Conn, table *selection) error {
	chosen, err := s.open(ctx)
	if err != nil {
		return err
	}
	for _, name := range s.watched(table) {
		sum, err := conn.Checksum(ctx, name)
		if err != nil {
			return err
		}
		if sum != chosen.poolOf(table).checksums[name] {
			return dialect.Errorf(dialect.Contention, "%s has changed while it was read, and its storage has no "+
				"snapshots; stop its writers, move it to storage with transactions, or set snapshot = false", name)
		}
	}
	attacher, ok := conn.(dialect.Attacher)
	if !ok || len(table.footprint.Tables) < 2 && !slices.Contains(table.table.Omitted, "partitioning") {
		return nil
	}
	attached, err := attacher.Attached(ctx, table.footprint.Tables)
	if len(attached) > 0 {
		// The next attempt has an instant after that.
		return dialect.Errorf(dialect.Contention, "the partition %s was attached while the table was read", attached[0])
	}
	return err
}
