package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/internal/state"
	"github.com/culvert/culvert/runtime/vfs"
)

// State is a state directory. Its zero value is .culvert in the working directory.
type State struct {
	// FS defaults to the local disk, with files that only their owner can read.
	FS  vfs.FS
	Dir string
	// Place is where the directory is, in the terms of the connectors that could reach it. It is needed only for a
	// remote file system, to which they have connections of their own.
	Place connector.Place
}

func (s State) directory() runs.Directory {
	if s.FS == nil {
		s.FS = vfs.LocalPrivate()
	}
	return runs.At(s.FS, cmp.Or(s.Dir, ".culvert"))
}

// SavedRun describes the latest run of a job in a state directory.
type SavedRun struct {
	// Job is the job id or, for a job that has none, the name of its directory.
	Job, Name, File string
	// Status is Running also for a run whose process died.
	Status           Status
	Error            string
	Started, Updated time.Time
	Checkpoints      []SavedCheckpoint
	Pending          []PendingCommit
	Isolated         []IsolatedTable
	// Err is set if any of the run's state cannot be read or fails its checksum.
	Err error
}

// SavedCheckpoint is a checkpoint that a state directory keeps.
type SavedCheckpoint struct {
	Pipeline int
	ID       uint64
	Kind     CheckpointKind
	File     string
}

// PendingCommit is rows that a checkpoint holds for a sink, whose commit is not known to have succeeded.
type PendingCommit struct {
	Pipeline   int
	Checkpoint uint64
	// Sink is sink-0 for the job's first sink, and so on.
	Sink, Table string
	Rows        int64
}

// Runs lists the runs and checks the checksum of every store and checkpoint. It takes no lock and writes nothing.
func (s State) Runs() ([]SavedRun, error) { return s.runs(nil) }

// Verify is like Runs, but also reads all keyed state, and checks its checksums.
func (s State) Verify(ctx context.Context) ([]SavedRun, error) {
	saved, err := s.runs(func(files state.Files, changelog checkpoint.Changelog) error {
		return files.Verify(ctx, changelog)
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return saved, err
}

// changelogCheck may be nil.
type changelogCheck func(state.Files, checkpoint.Changelog) error

func (s State) runs(check changelogCheck) ([]SavedRun, error) {
	dir := s.directory()
	jobs, err := dir.Jobs()
	var saved []SavedRun
	for _, job := range jobs {
		if run, found := inspect(dir, job, check); found {
			saved = append(saved, run)
		}
	}
	return saved, err
}

// Run describes one job, named as in [SavedRun]. The error matches fs.ErrNotExist if there is none.
func (s State) Run(job string) (SavedRun, error) {
	dir := s.directory()
	name, err := dir.Find(job)
	if err != nil {
		return SavedRun{}, err
	}
	run, _ := inspect(dir, name, nil)
	return run, run.Err
}

// maxRereads bounds the chase after a job that takes checkpoints faster than they can be read.
const maxRereads = 5

// inspect reads again if a file is gone and the job has moved on: a running job may retire a checkpoint between our
// reading its name and its file.
func inspect(dir runs.Directory, job string, check changelogCheck) (SavedRun, bool) {
	run, found := inspectOnce(dir, job, check)
	for rereads := 0; rereads < maxRereads && errors.Is(run.Err, fs.ErrNotExist); rereads++ {
		before := run.Checkpoints
		if run, found = inspectOnce(dir, job, check); slices.Equal(run.Checkpoints, before) {
			break
		}
	}
	return run, found
}

func inspectOnce(dir runs.Directory, job string, check changelogCheck) (run SavedRun, found bool) {
	record, overviews, err := dir.Inspect(job)
	if err != nil {
		return SavedRun{Job: job, Err: err}, !errors.Is(err, fs.ErrNotExist)
	}
	run = savedRun(record)
	for i, overview := range overviews {
		home := dir.CheckpointDir(record, i+1)
		for n, pointer := range overview.Retained {
			file := path.Join(home, pointer.File)
			kept := SavedCheckpoint{Pipeline: i + 1, ID: pointer.ID, Kind: CheckpointKind(pointer.Kind), File: file}
			run.Checkpoints = append(run.Checkpoints, kept)
			if n < len(overview.Retained)-1 {
				_, err := checkpoint.ReadFile(dir.FS, file)
				run.Err = errors.Join(run.Err, err)
			}
		}
		latest, err := checkpoint.Load(dir.FS, home, overview)
		// A finished run has no changelog any more.
		if err == nil && check != nil && record.Status != runs.Finished {
			err = check(dir.Changelog(record, i+1), latest.Keyed)
		}
		run.Err = errors.Join(run.Err, err)
		run.Pending = append(run.Pending, pendingCommits(i+1, latest)...)
		for _, isolation := range latest.Isolated {
			run.Isolated = append(run.Isolated, isolatedTable(isolation))
		}
	}
	return run, true
}

func savedRun(record runs.Record) SavedRun {
	return SavedRun{
		Job: cmp.Or(record.ID, record.Job), Name: record.Name, File: record.File,
		Status: Status(record.Status), Error: record.Error, Started: record.Started, Updated: record.Updated,
	}
}

func pendingCommits(pipeline int, c checkpoint.Checkpoint) []PendingCommit {
	var pending []PendingCommit
	for _, sink := range slices.Sorted(maps.Keys(c.Sinks)) {
		rows := map[string]int64{}
		for _, prepared := range c.Sinks[sink].Prepared {
			if len(prepared.Data) > 0 {
				rows[prepared.Table] += prepared.Rows
			}
		}
		for _, table := range slices.Sorted(maps.Keys(rows)) {
			pending = append(pending, PendingCommit{pipeline, c.ID, sink, table, rows[table]})
		}
	}
	return pending
}
