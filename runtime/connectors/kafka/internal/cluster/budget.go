package cluster

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// usualBatchBytes is just within a broker's default for max.message.bytes.
	usualBatchBytes = 1 << 20
	// The most that a batch and a message in it take besides keys and values.
	batchOverhead, messageOverhead = 64, 32
)

// budget keeps a topic's batches within its max.message.bytes, which a broker applies to a whole batch.
//
// Lowering the client's own limit would do that too, but the client would then refuse a large message that fits once it
// is compressed. So where the topic allows less than the client does, no more is sent at a time than one batch may
// hold. A message that is larger goes alone, and the broker decides.
type budget struct{ limit, unflushed int }

// admit makes room for a message. A client's senders are never called at the same time.
func (c *Client) admit(ctx context.Context, b *budget, m *kgo.Record) error {
	size := len(m.Key) + len(m.Value) + messageOverhead
	if b.unflushed > 0 && b.unflushed+size > b.limit {
		if err := c.Flush(ctx); err != nil {
			return err
		}
		b.unflushed = 0
	}
	b.unflushed += size
	return nil
}

func (c *Client) budgetOf(ctx context.Context, topic string) (*budget, error) {
	if known := c.budgets[topic]; known != nil {
		return known, nil
	}
	limit, err := c.batchLimit(ctx, topic)
	if err != nil {
		return nil, err
	}
	b := &budget{limit: limit - batchOverhead}
	if limit >= c.Config.requestBytes {
		b.limit = math.MaxInt
	}
	c.budgets[topic] = b
	return b, nil
}

// batchLimit returns a topic's max.message.bytes, or a guess if the cluster does not tell.
func (c *Client) batchLimit(ctx context.Context, topic string) (limit int, err error) {
	limit = c.Config.guessedBatchBytes
	err = c.Retry(ctx, "describe topic "+topic, func(ctx context.Context) error {
		described, err := kadm.NewClient(c.Client).DescribeTopicConfigs(ctx, topic)
		_, isDenied := errors.AsType[*kadm.AuthError](err)
		_, isAnswer := errors.AsType[*kerr.Error](err)
		if isDenied || isAnswer {
			return nil
		}
		for _, resource := range described {
			for _, config := range resource.Configs {
				if value, err := strconv.Atoi(config.MaybeValue()); err == nil && config.Key == "max.message.bytes" {
					limit = value
				}
			}
		}
		return err
	})
	return limit, err
}
