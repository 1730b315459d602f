package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// discovered has, for each table that has started, the topics whose partitions were made into splits.
type discovered map[string]map[string]seenTopic

type seenTopic struct {
	ID         string `json:"id,omitempty"`
	Partitions int32  `json:"partitions"`
}

// enumerator makes a split of each partition. Its start is resolved at once, so a restart misses nothing.
type enumerator struct {
	*source
	*cluster.Client
	attempt connector.Attempt
	log     *slog.Logger
	seen    discovered
	// failed holds the tables that were given up in this attempt.
	failed map[string]bool
}

func (s *source) NewEnumerator(_ context.Context, attempt connector.Attempt, state []byte,
) (connector.Enumerator, error) {
	e := &enumerator{source: s, attempt: attempt, log: attempt.Log, seen: discovered{}, failed: map[string]bool{}}
	var err error
	if state != nil {
		if e.seen, err = decode[discovered](state); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(e.seen, func(table string, _ map[string]seenTopic) bool { return s.byTable[table] == nil })
	e.Client, err = s.cluster.Connect(attempt.Log)
	return e, err
}

func (e *enumerator) Discover(ctx context.Context) (connector.Discovery, error) {
	due := slices.DeleteFunc(slices.Clone(e.subscriptions), func(sub *subscription) bool {
		return e.failed[sub.name()] || !e.streaming && e.hasStarted(sub)
	})
	found := connector.Discovery{Done: !e.streaming || e.discoveryPause <= 0, Pause: e.discoveryPause}
	seen := maps.Clone(e.seen)
	splits, err := e.search(ctx, due, seen)
	failure, isTable := errors.AsType[*connector.TableError](err)
	switch {
	case err == nil:
		found.Splits, found.State, e.seen = splits, encode(seen), seen
		return found, nil
	case isTable:
		e.failed[failure.Table] = true
	case !found.Done && ctx.Err() == nil && !errors.Is(err, connector.ErrPermanent) &&
		!slices.ContainsFunc(due, func(sub *subscription) bool { return !e.hasStarted(sub) }):
		e.log.Warn("could not look for new partitions", "cause", err)
		return found, nil
	}
	return connector.Discovery{}, err
}

func (e *enumerator) hasStarted(sub *subscription) bool { return e.seen[sub.name()] != nil }

// search returns the splits of the partitions that are new, and adds them to seen.
func (e *enumerator) search(ctx context.Context, due []*subscription, seen discovered) ([]connector.Split, error) {
	if len(due) == 0 {
		return nil, nil
	}
	var names []string
	for _, sub := range due {
		names = append(names, sub.names...)
	}
	if slices.ContainsFunc(due, func(sub *subscription) bool { return sub.pattern != nil }) {
		names = nil
	}
	slices.Sort(names)
	existing, err := e.Topics(ctx, slices.Compact(names))
	if err != nil {
		return nil, err
	}
	var splits []connector.Split
	for _, sub := range due {
		var added []cluster.Partition
		var positions []position
		if added, seen[sub.name()], err = e.newPartitions(sub, existing); err == nil {
			positions, err = e.resolve(ctx, sub, added, existing)
		}
		_, isTable := errors.AsType[*connector.TableError](err)
		if !isTable && errors.Is(err, connector.ErrPermanent) && !errors.Is(err, connector.ErrUnsafe) {
			err = &connector.TableError{Table: sub.name(), Err: err}
		}
		if err != nil {
			return nil, err
		}
		for _, p := range positions {
			p.TopicID = existing[p.Topic].ID
			splits = append(splits, connector.Split{
				ID:    fmt.Sprintf("%s/%s/%s", sub.name(), p.Partition, p.TopicID),
				Table: sub.name(), Position: encode(p), Size: p.size(),
			})
		}
	}
	return splits, nil
}

// newPartitions returns the partitions of a table that have no split yet, and what is seen once they have.
func (e *enumerator) newPartitions(sub *subscription, existing map[string]cluster.Topic,
) (added []cluster.Partition, seen map[string]seenTopic, err error) {
	names := sub.names
	if sub.pattern != nil {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(existing)), func(name string) bool {
			return existing[name].Internal || !sub.pattern.MatchString(name)
		})
	}
	if len(names) == 0 && !e.hasStarted(sub) {
		e.log.Warn("no topic matches the pattern", "table", sub.name())
	}
	seen = map[string]seenTopic{}
	maps.Copy(seen, e.seen[sub.name()])
	for _, name := range names {
		topic, exists := existing[name]
		switch {
		case topic.Err != nil:
			return nil, nil, fmt.Errorf("topic %s: %w", name, topic.Err)
		case !exists && !e.hasStarted(sub):
			return nil, nil, connector.Permanent(fmt.Errorf("topic %s does not exist", name))
		case !exists:
			continue
		}
		before := seen[name]
		if topic.Partitions > 0 && !topic.Has(0, before.ID) {
			// The readers of the old topic decide whether the job goes on.
			before = seenTopic{}
		}
		for index := before.Partitions; index < topic.Partitions; index++ {
			added = append(added, cluster.Partition{Topic: name, Index: index})
		}
		seen[name] = seenTopic{ID: topic.ID, Partitions: max(topic.Partitions, before.Partitions)}
	}
	return added, seen, nil
}
