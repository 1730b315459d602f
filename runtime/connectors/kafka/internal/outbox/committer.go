// Package outbox writes messages to Kafka exactly once.
//
// A Kafka transaction cannot be prepared: the broker aborts it after a timeout, and later cannot say how it ended. So
// none spans a checkpoint. A [Writer] stages messages in the job's state, and once the checkpoint is stored the
// [Committer] sends them in a transaction. They stay staged until that has committed, so no outage can lose them.
//
// To tell done from lost, each transaction also commits a marker, as the offset of a consumer group. The marker names
// an entry of a ledger beside the stages, which says what has been published. Whenever an outcome is unknown, the
// committer fences its own producer and reads the marker.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/receipt"
)

// tries is how many transactions in a row may fail before the commit does.
const tries = 3

// Config says where a committer sends its messages.
type Config struct {
	Cluster *cluster.Config
	// Options are added to the producer's.
	Options []kgo.Opt
	// Name is the transactional id and the marker's consumer group. It belongs to one sink of one run.
	Name string
}

// Committer publishes staged messages.
type Committer struct {
	config   Config
	log      *slog.Logger
	ledger   ledger
	topicIDs receipt.TopicIDs
	// producer is nil from a failure until the next take-over.
	producer *producer
	// markedAt is when this producer last committed a marker.
	markedAt time.Time
}

// NewCommitter takes the sink over from lower epochs, and aborts the transaction that they left open.
func NewCommitter(ctx context.Context, config Config, attempt connector.SinkAttempt) (*Committer, error) {
	c := &Committer{
		config: config, log: attempt.Log, topicIDs: receipt.TopicIDs{},
		ledger: ledger{fs: attempt.Scratch, dir: attempt.ScratchDir, epoch: attempt.Epoch},
	}
	// A target that is ahead is for Commit and Sweep to report. They find it again.
	if err := c.connect(ctx); err != nil && !errors.Is(err, connector.ErrTargetAhead) {
		return nil, err
	}
	return c, nil
}

func (c *Committer) connect(ctx context.Context) error {
	if c.producer != nil {
		return nil
	}
	if err := c.ledger.claim(); err != nil {
		return err
	}
	producer, err := takeOver(ctx, c.config, c.log)
	if err != nil {
		return err
	}
	if err := c.ledger.unlessFenced(c.settle(ctx, producer)); err != nil {
		return errors.Join(fmt.Errorf("transactional id %s: %w", c.config.Name, err), producer.Close())
	}
	c.producer, c.markedAt = producer, time.Time{}
	return nil
}

func (c *Committer) settle(ctx context.Context, producer *producer) error {
	// A successor that claims the sink after this check also takes the id after this producer, and so fences it.
	if err := c.ledger.checkOwner(); err != nil {
		return err
	}
	remote, err := producer.marker(ctx)
	if err != nil {
		return err
	}
	return c.ledger.settle(remote)
}

// Receipts describes what the committed transactions of the run have delivered.
func (c *Committer) Receipts() ([]receipt.Receipt, error) { return c.ledger.current.Receipts, nil }

// stageError is a permanent failure that concerns one stage.
type stageError struct {
	stage
	err error
}

func (e *stageError) Error() string { return e.err.Error() }
func (e *stageError) Unwrap() error { return e.err }

// Commit publishes whatever part of the checkpoint is not published yet.
//
// A broker also fences the producer of a transaction that timed out, and a former owner can do so for a moment. So a
// fenced producer is replaced like any that failed, and only a higher epoch or the last try gives
// [connector.ErrFenced]. The messages stay staged either way.
func (c *Committer) Commit(ctx context.Context, commit connector.Commit) error {
	return c.ledger.unlessFenced(c.commit(ctx, commit))
}

func (c *Committer) commit(ctx context.Context, commit connector.Commit) error {
	stages, err := decodeStages(commit.Prepared)
	if err != nil {
		return err
	}
	var failedTargets []error
	for failures := 0; ; {
		if err := c.connect(ctx); err != nil {
			return err
		}
		before := c.ledger.current.Sequence
		err := c.publish(ctx, commit.Checkpoint, stages)
		if err == nil {
			return errors.Join(failedTargets...)
		}
		err = errors.Join(err, c.Close())
		if failed, ok := errors.AsType[*stageError](err); ok && failed.target >= 0 {
			failedTargets = append(failedTargets, c.blame(failed, stages))
			stages = slices.DeleteFunc(stages, func(s stage) bool { return s.Table == failed.Table })
			continue
		}
		if c.ledger.current.Sequence > before+1 {
			failures = 0
		}
		if failures++; failures == tries || errors.Is(err, connector.ErrPermanent) || ctx.Err() != nil {
			return fmt.Errorf("transactional id %s: %w", c.config.Name, err)
		}
		c.log.Warn("a Kafka transaction failed, or its outcome is unknown; checking and trying again", "cause", err)
	}
}

// blame says whether the engine may read the table's rows again.
func (c *Committer) blame(failed *stageError, stages []stage) error {
	begun := slices.ContainsFunc(stages, func(s stage) bool {
		if s.Table != failed.Table {
			return false
		}
		sent, err := c.ledger.published(s)
		return sent > 0 || err != nil
	})
	if cluster.IsRefusal(failed.err) && !begun {
		return &connector.TargetError{Target: failed.target, Err: connector.Mark(failed.err, connector.ErrRefused)}
	}
	return &connector.TargetError{Target: failed.target, Err: failed.err}
}

func (c *Committer) publish(ctx context.Context, checkpoint uint64, stages []stage) error {
	for {
		var unsent []stage
		for _, s := range stages {
			sent, err := c.ledger.published(s)
			if err != nil && len(c.ledger.doubts) > 0 {
				// The other tables must wait too, for their transaction would erase the doubt.
				return err
			} else if err != nil {
				return inStage(s, err)
			}
			if sent < s.Size {
				unsent = append(unsent, s)
			} else if err := c.ledger.remove(s.File); err != nil {
				return err
			}
		}
		if len(unsent) == 0 {
			return nil
		}
		if err := c.anchor(ctx, unsent[0].Topic); err != nil {
			return err
		}
		if err := c.transact(ctx, checkpoint, unsent); err != nil {
			return err
		}
		stages = unsent
	}
}

func inStage(s stage, err error) error {
	if errors.Is(err, connector.ErrPermanent) {
		return &stageError{s, err}
	}
	return err
}

// Sweep deletes the stages of lower epochs, except those to keep. Their transaction was aborted at the take-over.
func (c *Committer) Sweep(ctx context.Context, checkpoint uint64, keep []connector.Prepared) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	if published := c.ledger.current.Checkpoint; published > checkpoint {
		return fmt.Errorf("transactional id %s has committed checkpoint %d: %w",
			c.config.Name, published, connector.ErrTargetAhead)
	}
	stages, err := decodeStages(keep)
	if err != nil {
		return err
	}
	kept := make(map[string]bool, len(stages))
	for _, s := range stages {
		// The next transaction would erase the doubt.
		if _, err := c.ledger.published(s); err != nil && len(c.ledger.doubts) > 0 {
			return err
		}
		kept[s.File] = true
	}
	return c.ledger.each(func(name string) error {
		if epoch, isStage := epochOf(name, stagePattern); isStage && epoch < c.ledger.epoch && !kept[name] {
			return c.ledger.remove(name)
		}
		return nil
	})
}

// Close drops the producer. A transaction that it leaves open is aborted at the next take-over, or when it times out.
func (c *Committer) Close() error {
	producer := c.producer
	if c.producer = nil; producer == nil {
		return nil
	}
	return producer.Close()
}
