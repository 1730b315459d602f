package sink

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
)

// Audit opens the sinks of a pipeline that has nothing left to do, only to see that they still have its commits.
func (c *Committer) Audit(ctx context.Context) error {
	if err := c.openSinks(ctx); err != nil {
		return err
	}
	return c.auditAll(ctx, c.Restored.Sinks)
}

func (c *Committer) auditAll(ctx context.Context, states map[string]checkpoint.SinkState) error {
	for _, sink := range c.Sinks {
		if err := c.audit(ctx, sink, states[sink.Key]); err != nil {
			return err
		}
	}
	return nil
}

// audit fails if a sink has lost what it once committed. That casts doubt on every table, so none is isolated for it.
func (c *Committer) audit(ctx context.Context, sink *Destination, state checkpoint.SinkState) error {
	auditor, ok := sink.committer.(connector.Auditor)
	if !ok {
		return nil
	}
	var published []connector.Published
	for target, table := range c.Tables.Names {
		// An isolated table may be out of reach. It is audited when it rejoins.
		if c.Tables.IsIsolated(table) {
			continue
		}
		queues := state.Published[table]
		for _, queue := range slices.Sorted(maps.Keys(queues)) {
			published = append(published, connector.Published{Target: target, Queue: queue, Checkpoint: queues[queue]})
		}
	}
	if err := auditor.Audit(ctx, published); err != nil {
		return fmt.Errorf("%s: %w", sink.Name, err)
	}
	return nil
}
