package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/task"
)

// Destination is something to commit to: a sink, or the job's dead letters.
type Destination struct {
	// Key is its key in checkpoints, and Name what users call it.
	Key, Name string
	Open      func(context.Context) (connector.Committer, error)

	committer connector.Committer
}

// Origin is a source that wants to hear of commits.
type Origin struct {
	Plan    *plan.Source
	Attempt connector.Attempt
	// Reach is nil unless the source continues from run to run.
	Reach Reach

	acknowledgement connector.Acknowledgement
}

// CommitterConfig is what a pipeline's committer works with.
type CommitterConfig struct {
	Sinks []*Destination
	// Origins holds the sources that implement [connector.Acknowledger].
	Origins  []*Origin
	Restored checkpoint.Checkpoint
	Journal  *checkpoint.Journal
	Tables   *checkpoint.Tables
	// Settled hears of the state after each commit.
	Settled func(checkpoint.Checkpoint)
	Log     *slog.Logger
}

// Committer is the body of the one task that commits for all sinks of a pipeline, so commits keep checkpoint order.
type Committer struct {
	CommitterConfig
	targetOf map[string]int
	// settled is the sinks' state with every commit so far counted in.
	settled map[string]checkpoint.SinkState
}

// NewCommitter opens nothing.
func NewCommitter(config CommitterConfig) *Committer {
	c := &Committer{CommitterConfig: config, targetOf: make(map[string]int, len(config.Tables.Names))}
	for i, name := range config.Tables.Names {
		c.targetOf[name] = i
	}
	return c
}

// Open recovers the targets and then runs their save modes.
func (c *Committer) Open(ctx context.Context) error {
	if err := c.Recover(ctx); err != nil {
		return err
	}
	for _, sink := range c.Sinks {
		if err := c.retract(ctx, sink); err != nil {
			return fmt.Errorf("%s: %w", sink.Name, err)
		}
		if err := c.setUp(ctx, sink); err != nil {
			return fmt.Errorf("%s: %w", sink.Name, err)
		}
	}
	return nil
}

func (c *Committer) openSinks(ctx context.Context) error {
	for _, sink := range c.Sinks {
		committer, err := sink.Open(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", sink.Name, err)
		}
		sink.committer = committer
	}
	return nil
}

// Recover completes the commit of the restored checkpoint, and discards what earlier attempts staged beyond it.
func (c *Committer) Recover(ctx context.Context) error {
	if err := c.openSinks(ctx); err != nil {
		return err
	}
	if err := c.auditAll(ctx, c.Restored.Sinks); err != nil {
		return err
	}
	return c.recoverSinks(ctx)
}

func (c *Committer) recoverSinks(ctx context.Context) error {
	for _, origin := range c.Origins {
		acknowledgement, err := origin.Plan.Connector.(connector.Acknowledger).NewAcknowledgement(ctx, origin.Attempt)
		if err != nil {
			return fmt.Errorf("%s: %w", origin.Plan.Name, err)
		}
		origin.acknowledgement = acknowledgement
	}
	if c.Restored.ID > 0 && !c.Journal.Overview().Committed {
		if err := c.publish(ctx, c.Restored); err != nil {
			return err
		}
		if err := c.Journal.MarkCommitted(ctx, false); err != nil {
			return err
		}
	}
	c.settle(c.Restored)
	for _, sink := range c.Sinks {
		held := c.prepared(c.settled[sink.Key], nil)
		if err := c.sweep(ctx, sink, held); err != nil {
			return fmt.Errorf("%s: %w", sink.Name, err)
		}
	}
	return nil
}

func (c *Committer) sweep(ctx context.Context, sink *Destination, held []connector.Prepared) error {
	err := sink.committer.Sweep(ctx, c.Restored.ID, held)
	if errors.Is(err, connector.ErrTargetAhead) {
		// That casts doubt on the state of every table.
		return err
	}
	failures, err := c.byTable(ctx, sink, checkpoint.SetUp, err)
	for _, failure := range failures {
		if err := c.Tables.Fail(failure); err != nil {
			return err
		}
	}
	return err
}

func (c *Committer) settle(stored checkpoint.Checkpoint) {
	stored = stored.Settle(nil)
	defer c.Settled(stored)
	isolated := stored.IsolatedTables()
	c.settled = make(map[string]checkpoint.SinkState, len(c.Sinks))
	for _, sink := range c.Sinks {
		c.settled[sink.Key] = stored.Sinks[sink.Key]
		// A removed table's last commit has just been counted.
		for table := range c.settled[sink.Key].Committed {
			if _, planned := c.targetOf[table]; !planned && !isolated[table] {
				delete(c.settled[sink.Key].Committed, table)
				delete(c.settled[sink.Key].Published, table)
			}
		}
	}
}

