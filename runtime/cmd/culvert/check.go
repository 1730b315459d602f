package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/printable"
)

var jobExtensions = []string{".conf", ".config", ".hocon", ".json", ".template", ".sql"}

type checkFlags struct {
	jobFlags
	state stateFlag
	jobID string
}

// load refuses what run would. Only with a job id does it open the state directory.
func (f *checkFlags) load(ctx context.Context, path string, log io.Writer) (*engine.Job, error) {
	job, err := f.jobFlags.load(ctx, path, io.Discard, log)
	if err != nil {
		return nil, err
	}
	err = job.CheckState(engine.State{Dir: f.state.location, Place: remotePlace(f.state.location)})
	if err != nil || f.jobID == "" {
		return job, cmp.Or(err, job.CheckInput())
	}
	return job, f.state.with(func(state engine.State) error {
		if err := job.Fits(state, f.jobID); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return job.CheckInput()
	})
}

func checkCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "check JOB|FOLDER...",
		Short: "Check job files: the plan and guarantees of one, or which of many run here",
		Args:  cobra.MinimumNArgs(1),
		RunE: action(func(command *cobra.Command, args []string) error {
			files, err := jobFiles(args)
			if err != nil {
				return badUsage(err)
			}
			if len(args) > 1 || files[0] != args[0] {
				return checkMany(command.Context(), &flags, files, command.OutOrStdout(), command.ErrOrStderr())
			}
			job, err := flags.load(command.Context(), args[0], command.ErrOrStderr())
			if err != nil {
				return err
			}
			printWarnings(command.ErrOrStderr(), job)
			_, err = io.WriteString(command.OutOrStdout(), describePlan(job))
			return err
		}),
	}
	flags.declare(command)
	flags.state.declare(command)
	command.Flags().StringVar(&flags.jobID, "job-id", "", "also check that the job fits what is saved under `ID`")
	return command
}

// jobFiles replaces each folder by the job files below it.
func jobFiles(paths []string) (files []string, _ error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case name != "." && strings.HasPrefix(entry.Name(), "."):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir() && slices.Contains(jobExtensions, strings.ToLower(filepath.Ext(name))):
				files = append(files, filepath.Join(path, name))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s holds no job file (%s)", path, strings.Join(jobExtensions, ", "))
		}
	}
	return files, nil
}

// checkMany gives a verdict on each job as it goes, since planning one may wait for a server.
func checkMany(ctx context.Context, flags *checkFlags, files []string, out, log io.Writer) error {
	status, runnable := exitOK, 0
	for _, file := range files {
		job, err := flags.load(ctx, file, log)
		verdict := "runs"
		var details []string
		switch {
		case err == nil:
			runnable++
			details = convert(job.Warnings(), func(warning string) string { return "warning: " + warning })
		case statusOf(err) == exitUsage:
			verdict, details, status = "does not run", []string{printable.Error(err)}, exitUsage
		default:
			verdict, details, status = "could not be checked", []string{printable.Error(err)}, max(status, exitFailed)
		}
		report := strings.Join(append([]string{printable.Line(file) + ": " + verdict}, details...), "\n")
		if _, err := fmt.Fprintln(out, strings.ReplaceAll(report, "\n", "\n    ")); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(out, "%d of %s can run here.\n", runnable, english.Plural(len(files), "job", ""))
	if err != nil || status == exitOK {
		return err
	}
	return &exitError{status: status}
}

func describePlan(job *engine.Job) string {
	var text strings.Builder
	mode := "batch"
	if job.Streaming() {
		mode = "streaming"
	}
	fmt.Fprintf(&text, "%s (%s)\n", printable.Line(job.Name()), mode)
	pipeline := 0
	for _, vertex := range job.Plan() {
		if vertex.Pipeline != pipeline {
			pipeline = vertex.Pipeline
			fmt.Fprintf(&text, "pipeline %d\n", pipeline)
		}
		text.WriteString("  " + printable.Line(vertex.Name))
		if len(vertex.Inputs) > 0 {
			text.WriteString(" <- " + strings.Join(vertex.Inputs, ", "))
		}
		if vertex.Parallelism > 0 {
			fmt.Fprintf(&text, ", parallelism %d", vertex.Parallelism)
		}
		if vertex.Role == engine.Sink {
			fmt.Fprintf(&text, "\n    %s\n", guarantee(vertex))
			continue
		}
		text.WriteString("\n")
		for _, table := range vertex.Tables {
			fmt.Fprintf(&text, "    %s\n", printable.Line(fmt.Sprintf("%s %s", table.ID, table.RowType())))
		}
	}
	return text.String()
}
