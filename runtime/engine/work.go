package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/culvert/culvert/fsm"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/printable"
)

// These methods make a pipeline a [manager.Work].

func (p *pipeline) Traits() manager.Traits {
	r, env := p.owner, p.owner.job.plan.Env
	return manager.Traits{
		Name: p.name(), Stateful: p.plan.Stateful(), Standbys: env.Standbys, Notes: p.notes(),
		Indivisible: p.checkpointSettings().Interval == fsm.Never,
		Retries:     env.RetryTimes, Backoff: env.RetryInterval,
		// Closing waits for the attempt's tasks and for its restore, each of which has a grace of its own.
		Grace: 3 * r.options.CloseGrace, Observer: r.observer, Log: p.log,
	}
}

// notes are the same for every shard, so only the first is planned with them.
func (p *pipeline) notes() (notes []string) {
	for _, sink := range p.plan.Sinks {
		notes = append(notes, sink.Info.Notes...)
	}
	return notes
}

func (p *pipeline) Attach(status func() fsm.Status) { p.taskStatus.Store(&status) }

// Restore goes round twice, since the pipeline may be running elsewhere while the first round takes its time.
func (p *pipeline) Restore(ctx context.Context) error {
	if !p.plan.Stateful() {
		return nil
	}
	if err := p.applyCheckpoints(ctx, false); err != nil {
		return err
	}
	return p.applyCheckpoints(ctx, false)
}

func (p *pipeline) Follow(ctx context.Context) error { return p.applyCheckpoints(ctx, true) }

// applyCheckpoints is the changelog reader's way in. It applies what has completed, and then what follows if asked to.
func (p *pipeline) applyCheckpoints(ctx context.Context, follow bool) error {
	var failure error
	err := p.owner.state.Await(ctx, p.owner.record, p.plan.ID, func(overview checkpoint.Overview) bool {
		failure = p.state.catchUp(ctx, overview)
		return failure != nil || !follow
	})
	return p.owner.job.secrets.error(errors.Join(failure, err))
}

func (p *pipeline) Flush() { p.state.flush() }

func (p *pipeline) Release(needless bool) {
	if err := p.state.close(needless); err != nil {
		p.log.Warn("cannot close the local state", "cause", err)
	}
}

func (p *pipeline) NewStint() manager.Stint {
	s := newStint(p, time.Now())
	p.stint.Store(s)
	return s
}

// leftBehind names the tables that a finished pipeline went on without, or is nil.
func (p *pipeline) leftBehind() error {
	isolated := p.tables.Isolated()
	if len(isolated) == 0 {
		return nil
	}
	var failures []string
	for _, table := range isolated {
		failures = append(failures,
			fmt.Sprintf("%s failed in %s (%s): %s", table.Table, table.Phase, table.Vertex, table.Cause))
	}
	return printable.List(errors.New(
		"the other tables are complete, but these were left behind; run the job again to take them up"), failures, "")
}
