package engine

import (
	"bytes"
	"maps"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/internal/sink"
	"github.com/culvert/culvert/runtime/internal/transform"
)

// reach keeps what an attempt has committed of one source, for the job's next run.
type reach struct {
	state   runs.Directory
	series  string
	attempt runs.Attempt
	runs.Reach
}

// reachOf returns nil unless the source continues from run to run.
func (p *pipeline) reachOf(from restoration, source *plan.Source) sink.Reach {
	record := p.owner.record
	if source.Series == nil || record.Series[source.Key] == "" {
		return nil
	}
	aggregates := slices.ContainsFunc(p.plan.Stages(), func(stage plan.Route) bool {
		return slices.ContainsFunc(stage.Transform.Steps, func(step transform.Step) bool {
			return step.Keyed != nil && step.Keyed.Aggregation != nil
		})
	})
	return &reach{
		state: p.owner.state.Directory, series: record.Series[source.Key],
		attempt: runs.Attempt{Run: record.Run, Pipeline: p.plan.ID, Epoch: from.journal.Epoch},
		// A refresh and the results of an Aggregate appear when a batch job ends, or never.
		Reach: runs.Reach{
			Splits: runs.Splits{}, Provisional: !p.owner.job.Streaming() && (source.Series.Refreshes || aggregates),
		},
	}
}

func (r *reach) Advance(splits []connector.Split) (visible bool, err error) {
	next, moved := r.Reach, false
	next.Splits = maps.Clone(r.Splits)
	for _, split := range splits {
		before, known := r.Splits[split.ID]
		moved = moved || !known || !bytes.Equal(before.Position, split.Position)
		next.Splits[split.ID] = checkpoint.Split(split)
	}
	if moved {
		if err := r.state.SaveReach(r.series, r.attempt, next); err != nil {
			return false, err
		}
		r.Reach = next
	}
	return !r.Provisional, nil
}

func (r *reach) Void() error {
	r.Reach.Void = true
	return r.state.SaveReach(r.series, r.attempt, r.Reach)
}

func (r *reach) Confirm(isolated map[string]bool) (confirmed []connector.Split, err error) {
	if !r.Provisional {
		return nil, nil
	}
	whole := runs.Splits{}
	err = r.state.EachReach(r.series, r.attempt.Run, func(by runs.Attempt, reach runs.Reach) {
		if by.Pipeline == r.attempt.Pipeline {
			maps.Copy(whole, reach.Splits)
		}
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(whole, func(_ string, split checkpoint.Split) bool { return isolated[split.Table] })
	for _, id := range slices.Sorted(maps.Keys(whole)) {
		confirmed = append(confirmed, connector.Split(whole[id]))
	}
	return confirmed, r.state.SaveReach(r.series, r.attempt, runs.Reach{Splits: whole})
}
