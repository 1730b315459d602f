package connector

import "context"

// Finisher is a [Committer] with work to do when the input has ended and all of it is committed.
type Finisher interface {
	// Finish gets the number of rows of each target over the whole run. It may be repeated after a crash.
	Finish(ctx context.Context, rows []int64) error
}

// Replacer is a [Committer] that refreshes destinations: it commits their rows where no reader sees them, and puts
// those in place of the old ones at the end.
type Replacer interface {
	// Replace is called before [Finisher.Finish], with the targets whose rows are all committed. A destination that
	// another target shares has to wait for that one. Replace may be repeated, after a crash or with more targets.
	// Under shards one committer is asked for all, so what they share must follow from the run and the destination
	// alone.
	Replace(ctx context.Context, targets []int) error
	// Discard is called after Sweep when the run is given up for a fresh one. It removes the rows that still wait out
	// of sight, and leaves the old ones. Under shards it is called for each.
	Discard(ctx context.Context) error
}

// Auditor is a [Committer] that can tell whether its target still has what was committed to it.
type Auditor interface {
	// Audit fails with an error that matches [ErrTargetBehind] if the target lacks one of the given commits. The engine
	// calls it first in each attempt, before each commit of rows, and after the last.
	Audit(ctx context.Context, published []Published) error
}

// Published is the last commit that held rows of one target and queue.
type Published struct {
	Target, Queue int
	// Checkpoint is the one for which the rows were prepared.
	Checkpoint uint64
}

// Retractor is a [Committer] that can take back what its run has committed, so that a source can start tables over.
type Retractor interface {
	// Retractable changes nothing. It fails, with the reason, unless every row that the run has committed for the
	// targets can be removed and no other row would be. It returns the targets together with those that share their
	// destinations, which then start over too. committed has the number of rows of each target of the sink so far.
	Retractable(ctx context.Context, targets []int, committed []int64) ([]int, error)
	// Retract removes those rows, after Sweep and before SetUp. The targets stay set up. It is repeated in each attempt
	// until a new checkpoint is stored, and an attempt that has been replaced must not be able to complete it.
	Retract(ctx context.Context, targets []int) error
}
