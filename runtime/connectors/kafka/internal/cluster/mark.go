package cluster

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Mark describes one message. A log that was cut and has grown again has the offset too, so only the message there
// shows whether it is still the same log.
type Mark struct {
	Offset int64 `json:"offset"`
	// Epoch is that of the leader which took the message, or -1 if it is not known.
	Epoch int32 `json:"epoch"`
	// Sum is a checksum of the key and the value.
	Sum uint32 `json:"sum"`
	// Millis is the message's time, or 0 if it is not known.
	Millis int64 `json:"millis,omitempty"`
}

// MarkOf describes a message that was fetched.
func MarkOf(m *kgo.Record) Mark {
	return Mark{Offset: m.Offset, Epoch: m.LeaderEpoch, Sum: checksum(m), Millis: m.Timestamp.UnixMilli()}
}

func checksum(m *kgo.Record) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(m.Key), crc32.IEEETable, m.Value)
}

func (m Mark) contradicts(found Mark) bool {
	return m.Sum != found.Sum || m.Epoch >= 0 && m.Epoch != found.Epoch || m.Millis != 0 && m.Millis != found.Millis
}

// MarkAt describes the message at an offset. It returns nil if retention or compaction has left none there.
func (c *Client) MarkAt(ctx context.Context, p Partition, offset int64) (mark *Mark, err error) {
	err = c.Retry(ctx, fmt.Sprintf("fetch offset %d of %s", offset, p), func(ctx context.Context) error {
		// A broker answers with one whole batch however little is asked for.
		fetched, _, err := c.fetch(ctx, p, 1, kgo.ProcessFetchPartitionOpts{Offset: offset, KeepControlRecords: true})
		if len(fetched) > 0 && fetched[0].Offset == offset {
			mark = new(MarkOf(fetched[0]))
		}
		if isAny(err, absences) {
			return nil
		}
		return err
	})
	return mark, err
}

// Cuts returns the partitions that have lost their marked messages to a cut, each with the first offset that is known
// to be lost.
func (c *Client) Cuts(ctx context.Context, marks map[Partition]Mark) (map[Partition]int64, error) {
	cuts, err := c.endedEpochs(ctx, marks)
	if err != nil {
		return nil, err
	}
	// A broker that is restored from a backup uses the same epochs again.
	for _, p := range slices.SortedFunc(maps.Keys(marks), Partition.Compare) {
		if _, isCut := cuts[p]; isCut {
			continue
		}
		found, err := c.MarkAt(ctx, p, marks[p].Offset)
		if err != nil {
			return nil, err
		}
		if found != nil && marks[p].contradicts(*found) {
			cuts[p] = found.Offset
		}
	}
	return cuts, nil
}

// endedEpochs returns where the epoch of a mark now ends, for the partitions in which that is before the mark.
func (c *Client) endedEpochs(ctx context.Context, marks map[Partition]Mark) (map[Partition]int64, error) {
	ends := map[Partition]int64{}
	var request kadm.OffsetForLeaderEpochRequest
	for p, mark := range marks {
		if mark.Epoch >= 0 {
			request.Add(p.Topic, p.Index, mark.Epoch)
		}
	}
	if len(request) == 0 {
		return ends, nil
	}
	return ends, c.Retry(ctx, "look up leader epochs", func(ctx context.Context) error {
		answers, err := kadm.NewClient(c.Client).OffsetForLeaderEpoch(ctx, request)
		for _, partitions := range answers {
			for _, answer := range partitions {
				p := Partition{answer.Topic, answer.Partition}
				if answer.Err == nil && answer.EndOffset >= 0 && answer.EndOffset <= marks[p].Offset {
					ends[p] = answer.EndOffset
				}
				err = errors.Join(err, answer.Err)
			}
		}
		return err
	})
}
