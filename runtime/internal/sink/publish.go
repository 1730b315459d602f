package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
)

// publish commits a checkpoint in every sink, and then tells the sources' origins.
func (c *Committer) publish(ctx context.Context, stored checkpoint.Checkpoint) error {
	isolated := stored.IsolatedTables()
	failed := commitFailures{}
	for _, sink := range c.Sinks {
		commit := connector.Commit{
			Checkpoint: stored.ID, Prepared: c.prepared(stored.Sinks[sink.Key], isolated),
		}
		err := c.Journal.Permit(func() error { return sink.committer.Commit(ctx, commit) })
		failures, err := c.byTable(ctx, sink, checkpoint.Commit, err)
		if err != nil {
			return fmt.Errorf("%s: commit checkpoint %d: %w", sink.Name, stored.ID, err)
		}
		for _, failure := range failures {
			if !isolated[failure.Table] {
				failed = append(failed, commitFailure{sink.Key, failure})
			}
		}
	}
	if len(failed) > 0 {
		return c.amend(ctx, stored, failed)
	}
	for _, origin := range c.Origins {
		if origin.Attempt.Refresh {
			continue
		}
		state := stored.Sources[origin.Plan.Key]
		err := origin.acknowledge(ctx, healthy(state.Splits, isolated), healthy(state.Finished, isolated))
		if err != nil {
			return fmt.Errorf("%s: acknowledge checkpoint %d: %w", origin.Plan.Name, stored.ID, err)
		}
	}
	return nil
}

func healthy(saved []checkpoint.Split, isolated map[string]bool) []connector.Split {
	splits := make([]connector.Split, 0, len(saved))
	for _, split := range saved {
		if !isolated[split.Table] {
			splits = append(splits, connector.Split(split))
		}
	}
	return splits
}

// commitFailure is the failure of one table in one sink.
type commitFailure struct {
	sink string
	*checkpoint.TableFailure
}

type commitFailures []commitFailure

// find returns the failure of a table in a sink, or nil.
func (all commitFailures) find(sink, table string) error {
	if i := slices.IndexFunc(all, func(f commitFailure) bool { return f.sink == sink && f.Table == table }); i >= 0 {
		return all[i].Err
	}
	return nil
}

// amend deals with tables whose commit failed while the others' succeeded, and returns the error that ends the attempt.
// The readers are past this checkpoint by now, so only a new attempt can go back to it.
//
// A table that every sink refused is rewound: repeating that commit could block the job for good, whereas reading
// the rows again picks up a repair at either end. Any other failed commit is held, to be repeated.
func (c *Committer) amend(ctx context.Context, stored checkpoint.Checkpoint, failed commitFailures) error {
	var fatal error
	refused := map[string]bool{}
	isolations, isolated := slices.Clone(stored.Isolated), stored.IsolatedTables()
	for _, f := range failed {
		err := c.Tables.Fail(f.TableFailure)
		if err != nil && (!errors.Is(f.Err, connector.ErrPermanent) || errors.Is(f.Err, connector.ErrFenced)) {
			// The next attempt repeats the commit as it is.
			return fmt.Errorf("%s: commit checkpoint %d: %w", f.Vertex, stored.ID, err)
		}
		if err != nil {
			fatal = cmp.Or(fatal, fmt.Errorf("%s: commit checkpoint %d: %w", f.Vertex, stored.ID, err))
		} else if !isolated[f.Table] {
			isolations, isolated[f.Table] = append(isolations, c.Tables.Record(f.TableFailure)), true
		}
		if refusedEverywhere(stored, f.Table, failed) {
			refused[f.Table] = true
		}
	}
	// Settling comes before the new isolations count, since another sink may have published those tables.
	amended := stored.Rewind(refused).Settle(func(sink, table string) bool { return failed.find(sink, table) != nil })
	amended.Isolated = isolations
	if err := c.Journal.Store(ctx, amended); err != nil {
		return errors.Join(fatal, err)
	}
	c.Settled(amended)
	return cmp.Or(fatal, connector.Mark(failed[0].TableFailure, checkpoint.ErrRestart))
}

// refusedEverywhere reports whether nothing that the checkpoint holds for a table has been published.
func refusedEverywhere(stored checkpoint.Checkpoint, table string, failed commitFailures) bool {
	for key, sink := range stored.Sinks {
		for _, p := range sink.Prepared {
			if p.Table == table &&
				(p.Held || len(p.Data) > 0 && !errors.Is(failed.find(key, table), connector.ErrRefused)) {
				return false
			}
		}
	}
	return true
}
