package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/plan"
)

// snapshots holds the instants that one attempt reads, by the key of their source. They are opened by its restore,
// which may be given up while it runs.
type snapshots struct {
	mu       sync.Mutex
	open     map[string]connector.Snapshot
	released bool
}

func (s *snapshots) add(key string, snapshot connector.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[string]connector.Snapshot{}
	}
	if s.open[key] = snapshot; s.released {
		snapshot.Release()
	}
}

// of returns nil for a source that has none.
func (s *snapshots) of(source *plan.Source) connector.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[source.Key]
}

func (s *snapshots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.released = true
	for _, snapshot := range s.open {
		snapshot.Release()
	}
}

func (p *pipeline) openSnapshots(ctx context.Context, from restoration) error {
	var writes []connector.Output
	for _, other := range p.owner.job.plan.Pipelines {
		for _, planned := range other.Sinks {
			writes = append(writes, planned.Info.Writes...)
		}
	}
	for _, source := range p.plan.Sources {
		snapshotter, ok := source.Connector.(connector.Snapshotter)
		if !ok {
			continue
		}
		snapshot, err := snapshotter.NewSnapshot(ctx, connector.SnapshotAttempt{
			Attempt: p.connectorAttempt(from, source.Key, source.Name),
			State:   from.checkpoint.Sources[source.Key].Enumerator, Isolated: from.checkpoint.IsolatedTables(),
			Readers: source.Parallelism, Writes: writes,
		})
		if err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
		if snapshot != nil {
			from.snapshots.add(source.Key, snapshot)
		}
	}
	return nil
}
