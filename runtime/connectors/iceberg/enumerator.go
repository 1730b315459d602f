package iceberg

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/iceberg/internal/lake"
)

// enumerator divides one snapshot of one table in each call, and takes the tables in turn.
type enumerator struct {
	*source
	session *lake.Session
	// cursors is the state. It has an entry for each table that was begun.
	cursors map[string]cursor
	// round holds the tables that may have more to give before the next pause.
	round []*follower
	// resting holds those of a stream that wait for it.
	resting []*follower
}

// follower is a table with the snapshots that its last load showed.
type follower struct {
	*plannedTable
	loaded *lake.Table
	steps  []step
}

func (s *source) NewEnumerator(_ context.Context, _ connector.Attempt, state []byte,
) (connector.Enumerator, error) {
	saved := map[string]cursor{}
	if state != nil {
		if err := json.Unmarshal(state, &saved); err != nil {
			return nil, permanentf("read the saved state of %s: %w", name, err)
		}
	}
	e := &enumerator{source: s, cursors: map[string]cursor{}}
	keep := func(id string) {
		if at, begun := saved[id]; begun {
			e.cursors[id] = at
		}
	}
	for _, t := range s.tables {
		e.round = append(e.round, &follower{plannedTable: t})
		keep(t.id.String())
	}
	for _, failed := range s.failed {
		keep(failed.ID.String())
	}
	e.session = s.catalog.Open()
	return e, nil
}

func (e *enumerator) Discover(ctx context.Context) (found connector.Discovery, err error) {
	defer e.session.Follow(ctx)()
	if len(e.round) > 0 {
		f := e.round[0]
		e.round = e.round[1:]
		if found.Splits, err = e.advance(f); err != nil {
			return connector.Discovery{}, failure(f.id, err)
		}
		if len(f.steps) > 0 {
			e.round = append(e.round, f)
		} else {
			f.loaded, e.resting = nil, append(e.resting, f)
		}
	}
	if found.Done = len(e.round) == 0 && !e.streaming; len(e.round) == 0 && e.streaming {
		found.Pause, e.round, e.resting = e.interval, e.resting, nil
	}
	found.State, err = json.Marshal(e.cursors)
	return found, err
}

// advance divides a table's next snapshot, if it has one.
func (e *enumerator) advance(f *follower) (splits []connector.Split, err error) {
	at, begun := e.cursors[f.id.String()]
	if begun && !e.streaming && (at.End == nil || at.After != nil && *at.After == *at.End) {
		return nil, nil
	}
	if len(f.steps) == 0 {
		if at, err = f.look(e.session, at, begun); err != nil {
			return nil, err
		}
	}
	if len(f.steps) > 0 {
		next := f.steps[0]
		if splits, err = e.divide(f, next); err != nil {
			return nil, err
		}
		at.After, f.steps = &next.snapshot.ID, f.steps[1:]
	}
	e.cursors[f.id.String()] = at
	return splits, nil
}

// look loads the table and finds the snapshots beyond the cursor. It returns the cursor, made anew if it is not begun.
func (f *follower) look(session *lake.Session, at cursor, begun bool) (_ cursor, err error) {
	if f.loaded, err = f.load(session); err != nil {
		return at, err
	}
	if begun {
		return at, f.resume(at)
	}
	last, err := f.span.last(f.loaded)
	if err != nil {
		return at, err
	}
	at = cursor{UUID: f.uuid}
	if last != nil {
		at.After = &last.ID
	}
	if f.span.strategy == "" {
		at.End = at.After
	}
	f.steps, err = f.span.first(lineage(f.loaded, last))
	return at, err
}

func (f *follower) resume(at cursor) (err error) {
	if err := f.checkIdentity(at.UUID); err != nil {
		return err
	}
	last := f.loaded.Current()
	if at.End != nil {
		if last, err = findSnapshot(f.loaded, *at.End); err != nil {
			return err
		}
	}
	if last != nil && at.After != nil && last.ID == *at.After {
		return nil
	}
	f.steps, err = after(lineage(f.loaded, last), at.After)
	// The starting time may not have come when the job began.
	for f.span.startTime != nil && len(f.steps) > 0 && f.steps[0].snapshot.Millis < *f.span.startTime {
		f.steps = f.steps[1:]
	}
	return err
}

func (e *enumerator) divide(f *follower, next step) (splits []connector.Split, err error) {
	if err := f.checkSchema(f.loaded, next.snapshot); err != nil {
		return nil, err
	}
	plan := planner{f.loaded, f.schema}.appended
	if next.whole {
		plan = planner{f.loaded, f.schema}.whole
	}
	ranges, err := plan(next.snapshot)
	if err != nil {
		return nil, err
	}
	for i, at := range ranges {
		split := connector.Split{
			ID: fmt.Sprintf("%s@%d#%d", f.id, next.snapshot.ID, i), Table: f.id.String(), Size: at.size,
		}
		at.Snapshot = next.snapshot.ID
		if split.Position, err = json.Marshal(at); err != nil {
			return nil, err
		}
		splits = append(splits, split)
	}
	return splits, nil
}

func (e *enumerator) Close() error { return e.session.Close() }
