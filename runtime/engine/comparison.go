package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/panics"
	"github.com/culvert/culvert/runtime/internal/plan"
)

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
		c.optional = snapshot.Divided() && !slices.ContainsFunc(saved.Splits, takesPart)
		if c.optional && !p.takesUpRefresh() {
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

// takesUpRefresh reports whether this is the first attempt of a process at a pipeline that only refreshes. Its rows may
// have waited out of sight for days. Shards are left out, since another may already count this one as complete.
func (p *pipeline) takesUpRefresh() bool {
	env := p.owner.job.plan.Env
	return !env.Streaming && env.Shards <= 1 && p.latest.Load() == nil &&
		!slices.ContainsFunc(p.plan.Sinks, func(s *plan.Sink) bool {
			return len(s.Info.Writes) == 0 || !s.Info.Writes[0].Erases
		})
}

// orphans counts the rows of an unfinished copy whose tables are gone, as after a rename, in the sinks that merge
// tables.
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
