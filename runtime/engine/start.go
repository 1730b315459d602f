package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/culvert/culvert/fsm"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/machines"
	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/observe"
	"github.com/culvert/culvert/runtime/internal/panics"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/vfs"
)

// RunOptions say how a job is run.
type RunOptions struct {
	State    State
	Settings Settings
	// JobID names the run, which then happens once: starting it after it has finished writes nothing. Without one a
	// run is known by the job's path and variables, and a finished job runs anew.
	JobID string
	// Fresh settles the pending commits of an unfinished run and starts over. It also repeats a finished job id.
	Fresh bool
	// Rejoin takes up isolated tables again. That happens anyway when the run last ended by failing.
	Rejoin bool
	// CloseGrace is how long a task may take to close before it is abandoned. The default is 10 s.
	CloseGrace time.Duration
	// LocalDir is a directory on the local disk for the working copy of keyed state. It is a cache, and may be lost.
	LocalDir string
}

// Start takes the job over and runs it in the background, resuming an unfinished run. Ending ctx cancels the run.
func (j *Job) Start(ctx context.Context, options RunOptions) (*Run, error) {
	if err := j.CheckState(options.State); err != nil {
		return nil, err
	}
	identity := runs.Identify(options.JobID, j.file, j.variables)
	log := j.log.With("job", cmp.Or(options.JobID, j.plan.Name))
	options.CloseGrace = cmp.Or(options.CloseGrace, 10*time.Second)
	r := &Run{
		job: j, options: options, log: log, started: time.Now(), done: make(chan struct{}),
		observer: fsm.Combine(fsm.Log(log), observe.From(ctx)),
	}
	r.window = machines.NewWindow(r.explain)
	r.stopping, r.stop = context.WithCancel(context.Background())
	r.cancelled, r.cancel = context.WithCancel(context.Background())
	host, hosted := manager.HostOf(ctx)
	if host.Pipeline > 0 {
		r.state = options.State.directory().Join(identity.Job, log)
		return r, j.secrets.error(r.join(identity, host))
	}

	// The state directory's file system is foreign code, like a connector.
	err := panics.Catch(func() (err error) {
		r.state, err = options.State.directory().Own(identity.Job, log)
		return err
	})
	if err != nil {
		return nil, ownError(err)
	}
	if hosted {
		err = panics.Catch(func() error { return r.enrol(ctx, identity, host) })
		return r, j.secrets.error(errors.Join(err, panics.Catch(r.state.Close)))
	}
	if err := panics.Catch(func() error { return r.begin(ctx, identity, (*pipeline).leadsShards) }); err != nil {
		return nil, j.secrets.error(errors.Join(err, panics.Catch(r.state.Close)))
	}
	go r.run(ctx)
	return r, nil
}

func ownError(err error) error {
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%w: %w", ErrOwned, err)
	}
	return fmt.Errorf("open the job's state: %w", err)
}

// begin decides between resuming and a new run, and records that. If isolated tables are to rejoin, those of the
// pipelines that early picks do so now, and the others' when their pipeline first restores.
func (r *Run) begin(ctx context.Context, identity runs.Identity, early func(*pipeline) bool) error {
	saved, found, err := r.state.Record()
	if err != nil {
		return connector.Mark(err, ErrMismatch)
	}
	r.record = saved
	if err := r.checkRefresh(identity, found); err != nil {
		return err
	}
	switch {
	case !found && r.options.Fresh:
		r.newRun(identity, runs.NewRun())
	case !found:
		if err := r.refuseTwin(identity); err != nil {
			return err
		}
		r.newRun(identity, identity.FirstRun())
	case r.options.Fresh:
		if err := r.settle(ctx); err != nil {
			return err
		}
		r.newRun(identity, runs.NewRun())
	case saved.Status == runs.Finished && identity.ID == "":
		r.newRun(identity, runs.NewRun())
	case saved.Status == runs.Finished:
		if err := r.job.isRepeatOf(saved); err != nil {
			return err
		}
		r.repeated = true
		r.log.Info("this job id has already finished, so there is nothing to do", "finished", saved.Updated)
		return nil
	default:
		if err := r.resume(identity); err != nil {
			return err
		}
	}
	r.record.Name, r.record.Fingerprint = r.job.plan.Name, r.job.plan.Fingerprint
	r.record.Tables = r.job.tables()
	if err := r.enterSeries(ctx, saved); err != nil {
		return err
	}
	r.record.Status, r.record.Error, r.record.Pipelines = runs.Running, "", len(r.job.plan.Pipelines)
	r.record.Stranded = false
	for _, planned := range r.job.plan.Pipelines {
		p := newPipeline(r, planned)
		if r.pipelines = append(r.pipelines, p); r.options.Rejoin && early(p) {
			if err := p.takeUpIsolated(ctx); err != nil {
				return err
			}
		}
	}
	return r.state.Save(ctx, r.record)
}

