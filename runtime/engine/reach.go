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
	// together lists the pipelines whose rows appear at once: the shards of a refresh, or else just this one.
	together []int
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
	var together []int
	for _, other := range p.owner.job.plan.Pipelines {
		isShard := slices.ContainsFunc(other.Sources, func(s *plan.Source) bool { return s.Key == source.Key })
		if other.ID == p.plan.ID || isShard && source.Series.Refreshes {
			together = append(together, other.ID)
		}
	}
	return &reach{
		together: together,
		state:    p.owner.state.Directory, series: record.Series[source.Key],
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
	// Each shard says that it is done before it looks at the others, so the last one finds them all.
	r.Concluded, r.Isolated = true, isolated
	if err := r.state.SaveReach(r.series, r.attempt, r.Reach); err != nil {
		return nil, err
	}
	whole, concluded := runs.Splits{}, map[int]map[string]bool{}
	err = r.state.EachReach(r.series, r.attempt.Run, func(by runs.Attempt, reach runs.Reach) {
		if !slices.Contains(r.together, by.Pipeline) || !reach.Provisional {
			return
		}
		if maps.Copy(whole, reach.Splits); reach.Concluded {
			concluded[by.Pipeline] = reach.Isolated
		}
	})
	if err != nil || len(concluded) < len(r.together) {
		return nil, err
	}
	for _, isolated := range concluded {
		maps.DeleteFunc(whole, func(_ string, split checkpoint.Split) bool { return isolated[split.Table] })
	}
	for _, id := range slices.Sorted(maps.Keys(whole)) {
		confirmed = append(confirmed, connector.Split(whole[id]))
	}
	return confirmed, r.state.SaveReach(r.series, r.attempt, runs.Reach{Splits: whole})
}
