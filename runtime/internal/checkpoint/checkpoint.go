// Package checkpoint takes, stores and restores the checkpoints of a pipeline.
package checkpoint

import (
	"cmp"
	"maps"
	"slices"
)

// Kind says why a checkpoint was taken, in SeaTunnel's words.
type Kind string

// The kinds of checkpoint.
const (
	Periodic  Kind = "CHECKPOINT_TYPE"
	Savepoint Kind = "SAVEPOINT_TYPE"
	Final     Kind = "COMPLETED_POINT_TYPE"
)

// Barrier divides the rows that a checkpoint covers from those that follow.
type Barrier struct {
	ID   uint64 `json:"id"`
	Kind Kind   `json:"kind"`
}

// Last reports whether no row follows the barrier.
func (b Barrier) Last() bool { return b.Kind != Periodic }

// State is the saved state of sources and sinks, each under its key in the plan. A task's snapshot is a State too.
//
// Tables go by the name that they have in the pipeline's first source. That is enough, because a pipeline with several
// sources has only one table.
type State struct {
	Sources map[string]SourceState `json:"sources"`
	Sinks   map[string]SinkState   `json:"sinks"`
	// Keyed is empty unless the pipeline has a keyed transform.
	Keyed Changelog `json:"keyed,omitzero"`
	// Changes is what one keyed task adds to Keyed. Only snapshots have it.
	Changes []Segment `json:"-"`
}

// Checkpoint is all that a pipeline needs to resume. Its methods return changed copies, since tasks share it.
type Checkpoint struct {
	Barrier
	State
	// Isolated lists the tables that take no part: their splits rest, and what was prepared for them is not committed.
	Isolated []Isolation `json:"isolated,omitempty"`
	// Retracting lists, for each sink, the tables that start over and whose rows it may still hold.
	Retracting map[string][]string `json:"retracting,omitempty"`
}

// SourceState is the state of one source.
type SourceState struct {
	Profile
	Enumerator []byte `json:"enumerator,omitempty"`
	// Splits holds every unfinished split, whoever had it.
	Splits []Split `json:"splits,omitempty"`
	// Finished holds the splits that ended since the checkpoint before.
	Finished []Split `json:"finished,omitempty"`
	// Copied holds every finished split of a source that reads a snapshot, for the next snapshot to be compared with.
	// Withheld says that it does so for the origin of a refresh, which hears of them only at the end. Released is set
	// before it does.
	Copied   []Split `json:"copied,omitempty"`
	Withheld bool    `json:"withheld,omitempty"`
	Released bool    `json:"released,omitempty"`
	// Undo holds the splits that readers have touched since the checkpoint before, as they stood then.
	Undo []Split `json:"undo,omitempty"`
	// Done is the size of the input that lies behind, for the share done.
	Done int64 `json:"done,omitempty"`
}

// Profile says what made a source's state.
type Profile struct {
	Version int `json:"version"`
	// Capabilities is a digest of what the connector declared.
	Capabilities string `json:"capabilities"`
	Reader       Lane   `json:"reader_lane"`
	Coordinator  Lane   `json:"coordinator_lane"`
}

// Lane says who owns the concurrency of one side of a source.
type Lane string

// The lanes.
const (
	Managed Lane = "managed"
	Legacy  Lane = "legacy"
)

// Split is the stored form of a connector's split.
type Split struct {
	ID       string `json:"id"`
	Table    string `json:"table"`
	Position []byte `json:"position,omitempty"`
	Size     int64  `json:"size,omitempty"`
}

// SinkState is the state of one sink.
type SinkState struct {
	// SetUp names the tables whose save modes have run.
	SetUp []string `json:"set_up,omitempty"`
	// Committed counts what each table has committed, not including what is in Prepared.
	Committed map[string]Amount `json:"committed,omitempty"`
	// Published has, by table and queue, the last checkpoint whose rows are counted in Committed.
	Published map[string]map[int]uint64 `json:"published,omitempty"`
	Prepared  []Prepared                `json:"prepared,omitempty"`
}

