package shard

import (
	"context"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
)

const (
	// doneName takes a shard, and holds the rows that it has committed to each table.
	doneName = "%d.done"
	// finisherName holds the shard that finishes the sink.
	finisherName = "finisher"
)

// Finish has the last shard to end finish the sink, with the rows of all. No shard waits for another: each says that it
// is done and then looks at the rest, so at least one finds them all done. That one counts as finished only after the
// call, so it repeats the call after a crash.
func (c *committer) Finish(ctx context.Context, rows []int64) error {
	replacer, replaces := c.own.(connector.Replacer)
	finisher, finishes := c.own.(connector.Finisher)
	if !replaces && !finishes {
		return nil
	}
	// A shard that has left a table behind has more rows to come.
	if saved, err := c.latest(ctx, c.Index); err != nil || len(saved.Isolated) > 0 {
		return err
	}
	totals, err := c.addUp(rows)
	if err != nil || totals == nil {
		return err
	}
	if chosen, err := c.claim(c.Dir, finisherName, c.attempt.Epoch); err != nil || !chosen {
		return err
	}
	if replaces {
		all := make([]int, len(c.Tables))
		for target := range all {
			all[target] = target
		}
		err = replacer.Replace(ctx, all)
	}
	if err == nil && finishes {
		err = finisher.Finish(ctx, totals)
	}
	return err
}

// Replace leaves the work to [committer.Finish], which knows when every shard is complete.
func (c *committer) Replace(context.Context, []int) error { return nil }

func (c *committer) Discard(ctx context.Context) error {
	if replacer, ok := c.own.(connector.Replacer); ok {
		return replacer.Discard(ctx)
	}
	return nil
}

// addUp says that this shard is done. It returns the rows of all shards, or nil if one is not done.
func (c *committer) addUp(rows []int64) ([]int64, error) {
	reports := newFolder[map[string]int64](c.Shard, c.Dir, c.attempt.Epoch)
	own := map[string]int64{}
	for target, table := range c.Tables {
		own[table] = rows[target]
	}
	if _, err := reports.put(fmt.Sprintf(doneName, c.Index), own); err != nil {
		return nil, err
	}
	names, err := reports.names()
	for shard := range c.Count {
		if _, done := slices.BinarySearch(names, fmt.Sprintf(doneName, shard)); err != nil || !done {
			return nil, err
		}
	}
	totals := make([]int64, len(rows))
	for shard := range c.Count {
		report, err := mustGet(reports, fmt.Sprintf(doneName, shard))
		if err != nil {
			return nil, err
		}
		for target, table := range c.Tables {
			totals[target] += report[table]
		}
	}
	return totals, nil
}

func mustGet[T any](f folder[T], name string) (T, error) {
	value, found, err := f.get(name)
	if err == nil && !found {
		err = fmt.Errorf("%s lacks %s, which another shard wrote", f.dir, name)
	}
	return value, err
}
