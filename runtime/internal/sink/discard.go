package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
)

// Discard winds up a run that will not be resumed. It is [Committer.Recover], and then gives up unfinished refreshes.
// A target that has gone back in time is no obstacle, since starting over is the cure for that.
func (c *Committer) Discard(ctx context.Context) error {
	if err := c.openSinks(ctx); err != nil {
		return err
	}
	for _, sink := range c.Sinks {
		err := c.audit(ctx, sink, c.Restored.Sinks[sink.Key])
		if errors.Is(err, connector.ErrTargetBehind) {
			c.Log.Info("the pending commits of a target that has lost earlier ones are dropped", "sink", sink.Name)
			delete(c.Restored.Sinks, sink.Key)
			err = c.voidOrigins()
		}
		if err != nil {
			return err
		}
	}
	err := c.recoverSinks(ctx)
	if errors.Is(err, connector.ErrTargetBehind) {
		err = c.voidOrigins()
	}
	if err != nil {
		return err
	}
	for _, sink := range c.Sinks {
		if replacer, ok := sink.committer.(connector.Replacer); ok {
			if err := replacer.Discard(ctx); err != nil {
				return fmt.Errorf("%s: %w", sink.Name, err)
			}
		}
	}
	return nil
}
