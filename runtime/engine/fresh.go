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
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/internal/sink"
)

func anyStored(overviews []checkpoint.Overview) bool {
	return slices.ContainsFunc(overviews, func(o checkpoint.Overview) bool { return len(o.Retained) > 0 })
}

// editedSinkError is the key of a sink whose pending commits the job can no longer complete.
type editedSinkError string

func (e editedSinkError) Error() string {
	return "it has commits pending in " + string(e) + ", which was edited; run the job once as it was, " +
		"or give them up with `culvert state abandon`"
}

// settle winds up the run in r.record before a fresh one: what it had stored is committed, and the rest is discarded.
func (r *Run) settle(ctx context.Context) error {
	if r.record.Status == runs.Finished {
		return nil
	}
	var rows int64
	for id := 1; id <= r.record.Pipelines; id++ {
		settled, err := r.settlePipeline(ctx, id)
		if err != nil {
			return fmt.Errorf("settle the unfinished run: %w", err)
		}
		rows += settled
	}
	note := fmt.Sprintf("Started over. The unfinished run's pending commits (%d rows) were completed and its other "+
		"staged rows discarded; what it committed stays in the targets.", rows)
	r.notes = append(r.notes, note)
	r.log.Info(note)
	return nil
}

func (r *Run) settlePipeline(ctx context.Context, id int) (rows int64, err error) {
	journal, restored, err := checkpoint.Claim(ctx, r.storage(id))
	if err != nil {
		return 0, err
	}
	for key, state := range restored.Sinks {
		for _, prepared := range state.Prepared {
			if len(prepared.Data) == 0 {
				continue
			}
			if id > len(r.job.plan.Pipelines) || !r.stillWrites(id, key) {
				return 0, fmt.Errorf("%w: %w", ErrMismatch, editedSinkError(key))
			}
			rows += prepared.Rows
		}
	}
	if id > len(r.job.plan.Pipelines) {
		return 0, nil
	}
	if len(restored.Isolated) > 0 {
		restored.Isolated = nil
		if err := journal.Store(ctx, restored); err != nil {
			return 0, err
		}
	}

	p := newPipeline(r, r.job.plan.Pipelines[id-1])
	p.tables.Policy = checkpoint.TablePolicy{}
	if p.deadLetters != nil {
		// What the old run sets aside does not count against the new one.
		defer p.deadLetters.count.Reset(0)
	}
	config := p.committerConfig(restoration{journal: journal, checkpoint: restored}, r.unchangedSinks(id), func() {})
	// The new run starts the other sources from the beginning, so their origins must not move on.
	config.Origins = slices.DeleteFunc(config.Origins, func(o *sink.Origin) bool { return o.Plan.Series == nil })
	if !r.options.Fresh {
		// Only the user may give up commits that a target has lost.
		audit := func(committer *sink.Committer) error { return committer.Audit(ctx) }
		if err := p.withCommitter(config, "audit", audit); err != nil {
			return 0, err
		}
	}
	return rows, p.withCommitter(config, "settle", func(committer *sink.Committer) error {
		err := committer.Discard(ctx)
		if restored.ID == 0 && errors.Is(err, connector.ErrTargetAhead) {
			// Another state directory made those commits. This one has nothing pending, and nothing of its own to
			// sweep.
			return nil
		}
		return err
	})
}

// unchangedSinks returns the sinks of a pipeline that still write where the saved run's did.
func (r *Run) unchangedSinks(pipeline int) []*plan.Sink {
	return slices.DeleteFunc(slices.Clone(r.job.plan.Pipelines[pipeline-1].Sinks), func(s *plan.Sink) bool {
		return !r.job.plan.Fingerprint.SameSink(r.record.Fingerprint, s.Key)
	})
}

// stillWrites reports whether the job can commit what the saved run prepared under a key.
func (r *Run) stillWrites(pipeline int, key string) bool {
	if key == deadletter.Key {
		return r.job.plan.Env.DeadLetter != nil
	}
	return slices.ContainsFunc(r.unchangedSinks(pipeline), func(s *plan.Sink) bool { return s.Key == key })
}