// setUp runs the save modes of the tables that no checkpoint has covered.
func (c *Committer) setUp(ctx context.Context, sink *Destination) error {
	state := c.settled[sink.Key]
	done := make(map[string]bool, len(state.SetUp))
	for _, table := range state.SetUp {
		done[table] = true
	}
	var targets []int
	for i, table := range c.Tables.Names {
		if !done[table] && !c.Tables.IsIsolated(table) {
			targets = append(targets, i)
		}
	}
	if len(targets) == 0 {
		return nil
	}
	failures, err := c.byTable(ctx, sink, checkpoint.SetUp, sink.committer.SetUp(ctx, targets))
	if err != nil {
		return err
	}
	for _, failure := range failures {
		if err := c.Tables.Fail(failure); err != nil {
			return err
		}
		done[failure.Table] = true
	}
	state.SetUp = slices.Clone(state.SetUp)
	for _, target := range targets {
		if table := c.Tables.Names[target]; !done[table] {
			state.SetUp = append(state.SetUp, table)
		}
	}
	c.settled[sink.Key] = state
	return nil
}

// byTable divides a committer's error into the failures of single tables, or returns it if it concerns more.
func (c *Committer) byTable(ctx context.Context, sink *Destination, phase checkpoint.Phase, err error,
) (failures []*checkpoint.TableFailure, shared error) {
	if err == nil || ctx.Err() != nil {
		return nil, err
	}
	blame := func(target int, cause error) []*checkpoint.TableFailure {
		return []*checkpoint.TableFailure{{Table: c.Tables.Names[target], Phase: phase, Vertex: sink.Name, Err: cause}}
	}
	switch e := err.(type) { //nolint:errorlint // This walks the tree of errors itself, to account for every leaf.
	case *connector.TargetError:
		if e.Target >= 0 && e.Target < len(c.Tables.Names) {
			return blame(e.Target, e.Err), nil
		}
	case interface{ Unwrap() []error }:
		if _, inside := errors.AsType[*connector.TargetError](err); inside {
			for _, part := range e.Unwrap() {
				more, shared := c.byTable(ctx, sink, phase, part)
				if shared != nil {
					return nil, err
				}
				failures = append(failures, more...)
			}
			return failures, nil
		}
	case interface{ Unwrap() error }:
		if _, inside := errors.AsType[*connector.TargetError](err); inside {
			return c.byTable(ctx, sink, phase, e.Unwrap())
		}
	}
	if len(c.Tables.Names) == 1 && errors.Is(err, connector.ErrRefused) {
		return blame(0, err), nil
	}
	return nil, err
}

// prepared returns what is to be published, in the connector's form, leaving out the tables to skip.
func (c *Committer) prepared(state checkpoint.SinkState, skip map[string]bool) []connector.Prepared {
	var prepared []connector.Prepared
	for _, p := range state.Prepared {
		if len(p.Data) == 0 || skip[p.Table] {
			continue
		}
		target, planned := c.targetOf[p.Table]
		if !planned {
			target = -1
		}
		prepared = append(prepared, connector.Prepared{
			Target: target, Epoch: p.Epoch, Queue: p.Queue, Checkpoint: p.Checkpoint, Rows: p.Rows, Data: p.Data,
			Follows: state.Published[p.Table][p.Queue],
		})
	}
	return prepared
}

// Begin has nothing to start.
func (c *Committer) Begin(exhausted func()) { exhausted() }

// Snapshot carries the totals and the held commits into the next checkpoint.
func (c *Committer) Snapshot(context.Context, checkpoint.Barrier) (checkpoint.State, error) {
	return checkpoint.State{Sinks: c.settled}, nil
}

// Abandon has no wait to end.
func (c *Committer) Abandon(checkpoint.Barrier) {}

// Commit publishes a checkpoint, and finishes the sinks if it is the final one.
func (c *Committer) Commit(ctx context.Context, stored checkpoint.Checkpoint) error {
	for _, sink := range c.Sinks {
		if state := stored.Sinks[sink.Key]; len(state.Prepared) > 0 {
			if err := c.audit(ctx, sink, state); err != nil {
				return err
			}
		}
	}
	if err := c.publish(ctx, stored); err != nil {
		return err
	}
	c.settle(stored)
	if stored.Kind == checkpoint.Final {
		if err := c.conclude(ctx, stored); err != nil {
			return err
		}
	}
	return c.Journal.MarkCommitted(ctx, stored.Kind == checkpoint.Final && len(stored.Isolated) == 0)
}

// Resources lists the connectors' committers and acknowledgements.
func (c *Committer) Resources() []task.Resource {
	var resources []task.Resource
	for _, sink := range c.Sinks {
		resources = append(resources, task.Slot(&sink.committer))
	}
	for _, origin := range c.Origins {
		resources = append(resources, task.Slot(&origin.acknowledgement))
	}
	return resources
}