// Amount is some rows, and the bytes that they took in memory.
type Amount struct {
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes,omitempty"`
}

// Plus returns the sum.
func (a Amount) Plus(more Amount) Amount { return Amount{a.Rows + more.Rows, a.Bytes + more.Bytes} }

// Prepared is what one table writer staged for one checkpoint. Without Data it only counts rows.
type Prepared struct {
	Table      string `json:"table"`
	Epoch      uint64 `json:"epoch"`
	Queue      int    `json:"queue"`
	Checkpoint uint64 `json:"checkpoint"`
	Amount
	Data []byte `json:"data,omitempty"`
	// Held is set once the rest of its checkpoint was committed. Undo then no longer leads back to before these rows.
	Held bool `json:"held,omitempty"`
}

// assemble joins the snapshots of all tasks. An isolated table is left where the checkpoint before had it.
func assemble(barrier Barrier, snapshots []State, isolated []Isolation) Checkpoint {
	c := Checkpoint{Barrier: barrier, Isolated: isolated}
	c.Sources, c.Sinks = map[string]SourceState{}, map[string]SinkState{}
	var changes []Segment
	for _, snapshot := range snapshots {
		if changes = append(changes, snapshot.Changes...); snapshot.Keyed.Spaces != nil {
			c.Keyed = snapshot.Keyed
		}
		maps.Copy(c.Sources, snapshot.Sources)
		for key, part := range snapshot.Sinks {
			if part.Committed == nil && part.Prepared == nil && part.SetUp == nil {
				continue
			}
			sink := c.Sinks[key]
			sink.SetUp = append(sink.SetUp, part.SetUp...)
			sink.Prepared = append(sink.Prepared, part.Prepared...)
			if part.Committed != nil {
				sink.Committed, sink.Published = part.Committed, part.Published
			}
			c.Sinks[key] = sink
		}
	}
	c.Keyed = c.Keyed.extend(changes)
	for _, sink := range c.Sinks {
		slices.SortStableFunc(sink.Prepared, func(a, b Prepared) int {
			return cmp.Or(cmp.Compare(a.Checkpoint, b.Checkpoint), cmp.Compare(a.Queue, b.Queue))
		})
	}
	if len(isolated) == 0 {
		return c
	}
	return c.Rewind(c.IsolatedTables())
}

// IsolatedTables returns the names of the isolated tables, as a set.
func (c Checkpoint) IsolatedTables() map[string]bool {
	tables := make(map[string]bool, len(c.Isolated))
	for _, isolation := range c.Isolated {
		tables[isolation.Table] = true
	}
	return tables
}

// Rewind takes back what the given tables read, changed and prepared since the checkpoint before, to read it again.
func (c Checkpoint) Rewind(tables map[string]bool) Checkpoint {
	union := len(c.Sources) > 1
	rewound := func(split Split) bool { return tables[split.Table] || union && len(tables) > 0 }
	c.Keyed = c.Keyed.rewind(func(table string) bool { return tables[table] })
	c.Sources = mapValues(c.Sources, func(_ string, source SourceState) SourceState {
		undo := without(source.Undo, func(split Split) bool { return !rewound(split) })
		undone := make(map[string]bool, len(undo))
		for _, split := range undo {
			undone[split.ID] = true
		}
		isUndone := func(split Split) bool { return undone[split.ID] }
		source.Splits = append(undo, without(source.Splits, isUndone)...)
		source.Copied = without(source.Copied, isUndone)
		source.Finished = without(source.Finished, rewound)
		source.Undo = without(source.Undo, rewound)
		return source
	})
	c.Sinks = mapValues(c.Sinks, func(_ string, sink SinkState) SinkState {
		sink.Prepared = without(sink.Prepared, func(p Prepared) bool { return tables[p.Table] && !p.Held })
		return sink
	})
	return c
}

