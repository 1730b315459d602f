// Package source runs a source: its coordinator, its readers, and the stateless transforms that follow them.
package source

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/culvert/culvert/fsm"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/deadletter"
	"github.com/culvert/culvert/runtime/internal/flow"
	"github.com/culvert/culvert/runtime/internal/lane"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/task"
	"github.com/culvert/culvert/runtime/row"
)

// Config is what a source task works with.
type Config struct {
	Plan    *plan.Source
	Env     plan.Env
	Attempt connector.Attempt
	Saved   checkpoint.SourceState
	Profile checkpoint.Profile
	// Instant, if set, is read in place of the plan's connector.
	Instant connector.Snapshot
	flow.Surroundings
	Pace *checkpoint.Pace
	// Meters has an entry for each table.
	Meters []task.Meter
	Share  *Share
	// Path is the prefix that the machines of the attempt share.
	Path     string
	Observer fsm.Observer
	Log      *slog.Logger
}

// Source is the body of a source's task.
type Source struct {
	Config
	scope       *task.Scope
	ledger      *ledger
	coordinator *coordinator
	readers     []*reader
	// letters holds the dead letters that are in no completed checkpoint yet.
	letters []checkpoint.Prepared
	// indexOf and named find the source's tables.
	indexOf map[*row.Table]int
	named   map[string]int
}

// New connects a source's readers to the tasks that follow. It opens nothing.
func New(scope *task.Scope, config Config) *Source {
	s := &Source{Config: config, scope: scope, indexOf: map[*row.Table]int{}, named: map[string]int{}}
	info := config.Plan.Info
	for i, table := range info.Tables {
		s.indexOf[table], s.named[table.ID.String()] = i, i
	}
	s.ledger = newLedger(config.Saved, config.Plan.Parallelism, info.Multiplexed,
		config.Tables.IsIsolated, config.Share)
	if config.Instant != nil || s.withholds() {
		s.ledger.keepCopied(config.Saved.Copied)
	}
	s.coordinator = newCoordinator(s)
	for i := range config.Plan.Parallelism {
		s.readers = append(s.readers, newReader(s, i))
	}
	return s
}

// withholds reports whether the source's origin hears of its splits only at the end of the run.
func (s *Source) withholds() bool {
	_, listens := s.Plan.Connector.(connector.Acknowledger)
	return listens && s.Attempt.Refresh
}

// Open makes the enumerator and the readers.
func (s *Source) Open(ctx context.Context) error {
	source := s.Plan.Connector
	if s.Instant != nil {
		source = s.Instant
	}
	source = lane.Legacy(source, connector.Sides{
		Reader: s.Profile.Reader == checkpoint.Legacy, Enumerator: s.Profile.Coordinator == checkpoint.Legacy,
	})
	enumerator, err := source.NewEnumerator(ctx, s.Attempt, s.Saved.Enumerator)
	if err != nil {
		return err
	}
	s.coordinator.enumerator = enumerator
	for _, r := range s.readers {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		opened, err := source.NewReader(ctx, s.Attempt, r.index)
		if err != nil {
			return err
		}
		r.connector = opened
	}
	return nil
}

// Begin starts the event loops.
func (s *Source) Begin(exhausted func()) {
	s.coordinator.exhausted = exhausted
	if s.Instant != nil {
		// The last commit may need locks that the snapshot holds, so that goes first.
		s.coordinator.exhausted = func() {
			s.scope.Go(func(context.Context) error {
				s.Instant.Release()
				exhausted()
				return nil
			})
		}
	}
	s.scope.Go(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { s.coordinator.machine.PostStop() })()
		s.coordinator.machine.Run(ctx)
		return nil
	})
	for _, r := range s.readers {
		s.scope.Go(func(ctx context.Context) error {
			r.machine.Run(ctx)
			return nil
		})
	}
}

// Snapshot sends a barrier through every reader. If one of them has failed, it waits for the task to close.
func (s *Source) Snapshot(ctx context.Context, barrier checkpoint.Barrier) (checkpoint.State, error) {
	s.coordinator.machine.PostBarrier(barrier)
	state, err := task.Receive(ctx, s.coordinator.snapshots)
	if err != nil {
		return checkpoint.State{}, err
	}
	state.Profile, state.Withheld, state.Released = s.Profile, s.withholds(), s.Saved.Released
	for _, r := range s.readers {
		s.letters, r.sealed = append(s.letters, r.sealed...), nil
	}
	return checkpoint.State{
		Sources: map[string]checkpoint.SourceState{s.Plan.Key: state},
		Sinks:   map[string]checkpoint.SinkState{deadletter.Key: {Prepared: s.letters}},
	}, nil
}

// Abandon does nothing: a barrier that has set out goes all the way, and the sinks let it pass.
func (s *Source) Abandon(checkpoint.Barrier) {}

// Commit forgets the splits that the checkpoint has as finished.
func (s *Source) Commit(_ context.Context, stored checkpoint.Checkpoint) error {
	s.ledger.settle(stored.IsolatedTables())
	s.letters = nil
	return nil
}

// Resources lists the enumerator and the readers.
func (s *Source) Resources() []task.Resource {
	resources := []task.Resource{task.Slot(&s.coordinator.enumerator)}
	for _, r := range s.readers {
		resources = append(resources, task.Slot(&r.connector))
	}
	return resources
}

// Machines says what the source's event loops are doing.
func (s *Source) Machines() []fsm.Status {
	statuses := []fsm.Status{s.coordinator.machine.Status()}
	for _, r := range s.readers {
		statuses = append(statuses, r.machine.Status())
	}
	return statuses
}

// failTable returns nil if the source can go on without the table.
func (s *Source) failTable(ctx context.Context, table string, phase checkpoint.Phase, err error) error {
	if ctx.Err() != nil {
		return err
	}
	return s.Tables.Fail(&checkpoint.TableFailure{Table: table, Phase: phase, Vertex: s.Plan.Name, Err: err})
}

// system is the prefix that the source's own machines share.
func (s *Source) system() string { return fmt.Sprintf("%s/%s/", s.Path, s.Plan.Name) }
