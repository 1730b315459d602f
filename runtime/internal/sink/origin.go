package sink

import (
	"context"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
)

// Reach keeps how far a source has been committed, for the job's next run.
type Reach interface {
	// Advance stores committed splits, and reports whether their rows can be seen yet.
	Advance(splits []connector.Split) (visible bool, err error)
	// Confirm is called when the rows of all but the isolated tables can be seen. It returns the splits that waited.
	Confirm(isolated map[string]bool) ([]connector.Split, error)
	// Void has the next run read again all that this one has read.
	Void() error
}

func (o *Origin) acknowledge(ctx context.Context, unfinished, finished []connector.Split) error {
	if o.Reach != nil {
		if visible, err := o.Reach.Advance(slices.Concat(unfinished, finished)); err != nil || !visible {
			return err
		}
	}
	return o.acknowledgement.Acknowledge(ctx, unfinished, finished)
}

func (c *Committer) voidOrigins() error {
	for _, origin := range c.Origins {
		if origin.Reach != nil {
			if err := origin.Reach.Void(); err != nil {
				return fmt.Errorf("%s: %w", origin.Plan.Name, err)
			}
		}
	}
	return nil
}

func (c *Committer) confirmOrigins(ctx context.Context, isolated map[string]bool) error {
	for _, origin := range c.Origins {
		if origin.Reach == nil {
			continue
		}
		finished, err := origin.Reach.Confirm(isolated)
		if err == nil && len(finished) > 0 {
			err = origin.acknowledgement.Acknowledge(ctx, nil, finished)
		}
		if err != nil {
			return fmt.Errorf("%s: acknowledge the end of the run: %w", origin.Plan.Name, err)
		}
	}
	return nil
}
