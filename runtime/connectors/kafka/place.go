package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// place checks that the unplaced cursors still point into their logs, and has the client fetch from there.
func (r *reader) place(ctx context.Context) error {
	stale := map[string]bool{}
	for _, c := range r.unplaced {
		if !c.ended {
			stale[c.Topic] = true
		}
	}
	if len(stale) == 0 {
		r.unplaced = nil
		return nil
	}
	names := slices.Sorted(maps.Keys(stale))
	existing, err := r.TopicsUnless(ctx, names, func(existing map[string]cluster.Topic) bool {
		return slices.ContainsFunc(r.unplaced, func(c *cursor) bool { return !c.ended && c.isOrphan(existing) })
	})
	if err != nil {
		return err
	}
	var partitions []cluster.Partition
	for _, c := range r.all() {
		if stale[c.Topic] {
			if err := r.checkTopic(c, existing); err != nil {
				return err
			}
		}
	}
	if err := r.checkCuts(ctx); err != nil {
		return err
	}
	for p := range r.cursors {
		if stale[p.Topic] {
			partitions = append(partitions, p)
		}
	}
	slices.SortFunc(partitions, cluster.Partition.Compare)
	if err := r.checkOffsets(ctx, partitions); err != nil {
		return err
	}
	if err := r.settleUnplaced(ctx); err != nil {
		return err
	}

	starts := map[string]map[int32]kgo.Offset{}
	for _, p := range partitions {
		if cursors := r.cursors[p]; len(cursors) > 0 {
			if starts[p.Topic] == nil {
				starts[p.Topic] = map[int32]kgo.Offset{}
			}
			lowest := slices.MinFunc(cursors, func(a, b *cursor) int { return cmp.Compare(a.Next, b.Next) })
			start := kgo.NoResetOffset().At(lowest.Next)
			if lowest.Last != nil && lowest.Last.Offset+1 == lowest.Next {
				// The client then notices a cut that comes before its first fetch.
				start = start.WithEpoch(lowest.Last.Epoch)
			}
			starts[p.Topic][p.Index] = start
		}
	}
	// Purging also makes the client forget the id of a topic that was made anew.
	r.PurgeTopicsFromConsuming(names...)
	r.AddConsumePartitions(starts)
	r.unplaced = nil
	return nil
}

// isOrphan reports whether the cursor's partition is not among those that exist.
func (c *cursor) isOrphan(existing map[string]cluster.Topic) bool {
	return !existing[c.Topic].Has(c.Index, c.TopicID)
}

// checkTopic deals with a cursor whose topic is gone, or is another one by the same name.
func (r *reader) checkTopic(c *cursor, existing map[string]cluster.Topic) error {
	topic, exists := existing[c.Topic]
	var gone error
	switch {
	case topic.Err != nil:
		return &connector.TableError{Table: c.sub.name(), Err: fmt.Errorf("topic %s: %w", c.Topic, topic.Err)}
	case c.Next == c.End && c.isOrphan(existing):
		r.report(c)
		return nil
	case !exists:
		gone = fmt.Errorf("topic %s was deleted", c.Topic)
	case c.isOrphan(existing):
		gone = fmt.Errorf("topic %s was deleted and made anew", c.Topic)
	default:
		return nil
	}
	if !r.skipExpired {
		return lost(c.sub, gone)
	}
	r.log.Warn("giving up a partition", "partition", c.String(), "offset", c.Next, "cause", gone)
	c.End, c.Gone = c.Next, true
	r.report(c)
	return nil
}

// checkOffsets deals with cursors that are outside their logs.
func (r *reader) checkOffsets(ctx context.Context, partitions []cluster.Partition) error {
	if len(partitions) == 0 {
		return nil
	}
	first, err := r.Offsets(ctx, partitions, cluster.LogStart)
	if err != nil {
		return err
	}
	last, err := r.Offsets(ctx, partitions, cluster.HighWatermark)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		for _, c := range r.cursors[p] {
			if err := r.checkRange(c, first[p], last[p]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) checkRange(c *cursor, first, last int64) error {
	outside := c.outside(first, last)
	if outside == nil {
		return nil
	}
	if !r.skipExpired {
		return lost(c.sub, outside)
	}
	r.log.Warn("carrying on from the nearest offset", "cause", outside)
	if c.Next > last {
		c.Last = nil
	}
	c.Next, c.End = max(first, min(c.Next, last)), min(c.End, last)
	r.report(c)
	return nil
}

// checkCuts deals with the unplaced cursors whose logs were cut behind them, and may have grown past them again.
func (r *reader) checkCuts(ctx context.Context) error {
	for _, sub := range r.subscriptions {
		cursors := slices.DeleteFunc(slices.Clone(r.unplaced), func(c *cursor) bool { return c.ended || c.sub != sub })
		marks := map[cluster.Partition]cluster.Mark{}
		for _, c := range cursors {
			if c.Last != nil {
				marks[c.Partition] = *c.Last
			}
		}
		cuts, err := r.Cuts(ctx, marks)
		if err != nil {
			return err
		}
		for _, c := range cursors {
			at, isCut := cuts[c.Partition]
			if !isCut {
				continue
			}
			cause := fmt.Errorf("topic %s, partition %d was cut at or before offset %d after it was read up to %d, "+
				"so other messages may have taken those offsets", c.Topic, c.Index, at, c.Next)
			if !r.skipExpired {
				return lost(sub, cause)
			}
			r.log.Warn("carrying on from where the log was cut", "cause", cause)
			c.Next, c.Last = at, nil
			r.report(c)
		}
	}
	return nil
}

// settleUnplaced ends the cursors that have nothing to read. One that has read nothing yet is given the message before
// it, by which a later cut shows.
func (r *reader) settleUnplaced(ctx context.Context) (err error) {
	for _, c := range r.unplaced {
		unmarked := !c.ended && c.Last == nil && c.Next > 0
		if unmarked {
			if c.Last, err = r.MarkAt(ctx, c.Partition, c.Next-1); err != nil {
				return err
			}
		}
		if !c.ended && (unmarked || c.reached()) {
			r.report(c)
		}
	}
	return nil
}

// fetchFailed deals with an error that the client did not cure by itself.
func (r *reader) fetchFailed(c *cursor, err error) error {
	truncated, isTruncated := errors.AsType[*kgo.ErrDataLoss](err)
	switch err = cluster.Classify(err); {
	case isTruncated && !r.skipExpired:
		return lost(c.sub, err)
	case isTruncated:
		r.log.Warn("carrying on from where the log was cut", "cause", err)
		c.Next, c.Last = min(c.Next, truncated.ResetTo), nil
	case errors.Is(err, connector.ErrPermanent):
		return &connector.TableError{Table: c.sub.name(), Err: fmt.Errorf("read %s: %w", c.Partition, err)}
	case !errors.Is(err, kerr.OffsetOutOfRange) && !kerr.IsRetriable(err):
		return fmt.Errorf("read %s: %w", c.Partition, err)
	}
	r.unplaced = append(r.unplaced, c)
	return nil
}
