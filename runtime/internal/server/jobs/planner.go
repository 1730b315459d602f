package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/culvert/culvert/runtime/engine"
)

const (
	// planTimeout bounds finding a job's tables, which may wait for its servers.
	planTimeout     = 2 * time.Minute
	concurrentPlans = 4
)

// Planner reads and plans job files.
type Planner struct {
	Log  *slog.Logger
	load engine.LoadOptions
	vet  func(*engine.Job) error
	// planning bounds the memory that concurrent submissions take.
	planning *semaphore.Weighted
}

// NewPlanner takes how every job is read, and a function that may refuse one that was planned, or nil.
func NewPlanner(load engine.LoadOptions, vet func(*engine.Job) error) *Planner {
	return &Planner{Log: load.Log, load: load, vet: vet, planning: semaphore.NewWeighted(concurrentPlans)}
}

// Plan gives up on a connector that does not answer, so that it cannot keep other jobs from being planned.
func (p *Planner) Plan(ctx context.Context, sent Submission, name string) (*engine.Job, error) {
	ctx, stop := context.WithTimeout(ctx, planTimeout)
	defer stop()
	if err := p.planning.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	options := p.load
	options.Name, options.Variables = name, sent.Variables
	options.AllowUnknownOptions = options.AllowUnknownOptions || sent.AllowUnknown
	var planned *engine.Job
	done := make(chan error, 1)
	go func() {
		var err error
		planned, err = engine.Parse(ctx, sent.File, sent.Content, options)
		if err == nil && p.vet != nil {
			err = Refuse(p.vet(planned))
		}
		done <- err
	}()
	// Reading even the largest job file is over by then. What takes longer waits for a server, and needs no memory.
	release := time.AfterFunc(5*time.Second, func() { p.planning.Release(1) })
	defer func() {
		if release.Stop() {
			p.planning.Release(1)
		}
	}()
	select {
	case err := <-done:
		return planned, err
	case <-ctx.Done():
		return nil, fmt.Errorf("plan the job: %w", ctx.Err())
	}
}

// Insist plans a job that was entered earlier or elsewhere, and keeps trying until ctx ends, because its servers may be
// starting along with this one. A plan that fits refuses is a failure too. Meanwhile obstacle holds the last failure.
func (p *Planner) Insist(ctx context.Context, r Record, file func(context.Context, string) (*Submission, error),
	fits func(*engine.Job) error, obstacle *atomic.Pointer[error],
) (planned *engine.Job, err error) {
	defer obstacle.Store(nil)
	for backoff := time.Second; ; backoff = min(2*backoff, time.Minute) {
		var sent *Submission
		if sent, err = file(ctx, r.ID); err == nil && sent == nil {
			err = fmt.Errorf("job %s has no job file", r.ID)
		}
		if err == nil {
			planned, err = p.Plan(ctx, sent.Accepted(), r.Name)
		}
		if err == nil && fits != nil {
			err = fits(planned)
		}
		if err == nil {
			return planned, nil
		}
		err = fmt.Errorf("cannot resume on this server: %w", err)
		obstacle.Store(new(err))
		p.Log.Warn("job is waiting", "job", r.ID, "retry_in", backoff, "cause", err)
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return nil, err
		}
	}
}
