// Package jobs is what lies between the server's routes and whoever holds its jobs: one process, or a cluster.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/server/api"
)

// Holder keeps jobs and has them run.
type Holder interface {
	// Find returns nil for an unknown job. List has the newest first. Both give the status as the API does.
	Find(ctx context.Context, id string) (*Record, error)
	List(ctx context.Context) ([]Record, error)
	// Accounts describes jobs, wherever they run.
	Accounts(ctx context.Context, records []Record) ([]Account, error)
	// Here reports on what this process has of one job or, given "", of each. It waits for nothing.
	Here(id string, detail Detail) map[string]Report
	// Submission returns nil if the job's file is not kept.
	Submission(ctx context.Context, id string) (*Submission, error)
	// Enter stores a job, and has it run when its turn comes.
	Enter(ctx context.Context, c Candidate) error
	// Stop stores a request to stop, which is api.DoingSavepoint or api.Cancelling, and never waits for the job.
	Stop(ctx context.Context, id, how string) error
	Workers(ctx context.Context) (api.Workers, error)
	// Unready says in a few words why no job should be sent here, or is empty.
	Unready() string
	// Close stops what runs here at a checkpoint, or cancels it once ctx ends. The jobs go on elsewhere, or later.
	Close(ctx context.Context) error
}

// Config is the operator's choices for a holder.
type Config struct {
	// Run is how every job is run. Its State needs both fields.
	Run     engine.RunOptions
	Planner *Planner
	// MaxRunning is how many jobs run at once for each worker, MaxPending how many may wait, and History how many
	// ended ones are kept.
	MaxRunning, MaxPending, History int
}

// Record is what is remembered of a job.
type Record struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Status is stored as how the job ended, or the stop that was asked for, or else running, even while it waits.
	Status  string    `json:"status"`
	Restore bool      `json:"restore,omitempty"`
	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
}

// NewestFirst is the order of lists.
func NewestFirst(a, b Record) int {
	return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID))
}

// RequestStop changes the status, unless a cancel was asked for already.
func (r *Record) RequestStop(how string) {
	if r.Status != api.Cancelling {
		r.Status = how
	}
}

// MayReplace says why a job cannot be entered in place of the one that has its id, if there is one.
func (r *Record) MayReplace(before *Record) error {
	switch {
	case before == nil:
		return nil
	case !api.Ended(before.Status):
		return Refuse(fmt.Errorf("job %s has not stopped", r.ID))
	case before.Status == string(engine.Finished):
		return Refuse(fmt.Errorf("job %s has finished, as %q; choose another id", r.ID, before.Name))
	case !r.Restore:
		return Refuse(fmt.Errorf("job %s exists; restore it with isStartWithSavePoint=true, or choose another id",
			r.ID))
	default:
		return nil
	}
}

// Submission is a job file as it was sent. It holds the job's secrets, so it is kept only while the job can resume.
type Submission struct {
	File      string   `json:"file"`
	Content   []byte   `json:"content"`
	Variables []string `json:"variables,omitempty"`
	// AllowUnknown is not stored: see [Submission.Accepted].
	AllowUnknown bool `json:"-"`
}

// Accepted returns a submission that was kept, as it is planned again. Its options were judged when it was sent, and
// another server's flags must not strand it.
func (s Submission) Accepted() Submission {
	s.AllowUnknown = true
	return s
}

// Candidate is a job that was planned, and is not entered yet.
type Candidate struct {
	Record  Record
	Sent    Submission
	Planned *engine.Job
}

var (
	// ErrRefused is matched by what is the caller's fault, and ErrUnavailable by what may succeed later or elsewhere.
	ErrRefused     = errors.New("refused")
	ErrUnavailable = errors.New("unavailable")

	// ErrDraining and ErrFull are why a holder may not take a good job.
	ErrDraining = connector.Mark(errors.New("the server is shutting down"), ErrUnavailable)
	ErrFull     = connector.Mark(errors.New("too many jobs are waiting"), ErrUnavailable)
)

// Refuse marks an error, which may be nil, as the caller's fault.
func Refuse(err error) error { return connector.Mark(err, ErrRefused) }
