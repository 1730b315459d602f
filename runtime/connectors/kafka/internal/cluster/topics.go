package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert/culvert/runtime/connector"
)

// creationLimit is how long a broker may take to make a topic that it was asked about.
const creationLimit = 10 * time.Second

// Topic describes a topic as it is now.
type Topic struct {
	// ID tells a topic from an earlier one of the same name. It is empty before Kafka 2.8.
	ID         string
	Partitions int32
	Internal   bool
	// Err is why a topic that was asked for may not be used.
	Err error

	rawID      [16]byte
	partitions map[int32]kmsg.MetadataResponseTopicPartition
}

// Has reports whether the topic has a partition, and is the one that had an id. An empty id is that of any topic.
func (t Topic) Has(partition int32, id string) bool {
	return partition < t.Partitions && (id == "" || t.ID == "" || id == t.ID)
}

// LeaderEpoch counts the leaders that a partition has had.
func (t Topic) LeaderEpoch(partition int32) int32 { return t.partitions[partition].LeaderEpoch }

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName reports why Kafka would not take name for a topic.
func CheckName(name string) error {
	if len(name) > 249 || !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf(
			"%.80q cannot name a topic, which takes 1 to 249 letters, digits, dots, underscores and hyphens", name)
	}
	return nil
}

// Topics describes those of the named topics that exist, or every topic if names is nil. Nothing comes from a cache.
func (c *Client) Topics(ctx context.Context, names []string) (topics map[string]Topic, err error) {
	err = c.Retry(ctx, "list topics", func(ctx context.Context) error {
		topics, err = c.metadata(ctx, names, false)
		return err
	})
	return topics, err
}

// TopicsUnless is [Client.Topics], but asks twice before it believes an answer in which a topic is missing, as a broker
// may not have heard of a new one yet.
func (c *Client) TopicsUnless(ctx context.Context, names []string, isMissing func(map[string]Topic) bool,
) (map[string]Topic, error) {
	existing, err := c.Topics(ctx, names)
	if err != nil || !isMissing(existing) {
		return existing, err
	}
	select {
	case <-time.After(time.Second):
		return c.Topics(ctx, names)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Ensure describes a topic to be written, which the cluster creates if it is set up to.
func (c *Client) Ensure(ctx context.Context, name string) (topic Topic, err error) {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for waited := time.Duration(0); waited < min(creationLimit, c.Config.Patience); waited += 100 * time.Millisecond {
		err = c.Retry(ctx, "look up topic "+name, func(ctx context.Context) error {
			topics, err := c.metadata(ctx, []string{name}, true)
			topic = topics[name]
			return errors.Join(err, topic.Err)
		})
		if err != nil || topic.Partitions > 0 {
			return topic, err
		}
		<-ticker.C
	}
	return topic, connector.Permanent(fmt.Errorf("topic %s does not exist, and the cluster did not create it", name))
}

func (c *Client) metadata(ctx context.Context, names []string, create bool) (map[string]Topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = create
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	topics := make(map[string]Topic, len(response.Topics))
	for _, t := range response.Topics {
		err := Classify(kerr.ErrorForCode(t.ErrorCode))
		if t.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition) {
			continue
		}
		if err != nil && !errors.Is(err, connector.ErrPermanent) {
			return nil, fmt.Errorf("topic %s: %w", *t.Topic, err)
		}
		topic := Topic{
			Partitions: int32(len(t.Partitions)), Internal: t.IsInternal, Err: err,
			rawID: t.TopicID, partitions: make(map[int32]kmsg.MetadataResponseTopicPartition, len(t.Partitions)),
		}
		if t.TopicID != [16]byte{} {
			topic.ID = base64.RawURLEncoding.EncodeToString(t.TopicID[:])
		}
		for _, partition := range t.Partitions {
			topic.partitions[partition.Partition] = partition
		}
		topics[*t.Topic] = topic
	}
	return topics, nil
}
