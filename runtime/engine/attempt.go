package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/culvert/culvert/fsm"
	"github.com/culvert/culvert/fsm/coordinator"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/deadletter"
	"github.com/culvert/culvert/runtime/internal/flow"
	"github.com/culvert/culvert/runtime/internal/keyed"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/sink"
	"github.com/culvert/culvert/runtime/internal/source"
	"github.com/culvert/culvert/runtime/internal/state"
	"github.com/culvert/culvert/runtime/internal/task"
)

// attempt is a coordinator and its tasks, wired together: the writers of each sink, those of the keyed transforms, the
// sources, and one committer.
type attempt struct {
	*pipeline
	from        restoration
	coordinator *checkpoint.Coordinator
	office      *deadletter.Office
	tasks       []*task.Task
	sources     []*source.Source
	writers     map[*plan.Sink][]*sink.Writer
	workers     map[*plan.Transform][]*keyed.Worker
	// connected counts the senders that feed each sink and keyed transform, by its key. They take its tasks in turn.
	connected map[string]int
}

// newAttempt opens nothing and starts nothing.
func (p *pipeline) newAttempt(from restoration) *attempt {
	a := &attempt{
		pipeline: p, from: from, connected: map[string]int{},
		writers: map[*plan.Sink][]*sink.Writer{}, workers: map[*plan.Transform][]*keyed.Worker{},
	}
	stages := p.plan.Stages()
	tasks := len(p.plan.Sources) + 1 + min(1, len(stages))
	for _, stage := range stages {
		tasks += stage.Transform.Parallelism
	}
	for _, planned := range p.plan.Sinks {
		tasks += planned.Parallelism
	}
	a.coordinator = checkpoint.NewCoordinator(checkpoint.CoordinatorConfig{
		Name: p.path(from.journal.Epoch) + "/coordinator", Settings: p.checkpointSettings(), Tasks: tasks,
		Journal: from.journal, Tables: p.tables, Pace: new(checkpoint.Pace), Mask: p.owner.job.secrets.mask,
		Observer: p.owner.observer, Log: p.log,
	})
	a.office = p.newOffice(from, a.coordinator.RequestCheckpoint)
	for _, planned := range p.plan.Sinks {
		a.addWriters(planned)
	}
	if len(stages) > 0 {
		a.addStages(stages)
	}
	for _, planned := range p.plan.Sources {
		a.addSource(planned)
	}
	a.addTask("Committer", func(*task.Scope) task.Body {
		return sink.NewCommitter(p.committerConfig(from, p.plan.Sinks, a.coordinator.RequestCheckpoint))
	})
	return a
}

func (p *pipeline) checkpointSettings() checkpoint.Settings {
	env := p.owner.job.plan.Env
	settings := checkpoint.Settings{
		Interval: env.CheckpointInterval, Timeout: env.CheckpointTimeout, MinPause: env.MinPause,
		TriggerRetries: env.TriggerRetries, TolerableFailures: env.TolerableFailures,
	}
	if slices.ContainsFunc(p.plan.Sinks, func(s *plan.Sink) bool { return s.Info.LastCheckpointOnly }) {
		settings.Interval = fsm.Never
	}
	return settings
}

func (p *pipeline) connectorAttempt(from restoration, key, name string) connector.Attempt {
	record := p.owner.record
	return connector.Attempt{
		Job: record.Job, Run: record.Run, Vertex: key, Epoch: from.journal.Epoch, Log: p.log.With("task", name),
	}
}

func (p *pipeline) sourceAttempt(from restoration, planned *plan.Source) connector.Attempt {
	attempt := p.connectorAttempt(from, planned.Key, planned.Name)
	attempt.Series = p.seriesOf(planned)
	attempt.Refresh = planned.Series == nil && p.owner.job.plan.Refreshes(p.plan)
	return attempt
}

func (p *pipeline) sinkAttempt(from restoration, planned *plan.Sink, requestCheckpoint func()) connector.SinkAttempt {
	var reads []connector.Input
	for _, source := range p.plan.Sources {
		reads = append(reads, source.Info.Reads...)
	}
	return connector.SinkAttempt{
		Attempt: p.connectorAttempt(from, planned.Key, planned.Name),
		Queues:  planned.Parallelism * planned.Replicas, Reads: reads,
		Scratch: p.owner.state.FS, ScratchDir: p.owner.state.ScratchDir(p.owner.record, planned.Key),
		RequestCheckpoint: requestCheckpoint, SetAside: p.setAside(p.newOffice(from, requestCheckpoint), planned),
	}
}

