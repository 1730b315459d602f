// Package engine loads a job, runs it, stops it and watches it.
//
//	job, err := engine.Load(ctx, "orders.conf", engine.LoadOptions{
//		Plugins: []connector.Plugin{file.Local().Source(), file.Local().Sink()},
//	})
//	...
//	run, err := job.Start(ctx, engine.RunOptions{JobID: "orders-2026-12-25"})
//	...
//	result := run.Wait()
//
// The engine imports no connector, so a program links only those that it hands over.
package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/transform"
	"github.com/culvert/culvert/runtime/vfs"
)

var (
	// ErrBadJob is matched by an error in a job file or its variables. Its place is in an [option.Error].
	ErrBadJob = errors.New("bad job")
	// ErrMismatch is matched when a job does not fit its saved state, or that state does not fit the targets.
	ErrMismatch = errors.New("the job does not fit its saved state")
	// ErrOwned is matched when another process is running the job. The error names it.
	ErrOwned = errors.New("another process owns the job")
)

// LoadOptions say how a job file is read.
type LoadOptions struct {
	// Plugins are the sources and sinks that the job may name.
	Plugins []connector.Plugin
	// Variables are written as after -i: key=value, several separated by commas.
	Variables []string
	// Parallelism, if above 0, replaces that of the job and of each source.
	Parallelism int
	// Name, if set, replaces the job's own.
	Name string
	// AllowUnknownOptions makes an unknown option a warning, where it would be an error.
	AllowUnknownOptions bool
	// NoEnvironment hides the process's environment from the job, and NoIncludes keeps it from including files.
	NoEnvironment, NoIncludes bool
	// Log gets the job's log, with the job's secrets masked. The default is slog.Default().
	Log *slog.Logger
}

// Job is a job that was read, checked and planned. Nothing has been written. It can be started any number of times.
type Job struct {
	plan *plan.Job
	// file and variables, credentials aside, identify a run that has no job id.
	file      string
	variables map[string]string
	env       *option.Value
	// letterFS is where dead letters go.
	letterFS vfs.FS
	secrets  secrets
	log      *slog.Logger
	// withValues plans the job again, with other values for some variables, named as in [jobfile.File.Uses].
	withValues func(context.Context, map[string]string) (*Job, error)
}

// Load reads and plans the job file at path. Planning may read from the job's sources, to find their tables.
func Load(ctx context.Context, path string, options LoadOptions) (*Job, error) {
	return load(ctx, path, options, nil, jobfile.Load)
}

// Parse is [Load] for a job in memory. Its name stands for the path, in messages and in the identity of its runs.
func Parse(ctx context.Context, name string, content []byte, options LoadOptions) (*Job, error) {
	return load(ctx, name, options, nil, func(name string, settings jobfile.Settings) (*jobfile.File, error) {
		return jobfile.Parse(name, content, settings)
	})
}

func load(ctx context.Context, name string, options LoadOptions, replaced map[string]string,
	read func(string, jobfile.Settings) (*jobfile.File, error),
) (*Job, error) {
	variables, err := jobfile.ParseVariables(options.Variables)
	if err != nil {
		return nil, connector.Mark(err, ErrBadJob)
	}
	for name, value := range replaced {
		if _, isGiven := variables[name]; isGiven {
			variables[name] = value
		}
	}
	reading := jobfile.Settings{Variables: variables, Includes: !options.NoIncludes}
	if !options.NoEnvironment {
		reading.Environment = func(name string) (string, bool) {
			if value, isReplaced := replaced[jobfile.InheritedPrefix+name]; isReplaced {
				return value, true
			}
			return os.LookupEnv(name)
		}
	}
	file, err := read(name, reading)
	if err != nil {
		return nil, secrets{}.error(connector.Mark(err, ErrBadJob))
	}

	planning := plan.Settings{
		Plugins: options.Plugins, Transforms: transform.Plugins(), Parallelism: options.Parallelism,
		AllowUnknown: options.AllowUnknownOptions,
	}
	job := &Job{
		letterFS: vfs.Local(), env: file.Env, variables: maps.Clone(variables),
		secrets: newSecrets(plan.Secrets(file, planning)),
	}
	job.withValues = func(ctx context.Context, values map[string]string) (*Job, error) {
		return load(ctx, name, options, values, read)
	}
	job.log = job.secrets.logger(cmp.Or(options.Log, slog.Default()))
	planning.Log = job.log
	for _, credential := range plan.Credentials(file, planning) {
		delete(job.variables, credential)
	}
	if job.file, err = filepath.Abs(name); err != nil {
		return nil, err
	}
	if job.plan, err = plan.Build(ctx, file, planning); err != nil {
		if _, inFile := errors.AsType[*option.Error](err); inFile {
			err = connector.Mark(err, ErrBadJob)
		}
		return nil, job.secrets.error(err)
	}
	if err := checkUnions(job.plan); err != nil {
		return nil, job.secrets.error(err)
	}
	job.plan.Name = cmp.Or(options.Name, job.plan.Name)
	return job, nil
}

// checkUnions refuses to go on without a table where sources are merged, since isolation needs tables that stay apart.
func checkUnions(job *plan.Job) error {
	for _, pipeline := range job.Pipelines {
		for _, source := range pipeline.Sources {
			if failed := source.Info.Failed; len(failed) > 0 && len(pipeline.Sources) > 1 {
				return fmt.Errorf("%s: table %s: %w; a source that feeds a union cannot go on without it",
					source.Name, failed[0].ID, failed[0].Err)
			}
		}
	}
	return nil
}

// Name returns the job's name.
func (j *Job) Name() string { return j.plan.Name }

// Streaming reports whether the job runs until it is stopped.
func (j *Job) Streaming() bool { return j.plan.Env.Streaming }

// Env returns the job's env block as a JSON object, with secrets masked.
func (j *Job) Env() json.RawMessage { return j.secrets.value(j.env).JSON() }

// DeadLetterPath returns where the job sets bad rows aside, or "" if it does not. It is the one path that a job makes
// the engine itself write to, so a program that confines jobs checks it.
func (j *Job) DeadLetterPath() string {
	if j.plan.Env.DeadLetter == nil {
		return ""
	}
	return j.plan.Env.DeadLetter.Path
}

// Warnings lists the mistakes that do not stop the job, each with its place.
func (j *Job) Warnings() []string {
	warnings := make([]string, len(j.plan.Warnings))
	for i, warning := range j.plan.Warnings {
		warnings[i] = j.secrets.mask(printable.Error(warning))
	}
	return warnings
}
