package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/deadletter"
	"github.com/culvert/culvert/runtime/internal/panics"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/sink"
)

// snapshots holds the instants that one attempt reads, by the key of their source. They are opened by its restore,
// which may be given up while it runs.
type snapshots struct {
	mu       sync.Mutex
	open     map[string]connector.Snapshot
	released bool
}

func (s *snapshots) add(key string, snapshot connector.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[string]connector.Snapshot{}
	}
	if s.open[key] = snapshot; s.released {
		snapshot.Release()
	}
}

// of returns nil for a source that has none.
func (s *snapshots) of(source *plan.Source) connector.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[source.Key]
}

func (s *snapshots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.released = true
	for _, snapshot := range s.open {
		snapshot.Release()
	}
}

func (p *pipeline) openSnapshots(ctx context.Context, from restoration) error {
	var writes []connector.Output
	for _, other := range p.owner.job.plan.Pipelines {
		for _, planned := range other.Sinks {
			writes = append(writes, planned.Info.Writes...)
		}
	}
	for _, source := range p.plan.Sources {
		snapshotter, ok := source.Connector.(connector.Snapshotter)
		if !ok {
			continue
		}
		snapshot, err := snapshotter.NewSnapshot(ctx, connector.SnapshotAttempt{
			Attempt: p.connectorAttempt(from, source.Key, source.Name),
			State:   from.checkpoint.Sources[source.Key].Enumerator, Isolated: from.checkpoint.IsolatedTables(),
			Readers: source.Parallelism, Writes: writes,
		})
		if err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
		if snapshot != nil {
			from.snapshots.add(source.Key, snapshot)
		}
	}
	return nil
}

// comparison is how the snapshots differ from what earlier attempts have read.
type comparison struct {
	mu      sync.Mutex
	changed map[string]bool
	// optional is set when the target would hold one instant without starting over, only an older one.
	optional bool
	// unreadable lists the tables that are left behind because they could not be compared.
	unreadable []checkpoint.Isolation
}

// settled reports whether a table needs no more comparing.
func (c *comparison) settled(table string) bool {
	return c.changed[table] ||
		slices.ContainsFunc(c.unreadable, func(left checkpoint.Isolation) bool { return left.Table == table })
}

