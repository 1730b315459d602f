package runs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/state"
	"github.com/culvert/culvert/runtime/vfs"
)

// Directory is a state directory.
type Directory struct {
	FS   vfs.FS
	Path string
	// Keepers is nil unless the directory is a cluster's.
	Keepers Keepers
}

// Shared is the file system of a cluster's state directory. It carries the cluster's keepers through the engine's
// public types.
type Shared struct {
	vfs.FS
	Keepers Keepers
}

// At returns the state directory at a path.
func At(files vfs.FS, path string) Directory {
	if shared, ok := files.(Shared); ok {
		return Directory{FS: shared.FS, Path: path, Keepers: shared.Keepers}
	}
	return Directory{FS: files, Path: path}
}

// JobDir returns the directory of a job.
func (d Directory) JobDir(job string) string { return path.Join(d.Path, "jobs", job) }

// CheckpointDir returns the directory of a pipeline's checkpoints.
func (d Directory) CheckpointDir(record Record, pipeline int) string {
	return path.Join(d.JobDir(record.Job), record.Run, fmt.Sprintf("pipeline-%d", pipeline))
}

// Changelog returns the files of a pipeline's keyed state.
func (d Directory) Changelog(record Record, pipeline int) state.Files {
	return state.FilesOf(d.FS, d.CheckpointDir(record, pipeline))
}

// ScratchDir returns the directory that a sink may stage rows in.
func (d Directory) ScratchDir(record Record, sinkKey string) string {
	return path.Join(d.JobDir(record.Job), record.Run, sinkKey)
}

// ClusterMarks returns the directory that holds a file for each cluster whose state is here.
func (d Directory) ClusterMarks() string { return path.Join(d.Path, "clusters") }

// Jobs names the jobs that have state here.
func (d Directory) Jobs() ([]string, error) { return d.names(path.Join(d.Path, "jobs")) }

// Find returns the directory name of the job that a user names by its id, or by that name itself.
func (d Directory) Find(job string) (string, error) {
	jobs, err := d.Jobs()
	if err != nil {
		return "", err
	}
	for _, name := range []string{Identify(job, "", nil).Job, job} {
		if slices.Contains(jobs, name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("%s has no job %q: %w", d.Path, job, fs.ErrNotExist)
}

func (d Directory) names(dir string) ([]string, error) {
	entries, err := d.FS.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Inspect reads a job's record and the overview of each pipeline. It takes no lock, so the job may be running.
// The error matches fs.ErrNotExist if the job has no run.
func (d Directory) Inspect(job string) (Record, []checkpoint.Overview, error) {
	view, err := d.inspectKeeper(job)
	if err != nil {
		return Record{}, nil, err
	}
	record, found, err := readRecord(view)
	if err != nil {
		return Record{}, nil, err
	}
	if !found {
		return Record{}, nil, fmt.Errorf("%s holds no run: %w", d.JobDir(job), fs.ErrNotExist)
	}
	overviews := make([]checkpoint.Overview, record.Pipelines)
	for i := range overviews {
		if overviews[i], err = readOverview(view, record.Run, i+1); err != nil {
			return Record{}, nil, err
		}
	}
	return record, overviews, nil
}

// Unfinished returns the other unfinished runs of the same job file. It only feeds a warning, so it skips what it
// cannot read.
func (d Directory) Unfinished(of Identity) []Record {
	var unfinished []Record
	jobs, _ := d.names(path.Dir(d.hint(of)))
	for _, job := range jobs {
		if job == of.Job {
			continue
		}
		if record, _, err := d.Inspect(job); err == nil && record.Status != Finished {
			unfinished = append(unfinished, record)
		}
	}
	return unfinished
}

// hint spares Unfinished from opening the store of every job that ever ran.
func (d Directory) hint(of Identity) string {
	return path.Join(d.Path, "unfinished", digest(of.File), of.Job)
}
