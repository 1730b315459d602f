package receipt

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// Auditor checks receipts.
type Auditor struct {
	config *cluster.Config
	log    *slog.Logger
	// client is nil until there is a receipt.
	client *cluster.Client
	// fetchedAt has the leader epoch under which a partition's message was last found. Only a new leader cuts a log, so
	// the message is not fetched again until there is one.
	fetchedAt map[cluster.Partition]int32
}

// NewAuditor contacts nobody yet.
func NewAuditor(config *cluster.Config, log *slog.Logger) *Auditor {
	return &Auditor{config: config, log: log, fetchedAt: map[cluster.Partition]int32{}}
}

// Audit fails with [connector.ErrTargetBehind] if the cluster lacks the message of a receipt.
func (a *Auditor) Audit(ctx context.Context, receipts []Receipt) (err error) {
	if len(receipts) == 0 {
		return nil
	}
	if a.client == nil {
		if a.client, err = a.config.Connect(a.log); err != nil {
			return err
		}
	}
	names := map[string]bool{}
	for _, r := range receipts {
		names[r.Topic] = true
	}
	isMissing := func(found map[string]cluster.Topic) bool { return checkTopics(receipts, found) != nil }
	topics, err := a.client.TopicsUnless(ctx, slices.Sorted(maps.Keys(names)), isMissing)
	if err == nil {
		err = checkTopics(receipts, topics)
	}
	if err != nil {
		return err
	}
	marks := map[cluster.Partition]cluster.Mark{}
	for _, r := range receipts {
		marks[r.Partition] = r.Last
	}
	if err := a.checkEnds(ctx, marks); err != nil {
		return err
	}
	return a.checkMessages(ctx, marks, topics)
}

func checkTopics(receipts []Receipt, topics map[string]cluster.Topic) error {
	for _, r := range receipts {
		switch topic, exists := topics[r.Topic]; {
		case topic.Err != nil:
			return fmt.Errorf("topic %s: %w", r.Topic, topic.Err)
		case !exists:
			return behind("topic %s was deleted", r.Topic)
		case !topic.Has(r.Index, r.TopicID):
			return behind("topic %s was deleted and made anew", r.Topic)
		}
	}
	return nil
}

func (a *Auditor) checkEnds(ctx context.Context, marks map[cluster.Partition]cluster.Mark) error {
	if a.config.LeaderAck {
		// The leader acknowledges a message before the log's end shows it.
		return nil
	}
	partitions := slices.SortedFunc(maps.Keys(marks), cluster.Partition.Compare)
	ends, err := a.client.Offsets(ctx, partitions, cluster.HighWatermark)
	for _, p := range partitions {
		if err == nil && ends[p] <= marks[p].Offset {
			return cut(p, marks[p])
		}
	}
	return err
}

func (a *Auditor) checkMessages(ctx context.Context, marks map[cluster.Partition]cluster.Mark,
	topics map[string]cluster.Topic,
) error {
	maps.DeleteFunc(marks, func(p cluster.Partition, _ cluster.Mark) bool {
		epoch, wasFetched := a.fetchedAt[p]
		return wasFetched && epoch == topics[p.Topic].LeaderEpoch(p.Index)
	})
	cuts, err := a.client.Cuts(ctx, marks)
	if err != nil {
		return err
	}
	for p, mark := range marks {
		if _, isCut := cuts[p]; isCut {
			return cut(p, mark)
		}
		a.fetchedAt[p] = topics[p.Topic].LeaderEpoch(p.Index)
	}
	return nil
}

func cut(p cluster.Partition, mark cluster.Mark) error {
	return behind("topic %s, partition %d no longer has the message that was written at offset %d",
		p.Topic, p.Index, mark.Offset)
}

func behind(format string, args ...any) error {
	return fmt.Errorf("%w: %w", fmt.Errorf(format, args...), connector.ErrTargetBehind)
}

// Close drops the connection, if there is one.
func (a *Auditor) Close() error {
	if a.client == nil {
		return nil
	}
	return a.client.Close()
}
