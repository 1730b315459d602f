package kafka

import (
	"encoding/json"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// endless is the end of a split in a streaming job.
const endless = -1

// position is what is left to read of a partition.
type position struct {
	cluster.Partition
	TopicID string `json:"topic_id,omitempty"`
	Next    int64  `json:"next"`
	End     int64  `json:"end"`
	// Last is the last message before Next that was seen, if any was.
	Last *cluster.Mark `json:"last,omitempty"`
	// Gone is set when the split ended because its topic did.
	Gone bool `json:"gone,omitempty"`
}

func (p position) reached() bool { return p.End != endless && p.Next >= p.End }

// size counts offsets, some of which may hold no message.
func (p position) size() int64 { return max(p.End-p.Next, 0) }

func encode[T position | discovered | note](state T) []byte {
	text, err := json.Marshal(state)
	if err != nil {
		panic(err) // All three types can be encoded.
	}
	return text
}

func decode[T position | discovered](text []byte) (state T, err error) {
	if err := json.Unmarshal(text, &state); err != nil {
		return state, connector.Permanent(fmt.Errorf("read the saved state: %w", err))
	}
	return state, nil
}

// lost is the failure of a table whose unread messages are gone.
func lost(sub *subscription, cause error) error {
	return &connector.TableError{Table: sub.name(), Err: connector.Permanent(
		fmt.Errorf("%w; to carry on without the missing messages, set %s = %s", cause, onExpired.Name(), skip))}
}

// outside reports what is left to read if it is not within the partition's log.
func (p position) outside(first, end int64) error {
	switch furthest := max(p.Next, p.End); {
	case p.Next < first && p.Next != p.End:
		return fmt.Errorf("offsets %d to %d of topic %s, partition %d expired before they were read",
			p.Next, first-1, p.Topic, p.Index)
	case furthest > end:
		return fmt.Errorf("offset %d is beyond the end of topic %s, partition %d, at %d",
			furthest, p.Topic, p.Index, end)
	default:
		return nil
	}
}
