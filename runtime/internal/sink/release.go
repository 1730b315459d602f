package sink

import (
	"context"
	"fmt"

	"github.com/culvert/culvert/runtime/internal/checkpoint"
)

// release tells the origins of a refresh of all that it has read, now that the new rows are in place. Before that, a
// run that is given up takes its rows with it, and the next one needs the whole input again.
func (c *Committer) release(ctx context.Context, final checkpoint.Checkpoint) error {
	if len(final.Isolated) > 0 {
		return nil
	}
	for _, origin := range c.Origins {
		if !origin.Attempt.Refresh {
			continue
		}
		state := final.Sources[origin.Plan.Key]
		if len(state.Copied) > 0 && !state.Released {
			final = final.Release(origin.Plan.Key)
			if err := c.Journal.Store(ctx, final); err != nil {
				return err
			}
		}
		err := origin.acknowledgement.Acknowledge(ctx, healthy(state.Splits, nil), healthy(state.Copied, nil))
		if err != nil {
			return fmt.Errorf("%s: acknowledge the input of the refresh: %w", origin.Plan.Name, err)
		}
	}
	return nil
}