// Settle counts what was prepared as committed, except for isolated tables and where failed says otherwise: that is
// held for a later commit.
func (c Checkpoint) Settle(failed func(sink, table string) bool) Checkpoint {
	isolated := c.IsolatedTables()
	c.Sinks = mapValues(c.Sinks, func(key string, sink SinkState) SinkState {
		settled := SinkState{SetUp: sink.SetUp, Committed: map[string]Amount{}, Published: maps.Clone(sink.Published)}
		maps.Copy(settled.Committed, sink.Committed)
		for _, prepared := range sink.Prepared {
			if isolated[prepared.Table] || failed != nil && failed(key, prepared.Table) {
				prepared.Held = true
				settled.Prepared = append(settled.Prepared, prepared)
			} else {
				settled.Committed[prepared.Table] = settled.Committed[prepared.Table].Plus(prepared.Amount)
				settled.notePublished(prepared)
			}
		}
		return settled
	})
	return c
}

// notePublished replaces the table's entry, since earlier states share it.
func (s *SinkState) notePublished(p Prepared) {
	if len(p.Data) == 0 {
		return
	}
	if s.Published == nil {
		s.Published = map[string]map[int]uint64{}
	}
	queues := map[int]uint64{}
	maps.Copy(queues, s.Published[p.Table])
	queues[p.Queue], s.Published[p.Table] = p.Checkpoint, queues
}

// Retain drops all state of tables that have left the job, apart from commits that they are still owed.
// inSource and inPipeline say which tables are left.
func (c Checkpoint) Retain(inSource func(source, table string) bool, inPipeline func(table string) bool) Checkpoint {
	removed := func(table string) bool { return !inPipeline(table) }
	isolated := c.IsolatedTables()
	c.Isolated = without(c.Isolated, func(isolation Isolation) bool { return removed(isolation.Table) })
	c.Keyed = c.Keyed.drop(removed)
	c.Retracting = mapValues(c.Retracting, func(_ string, tables []string) []string { return without(tables, removed) })
	c.Sources = mapValues(c.Sources, func(key string, source SourceState) SourceState {
		gone := func(split Split) bool { return !inSource(key, split.Table) }
		source.Splits, source.Finished, source.Undo =
			without(source.Splits, gone), without(source.Finished, gone), without(source.Undo, gone)
		source.Copied = without(source.Copied, gone)
		return source
	})
	c.Sinks = mapValues(c.Sinks, func(_ string, sink SinkState) SinkState {
		sink.SetUp = without(sink.SetUp, removed)
		sink.Committed = maps.Clone(sink.Committed)
		maps.DeleteFunc(sink.Committed, func(table string, _ Amount) bool { return removed(table) })
		sink.Published = maps.Clone(sink.Published)
		maps.DeleteFunc(sink.Published, func(table string, _ map[int]uint64) bool { return removed(table) })
		sink.Prepared = without(sink.Prepared, func(p Prepared) bool { return removed(p.Table) && isolated[p.Table] })
		return sink
	})
	return c
}

// Abandon drops what a sink prepared for a table, and leaves the sources where they are.
func (c Checkpoint) Abandon(sink, table string) Checkpoint {
	state := c.Sinks[sink]
	state.Prepared = without(state.Prepared, func(p Prepared) bool { return p.Table == table })
	c.Sinks = maps.Clone(c.Sinks)
	c.Sinks[sink] = state
	return c
}

// Acknowledged forgets the finished splits, once their origins know of them. Nothing can be rewound after that.
func (c Checkpoint) Acknowledged() Checkpoint {
	c.Keyed.Fresh = 0
	c.Sources = mapValues(c.Sources, func(_ string, source SourceState) SourceState {
		source.Finished, source.Undo = nil, nil
		return source
	})
	return c
}

// Release records that a source's origin is about to hear of what a refresh has consumed.
func (c Checkpoint) Release(source string) Checkpoint {
	state := c.Sources[source]
	state.Released = true
	c.Sources = maps.Clone(c.Sources)
	c.Sources[source] = state
	return c
}

func without[T any](values []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(values), drop)
}

func mapValues[V any](values map[string]V, change func(key string, value V) V) map[string]V {
	changed := make(map[string]V, len(values))
	for key, value := range values {
		changed[key] = change(key, value)
	}
	return changed
}
