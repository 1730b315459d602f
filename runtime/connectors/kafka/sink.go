package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

const exactlyOnce = "EXACTLY_ONCE"

var (
	semantics = option.Enum("semantics", "EXACTLY_ONCE writes in transactions. The others both deliver at least once.",
		"NON", "AT_LEAST_ONCE", exactlyOnce).Default("NON")
	transactionPrefix = option.String("transaction_prefix",
		"The start of the transactional id, and of the consumer group that records commits.").
		Default("culvert").Check(checkPrefix)
)

func checkPrefix(prefix string) error {
	if n := utf8.RuneCountInString(prefix); n < 1 || n > 200 ||
		strings.ContainsFunc(prefix, func(r rune) bool { return r <= ' ' }) {
		return errors.New("must be 1 to 200 characters, without spaces")
	}
	return nil
}

func sinkOptions() []option.Spec {
	return slices.Concat([]option.Spec{
		cluster.Servers, cluster.Properties, sinkTopic, semantics, transactionPrefix,
		keyFields, fixedPartition, partitionWords,
		option.Unsupported("kafka_headers_fields", "messages have no headers"),
		option.Unsupported("kafka_message_value_fields", "choose the columns with a transform"),
	}, formatOptions)
}

type sink struct {
	cluster *cluster.Config
	routes  []*route
	spread  spread
	// prefix is empty unless the sink writes exactly once.
	prefix string
}

func newSink(_ context.Context, config connector.SinkConfig) (connector.Sink, error) {
	set := config.Options
	s := &sink{cluster: cluster.Read(set, config.Log), spread: readSpread(set)}
	if semantics.Get(set) == exactlyOnce {
		if s.prefix = transactionPrefix.Get(set); !s.cluster.Idempotent {
			cluster.Properties.Errorf(set, "%s needs acks = all and enable.idempotence = true", exactlyOnce)
		}
	}
	for _, target := range config.Targets {
		s.routes = append(s.routes, readRoute(target))
	}
	return s, set.Err()
}

func (s *sink) Describe() connector.SinkInfo {
	info := connector.SinkInfo{Guarantee: connector.ExactlyOnce, Reason: "transactions, for readers at read_committed"}
	if s.prefix == "" {
		info.Guarantee, info.Reason = connector.AtLeastOnce, "semantics is not "+exactlyOnce
		if s.cluster.LeaderAck {
			info.Reason += "; with acks = 1, a broker that fails can lose messages"
		}
	}
	info.Writes = s.outputs()
	for _, r := range s.routes {
		info.Keys = append(info.Keys, r.key)
	}
	return info
}

func (s *sink) partitioner() kgo.Opt {
	return kgo.RecordPartitioner(s.spread.partitioner(s.cluster.RoundRobin))
}

// connect returns a client that produces outside transactions.
func (s *sink) connect(attempt connector.SinkAttempt) (*cluster.Client, error) {
	options := []kgo.Opt{s.partitioner(), kgo.RecordDeliveryTimeout(s.cluster.DeliveryTimeout)}
	switch {
	case s.cluster.Idempotent:
		// A broker that is out of sequence has lost messages that it acknowledged. The client would carry on.
		options = append(options, kgo.AllowIdempotentProduceCancellation(), kgo.StopProducerOnDataLossDetected())
	case s.cluster.LeaderAck:
		options = append(options, kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))
	default:
		options = append(options, kgo.DisableIdempotentWrite())
	}
	return s.cluster.Connect(attempt.Log, options...)
}

// checkTopic finds what would keep messages from a topic, before a checkpoint depends on them.
func (s *sink) checkTopic(ctx context.Context, client *cluster.Client, reads []connector.Input, name string,
) (cluster.Topic, error) {
	topic, err := client.Ensure(ctx, name)
	if err != nil {
		return topic, err
	}
	if topic.Partitions < s.spread.leastPartitions() {
		return topic, connector.Permanent(fmt.Errorf("topic %s has %d partitions, and %s needs %d",
			name, topic.Partitions, s.spread.option(), s.spread.leastPartitions()))
	}
	return topic, s.checkFeedback(reads, name)
}
