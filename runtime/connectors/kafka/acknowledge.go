package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// interimLimit bounds how long a commit of offsets may hold up the next checkpoint, if a later one will repeat it.
const interimLimit = 10 * time.Second

// acknowledgement commits offsets to consumer groups. They show the job's lag, and start its next run if the state
// directory is lost. A run itself resumes from its checkpoint.
type acknowledgement struct {
	*source
	*cluster.Client
	attempt connector.Attempt
	series  connector.Series
}

func (s *source) NewAcknowledgement(_ context.Context, attempt connector.Attempt) (connector.Acknowledgement, error) {
	series, err := seriesOf(attempt)
	if err != nil {
		return nil, err
	}
	client, err := s.cluster.Connect(attempt.Log)
	return &acknowledgement{s, client, attempt, series}, err
}

func (a *acknowledgement) Acknowledge(ctx context.Context, unfinished, finished []connector.Split) error {
	if !a.commit {
		return nil
	}
	groups, optional := map[string]map[cluster.Partition]kadm.Offset{}, map[string]bool{}
	for _, split := range slices.Concat(unfinished, finished) {
		p, err := decode[position](split.Position)
		if err != nil {
			return err
		}
		sub := a.byTable[split.Table]
		if sub == nil || p.Gone {
			continue
		}
		names := []string{sub.groupOf(a.attempt)}
		if shared := sub.seriesGroup(a.series); shared != "" {
			names, optional[shared] = append(names, shared), true
		}
		offset := kadm.Offset{At: p.Next, Metadata: string(encode(note{a.series.Target, p.TopicID, p.Last}))}
		for _, group := range names {
			if groups[group] == nil {
				groups[group] = map[cluster.Partition]kadm.Offset{}
			}
			// Two tables may read one partition.
			if other, isShared := groups[group][p.Partition]; !isShared || p.Next < other.At {
				groups[group][p.Partition] = offset
			}
		}
	}

	interim, limited := len(finished) == 0, ctx
	if interim {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, interimLimit)
		defer cancel()
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		err := a.Commit(limited, group, groups[group])
		if optional[group] {
			err = unlessDenied(err)
		}
		if err != nil && interim && ctx.Err() == nil && !errors.Is(err, connector.ErrPermanent) {
			a.attempt.Log.Warn("could not commit offsets; the checkpoint has them", "group", group, "cause", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
