package jdbc

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// tablesPerDiscovery keeps the state from being written out again for each of many small tables.
const tablesPerDiscovery = 32

type enumeratorState struct {
	// Divided lists the tables whose splits were handed over.
	Divided []string `json:"divided"`
	// Tallied is set if the run has read every row in a snapshot, so that its positions account for them all.
	Tallied bool `json:"tallied,omitempty"`
}

func decodeState(state []byte) (saved enumeratorState, err error) {
	if state != nil {
		if err := json.Unmarshal(state, &saved); err != nil {
			return saved, connector.Permanent(fmt.Errorf("read the saved list of tables: %w", err))
		}
	}
	return saved, nil
}

func (s enumeratorState) dividedSet() map[string]bool {
	divided := make(map[string]bool, len(s.Divided))
	for _, id := range s.Divided {
		divided[id] = true
	}
	return divided
}

type enumerator struct {
	source *source
	access access
	// snapshot is nil without one.
	snapshot *snapshot
	state    enumeratorState
	waiting  []*selection
}

func (s *source) NewEnumerator(_ context.Context, _ connector.Attempt, state []byte) (connector.Enumerator, error) {
	return s.newEnumerator(nil, &ownLink{parking: &s.parking}, state)
}

func (s *source) newEnumerator(snapshot *snapshot, access access, state []byte) (connector.Enumerator, error) {
	saved, err := decodeState(state)
	if err != nil {
		return nil, err
	}
	e := &enumerator{source: s, snapshot: snapshot, access: access}
	e.state.Tallied = snapshot != nil && snapshot.saved.Tallied
	divided := saved.dividedSet()
	for _, id := range saved.Divided {
		// A table that left the job is forgotten, so that it is copied in full if it returns. One that cannot be
		// described just now has not left.
		failed := slices.ContainsFunc(s.info.Failed, func(f connector.FailedTable) bool { return f.ID.String() == id })
		if failed || s.selections[id] != nil {
			e.state.Divided = append(e.state.Divided, id)
		}
	}
	for _, table := range s.info.Tables {
		// A table that takes no part in a snapshot cannot be divided in it.
		if id := table.ID.String(); !divided[id] && (snapshot == nil || !snapshot.attempt.Isolated[id]) {
			e.waiting = append(e.waiting, s.selections[id])
		}
	}
	return e, nil
}

func (e *enumerator) Discover(ctx context.Context) (found connector.Discovery, err error) {
	for tables := 0; len(e.waiting) > 0 && tables < tablesPerDiscovery; tables++ {
		table := e.waiting[0]
		// A table that takes queries to divide can be slow or fail, so what was found before it is handed over first.
		count := e.source.splitCount(table, e.snapshot != nil)
		if count > 1 && tables > 0 {
			break
		}
		splits, err := e.split(ctx, table, count)
		if err != nil {
			err = tableFailure(table, err)
			if concernsOneTable(table.database.dialect, err) {
				e.waiting = e.waiting[1:]
			}
			return connector.Discovery{}, err
		}
		e.waiting = e.waiting[1:]
		e.state.Divided = append(e.state.Divided, table.table.ID.String())
		found.Splits = append(found.Splits, splits...)
	}
	for _, table := range e.waiting {
		found.Undivided += max(table.rows, 1)
	}
	found.Done = len(e.waiting) == 0
	if own, ok := e.access.(*ownLink); ok && found.Done {
		e.source.parking.park(&own.link)
	}
	found.State, err = json.Marshal(e.state)
	return found, err
}

func (e *enumerator) split(ctx context.Context, table *selection, count int64) ([]connector.Split, error) {
	positions := []position{table.everything()}
	if count > 1 {
		err := e.access.open(ctx, table, func(conn dialect.Conn) (err error) {
			positions, err = e.source.divide(ctx, conn, table, count)
			return err
		})
		if err == nil {
			err = e.access.done(ctx, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	id := table.table.ID.String()
	splits := make([]connector.Split, len(positions))
	for i, at := range positions {
		encoded, err := json.Marshal(at)
		if err != nil {
			return nil, err
		}
		size := max(table.rows/int64(len(positions)), 1)
		splits[i] = connector.Split{ID: fmt.Sprintf("%s#%d", id, i), Table: id, Position: encoded, Size: size}
	}
	return splits, nil
}

func (e *enumerator) Close() error {
	e.access.close()
	return nil
}

// tableFailure prepares an error in reading a table for the engine.
func tableFailure(table *selection, err error) error {
	d, id := table.database.dialect, table.table.ID.String()
	if concernsOneTable(d, err) {
		return &connector.TableError{Table: id, Err: judge(d, err)}
	}
	return fmt.Errorf("read %s: %w", id, judge(d, err))
}
