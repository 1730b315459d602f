// Package receipt notices when topics have lost messages that a run delivered to them.
//
// Whoever delivers keeps a receipt for the last message of each partition. An audit looks for those in the cluster.
package receipt

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// Receipt describes the last message that was delivered to a partition.
type Receipt struct {
	cluster.Partition
	TopicID string       `json:"topic_id,omitempty"`
	Last    cluster.Mark `json:"last"`
}

// Merge returns the furthest receipt of each partition. Those of a topic that was made anew do not replace the old.
func Merge(lists ...[]Receipt) []Receipt {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b Receipt) int {
		return cmp.Or(a.Compare(b.Partition), cmp.Compare(a.TopicID, b.TopicID),
			cmp.Compare(b.Last.Offset, a.Last.Offset))
	})
	return slices.CompactFunc(all, func(a, b Receipt) bool {
		return a.Partition == b.Partition && a.TopicID == b.TopicID
	})
}

// TopicIDs holds the id that each topic had when it was first written.
type TopicIDs map[string]string

// Collect returns receipts for the messages of a sender that were acknowledged since the call before.
func (ids TopicIDs) Collect(ctx context.Context, client *cluster.Client, sender *cluster.Sender) ([]Receipt, error) {
	marks := sender.TakeMarks()
	var receipts []Receipt
	for _, p := range slices.SortedFunc(maps.Keys(marks), cluster.Partition.Compare) {
		if _, isKnown := ids[p.Topic]; !isKnown {
			topics, err := client.Topics(ctx, []string{p.Topic})
			if err != nil {
				return nil, err
			}
			ids[p.Topic] = topics[p.Topic].ID
		}
		receipts = append(receipts, Receipt{p, ids[p.Topic], marks[p]})
	}
	return receipts, nil
}
