package connector

import (
	"context"
	"time"

	"github.com/culvert/culvert/runtime/row"
)

// Source is a planned source. Its methods may be called concurrently.
type Source interface {
	Describe() SourceInfo
	// NewEnumerator continues from the State of the last Discovery in a checkpoint, or from nothing if state is nil.
	NewEnumerator(ctx context.Context, attempt Attempt, state []byte) (Enumerator, error)
	// NewReader makes reader number index, from 0 to below the parallelism.
	NewReader(ctx context.Context, attempt Attempt, index int) (Reader, error)
}

// SourceInfo is what the engine needs to know of a source before it runs.
type SourceInfo struct {
	Tables []*row.Table
	// Failed lists the tables that were asked for and could not be described. The job's failure policy decides
	// whether it runs without them.
	Failed []FailedTable
	// Reads lists the places that the rows come from.
	Reads []Input
	// NoInput is set when a table has nothing to read from, such as a folder without files, as opposed to input that
	// holds no rows. It says where, and what to do. A batch job then starts no run that erases a target.
	NoInput error
	// Unbounded is set when the input has no end. A batch job refuses such a source.
	Unbounded bool
	// Multiplexed is set when a reader reads all its splits side by side, as with partitions of a log. Splits are then
	// spread over the readers as soon as they are found. Otherwise a reader gets one split at a time.
	Multiplexed bool
	// Continues is set by an [Acknowledger] whose runs each take only what is new. The engine then keeps its
	// acknowledged splits from run to run, and acknowledges none before its rows can be seen. See [Attempt.Series].
	Continues bool
	// Consumer is the name under which the job has asked to read, if it has. Runs continue each other only within it.
	Consumer string
	// Legacy says which sides of the source bring their own goroutines, through [LegacyReader] or [LegacyEnumerator].
	// The others can run in the managed lane.
	Legacy Sides
	// StateVersion numbers the format of enumerator state and split positions. A higher saved one is refused.
	StateVersion int
}

// FailedTable is a table that a source could not describe.
type FailedTable struct {
	ID  row.TableID
	Err error
}

// Split is a part of the input that one reader reads, in order.
type Split struct {
	// ID is unique among the source's splits.
	ID string
	// Table is the text form of the id of the table that the rows belong to.
	Table string
	// Position is all that a reader needs to read what is left of the split. Nobody changes it once it is handed over.
	Position []byte
	// Size is the amount of work left, in a unit of the source's choice, or 0 if unknown. It feeds the share done.
	Size int64
}

// Enumerator finds splits.
type Enumerator interface {
	// Discover returns the splits found since its last call. It may block; checkpoints go on meanwhile.
	// It is called until it reports Done, and again on each restore, with the state that it left.
	Discover(ctx context.Context) (Discovery, error)
	Close() error
}

// Discovery is the result of one call to Discover.
type Discovery struct {
	Splits []Split
	// State lets a new enumerator carry on after these splits without finding them again. Nil means unchanged.
	State []byte
	// Undivided is the size of input that is known and not yet in any split.
	Undivided int64
	// Done says that there will be no more splits.
	Done bool
	// Pause is the time to wait before the next call.
	Pause time.Duration
}

// Reader turns splits into rows.
type Reader interface {
	// Assign adds a split to those being read.
	Assign(ctx context.Context, split Split) error
	// Read returns the next rows. It is called only while the reader has an unfinished split. It may block, and
	// checkpoints go on meanwhile; but a multiplexed reader with nothing to read should return an empty chunk within
	// about a second, so that it can be given new splits.
	Read(ctx context.Context) (Chunk, error)
	Close() error
}

// Chunk is the result of one call to Read.
type Chunk struct {
	// Batch holds the rows, or is nil. Its Table is one of the source's own, and its reference passes to the engine.
	Batch *row.Batch
	// Rejected lists input within this chunk that could not be made into rows. Unless the job sets such rows aside,
	// the first one fails it.
	Rejected []*BadRow
	// Progress says where the splits stand after these rows. Rows that come without it cannot be resumed after: the
	// engine lets no checkpoint fall between them and the next chunk that has it.
	Progress []Progress
}

// Progress is the new standing of one split.
type Progress struct {
	Split string
	// Position and Size replace those of the split. A finished split needs them only under a [Snapshot].
	Position []byte
	Size     int64
	Finished bool
}

// Partitioned is a [Source] whose splits belong together in ways that matter when env.shards divides them.
type Partitioned interface {
	// Partition names the whole that a split is part of, such as a topic or a file. If that is divided by key, number
	// is the split's partition, and otherwise -1. The splits of one partition go to one shard.
	Partition(split Split) (whole string, number int)
}

// Acknowledger is a [Source] that tells its origin what has been consumed, as by committing offsets or deleting files.
type Acknowledger interface {
	// NewAcknowledgement is called once per attempt.
	NewAcknowledgement(ctx context.Context, attempt Attempt) (Acknowledgement, error)
}

// Acknowledgement reports consumed input to a source's origin.
type Acknowledgement interface {
	// Acknowledge is called once every sink has committed a checkpoint, with the splits that are unfinished in it and
	// those that finished since the one before. It may be repeated after a crash. In an [Attempt.Refresh] it is called
	// only at the end, with all splits.
	Acknowledge(ctx context.Context, unfinished, finished []Split) error
	Close() error
}