func (p *pipeline) compare(ctx context.Context, from restoration) (*comparison, error) {
	c := &comparison{changed: map[string]bool{}}
	isolated := from.checkpoint.IsolatedTables()
	takesPart := func(split checkpoint.Split) bool { return !isolated[split.Table] }
	for _, source := range p.plan.Sources {
		snapshot, saved := from.snapshots.of(source), from.checkpoint.Sources[source.Key]
		if snapshot == nil {
			continue
		}
		if len(from.orphans) > 0 {
			for _, table := range p.tables.Names {
				c.changed[table] = true
			}
			return c, nil
		}
		// With nothing left to read, the target holds one instant already.
		if c.optional = snapshot.Divided() && !slices.ContainsFunc(saved.Splits, takesPart); c.optional && !p.takesUpRefresh() {
			continue
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(source.Parallelism)
		for i, split := range slices.Concat(saved.Copied, saved.Splits) {
			if takesPart(split) && ctx.Err() == nil {
				group.Go(func() error {
					return panics.Catch(func() error {
						return p.compareSplit(ctx, c, source, snapshot, split, i < len(saved.Copied))
					})
				})
			}
		}
		if err := group.Wait(); err != nil {
			return nil, fmt.Errorf("%s: compare what was read with the source: %w", source.Name, err)
		}
	}
	c.optional = c.optional && len(p.plan.Sources) == 1
	return c, ctx.Err()
}

// takesUpRefresh reports whether this is the first attempt of a process at a pipeline that only refreshes. Its rows may have
// waited out of sight for days. Shards are left out, since another may already count this one as complete.
func (p *pipeline) takesUpRefresh() bool {
	env := p.owner.job.plan.Env
	return !env.Streaming && env.Shards <= 1 && p.latest.Load() == nil &&
		!slices.ContainsFunc(p.plan.Sinks, func(s *plan.Sink) bool {
			return len(s.Info.Writes) == 0 || !s.Info.Writes[0].Erases
		})
}

// orphans counts the rows of an unfinished copy whose tables are gone, as after a rename, in the sinks that merge tables.
func (p *pipeline) orphans(saved checkpoint.Checkpoint, present map[string]bool) map[string]int64 {
	orphans, copying := map[string]int64{}, map[string]bool{}
	source := saved.Sources[p.plan.Sources[0].Key]
	for _, split := range slices.Concat(source.Copied, source.Splits) {
		copying[split.Table] = true
	}
	for key, state := range saved.Settle(nil).Sinks {
		merges := slices.ContainsFunc(p.plan.Sinks, func(s *plan.Sink) bool { return s.Key == key && s.Info.Merges })
		for table, committed := range state.Committed {
			if merges && copying[table] && !present[table] && committed.Rows > 0 {
				orphans[key] += committed.Rows
			}
		}
	}
	return orphans
}

func (p *pipeline) compareSplit(ctx context.Context, c *comparison, source *plan.Source, snapshot connector.Snapshot,
	split checkpoint.Split, finished bool,
) error {
	table := split.Table
	if len(p.plan.Sources) > 1 {
		table = p.tables.Names[0]
	}
	c.mu.Lock()
	settled := c.settled(table)
	c.mu.Unlock()
	if settled {
		return nil
	}
	same, err := snapshot.Unchanged(ctx, connector.Split(split), finished)
	c.mu.Lock()
	defer c.mu.Unlock()
	failure, ofTable := errors.AsType[*connector.TableError](err)
	switch {
	case c.settled(table):
	case ofTable && p.tables.Policy.Isolate && errors.Is(err, connector.ErrPermanent):
		c.unreadable = append(c.unreadable, p.tables.Record(&checkpoint.TableFailure{
			Table: table, Phase: checkpoint.Read, Vertex: source.Name, Err: failure.Err,
		}))
	case err != nil:
		return err
	case !same:
		c.changed[table] = true
	}
	return nil
}

// startOver stores a checkpoint in which the changed tables have read nothing, if every sink can take their rows back.
// The pending commit comes first, so that each sink knows what it holds.
func (p *pipeline) startOver(ctx context.Context, from restoration, changed map[string]bool) error {
	tables := maps.Clone(changed)
	var retracting map[string][]string
	p.tables.Restore(from.checkpoint.Isolated)
	config := p.committerConfig(from, p.plan.Sinks, func() {})
	err := p.withCommitter(config, "start-over", func(committer *sink.Committer) (err error) {
		if err := committer.Recover(ctx); err != nil {
			return err
		}
		retracting, err = committer.Retractions(ctx, tables, from.orphans)
		return err
	})
	if errors.Is(err, connector.ErrUnsafe) {
		return cannotStartOver(changed, err)
	}
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(tables))
	enumerators := map[string][]byte{}
	for _, source := range p.plan.Sources {
		snapshot, own := from.snapshots.of(source), names
		if snapshot == nil {
			return cannotStartOver(changed, fmt.Errorf("their rows are mixed with those of %s", source.Name))
		}
		if len(p.plan.Sources) > 1 {
			own = slices.Collect(maps.Keys(tableNames(source.Info)))
		}
		if enumerators[source.Key], err = snapshot.Forget(own); err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	if p.deadLetters != nil {
		retracting[deadletter.Key] = names
	}
	p.log.Warn("rows that were already copied have changed in the source, so their tables start over",
		"tables", someOf(names))
	return from.journal.Store(ctx, from.checkpoint.Settle(nil).StartOver(tables, enumerators, retracting))
}

func cannotStartOver(changed map[string]bool, cause error) error {
	return connector.Mark(fmt.Errorf("rows of %s that this run has copied have since changed in the source, so going "+
		"on would mix two instants, and the copy cannot start over: %w. Run with --fresh once the target is cleared; "+
		"or with --fresh and data_save_mode = DROP_DATA, which replaces its rows; "+
		"or set snapshot = false in the source to go on regardless",
		someOf(slices.Sorted(maps.Keys(changed))), cause), connector.ErrUnsafe)
}

func someOf(tables []string) string {
	const most = 5
	if len(tables) <= most {
		return strings.Join(tables, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(tables[:most], ", "), len(tables)-most)
}
