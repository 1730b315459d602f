package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/receipt"
)

// markerLife is the shortest time for which a cluster can be set to keep the offsets of a group.
const markerLife = time.Minute

// anchor makes sure that the cluster has a fresh marker before messages are sent. Then a marker that stays as it is
// proves that their transaction was lost, and one that is missing proves nothing.
func (c *Committer) anchor(ctx context.Context, topic string) error {
	if c.ledger.anchored && time.Since(c.markedAt) < markerLife/2 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Cluster.TransactionTimeout)
	defer cancel()
	next, err := c.ledger.next()
	if err != nil {
		return err
	}
	next.Anchor = topic
	return c.end(ctx, next, c.producer.commitMarker)
}

// transact sends stages in one transaction, and ends it early rather than let it time out.
func (c *Committer) transact(ctx context.Context, checkpoint uint64, stages []stage) error {
	timeout := c.config.Cluster.TransactionTimeout
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cutAt := time.Now().Add(timeout / 3)
	next, err := c.ledger.next()
	if err != nil {
		return err
	}
	next.Checkpoint = max(next.Checkpoint, checkpoint)
	for _, s := range stages {
		// Otherwise a published stage of the same table and checkpoint would vouch for one that is lost.
		next.Sent[s.File] = c.ledger.current.Sent[s.File]
	}
	if err := c.producer.BeginTransaction(); err != nil {
		return err
	}
	sender := c.producer.NewSender()
	for _, s := range stages {
		if next.Sent[s.File], err = c.send(ctx, sender, s, next.Sent[s.File], cutAt); err != nil {
			return inStage(s, err)
		}
		if next.Sent[s.File] == s.Size {
			next.Through[s.Table] = max(next.Through[s.Table], s.Checkpoint)
		}
		if time.Now().After(cutAt) {
			break
		}
	}
	receipts, err := c.topicIDs.Collect(ctx, c.producer.Client, sender)
	if err != nil {
		return err
	}
	next.Receipts = receipt.Merge(next.Receipts, receipts)
	return c.end(ctx, next, c.producer.commitMessages)
}

// send produces the blocks of a stage from an offset, at least one, and returns how far it got. It waits for every
// acknowledgement, so a refusal is that of this stage.
func (c *Committer) send(ctx context.Context, sender *cluster.Sender, s stage, at int64, cutAt time.Time,
) (int64, error) {
	file, err := c.ledger.fs.Open(c.ledger.path(s.File))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for more := true; more; more = at < s.Size && !time.Now().After(cutAt) {
		var messages []kgo.Record
		if messages, at, err = readBlock(file, at, s.Size); err != nil {
			return 0, fmt.Errorf("read %s: %w", c.ledger.path(s.File), err)
		}
		if err := sender.Send(ctx, messages); err != nil {
			return 0, err
		}
	}
	return at, sender.Flush(ctx)
}

func (c *Committer) end(ctx context.Context, next entry, commit func(context.Context) error) error {
	if err := c.producer.mark(ctx, next); err != nil {
		return err
	}
	if err := c.ledger.propose(next); err != nil {
		return err
	}
	if err := commit(ctx); err != nil {
		return fmt.Errorf("commit transaction %d: %w", next.Sequence, err)
	}
	c.markedAt = time.Now()
	return c.ledger.accept(next)
}
