package engine

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/runs"
)

// enrol begins or resumes the run for a cluster, whose workers will each join it.
func (r *Run) enrol(ctx context.Context, identity runs.Identity, host manager.Host) error {
	// Tables are taken up once, here, so that a later change of owner takes up none.
	if err := r.begin(ctx, identity, func(*pipeline) bool { return true }); err != nil {
		return err
	}
	if r.repeated {
		return fmt.Errorf("%w: job %s has finished; choose another id", ErrMismatch, identity.ID)
	}
	works := make([]manager.Work, len(r.pipelines))
	for i, p := range r.pipelines {
		works[i] = p
	}
	return host.Place(works)
}

// join hands over one pipeline of a run that was enrolled. The run then only gives that pipeline's figures.
func (r *Run) join(identity runs.Identity, host manager.Host) error {
	record, found, err := r.state.Record()
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("job %s has no run: %w", identity.ID, fs.ErrNotExist)
	}
	r.record = record
	// This worker planned the job for itself. With other tables than the last owner's it would drop or repeat them.
	differences, tables := r.job.plan.Fingerprint.Diff(record.Fingerprint), r.job.tables()
	differences = append(differences, missing(record.Tables, tables, "is gone")...)
	if differences = append(differences, missing(tables, record.Tables, "is new")...); len(differences) > 0 {
		return printable.List(ErrMismatch, differences, "undo that, or cancel the job and then restore it")
	}
	r.pipelines = []*pipeline{newPipeline(r, r.job.plan.Pipelines[host.Pipeline-1])}
	return host.Place([]manager.Work{r.pipelines[0]})
}

// tables returns what a record lists, sorted.
func (j *Job) tables() (names []string) {
	for _, planned := range j.plan.FirstShards() {
		for _, source := range planned.Sources {
			for table := range tableNames(source.Info) {
				names = append(names, fmt.Sprintf("%s: table %s", source.Key, table))
			}
		}
	}
	slices.Sort(names)
	return names
}

// missing says something of each name that the sorted list lacks.
func missing(names, sorted []string, says string) (differences []string) {
	for _, name := range names {
		if _, found := slices.BinarySearch(sorted, name); !found {
			differences = append(differences, name+" "+says)
		}
	}
	return differences
}