// refuseTwin keeps a job from starting over by accident, and so from repeating what its unfinished run has committed.
// That happens when a variable that only tunes it has changed, or --job-id is forgotten. A new id is no accident.
func (r *Run) refuseTwin(identity runs.Identity) error {
	if identity.ID != "" {
		return nil
	}
	for _, other := range r.state.Unfinished(identity) {
		if len(r.job.plan.Fingerprint.DiffOptions(other.Fingerprint)) > 0 {
			continue
		}
		if _, overviews, err := r.state.Inspect(other.Job); err != nil || anyStored(overviews) {
			return connector.Mark(fmt.Errorf("the run %s of this job is unfinished, and a new one would repeat its rows; "+
				"resume it with the job id or the variables that it had, or load all again with --fresh",
				cmp.Or(other.ID, other.Job)), ErrMismatch)
		}
	}
	return nil
}

func (r *Run) newRun(identity runs.Identity, run string) {
	r.record = runs.Record{Identity: identity, Run: run, Started: r.started}
	for _, other := range r.state.Unfinished(identity) {
		r.log.Warn("another run of this job file is unfinished, and this one does not resume it",
			"other", cmp.Or(other.ID, other.Job), "status", other.Status, "started", other.Started)
	}
}

// Fits returns an error that matches [ErrMismatch] if the job could not resume its unfinished run, or another job has
// finished under its id, and one that matches fs.ErrNotExist if it has no run.
// It takes no lock and writes nothing.
func (j *Job) Fits(state State, jobID string) error {
	return j.fits(state.directory(), runs.Identify(jobID, j.file, j.variables))
}

func (j *Job) fits(dir runs.Directory, identity runs.Identity) error {
	saved, overviews, err := dir.Inspect(identity.Job)
	if err == nil && saved.Status == runs.Finished && identity.ID != "" {
		return j.isRepeatOf(saved)
	}
	// A run that never stored a checkpoint has committed nothing, so there is nothing for an edit to contradict.
	if err != nil || saved.Status == runs.Finished || !anyStored(overviews) {
		return err
	}
	return j.matches(saved)
}

func (j *Job) matches(saved runs.Record) error {
	if differences := j.plan.Fingerprint.Diff(saved.Fingerprint); len(differences) > 0 {
		return printable.List(ErrMismatch, differences,
			"undo the edit to resume, or start over with --fresh or a new job id")
	}
	return nil
}

// isRepeatOf keeps another job from passing for the one that has finished under its id.
func (j *Job) isRepeatOf(finished runs.Record) error {
	if differences := j.plan.Fingerprint.DiffOptions(finished.Fingerprint); len(differences) > 0 {
		taken := fmt.Errorf("the id %s belongs to another job, %q of %s, which finished on %s",
			finished.ID, finished.Name, finished.File, finished.Updated.Format(time.DateTime))
		return printable.List(connector.Mark(taken, ErrMismatch), differences,
			"give this job an id of its own, or take the id over with --fresh")
	}
	return nil
}

func (r *Run) resume(identity runs.Identity) error {
	if edited := len(r.job.plan.Fingerprint.Diff(r.record.Fingerprint)) > 0; edited {
		if err := r.job.fits(r.state.Directory, identity); err != nil {
			return err
		}
	}
	r.resumed = true
	r.options.Rejoin = r.options.Rejoin || r.record.Status == runs.Failed
	r.record.File = identity.File
	r.log.Info("resuming an unfinished run", "status", r.record.Status, "started", r.record.Started)
	return nil
}
