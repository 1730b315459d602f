package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/runs"
)

// readsAll reports whether a source reads its whole input in every run, whatever the runs before have read.
func readsAll(source *plan.Source) bool { return source.Series.Refreshes && source.Info.Consumer == "" }

func adviseStart(source *plan.Source, job string) string {
	if adviser, ok := source.Connector.(connector.SeriesAdviser); ok {
		return "; " + adviser.AdviseStart(job, source.Key)
	}
	return ""
}

// kinOf returns the heads of this job file's series that nothing shows to be other jobs.
func (r *Run) kinOf(source *plan.Source) ([]runs.Head, error) {
	if r.resumed || !r.job.isFile() {
		return nil, nil
	}
	heads, err := r.state.HeadsOf(r.job.file, source.Key)
	return slices.DeleteFunc(heads, func(head runs.Head) bool {
		otherID := plan.Words(head.ID) != plan.Words(r.record.ID) && head.ID != "" && r.record.ID != ""
		return head.Consumer != source.Info.Consumer || source.Series.Outline.IsApart(head.Outline, otherID)
	}), err
}

// refuseDoubt keeps a source from beginning a series beside one that it may be meant to continue. To begin could
// repeat rows, and to continue could lose them.
func (r *Run) refuseDoubt(source *plan.Source, heads []runs.Head) error {
	if len(heads) == 0 || r.options.Fresh || readsAll(source) {
		return nil
	}
	other := latest(heads)
	return fmt.Errorf("the run %s of this job file has read the same input with other options or variables, and "+
		"nothing says whether this run continues it%s; if this is another job, start it once with --fresh",
		cmp.Or(other.ID, other.Job), adviseStart(source, other.Job))
}

// checkStart refuses --fresh where it would repeat a run without the rows that the run has read. last is the head
// that the run continues from, and saved is the job's record as it was found.
func (r *Run) checkStart(source *plan.Source, last runs.Head, saved runs.Record) error {
	if !r.options.Fresh || readsAll(source) {
		return nil
	}
	finished := saved.Status == runs.Finished
	var shown, void bool
	if last.Job == r.record.Job {
		err := r.state.EachReach(last.Names[0], last.Run, func(_ runs.Attempt, reach runs.Reach) {
			shown, void = shown || !reach.Provisional, void || reach.Void
		})
		if err != nil || void {
			return err
		}
	}
	// The record of a run may have been pruned, or be from before the state directory kept series.
	pruned := saved.Run == "" && shown
	older := len(saved.Series) == 0 && len(r.job.plan.Fingerprint.DiffOptions(saved.Fingerprint)) == 0
	switch {
	case pruned, finished && (last.Names != nil || older):
		return fmt.Errorf("--fresh would not read again what this job's last run has read, since each run takes only "+
			"what is new%s; to take what is new, leave out --fresh and use a new job id or none", adviseStart(source, ""))
	case shown && source.Series.Refreshes && !r.job.Streaming():
		return fmt.Errorf("the unfinished run has refreshed its target, and --fresh would replace those rows with what "+
			"is new since; run the job once without --fresh%s", adviseStart(source, ""))
	}
	return nil
}
