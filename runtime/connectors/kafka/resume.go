package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// note goes with an offset that is committed to a group. An offset without one was set by someone else.
type note struct {
	// Target is that of [connector.Series].
	Target  string        `json:"culvert_target"`
	TopicID string        `json:"topic_id,omitempty"`
	Last    *cluster.Mark `json:"last,omitempty"`
}

func seriesOf(attempt connector.Attempt) (connector.Series, error) {
	if attempt.Series == nil {
		return connector.Series{}, nil
	}
	return attempt.Series()
}

func defaultGroup(job, vertex string) string { return "culvert-" + job + "-" + vertex }

func (*source) AdviseStart(job, vertex string) string {
	if job == "" {
		return fmt.Sprintf("to read messages again, set %s = %s, %s or %s",
			start.Name(), fromEarliest, fromTimestamp, fromOffsets)
	}
	return fmt.Sprintf("to carry on from it once it has finished, set %s = %s; "+
		"to read every message in every run, set %s = %s",
		group.Name(), defaultGroup(job, vertex), start.Name(), fromEarliest)
}

// seriesGroup is the group that all runs of a job share, whatever their ids. It is empty if the table has none.
func (s *subscription) seriesGroup(series connector.Series) string {
	if s.group != "" || series.Name == "" {
		return ""
	}
	return "culvert-" + series.Name
}

// history is what is known of how far earlier runs have read a table's partitions.
type history struct {
	// reached has the positions that those runs left in the state or in a group.
	reached map[cluster.Partition][]position
	// imposed has the offsets that somebody has set in a group since.
	imposed offsets
	// shared has the partitions that other tables have read too. A group has only one offset for them all.
	shared map[cluster.Partition]bool
	// rewound is that of [connector.Series].
	rewound bool
}

// resume returns where the earlier runs stopped, for the partitions of which anything is known.
func (e *enumerator) resume(ctx context.Context, sub *subscription, added []cluster.Partition, first offsets,
	existing map[string]cluster.Topic,
) (map[cluster.Partition]position, error) {
	series, err := seriesOf(e.attempt)
	if err != nil {
		return nil, err
	}
	if series.Refreshes && sub.group == "" {
		return e.refill(series, first)
	}
	h, err := e.recall(ctx, sub, series)
	if err != nil {
		return nil, err
	}
	remembered := map[string]bool{}
	for p, positions := range h.reached {
		remembered[p.Topic] = remembered[p.Topic] || positions[0].TopicID != ""
	}
	starts := map[cluster.Partition]position{}
	for _, p := range added {
		earlier, topic := h.reached[p], existing[p.Topic]
		current := slices.DeleteFunc(slices.Clone(earlier), func(at position) bool {
			return !topic.Has(p.Index, at.TopicID)
		})
		wasNoticed := slices.ContainsFunc(earlier, func(at position) bool { return at.Gone })
		switch offset, isImposed := h.imposed[p]; {
		case isImposed:
			starts[p] = position{Next: offset}
		case len(current) > 0:
			starts[p] = slices.MaxFunc(current, func(a, b position) int { return cmp.Compare(a.Next, b.Next) })
		case len(earlier) > 0 && !wasNoticed && !e.skipExpired:
			return nil, lost(sub, fmt.Errorf("topic %s was deleted and made anew since the last run", p.Topic))
		case remembered[p.Topic]:
			// The partition is newer than the last run, and so is all that it holds.
			starts[p] = position{Next: first[p]}
		}
	}
	return starts, nil
}

// refill starts a run whose sink replaces its rows. New messages alone would take the place of all the earlier ones.
func (e *enumerator) refill(series connector.Series, first offsets) (map[cluster.Partition]position, error) {
	if series.Appends {
		return nil, connector.Mark(fmt.Errorf("one sink replaces its rows and so needs every message, and another "+
			"keeps its rows and needs only the new ones; give each a source of its own, or choose for both: "+
			"%s = %s reads every message, and %s only new ones", start.Name(), fromEarliest, group.Name()),
			connector.ErrUnsafe)
	}
	starts := map[cluster.Partition]position{}
	if e.streaming && e.Config.Fallback == cluster.Latest {
		return starts, nil
	}
	for p, offset := range first {
		starts[p] = position{Next: offset}
	}
	return starts, nil
}

func (e *enumerator) recall(ctx context.Context, sub *subscription, series connector.Series) (*history, error) {
	h := &history{
		reached: map[cluster.Partition][]position{}, imposed: offsets{}, shared: map[cluster.Partition]bool{},
		rewound: series.Rewound,
	}
	for _, split := range series.Reached {
		at, err := decode[position](split.Position)
		if err != nil {
			return nil, err
		}
		// A table that has left the job was this one under another name, since the topics make the name.
		if other := e.byTable[split.Table]; other == nil || other == sub {
			h.reached[at.Partition] = append(h.reached[at.Partition], at)
		} else if other.group == sub.group {
			h.shared[at.Partition] = true
		}
	}
	if sub.group != "" {
		return h, e.addGroup(ctx, h, sub.group, "", true)
	}
	// The job's group may have served another job by the same id or path, and an offset in it may be from long ago.
	err := e.addGroup(ctx, h, sub.groupOf(e.attempt), series.Target, series.Previous == e.attempt.Job)
	if shared := sub.seriesGroup(series); err == nil && shared != "" {
		err = unlessDenied(e.addGroup(ctx, h, shared, "", true))
	}
	if err == nil && len(series.Reached) == 0 && series.Previous != "" && series.Previous != e.attempt.Job {
		err = e.addGroup(ctx, h, defaultGroup(series.Previous, e.attempt.Vertex), series.Target, false)
	}
	return h, err
}

// addGroup adds the offsets of a group. If target is set, it leaves out those that were committed for other sinks.
// If the last run has committed to the group, an offset without a note is more recent.
func (e *enumerator) addGroup(ctx context.Context, h *history, group, target string, wasLast bool) error {
	committed, err := e.Committed(ctx, group)
	for p, offset := range committed {
		var n note
		switch isOurs := json.Unmarshal([]byte(offset.Metadata), &n) == nil && n.TopicID+n.Target != ""; {
		case !isOurs && wasLast:
			h.imposed[p] = offset.At
		case h.shared[p], h.rewound, target != "" && n.Target != "" && n.Target != target:
		default:
			h.reached[p] = append(h.reached[p], position{Next: offset.At, TopicID: n.TopicID, Last: n.Last})
		}
	}
	return err
}

// unlessDenied excuses a cluster whose ACLs name only the job's own group. The state has the offsets.
func unlessDenied(err error) error {
	if errors.Is(err, kerr.GroupAuthorizationFailed) {
		return nil
	}
	return err
}
