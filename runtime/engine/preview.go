package engine

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/preview"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

// Sample is the first rows of one table that would reach one sink.
type Sample struct {
	Sink  string
	Table *row.Table
	// Rows holds each row as a JSON object, and Kinds its kind.
	Rows  []json.RawMessage
	Kinds []row.Kind
}

// Preview reads until each table of each sink has limit rows, the input ends, or ctx does. It writes nothing: no sink
// runs, no origin is told of what was read, and no state is kept. With an error come the rows that went before it.
func (j *Job) Preview(ctx context.Context, limit int) ([]Sample, error) {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	var wanting atomic.Int64
	full := func() {
		if wanting.Add(-1) == 0 {
			enough()
		}
	}

	planned := *j.plan
	// No sink runs, and the state is gone before a source could find it again.
	planned.Places = new(plan.Places)
	planned.Env.RetryTimes, planned.Env.FlushInterval = 0, 0
	planned.Env.RowsPerSecond, planned.Env.BytesPerSecond = 0, 0
	planned.Pipelines, planned.Env.Shards = nil, 1
	var collectors []*preview.Collector
	var names []string
	for _, pipeline := range j.plan.FirstShards() {
		stand := map[*plan.Sink]*plan.Sink{}
		copied := &plan.Pipeline{ID: pipeline.ID}
		for _, sink := range pipeline.Sinks {
			collector := preview.NewCollector(sink.Tables, limit, full)
			wanting.Add(int64(len(sink.Tables)))
			collectors, names = append(collectors, collector), append(names, sink.Name)
			stand[sink] = &plan.Sink{
				Name: sink.Name, Key: sink.Key, Parallelism: 1, Replicas: 1, Connector: collector, Tables: sink.Tables,
			}
			copied.Sinks = append(copied.Sinks, stand[sink])
		}
		own := collectors[len(collectors)-len(pipeline.Sinks):]
		singles := map[*plan.Transform]*plan.Transform{}
		for _, source := range pipeline.Sources {
			one := *source
			// One reader gives the rows in the order of the input.
			one.Parallelism, one.Routes = 1, plan.Reroute(source.Routes, stand)
			inOneTask(one.Routes, singles)
			one.Connector = preview.Skipping(source.Connector, func(table int) bool {
				return !slices.ContainsFunc(own, func(c *preview.Collector) bool { return !c.Full(table) })
			})
			copied.Sources = append(copied.Sources, &one)
		}
		planned.Pipelines = append(planned.Pipelines, copied)
	}

	kept := State{FS: memfs.New()}
	if slices.ContainsFunc(planned.Pipelines, (*plan.Pipeline).Stateful) {
		// Keyed state may not fit in memory, and a streaming Aggregate shows nothing before a checkpoint.
		dir, err := os.MkdirTemp("", "culvert-preview-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		kept = State{Dir: dir}
		planned.Env.CheckpointInterval, planned.Env.MinPause = min(planned.Env.CheckpointInterval, time.Second), 0
	}
	rehearsal := *j
	rehearsal.plan, rehearsal.letterFS = &planned, memfs.New()
	run, err := rehearsal.Start(context.WithoutCancel(ctx), RunOptions{State: kept, CloseGrace: time.Second})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, run.Cancel)()
	result := run.Wait()

	var samples []Sample
	for i, collector := range collectors {
		for _, table := range collector.Samples() {
			samples = append(samples, Sample{Sink: names[i], Table: table.Table, Rows: table.Rows, Kinds: table.Kinds})
		}
	}
	return samples, result.Err
}

// inOneTask replaces each keyed transform on the routes with a copy that has one task, and so keeps rows in order.
func inOneTask(routes []plan.Route, singles map[*plan.Transform]*plan.Transform) {
	for i, route := range routes {
		if inOneTask(route.Next, singles); !route.Keyed() {
			continue
		}
		if singles[route.Transform] == nil {
			singles[route.Transform] = new(*route.Transform)
			singles[route.Transform].Parallelism = 1
		}
		routes[i].Transform = singles[route.Transform]
	}
}
