// Package connector is what a source or a sink implements.
//
// A connector writes no lock and starts no goroutine. The engine calls each enumerator, reader, session and committer
// from one goroutine at a time, and cancels the context of a call when the job stops. A call that ignores its context
// is abandoned after a grace period. A panic counts as an error.
//
// # Reading
//
// An [Enumerator] divides the input into splits, and a [Reader] turns splits into batches. Both return their progress
// with their results, so the engine always holds a state that it can store, and a checkpoint never waits for a call.
//
// # Writing
//
// A [Writer] stages rows where nobody sees them. At a checkpoint it prepares them and returns a description, which the
// engine stores. Only then does the [Committer] publish them. After a crash the engine repeats the stored commit.
package connector

import (
	"context"
	"log/slog"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/row"
)

// Plugin is a [SourcePlugin] or a [SinkPlugin]. A program hands the engine the ones that its jobs may name.
type Plugin interface{ plugin() }

// SourcePlugin makes the sources of one name.
type SourcePlugin struct {
	// Name is the block's name in a job file, matched in any case.
	Name    string
	Summary string
	// Options declares every option that New reads. Others are refused.
	Options []option.Spec
	// New checks the options and finds the tables. It may read from the outside world, but changes nothing there,
	// and leaves nothing open.
	New func(ctx context.Context, config SourceConfig) (Source, error)
}

// SinkPlugin makes the sinks of one name. Its fields are as in [SourcePlugin].
type SinkPlugin struct {
	Name    string
	Summary string
	Options []option.Spec
	New     func(ctx context.Context, config SinkConfig) (Sink, error)
}

func (SourcePlugin) plugin() {}
func (SinkPlugin) plugin()   {}

// SourceConfig is a source's block of the job file, and its setting.
type SourceConfig struct {
	Options *option.Set
	// Output is the block's plugin_output, the default name of its table. It may be empty.
	Output      string
	Streaming   bool
	Parallelism int
	// ChunkRows and ChunkBytes, if above 0, ask for chunks smaller than usual. A job with a read limit sets them,
	// because rows are let through, and checkpointed, a chunk at a time.
	ChunkRows, ChunkBytes int
	Log                   *slog.Logger
}

// SinkConfig is a sink's block of the job file, and its setting.
type SinkConfig struct {
	// Options is the block as written, placeholders included.
	Options *option.Set
	// Targets has an entry for each upstream table. Other calls name a table by its index here.
	Targets []Target
	// Incomplete is set when the job runs without tables that its source could not describe. They are not in Targets.
	Incomplete bool
	Streaming  bool
	// TimedFlush is set when the job asks for flushes between checkpoints, with sink.flush.interval.
	TimedFlush bool
	Log        *slog.Logger
}

// Target is one upstream table, and the sink's options with the placeholders filled in for it.
type Target struct {
	Table   *row.Table
	Options *option.Set
}

// Attempt identifies one attempt at running a source or a sink.
type Attempt struct {
	// Job is the same for every run of one job: its job id, or a digest of its file's path and variables.
	Job string
	// Run is the same for every attempt of one run, and differs between runs. With Vertex it names a run's traces in a
	// target. For a job with an id it follows from that id alone until --fresh is used, so that a target can show that
	// the job ran before even when the state directory is lost.
	Run string
	// Vertex tells the sources and sinks of a job apart. Job, Run and Vertex hold only letters, digits and hyphens.
	Vertex string
	// Epoch is higher than that of every earlier attempt of the run. Staged names carry it.
	Epoch uint64
	// Series reads what the job's earlier runs have left. It is nil unless the source sets [SourceInfo.Continues].
	Series func() (Series, error)
	// Refresh tells a source without a Series that its rows take the place of a target's old ones, so that input which
	// it leaves out is lost there.
	Refresh bool
	Log     *slog.Logger
}
