package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/engine"
)

// maxParallelism keeps a slip of the finger from starting a million readers.
const maxParallelism = 1024

// jobFlags are the flags of every command that loads a job.
type jobFlags struct {
	variables    []string
	parallelism  int
	name         string
	logLevel     slog.Level
	allowUnknown bool
}

func (f *jobFlags) declare(command *cobra.Command) {
	declareVariables(command, &f.variables)
	declareLogLevel(command, &f.logLevel)
	declareAllowUnknown(command, &f.allowUnknown)
	flags := command.Flags()
	flags.Func("parallelism", "read each source with `N` readers, overriding the job", func(text string) (err error) {
		if f.parallelism, err = strconv.Atoi(text); err != nil || f.parallelism < 1 || f.parallelism > maxParallelism {
			return fmt.Errorf("it must be a number from 1 to %d", maxParallelism)
		}
		return nil
	})
}

func declareVariables(command *cobra.Command, into *[]string) {
	command.Flags().StringArrayVarP(into, "variable", "i", nil, "set a variable of the job file, as `key=value`")
}

func declareAllowUnknown(command *cobra.Command, into *bool) {
	command.Flags().BoolVar(into, "allow-unknown-options", false, "only warn of a job's unknown options")
}

func declareLogLevel(command *cobra.Command, into *slog.Level) {
	command.Flags().TextVar(into, "log-level", slog.LevelInfo, "log at `LEVEL`: debug, info, warn or error")
}

// refuseEmptyJobID keeps an unset shell variable from letting a job that was to happen once run with each retry.
func refuseEmptyJobID(command *cobra.Command, id string) error {
	if command.Flags().Changed("job-id") && id == "" {
		return badUsage(errors.New("--job-id is empty"))
	}
	return nil
}

func (f *jobFlags) load(ctx context.Context, path string, stdout, stderr io.Writer) (*engine.Job, error) {
	return engine.Load(ctx, path, engine.LoadOptions{
		Plugins: plugins(stdout), Variables: f.variables, Parallelism: f.parallelism,
		Name: f.name, AllowUnknownOptions: f.allowUnknown, Log: newLogger(stderr, f.logLevel),
	})
}

func newLogger(out io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level}))
}

// engineFlags are the flags of every command that runs jobs.
type engineFlags struct {
	settings, localDir string
	stopTimeout        time.Duration
}

func (f *engineFlags) declare(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.settings, "engine-config", "", "read engine settings from the YAML `FILE`")
	flags.StringVar(&f.localDir, "local-dir", "", "keep the working copy of keyed state in `DIR`, on the local disk")
	flags.DurationVar(&f.stopTimeout, "stop-timeout", 25*time.Second,
		"cancel if a savepoint after a signal takes longer than this")
}

func (f *engineFlags) applyTo(options *engine.RunOptions) (err error) {
	if f.stopTimeout <= 0 {
		return badUsage(errors.New("--stop-timeout must be above 0"))
	}
	if options.LocalDir = f.localDir; f.settings == "" {
		return nil
	}
	if options.Settings, err = engine.ReadSettings(f.settings, plugins(io.Discard)); err != nil {
		return badFlag("engine-config", err)
	}
	return nil
}
