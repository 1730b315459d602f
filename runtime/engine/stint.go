package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/culvert/culvert/fsm"
	"github.com/culvert/culvert/fsm/coordinator"
	"github.com/culvert/culvert/fsm/managed"
	lifecycle "github.com/culvert/culvert/fsm/pipeline"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/runs"
)

// stint runs a pipeline for as long as its task is running and active. It implements the actions of spec/pipeline.yaml.
type stint struct {
	*pipeline
	machine *lifecycle.Machine[restoration]
	began   time.Time

	// These belong to the machine's goroutine.
	handle    managed.RunningActive
	cause     error
	rejoin    bool
	backoff   time.Duration
	restoring sync.WaitGroup
	// snapshots are those of the latest restore.
	snapshots *snapshots
}

func newStint(p *pipeline, began time.Time) *stint {
	r := p.owner
	s := &stint{
		pipeline: p, began: began, rejoin: r.options.Rejoin && p.latest.Load() == nil, snapshots: new(snapshots),
	}
	s.machine = lifecycle.New[restoration](s, lifecycle.Config{
		Name: p.name(), Observer: r.observer, Restarts: r.job.plan.Env.RetryTimes,
	})
	return s
}

func (s *stint) Savepoint() { s.machine.PostSavepoint() }

func (s *stint) Cancel() { s.machine.PostCancel() }

func (s *stint) Run(ctx context.Context, handle managed.RunningActive) manager.End {
	defer context.AfterFunc(ctx, s.Cancel)()
	s.handle = handle
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	go s.logSlowWaits(work.Done())
	end := s.machine.Run(work)
	stop()
	// A restore that was cut short may still be tidying the job's directory, which is about to be given up.
	waitAtMost(&s.restoring, s.owner.options.CloseGrace)
	s.snapshots.release()

	switch end {
	case lifecycle.StateFinished:
		return manager.End{Status: runs.Finished, Err: s.leftBehind()}
	case lifecycle.StateSuspended:
		return manager.End{Status: runs.Suspended}
	case lifecycle.StateCancelled:
		return manager.End{Status: runs.Cancelled}
	default:
		return manager.End{Status: runs.Failed, Err: s.owner.job.secrets.error(s.cause)}
	}
}

func waitAtMost(group *sync.WaitGroup, limit time.Duration) {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func (s *stint) Restore() func(context.Context) (restoration, error) {
	s.snapshots = new(snapshots)
	start := beginning{rejoin: s.rejoin, permit: s.handle.Commit, snapshots: s.snapshots}
	s.restoring.Add(1)
	return func(ctx context.Context) (restoration, error) {
		defer s.restoring.Done()
		from, err := s.restore(ctx, start)
		if err != nil {
			start.snapshots.release()
		}
		return from, err
	}
}

func (s *stint) Attempt(from restoration) func(context.Context) (lifecycle.AttemptOutcome, error) {
	s.rejoin = false
	s.tables.Restore(from.checkpoint.Isolated)
	s.gauges.journal.Store(from.journal)
	s.gauges.settle(from.checkpoint)
	a := s.newAttempt(from)
	s.latest.Store(a)
	return func(ctx context.Context) (lifecycle.AttemptOutcome, error) {
		defer from.snapshots.release()
		if s.isComplete(from) {
			return lifecycle.AttemptFinished, s.audit(ctx, from)
		}
		var end coordinator.State
		err := s.handle.Process(func() (err error) {
			end, err = a.run(ctx)
			return err
		})
		switch end {
		case coordinator.StateSuspended:
			return lifecycle.AttemptSuspended, nil
		case coordinator.StateCancelled:
			return lifecycle.AttemptCancelled, nil
		default:
			return lifecycle.AttemptFinished, err
		}
	}
}

func (s *stint) Diagnose(cause error) lifecycle.DiagnoseOutcome {
	s.cause, s.backoff = cause, s.owner.job.plan.Env.RetryInterval
	permanent := errors.Is(cause, connector.ErrPermanent)
	switch {
	case errors.Is(cause, connector.ErrFenced), errors.Is(cause, fsm.ErrStale):
		return lifecycle.DiagnoseFatal
	case errors.Is(cause, checkpoint.ErrRestart):
		if permanent {
			// The table is isolated, and the others have nothing to wait for.
			s.backoff = 0
		}
		return lifecycle.DiagnoseTable
	case permanent:
		return lifecycle.DiagnoseFatal
	default:
		return lifecycle.DiagnoseOutage
	}
}

func (s *stint) NoteFailure(cause error) { s.cause = cause }

func (s *stint) PassSavepoint() { s.latest.Load().coordinator.Machine.PostSavepoint() }

func (s *stint) PassCancel() { s.latest.Load().coordinator.Machine.PostCancel() }

func (s *stint) BackoffDelay() time.Duration {
	s.gauges.restarts.Add(1)
	s.log.Warn("restarting from the last checkpoint", "in", s.backoff, "cause", s.cause)
	return s.backoff
}
