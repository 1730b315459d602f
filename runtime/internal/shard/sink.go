package shard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
)

// SinkConfig is a sink that shards share. Each has commits of its own in it.
type SinkConfig struct {
	Connector connector.Sink
	// FirstKey is its key in the first shard's checkpoints, and Dir is where shards say that they are done.
	FirstKey, Dir string
	// Tables has the name that checkpoints use for each target.
	Tables []string
}

// Sink returns this shard's way into a sink.
func (s Shard) Sink(config SinkConfig) connector.Sink { return &sink{config.Connector, s, config} }

type sink struct {
	connector.Sink
	Shard
	SinkConfig
}

func (s *sink) NewCommitter(ctx context.Context, attempt connector.SinkAttempt) (connector.Committer, error) {
	c := &committer{sink: s, attempt: attempt}
	if s.Index != first {
		// There is nothing to recover yet, and a target that does not exist cannot be taken over.
		overview, err := s.overview(ctx, first, func(checkpoint.Overview) bool { return true })
		if err != nil || !hasCheckpoint(overview) {
			return c, err
		}
	}
	return c, c.open(ctx)
}

type committer struct {
	*sink
	attempt connector.SinkAttempt
	// own is the connector's committer. It is nil until the first shard has a checkpoint.
	own connector.Committer
}

func (c *committer) open(ctx context.Context) error {
	own, err := c.Connector.NewCommitter(ctx, c.attempt)
	if err == nil {
		c.own = own
	}
	return err
}

func (c *committer) Commit(ctx context.Context, commit connector.Commit) error {
	if c.own == nil {
		if err := c.open(ctx); err != nil {
			return err
		}
	}
	return c.own.Commit(ctx, commit)
}

func (c *committer) Sweep(ctx context.Context, checkpoint uint64, keep []connector.Prepared) error {
	if c.own == nil {
		return nil
	}
	return c.own.Sweep(ctx, checkpoint, keep)
}

func (c *committer) Audit(ctx context.Context, published []connector.Published) error {
	if auditor, ok := c.own.(connector.Auditor); ok {
		return auditor.Audit(ctx, published)
	}
	return nil
}

// SetUp runs the save modes in the first shard. The others wait for its checkpoint, since the engine repeats a set-up
// that no checkpoint has covered, and never one that a checkpoint has.
func (c *committer) SetUp(ctx context.Context, targets []int) error {
	if c.Index == first {
		c.attempt.RequestCheckpoint()
		return c.own.SetUp(ctx, targets)
	}
	failures, err := c.awaitSetUp(ctx, targets)
	if err != nil {
		return fmt.Errorf("wait for shard %d to run the save modes: %w", first, err)
	}
	if c.own == nil {
		if err := c.open(ctx); err != nil {
			return err
		}
		// The sweep tells whether the target has commits of this shard that the state lacks.
		failures = append(failures, c.own.Sweep(ctx, 0, nil))
	}
	return errors.Join(failures...)
}

// awaitSetUp returns once the first shard has set up each target or left it behind, with a failure for each of those.
// A start of the job that takes tables up again must have done so in the first shard before any other runs.
func (c *committer) awaitSetUp(ctx context.Context, targets []int) (failures []error, err error) {
	c.attempt.Log.Debug("waiting for the first shard to run the save modes")
	var seen checkpoint.Pointer
	for {
		overview, err := c.overview(ctx, first, func(o checkpoint.Overview) bool {
			latest, _ := o.Latest()
			return latest != seen
		})
		if err != nil {
			return nil, err
		}
		seen, _ = overview.Latest()
		saved, err := checkpoint.Load(c.FS, c.CheckpointDir(first), overview)
		if errors.Is(err, fs.ErrNotExist) {
			// A newer checkpoint has replaced it.
			continue
		}
		if err != nil {
			return nil, err
		}
		if failures, open := c.verdicts(saved, targets); !open {
			return failures, nil
		}
	}
}

// verdicts returns a failure for each target that was left behind without a set-up, and whether any is still open.
func (c *committer) verdicts(saved checkpoint.Checkpoint, targets []int) (failures []error, open bool) {
	setUp := map[string]bool{}
	for _, table := range saved.Sinks[c.FirstKey].SetUp {
		setUp[table] = true
	}
	for _, target := range targets {
		table := c.Tables[target]
		if setUp[table] {
			continue
		}
		i := slices.IndexFunc(saved.Isolated, func(left checkpoint.Isolation) bool { return left.Table == table })
		if i < 0 {
			return nil, true
		}
		failures = append(failures, &connector.TargetError{Target: target, Err: connector.Permanent(
			fmt.Errorf("shard %d did not set it up: %s", first, saved.Isolated[i].Cause))})
	}
	return failures, false
}

func (c *committer) Close() error {
	if c.own == nil {
		return nil
	}
	return c.own.Close()
}
