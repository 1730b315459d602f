package shard

import (
	"context"
	"errors"
	"io/fs"

	"github.com/culvert/culvert/runtime/connector"
	committing "github.com/culvert/culvert/runtime/internal/sink"
)

// undividedName marks a source that the first shard reads alone. Shards restart one by one, so they could not keep to
// one instant. The mark holds for the whole run, even if the job stops asking for a snapshot.
const undividedName = "undivided"

func (s *source) marks(attempt connector.Attempt) folder[bool] {
	return newFolder[bool](s.Shard, s.Dir+"-marks", attempt.Epoch)
}

// NewSnapshot leaves a source that wants one instant to the first shard, unless its splits are being dealt out already.
func (s *source) NewSnapshot(ctx context.Context, attempt connector.SnapshotAttempt) (connector.Snapshot, error) {
	snapshotter, ok := s.Connector.(connector.Snapshotter)
	if !ok {
		return nil, nil
	}
	entries, err := newFolder[entry](s.Shard, s.Dir, attempt.Epoch).names()
	if len(entries) > 0 {
		attempt.Log.Warn("this run began without a snapshot, and goes on without one; --fresh starts one")
		return nil, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if _, err := s.marks(attempt.Attempt).put(undividedName, true); err != nil || s.Index != first {
		return nil, err
	}
	attempt.Log.Warn("a snapshot is read by the first shard alone; raise parallelism, or set snapshot = false")
	return snapshotter.NewSnapshot(ctx, attempt)
}

// undividedEnumerator returns nil if the source's splits are dealt out.
func (s *source) undividedEnumerator(ctx context.Context, attempt connector.Attempt, state []byte,
) (connector.Enumerator, error) {
	if _, marked, err := s.marks(attempt).get(undividedName); err != nil || !marked {
		return nil, err
	}
	if s.Index == first {
		return s.Connector.NewEnumerator(ctx, attempt, state)
	}
	return noSplits{}, nil
}

type noSplits struct{}

func (noSplits) Discover(context.Context) (connector.Discovery, error) {
	return connector.Discovery{Done: true}, nil
}

func (noSplits) Close() error { return nil }

// Retractable is asked only when this shard has read every row of the targets.
func (c *committer) Retractable(ctx context.Context, targets []int, committed []int64) ([]int, error) {
	if retractor, ok := c.own.(connector.Retractor); ok {
		return retractor.Retractable(ctx, targets, committed)
	}
	return nil, committing.ErrIrrevocable
}

func (c *committer) Retract(ctx context.Context, targets []int) error {
	if retractor, ok := c.own.(connector.Retractor); ok {
		return retractor.Retract(ctx, targets)
	}
	return committing.ErrIrrevocable
}
