package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/culvert/culvert/fsm"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/deadletter"
	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/panics"
	"github.com/culvert/culvert/runtime/internal/runs"
)

// Status is the state of a run, in SeaTunnel's words.
type Status string

// The states of a run.
const (
	Running  = Status(runs.Running)
	Finished = Status(runs.Finished)
	Failed   = Status(runs.Failed)
	// Cancelled and Suspended runs resume when they are started again. So does a Failed one.
	Cancelled = Status(runs.Cancelled)
	Suspended = Status(runs.Suspended)
)

// Result is how a run ended.
type Result struct {
	Status Status
	// Err is why it failed.
	Err error
	// Resumed says that an earlier process began the run, and Repeated that one finished it, so nothing was done.
	Resumed, Repeated bool
	// Notes are things that the user should know, such as what a sink could not carry over.
	Notes []string
	Progress
}

// Run is a job that was started. Its methods are safe for concurrent use.
type Run struct {
	window
	job      *Job
	options  RunOptions
	state    *runs.Job
	log      *slog.Logger
	observer fsm.Observer
	started  time.Time
	tally    deadletter.Tally

	// These are settled before the run is handed out.
	record            runs.Record
	resumed, repeated bool
	notes             []string
	pipelines         []*pipeline

	// stopping ends when a savepoint is asked for, and cancelled when a cancel is.
	stopping, cancelled context.Context
	stop, cancel        context.CancelFunc

	done   chan struct{}
	result Result
}

// Savepoint asks the run to stop after one more checkpoint, and returns at once.
func (r *Run) Savepoint() { r.stop() }

// Cancel asks the run to stop now, and returns at once. Its checkpoints are kept.
func (r *Run) Cancel() { r.cancel() }

// Done is closed when the run has ended and given the job up.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns when the run has ended.
func (r *Run) Wait() Result {
	<-r.done
	return r.result
}

func (r *Run) run(ctx context.Context) {
	defer close(r.done)
	defer context.AfterFunc(ctx, r.Cancel)()
	ctx = context.WithoutCancel(ctx)

	result := Result{Status: Finished, Resumed: r.resumed, Repeated: r.repeated, Notes: r.notes}
	var err error
	if !r.repeated {
		result.Status, result.Err = r.runPipelines()
		ended := r.record
		ended.Stranded, result.Err = r.strandedBy(result.Err)
		result.Err = r.job.secrets.error(result.Err)
		if ended.Status = runs.Status(result.Status); result.Err != nil {
			ended.Error = result.Err.Error()
		}
		err = panics.Catch(func() error { return r.state.Save(ctx, ended) })
		if err == nil && result.Status == Finished {
			r.removeChangelogs()
		}
	}
	if err = errors.Join(err, panics.Catch(r.state.Close)); err != nil && result.Err == nil {
		result.Status, result.Err = Failed, err
	}
	for _, p := range r.pipelines {
		result.Notes = append(result.Notes, p.notes()...)
	}
	result.Progress = r.Progress()
	r.result = result
}

func (r *Run) removeChangelogs() {
	for _, planned := range r.job.plan.Pipelines {
		if planned.Stateful() {
			r.state.RemoveChangelog(r.record, planned.ID)
		}
	}
}

// storage returns where a pipeline of the run keeps its checkpoints.
func (r *Run) storage(pipeline int) checkpoint.Storage {
	return r.state.Storage(r.record, pipeline, r.job.plan.Env.MaxRetained)
}

// runPipelines runs the pipelines side by side. One that fails for good takes the others with it.
func (r *Run) runPipelines() (Status, error) {
	tasks, ends := manager.New[*pipeline](func() {}), make([]manager.End, len(r.pipelines))
	var running sync.WaitGroup
	for i, p := range r.pipelines {
		running.Go(func() {
			if ends[i] = r.runPipeline(tasks, p); ends[i].Status == runs.Failed {
				r.Cancel()
			}
		})
	}
	running.Wait()
	end := manager.Conclude(ends)
	switch {
	case errors.Is(end.Err, connector.ErrTargetAhead):
		end.Err = connector.Mark(end.Err, ErrMismatch)
	case errors.Is(end.Err, connector.ErrUnsafe):
		end.Err = connector.Mark(end.Err, ErrBadJob)
	}
	return Status(end.Status), end.Err
}

// runPipeline takes a pipeline up again after it was closed as a zombie. With no cluster to have moved it, that is
// likely a second copy of the job, so it is done only as often as the job may be retried.
func (r *Run) runPipeline(tasks *manager.Manager[*pipeline], p *pipeline) manager.End {
	env, id := r.job.plan.Env, manager.ID{Job: r.record.Job, Pipeline: p.plan.ID}
	for rejoins := 0; ; rejoins++ {
		end := tasks.Add(id, p).Drive(r.stopping.Done(), r.cancelled.Done())
		if !end.Moved() || rejoins == env.RetryTimes {
			return end
		}
		p.gauges.restarts.Add(1)
		select {
		case <-time.After(env.RetryInterval):
		case <-r.stopping.Done():
			return end
		case <-r.cancelled.Done():
			return manager.End{Status: runs.Cancelled}
		}
	}
}
