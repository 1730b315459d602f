package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/outbox"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/receipt"
)

// publisher is the part of a committer that depends on the semantics.
type publisher interface {
	Commit(ctx context.Context, commit connector.Commit) error
	Sweep(ctx context.Context, checkpoint uint64, keep []connector.Prepared) error
	Receipts() ([]receipt.Receipt, error)
	Close() error
}

// delivered is the publisher of a sink whose writers deliver their own messages.
type delivered struct{ attempt connector.SinkAttempt }

func (d delivered) Receipts() ([]receipt.Receipt, error) { return receipt.ReadBooks(d.attempt) }

func (delivered) Commit(context.Context, connector.Commit) error            { return nil }
func (delivered) Sweep(context.Context, uint64, []connector.Prepared) error { return nil }
func (delivered) Close() error                                              { return nil }

type committer struct {
	publisher
	auditor *receipt.Auditor
	sink    *sink
	attempt connector.SinkAttempt
}

func (s *sink) NewCommitter(ctx context.Context, attempt connector.SinkAttempt) (connector.Committer, error) {
	auditor := receipt.NewAuditor(s.cluster, attempt.Log)
	if s.prefix == "" {
		return &committer{delivered{attempt}, auditor, s, attempt}, nil
	}
	transactional, err := outbox.NewCommitter(ctx, outbox.Config{
		Cluster: s.cluster, Options: []kgo.Opt{s.partitioner()},
		Name: s.prefix + "-" + attempt.Run + "-" + attempt.Vertex,
	}, attempt)
	if err != nil {
		return nil, err
	}
	return &committer{transactional, auditor, s, attempt}, nil
}

// Audit needs no list of commits, since the receipts cover them all.
func (c *committer) Audit(ctx context.Context, _ []connector.Published) error {
	receipts, err := c.Receipts()
	if err != nil {
		return err
	}
	return c.auditor.Audit(ctx, receipts)
}

func (c *committer) Close() error { return errors.Join(c.publisher.Close(), c.auditor.Close()) }

func (c *committer) SetUp(ctx context.Context, targets []int) error {
	client, err := c.sink.connect(c.attempt)
	if err != nil {
		return err
	}
	defer client.Close()
	var failed []error
	checked := map[string]error{}
	for _, target := range targets {
		name, isFixed := c.sink.routes[target].fixedTopic()
		if _, isChecked := checked[name]; isFixed && !isChecked {
			_, checked[name] = c.sink.checkTopic(ctx, client, c.attempt.Reads, name)
		}
		if err := checked[name]; errors.Is(err, connector.ErrPermanent) {
			failed = append(failed, &connector.TargetError{Target: target, Err: err})
		} else if err != nil {
			return err
		}
	}
	return errors.Join(failed...)
}
