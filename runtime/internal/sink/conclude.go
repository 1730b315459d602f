package sink

import (
	"context"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
)

// conclude follows the commit of the final checkpoint. No sink gives up its old rows until all are known to be whole.
func (c *Committer) conclude(ctx context.Context, final checkpoint.Checkpoint) error {
	if err := c.auditAll(ctx, c.settled); err != nil {
		return err
	}
	for _, sink := range c.Sinks {
		err := c.replace(ctx, sink, final.IsolatedTables())
		if err == nil {
			err = c.finish(ctx, sink)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", sink.Name, err)
		}
	}
	if err := c.confirmOrigins(ctx, final.IsolatedTables()); err != nil {
		return err
	}
	return c.release(ctx, final)
}

func (c *Committer) replace(ctx context.Context, sink *Destination, isolated map[string]bool) error {
	replacer, ok := sink.committer.(connector.Replacer)
	if !ok {
		return nil
	}
	var complete []int
	for target, table := range c.Tables.Names {
		if !isolated[table] {
			complete = append(complete, target)
		}
	}
	return c.unlessIsolated(ctx, sink, c.Journal.Permit(func() error { return replacer.Replace(ctx, complete) }))
}

func (c *Committer) finish(ctx context.Context, sink *Destination) error {
	finisher, ok := sink.committer.(connector.Finisher)
	if !ok {
		return nil
	}
	rows := make([]int64, len(c.Tables.Names))
	for i, table := range c.Tables.Names {
		rows[i] = c.settled[sink.Key].Committed[table].Rows
	}
	return c.unlessIsolated(ctx, sink, finisher.Finish(ctx, rows))
}

// unlessIsolated drops the failures of isolated tables: they are unfinished, and their own cause is the one to report.
func (c *Committer) unlessIsolated(ctx context.Context, sink *Destination, err error) error {
	failures, err := c.byTable(ctx, sink, checkpoint.Commit, err)
	for _, failure := range failures {
		if !c.Tables.IsIsolated(failure.Table) {
			return failure
		}
	}
	return err
}
