package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/deadletter"
	"github.com/culvert/culvert/runtime/internal/plan"
)

// restoration is where an attempt starts from.
type restoration struct {
	journal    *checkpoint.Journal
	checkpoint checkpoint.Checkpoint
	profiles   map[string]checkpoint.Profile
	snapshots  *snapshots
	// orphans has, by sink, the rows that tables which have left the job put among those of the others.
	orphans map[string]int64
}

// beginning is what a restore gets from its stint.
type beginning struct {
	rejoin    bool
	permit    func(commit func() error) error
	snapshots *snapshots
}

// restore finds where an attempt starts from, and starts over the tables that have changed since they were read.
func (p *pipeline) restore(ctx context.Context, start beginning) (restoration, error) {
	from, err := p.claim(ctx, start)
	if err != nil || p.isComplete(from) {
		return from, err
	}
	if err := p.openSnapshots(ctx, from); err != nil {
		return restoration{}, err
	}
	start.rejoin = false
	for {
		found, err := p.compare(ctx, from)
		if err == nil && len(found.unreadable) > 0 {
			from.checkpoint.Isolated = slices.Concat(from.checkpoint.Isolated, found.unreadable)
			err = from.journal.Store(ctx, from.checkpoint)
		}
		if err != nil || len(found.changed) == 0 {
			return from, err
		}
		// A pending commit that fails for one table amends the checkpoint, which then has to be compared again.
		failure := p.startOver(ctx, from, found.changed)
		if found.optional && errors.Is(failure, connector.ErrUnsafe) {
			failure = nil
		}
		if failure != nil && !errors.Is(failure, checkpoint.ErrRestart) {
			return restoration{}, failure
		}
		// The sinks were taken over under this epoch, so the attempt needs another.
		if from, err = p.claim(ctx, start); err != nil || failure == nil {
			return from, err
		}
	}
}

// claim takes a new epoch, and fits the latest checkpoint to the tables that the job has now.
func (p *pipeline) claim(ctx context.Context, start beginning) (restoration, error) {
	storage := p.owner.storage(p.plan.ID)
	storage.Timings = &p.gauges.timings
	journal, saved, err := checkpoint.Claim(ctx, storage)
	if err != nil {
		return restoration{}, err
	}
	journal.Permit = start.permit
	// The summary gives the run's totals even if the job is refused below. A restore that was given up must not
	// replace those of a later attempt.
	if p.gauges.journal.CompareAndSwap(nil, journal) {
		p.gauges.settle(saved)
	}
	if err := p.deadLetters.restore(ctx, journal, saved); err != nil {
		return restoration{}, err
	}
	if p.deadLetters == nil && len(saved.Sinks[deadletter.Key].Prepared) > 0 {
		return restoration{}, connector.Permanent(fmt.Errorf(
			"%w: it has dead letters pending; put env.dead_letter back, or give them up with `culvert state abandon`",
			ErrMismatch))
	}
	tables, profiles := map[string]map[string]bool{}, map[string]checkpoint.Profile{}
	for _, source := range p.plan.Sources {
		if profiles[source.Key], err = p.profile(source, saved); err != nil {
			return restoration{}, err
		}
		tables[source.Key] = tableNames(source.Info)
	}
	// The store follows what is stored: a table that has left the job may be back before the next checkpoint.
	first, stored := p.plan.Sources[0], saved.Keyed
	if journal.Overview().Committed {
		saved = saved.Concluded()
	}
	orphans := p.orphans(saved, tables[first.Key])
	saved = saved.Retain(
		func(source, table string) bool { return tables[source][table] },
		func(table string) bool { return tables[first.Key][table] })

	if isolated := p.isolations(saved, start.rejoin); !slices.Equal(isolated, saved.Isolated) {
		// Whoever reads the checkpoint next must know which of its commits this attempt leaves out.
		if saved.Isolated = isolated; saved.ID > 0 {
			if err := journal.Store(ctx, saved); err != nil {
				return restoration{}, err
			}
		}
	}
	from := restoration{journal, saved, profiles, start.snapshots, orphans}
	if !p.isComplete(from) {
		if err := p.state.restore(ctx, stored); err != nil {
			return restoration{}, err
		}
	}
	if saved.ID > 0 {
		p.log.Info("restored", "checkpoint", saved.ID, "epoch", journal.Epoch)
	}
	return from, nil
}

// isolations returns the tables that an attempt starts without.
func (p *pipeline) isolations(saved checkpoint.Checkpoint, rejoin bool) []checkpoint.Isolation {
	if len(saved.Isolated) > 0 && (rejoin || !p.tables.Policy.Isolate) {
		p.log.Info("taking up the isolated tables again", "tables", len(saved.Isolated))
		saved.Isolated = nil
	}
	source, already := p.plan.Sources[0], saved.IsolatedTables()
	isolated := slices.Clone(saved.Isolated)
	for _, failed := range source.Info.Failed {
		if table := failed.ID.String(); !already[table] {
			failure := checkpoint.TableFailure{
				Table: table, Phase: checkpoint.Discovery, Vertex: source.Name, Err: failed.Err,
			}
			isolated = append(isolated, p.tables.Record(&failure))
		}
	}
	return isolated
}

// takeUpIsolated stores that the isolated tables are back, so that any later restore finds them healthy.
func (p *pipeline) takeUpIsolated(ctx context.Context) error {
	journal, saved, err := checkpoint.Claim(ctx, p.owner.storage(p.plan.ID))
	if err != nil || len(saved.Isolated) == 0 {
		return err
	}
	saved = saved.Concluded()
	// One that has left the job stays listed, so that a restore drops what is held for it.
	saved.Isolated = slices.DeleteFunc(slices.Clone(saved.Isolated), func(i checkpoint.Isolation) bool {
		return slices.Contains(p.tables.Names, i.Table)
	})
	return journal.Store(ctx, saved)
}

// isComplete reports whether the pipeline has finished, and no table was added to it since.
func (p *pipeline) isComplete(from restoration) bool {
	// Tables that have left the job are no longer listed, so the count tells.
	hasNewTable := func(sink *plan.Sink) bool {
		return len(from.checkpoint.Sinks[sink.Key].SetUp) < len(p.tables.Names)
	}
	return from.journal.Overview().Finished && len(from.checkpoint.Isolated) == 0 &&
		!slices.ContainsFunc(p.plan.Sinks, hasNewTable)
}

// tableNames includes the tables that could not be described: they are still part of the job.
func tableNames(info connector.SourceInfo) map[string]bool {
	names := map[string]bool{}
	for _, table := range info.Tables {
		names[table.ID.String()] = true
	}
	for _, failed := range info.Failed {
		names[failed.ID.String()] = true
	}
	return names
}
