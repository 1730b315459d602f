package connector

import (
	"context"

	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
)

// Sink is a planned sink. Its methods may be called concurrently.
type Sink interface {
	Describe() SinkInfo
	// NewCommitter is called first in each attempt. It takes the target over from every lower epoch.
	NewCommitter(ctx context.Context, attempt SinkAttempt) (Committer, error)
	// NewSession is called for each queue of rows, after the committer has recovered and set up the target.
	// Queues are numbered from 0 across the sink's parallel tasks.
	NewSession(ctx context.Context, attempt SinkAttempt, queue int) (Session, error)
}

// Guarantee says how often a row can reach a target when the job crashes and resumes.
type Guarantee string

// The guarantees.
const (
	ExactlyOnce Guarantee = "exactly-once"
	AtLeastOnce Guarantee = "at-least-once"
)

// SinkInfo is what the engine needs to know of a sink before it runs.
type SinkInfo struct {
	Guarantee Guarantee
	// Reason tells the user, in a few words, how the guarantee comes about or why it is not stronger.
	Reason string
	// Keys lists, for each target, the columns whose equal values must meet in one queue, in order. Where it has no
	// entry, the table's primary key serves.
	Keys [][]int
	// LastCheckpointOnly turns periodic checkpoints off in the sink's pipeline, for output that cannot be cut in parts.
	LastCheckpointOnly bool
	// Writes lists the places that the sink changes.
	Writes []Output
	// Merges is set when the rows of all tables go to one destination, however many tables there are.
	Merges bool
	// Notes are shown in the closing summary.
	Notes []string
}

// SinkAttempt is an [Attempt] with what the engine lends to a sink.
type SinkAttempt struct {
	Attempt
	// Queues is the number of sessions in this attempt.
	Queues int
	// Scratch and ScratchDir are a directory of the job's state, this sink's alone and kept across attempts,
	// for a target that cannot stage rows itself.
	Scratch    vfs.FS
	ScratchDir string
	// Reads lists what the pipeline's sources read, for a sink whose rows name their own destinations.
	Reads []Input
	// RequestCheckpoint asks for a checkpoint now and holds the sources back until it is taken. It never blocks, and
	// any goroutine may call it. A sink uses it to cap what it has staged.
	RequestCheckpoint func()
	// SetAside is nil unless the job keeps dead letters. It is for rows that a target refuses only when they are
	// committed. The committer leaves them out, and calls SetAside before it commits the rest, with a name that is the
	// same whenever that work is repeated. The rows are durable on return, and replace any given under that name
	// before. After an error the rest must not be committed. Any goroutine may call it.
	SetAside func(target int, name string, rows []*BadRow) error
}

// Session holds what the writers of one queue share, such as a connection. The session and its writers are never
// called at the same time.
type Session interface {
	// NewWriter is called before the first row of a target reaches this queue.
	NewWriter(ctx context.Context, target int) (Writer, error)
	// Close is called after every writer was closed.
	Close() error
}

// Writer stages the rows of one table.
type Writer interface {
	// Write takes a read-only batch that is valid until Write returns, unless the writer retains it.
	// If it took all but some rows, it returns those as [RejectedRows].
	Write(ctx context.Context, batch *row.Batch) error
	// Prepare makes every row written since the last Prepare durable, and returns what a committer needs to publish
	// them, or nil if there is nothing to publish. An at-least-once writer delivers its rows here and returns nil.
	// If the checkpoint is aborted, the result is committed with the next one.
	Prepare(ctx context.Context, checkpoint uint64) ([]byte, error)
	// Close is called once. It drops rows that were not prepared and leaves prepared ones alone.
	Close() error
}

// Flusher is a [Writer] that can deliver its rows between checkpoints. A two-phase writer does not implement it.
type Flusher interface {
	Flush(ctx context.Context) error
}

// Committer publishes what writers prepared. In each attempt the engine calls Commit for the restored checkpoint, if
// there is one, then Sweep, then SetUp, and then Commit for each new checkpoint, in order.
//
// An error that concerns only some targets is a [TargetError], or several joined with errors.Join; the other targets
// must then have succeeded.
type Committer interface {
	// Commit publishes a stored checkpoint. It must be safe to repeat, whole or from any point at which it broke off,
	// so it leaves evidence in the target; and it must fail if prepared rows are neither staged nor published.
	Commit(ctx context.Context, commit Commit) error
	// Sweep discards all that lower epochs of this run staged, except what keep describes. The engine passes the
	// last checkpoint of the run, or 0 if it has none: if the target shows a later commit of this run, the state
	// directory is not the one that made it, and Sweep fails with an error that matches [ErrTargetAhead].
	Sweep(ctx context.Context, checkpoint uint64, keep []Prepared) error
	// SetUp makes targets ready for rows, by their save modes. It gets those that no checkpoint of the run has covered
	// yet, so it is never repeated after a commit. Targets that share a destination set it up once.
	SetUp(ctx context.Context, targets []int) error
	Close() error
}

// Commit is the share of one sink in a stored checkpoint.
type Commit struct {
	Checkpoint uint64
	// Prepared is in the order of preparation. It may be empty.
	Prepared []Prepared
}

// Prepared is one result of [Writer.Prepare].
type Prepared struct {
	// Target is -1 if the table has since been removed from the job, so Data must be enough to publish the rows.
	Target int
	// Epoch, Queue and Checkpoint say who prepared it and when.
	Epoch      uint64
	Queue      int
	Checkpoint uint64
	// Follows is the [Published] checkpoint of this target and queue before the commit, or 0 if none is known. A target
	// that has not reached it has gone back in time.
	Follows uint64
	// Rows is how many rows the writer was given for it.
	Rows int64
	Data []byte
}
