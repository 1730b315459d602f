package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/deadletter"
)

// ErrIrrevocable is the answer for a sink that is no [connector.Retractor].
var ErrIrrevocable = connector.Mark(errors.New("it cannot take back rows that it has delivered"), connector.ErrUnsafe)

// Retractions finds what it takes to start tables over, once [Committer.Recover] has run. It adds to tables those that
// share a destination with one, and returns the tables whose rows each sink must remove. The error matches
// [connector.ErrUnsafe] if a sink cannot. orphans has, by sink, rows of tables that have left the job, which must go
// too.
func (c *Committer) Retractions(ctx context.Context, tables map[string]bool, orphans map[string]int64,
) (map[string][]string, error) {
	for {
		before, bySink := len(tables), map[string][]string{}
		for _, sink := range c.Sinks {
			targets, err := c.retractable(ctx, sink, tables, orphans[sink.Key])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", sink.Name, err)
			}
			for _, target := range targets {
				table := c.Tables.Names[target]
				tables[table], bySink[sink.Key] = true, append(bySink[sink.Key], table)
			}
		}
		if len(tables) == before {
			return bySink, nil
		}
	}
}

func (c *Committer) retractable(ctx context.Context, sink *Destination, tables map[string]bool, orphans int64,
) ([]int, error) {
	state := c.settled[sink.Key]
	rows := map[string]int64{}
	for _, held := range state.Prepared {
		// A commit that failed may have published some of them.
		rows[held.Table] += held.Rows
	}
	var targets []int
	committed := make([]int64, len(c.Tables.Names))
	for i, table := range c.Tables.Names {
		committed[i], orphans = state.Committed[table].Rows+orphans, 0
		if tables[table] && committed[i]+rows[table] > 0 {
			targets = append(targets, i)
		}
	}
	if len(targets) == 0 || sink.Key == deadletter.Key {
		return nil, nil
	}
	retractor, ok := sink.committer.(connector.Retractor)
	if !ok {
		return nil, ErrIrrevocable
	}
	targets, err := retractor.Retractable(ctx, targets, committed)
	if errors.Is(err, connector.ErrPermanent) {
		err = connector.Mark(err, connector.ErrUnsafe)
	}
	return targets, err
}

// retract removes the rows of the tables that start over. Its failure cannot be left to one table, since the next
// checkpoint would no longer list it.
func (c *Committer) retract(ctx context.Context, sink *Destination) error {
	tables := c.Restored.Retracting[sink.Key]
	// The restore has withdrawn the dead letters.
	if len(tables) == 0 || sink.Key == deadletter.Key {
		return nil
	}
	targets := make([]int, len(tables))
	for i, table := range tables {
		if targets[i] = slices.Index(c.Tables.Names, table); targets[i] < 0 {
			return connector.Permanent(fmt.Errorf("table %s was about to start over, and now cannot be described; "+
				"repair it, take it out of the job, or start over with --fresh", table))
		}
	}
	retractor, ok := sink.committer.(connector.Retractor)
	if !ok {
		return ErrIrrevocable
	}
	if err := c.Journal.Permit(func() error { return retractor.Retract(ctx, targets) }); err != nil {
		return fmt.Errorf("remove the rows of the tables that start over: %w", err)
	}
	return nil
}
