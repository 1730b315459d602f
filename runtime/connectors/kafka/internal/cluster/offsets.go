package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert/culvert/runtime/connector"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
}

// String is Kafka's own spelling, topic-index.
func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Compare orders partitions by topic and index.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Index, other.Index))
}

// The moments that [Client.Offsets] takes besides a time.
const (
	LogStart int64 = -2
	// LogEnd is where a reader at the configured isolation level would have to wait.
	LogEnd int64 = -1
	// HighWatermark is the end with open transactions counted in.
	HighWatermark int64 = math.MinInt64
)

// Offsets returns the offset of each partition at a moment in milliseconds, or -1 where no message is that late.
func (c *Client) Offsets(ctx context.Context, partitions []Partition, moment int64) (map[Partition]int64, error) {
	offsets := make(map[Partition]int64, len(partitions))
	err := c.Retry(ctx, "list offsets", func(ctx context.Context) error {
		request := kmsg.NewPtrListOffsetsRequest()
		timestamp := LogEnd
		if moment != HighWatermark {
			timestamp, request.IsolationLevel = moment, c.Config.isolationCode()
		}
		for _, p := range partitions {
			if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
				request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
			}
			topic, wanted := &request.Topics[len(request.Topics)-1], kmsg.NewListOffsetsRequestTopicPartition()
			wanted.Partition, wanted.Timestamp = p.Index, timestamp
			topic.Partitions = append(topic.Partitions, wanted)
		}
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, listed := range topic.Partitions {
				p := Partition{topic.Topic, listed.Partition}
				if err := kerr.ErrorForCode(listed.ErrorCode); err != nil {
					return fmt.Errorf("%s: %w", p, err)
				}
				offsets[p] = listed.Offset
			}
		}
		if len(offsets) < len(partitions) {
			return errors.New("the answer leaves partitions out")
		}
		return nil
	})
	return offsets, err
}

// Committed returns the offsets of a group, once no open transaction can change them.
func (c *Client) Committed(ctx context.Context, group string) (map[Partition]kadm.Offset, error) {
	offsets := map[Partition]kadm.Offset{}
	err := c.Retry(ctx, "fetch the offsets of group "+group, func(ctx context.Context) error {
		fetched, err := kadm.NewClient(c.Client).FetchOffsets(kadm.RequireStable(ctx), group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		if err := errors.Join(err, fetched.Error()); err != nil {
			return err
		}
		fetched.Each(func(o kadm.OffsetResponse) {
			if o.At >= 0 {
				offsets[Partition{o.Topic, o.Partition}] = o.Offset
			}
		})
		return nil
	})
	return offsets, err
}

// Commit stores offsets for a group that has no members. Those of topics that were deleted are dropped.
func (c *Client) Commit(ctx context.Context, group string, offsets map[Partition]kadm.Offset) error {
	var request kadm.Offsets
	for p, offset := range offsets {
		offset.Topic, offset.Partition, offset.LeaderEpoch = p.Topic, p.Index, -1
		request.Add(offset)
	}
	return c.Retry(ctx, "commit the offsets of group "+group, func(ctx context.Context) error {
		responses, err := kadm.NewClient(c.Client).CommitOffsets(ctx, group, request)
		responses.EachError(func(o kadm.OffsetResponse) {
			switch {
			case isAny(o.Err, []error{kerr.UnknownTopicOrPartition, kerr.UnknownTopicID}):
			case isAny(o.Err, []error{kerr.UnknownMemberID, kerr.IllegalGeneration}):
				err = connector.Permanent(errors.New("other consumers are active in it; " +
					"set another consumer.group, or commit_on_checkpoint = false"))
			default:
				err = o.Err
			}
		})
		return err
	})
}

// SkipGap returns the first offset from the given one at which a reader could see a message, as far as one fetch shows.
// A consumer passes over aborted and compacted messages without saying so, and so cannot tell that it has arrived.
func (c *Client) SkipGap(ctx context.Context, p Partition, from int64) (int64, error) {
	fetched, next, err := c.fetch(ctx, p, 1<<20,
		kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: c.Config.Isolation()})
	if len(fetched) > 0 {
		return fetched[0].Offset, nil
	}
	return next, err
}

// fetch asks a partition's leader once, and returns its messages and the offset after them.
func (c *Client) fetch(ctx context.Context, p Partition, maxBytes int32, options kgo.ProcessFetchPartitionOpts,
) (messages []*kgo.Record, next int64, err error) {
	from := options.Offset
	topics, err := c.metadata(ctx, []string{p.Topic}, false)
	if err != nil {
		return nil, from, err
	}
	partition, exists := topics[p.Topic].partitions[p.Index]
	if !exists {
		return nil, from, kerr.UnknownTopicOrPartition
	}
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.Index, from, maxBytes
	request := kmsg.NewPtrFetchRequest()
	if options.IsolationLevel == kgo.ReadCommitted() {
		request.IsolationLevel = c.Config.isolationCode()
	}
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: p.Topic, TopicID: topics[p.Topic].rawID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}},
	}
	response, err := request.RequestWith(ctx, c.Broker(int(partition.Leader)))
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, from, err
	}
	answer := &response.Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		return nil, from, fetched.Err
	}
	return fetched.Records, next, nil
}
