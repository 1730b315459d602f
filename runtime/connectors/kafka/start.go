package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

type offsets = map[cluster.Partition]int64

// resolve finds where each new partition of a table begins and ends.
func (e *enumerator) resolve(ctx context.Context, sub *subscription, added []cluster.Partition,
	existing map[string]cluster.Topic,
) ([]position, error) {
	mode := sub.start
	if e.hasStarted(sub) {
		// All that a partition holds was written after the job began.
		mode = fromEarliest
	}
	if mode == fromOffsets {
		for p := range sub.offsets {
			if !slices.Contains(added, p) {
				return nil, connector.Permanent(fmt.Errorf("%s names %s, which is not among the partitions to read",
					startOffsets.Name(), p))
			}
		}
	}
	if len(added) == 0 {
		return nil, nil
	}
	first, err := e.Offsets(ctx, added, cluster.LogStart)
	if err != nil {
		return nil, err
	}
	last, err := e.Offsets(ctx, added, cluster.LogEnd)
	if err != nil {
		return nil, err
	}
	starts, ends := first, last
	var resumed map[cluster.Partition]position
	switch mode {
	case fromLatest:
		starts = last
	case fromTimestamp:
		starts, err = e.atTime(ctx, added, sub.startTime, last)
	case fromOffsets:
		starts = sub.offsets
	case fromGroup:
		resumed, err = e.resume(ctx, sub, added, first, existing)
		starts = offsets{}
		for p, at := range resumed {
			starts[p] = at.Next
		}
	}
	if err == nil && sub.endTime != cluster.LogEnd {
		ends, err = e.atTime(ctx, added, sub.endTime, last)
	}
	if err != nil {
		return nil, err
	}

	positions := make([]position, len(added))
	for i, p := range added {
		next, isKnown := starts[p]
		switch {
		case isKnown:
		case e.Config.Fallback == cluster.Earliest:
			next = first[p]
		case e.Config.Fallback == cluster.Latest:
			next = last[p]
		default:
			return nil, connector.Permanent(fmt.Errorf("there is no offset for %s, and auto.offset.reset is none", p))
		}
		if positions[i] = (position{Partition: p, Next: next, End: ends[p], Last: resumed[p].Last}); e.streaming {
			positions[i].End = endless
		}
	}
	return positions, nil
}

// atTime returns the offset of the first message at or after a time, or else the end.
func (e *enumerator) atTime(ctx context.Context, partitions []cluster.Partition, millis int64, last offsets,
) (offsets, error) {
	found, err := e.Offsets(ctx, partitions, millis)
	for p, offset := range found {
		if offset < 0 || offset > last[p] {
			found[p] = last[p]
		}
	}
	return found, err
}
