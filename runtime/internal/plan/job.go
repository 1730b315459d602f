// Package plan turns a job file into pipelines of planned sources, transforms and sinks.
package plan

import (
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/transform"
	"github.com/culvert/culvert/runtime/row"
)

// Job is a planned job. Nothing has been written yet, and nothing is open.
type Job struct {
	Name      string
	Env       Env
	Pipelines []*Pipeline
	// Warnings are the mistakes that do not change the result, and unknown options if those are allowed.
	Warnings    []*option.Error
	Fingerprint Fingerprint
	// NoInput says why no new run may start: it would erase a target, and a source has nothing to read from.
	NoInput error
	Places  *Places
}

// Env holds the options of the env block.
type Env struct {
	Streaming   bool
	Parallelism int

	CheckpointInterval time.Duration
	CheckpointTimeout  time.Duration
	// MinPause is the least gap between the end of one checkpoint and the start of the next.
	MinPause          time.Duration
	TriggerRetries    int
	TolerableFailures int
	MaxRetained       int

	RetryTimes    int
	RetryInterval time.Duration

	// RowsPerSecond and BytesPerSecond limit each reader. FlushInterval is the time between flush signals. 0 is off.
	RowsPerSecond  int64
	BytesPerSecond int64
	FlushInterval  time.Duration

	// Shards is how many pipelines each connected part of the job becomes. Standbys is how many warm copies of its
	// keyed state a cluster keeps.
	Shards, Standbys int

	ContinueOtherTables bool
	// DeadLetter is nil if a bad row fails the job.
	DeadLetter *DeadLetter
}

// DeadLetter says where bad rows are set aside.
type DeadLetter struct {
	Path string
	// MaxRows is how many rows may be set aside before the job fails. 0 is no limit.
	MaxRows int64
}

// Pipeline is a connected part of a job. It checkpoints and restarts on its own.
type Pipeline struct {
	// ID counts from 1.
	ID int
	// Shard counts from 0 to below [Env.Shards].
	Shard   int
	Sources []*Source
	Sinks   []*Sink
}

// TableNames returns the names that checkpoints know the pipeline's tables by, which are those of its first source.
func (p *Pipeline) TableNames() (names []string) {
	for _, table := range p.Sources[0].Info.Tables {
		names = append(names, table.ID.String())
	}
	return names
}

// Source is a planned source block.
type Source struct {
	// Name is the vertex name, such as Source[0]-LocalFile.
	Name string
	// Key is unique in the job and holds only letters, digits and hyphens, such as source-0.
	Key string
	// Plugin is the plugin's own spelling of its name.
	Plugin      string
	Parallelism int
	Connector   connector.Source
	Info        connector.SourceInfo
	Routes      []Route
	// Series is nil unless the source continues from run to run.
	Series *Series
}

// Route is a way that rows take: either through a Transform and on to Next, or into a Sink. Table i of the source
// stays table i all along it. Several routes may share a transform or a sink, even routes of one source.
type Route struct {
	Transform *Transform
	Next      []Route
	Sink      *Sink
}

// Transform is a planned transform block.
type Transform struct {
	// Name and Key are as in [Source].
	Name, Key string
	// Parallelism is the number of tasks of a keyed transform. It is 0 for one that runs within the task before it.
	Parallelism int
	// Steps has one entry per table.
	Steps []transform.Step
}

// Sink is a planned sink block. Name, Key and Plugin are as in [Source].
type Sink struct {
	Name   string
	Key    string
	Plugin string
	// Parallelism is at least 1, and at most the number of readers that feed the sink.
	Parallelism int
	// Replicas is the number of queues in each parallel task.
	Replicas  int
	Connector connector.Sink
	Info      connector.SinkInfo
	// Tables describes the targets. After a union, batches may carry another table with the same row type.
	Tables []*row.Table
}
