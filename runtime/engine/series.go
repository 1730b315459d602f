package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/runs"
)

// enterSeries makes the run the latest of the series of each source that continues. saved is the job's record as it
// was found.
func (r *Run) enterSeries(ctx context.Context, saved runs.Record) error {
	if r.resumed && saved.Successor != "" {
		return fmt.Errorf("%w: %s has carried on from where this run stopped, so resuming it would repeat rows; "+
			"to take what is new since then, use --fresh or a new job id", ErrMismatch, saved.Successor)
	}
	r.record.Series = map[string]string{}
	for _, pipeline := range r.job.plan.FirstShards() {
		for _, source := range pipeline.Sources {
			if source.Series == nil {
				continue
			}
			if err := r.continueSource(ctx, pipeline, source, saved); err != nil {
				return fmt.Errorf("%s: %w", source.Name, err)
			}
		}
	}
	return nil
}

func (r *Run) continueSource(ctx context.Context, pipeline *plan.Pipeline, source *plan.Source, saved runs.Record,
) error {
	names := r.seriesNames(source)
	last, err := r.lastOfSeries(names, source, saved)
	if err != nil {
		return connector.Mark(err, ErrMismatch)
	}
	if err := r.checkStart(source, last, saved); err != nil {
		return connector.Mark(err, ErrMismatch)
	}
	head := runs.Head{
		ID: r.record.ID, File: r.job.file, Source: source.Key, Outline: source.Series.Outline,
		Dates: source.Series.Dates,
		Names: names, Serial: last.Serial + 1, Job: r.record.Job, Run: r.record.Run, Consumer: source.Info.Consumer,
		Previous: last.Job, Inherited: last.Inherited, Rewound: last.Rewound,
	}
	r.record.Series[source.Key] = names[0]
	if last.Job != "" && last.Job != r.record.Job {
		if err := r.takeOver(ctx, last, pipeline, source.Series); err != nil {
			return err
		}
	}
	switch {
	case last.Names == nil:
	case last.Run != r.record.Run:
		head.Inherited, head.Rewound, err = r.state.Reached(last)
	case last.Names[0] == names[0]:
		head.Previous = last.Previous
	default:
		// The run was edited, or its addresses were. It stays in the directory that has its reaches.
		head.Previous, head.Names = last.Previous, slices.Insert(names, 0, last.Names[0])
		r.record.Series[source.Key] = last.Names[0]
	}
	if err != nil {
		return connector.Mark(err, ErrMismatch)
	}
	return r.state.Begin(head)
}

// seriesNames returns the names under which a source finds its earlier runs. One of them survives each kind of change:
// a moved file or another job id, a move of the whole working directory, and an edit that leaves either the
// sinks' options or their places alone.
func (r *Run) seriesNames(source *plan.Source) []string {
	series, stem := source.Series, plan.Undated(r.record.ID)
	names := []string{runs.SeriesName(series.Content, series.Places, r.twin(source))}
	if home, err := filepath.EvalSymlinks(filepath.Dir(r.state.Path)); err == nil {
		if home, err = filepath.Abs(home); err == nil {
			names = append(names, runs.SeriesName(
				"relative", series.Content, strings.ReplaceAll(series.Places, home+"/", ""), r.twin(source)))
		}
	}
	if !r.job.isFile() {
		return names
	}
	variables := maps.Clone(r.job.variables)
	for name, value := range r.job.variables {
		if _, isDated := series.Dated[name]; isDated {
			if variables[name] = plan.Undated(value); variables[name] == "" {
				delete(variables, name)
			}
		}
	}
	file := []string{
		"file", r.job.file, stem, fmt.Sprintf("%q", variables) + series.Inherited, source.Key, source.Info.Consumer,
	}
	names = append(names, runs.SeriesName(append(file, series.Sinks)...))
	if series.Places != "" {
		names = append(names, runs.SeriesName(append(file, series.Places)...))
	}
	return names
}

// isFile reports whether the job's path tells it from others. Jobs that were never files may all have one name.
func (j *Job) isFile() bool {
	info, err := os.Stat(j.file)
	return err == nil && info.Mode().IsRegular()
}

// twin tells apart the sources of one job that are alike in every way.
func (r *Run) twin(source *plan.Source) string {
	for _, pipeline := range r.job.plan.FirstShards() {
		for _, other := range pipeline.Sources {
			if other.Key != source.Key && other.Series != nil && other.Series.Content == source.Series.Content {
				return source.Key
			}
		}
	}
	return ""
}

// lastOfSeries returns the head that the run continues from. It has no names if there is none, and then its job may
// still be one from before the state directory kept series.
func (r *Run) lastOfSeries(names []string, source *plan.Source, saved runs.Record) (runs.Head, error) {
	heads, err := r.state.Heads(names)
	if err != nil {
		return runs.Head{}, err
	}
	if name := saved.Series[source.Key]; name != "" {
		own, err := r.state.Head(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return runs.Head{}, err
		}
		// One id or file may serve several jobs in turn, which their variables or their environment tell apart.
		isSame := r.resumed || own.Outline.Agrees(source.Series.Outline)
		if own.Run == saved.Run && own.Consumer == source.Info.Consumer && isSame {
			heads = append(heads, own)
		}
	}
	if len(heads) > 0 {
		return latest(heads), nil
	}
	if heads, err = r.kinOf(source); err != nil {
		return runs.Head{}, err
	}
	if len(heads) > 0 && source.Info.Consumer != "" {
		// The job has said that these runs share their position.
		return latest(heads), nil
	}
	if err := r.refuseDoubt(source, heads); err != nil || saved.Run != "" || source.Info.Consumer != "" {
		return runs.Head{}, err
	}
	job, err := r.lastWithoutSeries(source.Series)
	return runs.Head{Job: job}, err
}

