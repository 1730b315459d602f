package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/runs"
)

// CheckInput returns an error that matches [ErrBadJob] if a new run would empty a target because a source has no input
// at all, such as a folder without files. [Job.Start] checks that too, unless it resumes.
func (j *Job) CheckInput() error { return j.secrets.error(connector.Mark(j.plan.NoInput, ErrBadJob)) }

// checkRefresh refuses a start that would refresh a target from none of its input, or from what is left of it.
// The run's record is the saved one, if one was found.
func (r *Run) checkRefresh(identity runs.Identity, found bool) error {
	finished := r.record.Status == runs.Finished
	switch {
	case found && finished && identity.ID != "" && !r.options.Fresh:
		return nil
	case !found || finished:
		return r.job.CheckInput()
	case r.job.plan.NoInput == nil && !r.options.Fresh:
		return nil
	}
	_, overviews, err := r.state.Inspect(identity.Job)
	switch {
	case err != nil:
		return err
	case r.options.Fresh:
		return errors.Join(r.checkReleased(overviews), r.job.CheckInput())
	case anyStored(overviews):
		// The run itself may have cleared its input away.
		return nil
	}
	return r.job.CheckInput()
}

// checkReleased refuses to start over from input that the unfinished run has begun to clear away.
// One that is stranded cannot be resumed either, and its failure has said what to put back.
func (r *Run) checkReleased(overviews []checkpoint.Overview) error {
	if r.record.Stranded {
		return nil
	}
	if releasing, err := r.isReleasing(overviews); !releasing || err != nil {
		return err
	}
	return fmt.Errorf("%w: the unfinished run has refreshed its target and may have cleared part of its input away, "+
		"so a fresh one would load only the rest; run the job once without --fresh, "+
		"which finishes it or, if the target has been removed, says how to start over", ErrMismatch)
}

// strandedBy reports whether a failure is the loss of a target whose input is partly cleared away, and adds that to it.
func (r *Run) strandedBy(failure error) (bool, error) {
	if !errors.Is(failure, connector.ErrTargetBehind) {
		return false, failure
	}
	_, overviews, err := r.state.Inspect(r.record.Job)
	if err != nil {
		return false, errors.Join(failure, err)
	}
	if releasing, err := r.isReleasing(overviews); !releasing {
		return false, errors.Join(failure, err)
	}
	return true, fmt.Errorf("%w. This run may have cleared part of its input away, and a fresh one loads only what "+
		"is there, so put all of that back before you start over", failure)
}

// isReleasing reports whether the unfinished run has begun to clear its input away.
func (r *Run) isReleasing(overviews []checkpoint.Overview) (bool, error) {
	// The shards of a source release their input together.
	releasing, waiting := map[string]bool{}, map[string]bool{}
	for i, overview := range overviews {
		latest, err := checkpoint.Load(r.state.FS, r.state.CheckpointDir(r.record, i+1), overview)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		for key, source := range latest.Sources {
			waiting[key] = waiting[key] || len(source.Copied) > 0 && !source.Released
			if source.Released && !overview.Finished {
				releasing[key] = true
			}
		}
	}
	maps.DeleteFunc(releasing, func(key string, _ bool) bool { return waiting[key] })
	return len(releasing) > 0, nil
}