func (p *pipeline) committerConfig(from restoration, sinks []*plan.Sink, requestCheckpoint func(),
) sink.CommitterConfig {
	config := sink.CommitterConfig{
		Restored: from.checkpoint, Journal: from.journal, Tables: p.tables, Settled: p.gauges.settle, Log: p.log,
	}
	for _, planned := range sinks {
		open := func(ctx context.Context) (connector.Committer, error) {
			return planned.Connector.NewCommitter(ctx, p.sinkAttempt(from, planned, requestCheckpoint))
		}
		config.Sinks = append(config.Sinks, &sink.Destination{Key: planned.Key, Name: planned.Name, Open: open})
	}
	if p.deadLetters != nil {
		open := func(context.Context) (connector.Committer, error) { return &p.deadLetters.folder, nil }
		config.Sinks = append(config.Sinks, &sink.Destination{Key: deadletter.Key, Name: "dead_letter", Open: open})
	}
	for _, planned := range p.plan.Sources {
		if _, listens := planned.Connector.(connector.Acknowledger); listens {
			config.Origins = append(config.Origins,
				&sink.Origin{Plan: planned, Attempt: p.sourceAttempt(from, planned), Reach: p.reachOf(from, planned)})
		}
	}
	return config
}

func (a *attempt) addTask(name string, newBody func(*task.Scope) task.Body) {
	a.tasks = append(a.tasks, task.New(task.Config{
		Name: name, Path: a.path(a.from.journal.Epoch), Index: len(a.tasks), Coordinator: a.coordinator.Machine,
		Grace: a.owner.options.CloseGrace, Observer: a.owner.observer, Log: a.log,
	}, newBody))
}

func (a *attempt) addWriters(planned *plan.Sink) {
	lent := a.sinkAttempt(a.from, planned, a.coordinator.RequestCheckpoint)
	for subtask := range planned.Parallelism {
		name := fmt.Sprintf("%s#%d", planned.Name, subtask)
		a.addTask(name, func(scope *task.Scope) task.Body {
			writer := sink.NewWriter(scope, sink.WriterConfig{
				Plan: planned, Attempt: lent, Subtask: subtask, DeadLetters: a.office,
				Tables: a.tables, Meters: a.gauges.meters[planned.Key], Flushes: &a.gauges.flushes,
				Path:     a.path(a.from.journal.Epoch) + "/" + name,
				Observer: a.owner.observer, Log: a.log.With("task", name),
			})
			a.writers[planned] = append(a.writers[planned], writer)
			return writer
		})
	}
}

// addStages adds the keeper of the changelog, and the tasks of each keyed transform after those that it feeds.
func (a *attempt) addStages(stages []plan.Route) {
	var spaces []checkpoint.Space
	for _, stage := range stages {
		spaces = append(spaces, keyed.Spaces(stage.Transform, a.tables.Names)...)
	}
	var keeper *state.Keeper
	a.addTask("Changelog", func(scope *task.Scope) task.Body {
		keeper = state.NewKeeper(scope, a.state.store, a.from.journal.Epoch, a.from.checkpoint.Keyed, spaces)
		return keeper
	})
	for _, stage := range stages {
		planned := stage.Transform
		for subtask := range planned.Parallelism {
			a.addTask(fmt.Sprintf("%s#%d", planned.Name, subtask), func(scope *task.Scope) task.Body {
				worker := keyed.NewWorker(scope, keyed.Config{
					Route: stage, Subtask: subtask, Env: a.owner.job.plan.Env, Surroundings: a.surroundings(),
					Keeper: keeper, Pace: a.coordinator.Pace, RequestCheckpoint: a.coordinator.RequestCheckpoint,
				})
				a.workers[planned] = append(a.workers[planned], worker)
				return worker
			})
		}
	}
}

func (a *attempt) addSource(planned *plan.Source) {
	a.addTask(planned.Name, func(scope *task.Scope) task.Body {
		body := source.New(scope, source.Config{
			Plan: planned, Env: a.owner.job.plan.Env, Attempt: a.sourceAttempt(a.from, planned),
			Saved: a.from.checkpoint.Sources[planned.Key], Profile: a.from.profiles[planned.Key],
			Instant: a.from.snapshots.of(planned), Surroundings: a.surroundings(), Pace: a.coordinator.Pace,
			Meters: a.gauges.meters[planned.Key], Share: a.gauges.shares[planned.Key],
			Path: a.path(a.from.journal.Epoch), Observer: a.owner.observer, Log: a.log,
		})
		a.sources = append(a.sources, body)
		return body
	})
}

func (a *attempt) surroundings() flow.Surroundings {
	return flow.Surroundings{Connect: a.connect, Tables: a.tables, DeadLetters: a.office}
}

func (a *attempt) connect(route plan.Route) flow.Outlet {
	next := func(key string) int {
		a.connected[key]++
		return a.connected[key] - 1
	}
	if route.Keyed() {
		return keyed.Connect(a.workers[route.Transform], next(route.Transform.Key))
	}
	return a.writers[route.Sink][next(route.Sink.Key)%route.Sink.Parallelism].Connect()
}

// run returns when the coordinator and every task have reached a final state.
func (a *attempt) run(ctx context.Context) (coordinator.State, error) {
	var running sync.WaitGroup
	participants := make([]checkpoint.Participant, len(a.tasks))
	for i, t := range a.tasks {
		participants[i] = t
		running.Go(func() { t.Run(ctx) })
	}
	returned := false
	defer func() {
		if !returned {
			// The coordinator has panicked, and nobody else would end the tasks.
			a.coordinator.CancelTasks()
		}
		running.Wait()
	}()
	end, err := a.coordinator.Run(ctx, participants)
	returned = true
	return end, err
}