func latest(heads []runs.Head) runs.Head {
	return slices.MaxFunc(heads, func(a, b runs.Head) int { return cmp.Compare(a.Serial, b.Serial) })
}

// lastWithoutSeries returns the job of the latest run that is like this one and belongs to no series. A run of another
// file counts if that file is gone, as after a move.
func (r *Run) lastWithoutSeries(series *plan.Series) (string, error) {
	jobs, err := r.state.Jobs()
	// An id that differs only in its date is the best sign of one schedule.
	isKin := func(record runs.Record) bool {
		return record.Job != "" && plan.Undated(record.ID) == plan.Undated(r.record.ID)
	}
	isBetter := func(a, b runs.Record) bool {
		if isKin(a) != isKin(b) {
			return isKin(a)
		}
		return a.Started.After(b.Started)
	}
	var last runs.Record
	for _, job := range jobs {
		record, _, err := r.state.Inspect(job)
		if err != nil || len(record.Series) > 0 || !isBetter(record, last) ||
			!r.job.plan.Fingerprint.Resembles(record.Fingerprint, len(series.Dated) > 0) {
			continue
		}
		// Runs of one file without ids differ in their variables, which a record does not hold.
		sameFile := record.File == r.job.file && (record.ID != "" || len(series.Dated) > 0)
		if _, err := os.Stat(record.File); sameFile || errors.Is(err, fs.ErrNotExist) {
			last = record
		}
	}
	return last.Job, err
}

// takeOver winds up the run of another job id or file, if it is unfinished, so that this one can read on from there.
func (r *Run) takeOver(ctx context.Context, last runs.Head, pipeline *plan.Pipeline, series *plan.Series) (err error) {
	job := last.Job
	record, _, err := r.state.Inspect(job)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (record.Status == runs.Finished || record.Successor != "") {
		return nil
	}
	name := cmp.Or(record.ID, record.File, job)
	other, err := r.state.Own(job, r.log)
	if err != nil {
		return fmt.Errorf("%s is the same job, and reads the same input: %w", name, ownError(err))
	}
	defer func() { err = errors.Join(err, other.Close()) }()
	record, overviews, err := r.state.Inspect(job)
	if err != nil || record.Status == runs.Finished || !anyStored(overviews) {
		return err
	}
	// Keyed state, and a refresh of which a part is acknowledged or appended, are of use to that run alone.
	partial := series.Refreshes && (series.Appends || r.job.plan.Env.Shards > 1)
	if (len(pipeline.Stages()) > 0 || partial) && !r.options.Fresh {
		return fmt.Errorf("%w: the run before, %s, is unfinished and holds results that no other run can complete; "+
			"run it again as it was started, or give it up by adding --fresh here", ErrMismatch, name)
	}
	former := &Run{job: r.job, options: r.options, state: other, log: r.log, observer: r.observer, record: record}
	if len(last.Dates) > 0 && !maps.Equal(last.Dates, series.Dates) {
		// Its commits belong in the places of its own date. If it cannot be planned, it may still have none pending.
		if then, err := r.job.withValues(ctx, last.Dates); err == nil {
			former.job = then
		} else {
			r.log.Warn("cannot plan the job with the dates of its unfinished run", "other", name, "cause", err)
		}
	}
	for id := 1; id <= record.Pipelines; id++ {
		_, err := former.settlePipeline(ctx, id)
		if edited, isEdited := errors.AsType[editedSinkError](err); isEdited {
			return fmt.Errorf("%w: the run before has commits pending in %s, which this run sets up differently; "+
				"run %s again as it was started, and then this one", ErrMismatch, string(edited), name)
		} else if err != nil {
			return fmt.Errorf("settle the unfinished run %s: %w", name, err)
		}
	}
	r.log.Info("carrying on from an unfinished run of the same job", "other", name)
	record.Status, record.Successor = runs.Cancelled, cmp.Or(r.record.ID, r.record.File)
	return other.Save(ctx, record)
}

// seriesOf returns what [connector.Attempt.Series] calls.
func (p *pipeline) seriesOf(source *plan.Source) func() (connector.Series, error) {
	record := p.owner.record
	if source.Series == nil || record.Series[source.Key] == "" {
		return nil
	}
	return func() (connector.Series, error) {
		head, err := p.owner.state.Head(record.Series[source.Key])
		// An origin serves other state directories too, and there the same description may mean other places.
		scope := plan.Undated(record.ID)
		if source.Series.Places == "" {
			scope += record.File
		}
		series := connector.Series{
			Name:     runs.SeriesName(record.Series[source.Key], scope),
			Target:   runs.SeriesName(source.Series.Sinks + source.Series.Outline.Selection()),
			Previous: head.Previous, Rewound: head.Rewound,
			Refreshes: source.Series.Refreshes, Appends: source.Series.Appends,
		}
		for _, id := range slices.Sorted(maps.Keys(head.Inherited)) {
			series.Reached = append(series.Reached, connector.Split(head.Inherited[id]))
		}
		return series, err
	}
}
