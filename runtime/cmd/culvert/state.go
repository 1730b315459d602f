package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/cluster"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/internal/server/api"
)

// savedFlags say where saved state is.
type savedFlags struct {
	state stateFlag
	etcd  etcdFlags
}

func stateCommand() *cobra.Command {
	var dir savedFlags
	command := &cobra.Command{
		Use:   "state",
		Short: "Look into a state directory, and tidy it",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	dir.state.declare(command)
	dir.etcd.declare(command)
	command.AddCommand(showCommand(&dir), verifyCommand(&dir), pruneCommand(&dir), abandonCommand(&dir))
	return command
}

// onState runs a command on the state directory, and prints what it reports even if it then fails.
func onState(dir *savedFlags, run func(*cobra.Command, []string, engine.State, *strings.Builder) error,
) func(*cobra.Command, []string) error {
	return action(func(command *cobra.Command, args []string) error {
		var report strings.Builder
		err := dir.etcd.with(command, &dir.state, slog.Default(), func(state engine.State, c *cluster.Cluster) error {
			if c == nil && usedByCluster(state) {
				command.PrintErrf("warning: a cluster keeps state in %s; to reach its jobs, give its --etcd flags\n",
					dir.state.location)
			}
			return run(command, args, state, &report)
		})
		_, printErr := io.WriteString(command.OutOrStdout(), report.String())
		return errors.Join(err, printErr)
	})
}

func usedByCluster(state engine.State) bool {
	marks, _ := state.FS.List(runs.At(state.FS, state.Dir).ClusterMarks()) // It only feeds a warning.
	return len(marks) > 0
}

func showCommand(dir *savedFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "show",
		Short: "List the jobs, their checkpoints and their pending commits",
		Args:  cobra.NoArgs,
		RunE: onState(dir, func(_ *cobra.Command, _ []string, state engine.State, report *strings.Builder) error {
			runs, err := state.Runs()
			if len(runs) == 0 && err == nil {
				fmt.Fprintf(report, "No jobs in %s.\n", dir.state.location)
			}
			for _, run := range runs {
				describeRun(report, run)
			}
			return errors.Join(err, damage(runs))
		}),
	}
}

func describeRun(report *strings.Builder, run engine.SavedRun) {
	if run.Status == "" {
		fmt.Fprintf(report, "%s  unreadable\n", run.Job)
		return
	}
	fmt.Fprintf(report, "%s  %s  %s  %s (%s)\n",
		printable.Line(run.Job), run.Status, run.Updated.Format(time.DateTime), printable.Line(run.Name),
		printable.Line(run.File))
	if run.Error != "" {
		fmt.Fprintf(report, "  error: %s\n", indented(run.Error))
	}
	for _, c := range run.Checkpoints {
		fmt.Fprintf(report, "  pipeline %d: checkpoint %d, %s\n", c.Pipeline, c.ID, c.Kind)
	}
	for _, commit := range run.Pending {
		fmt.Fprintf(report, "  pending: %s\n", describeCommit(commit))
	}
	for _, table := range run.Isolated {
		fmt.Fprintf(report, "  %s\n", describeIsolated(api.IsolatedTable(table)))
	}
}

func describeCommit(commit engine.PendingCommit) string {
	return fmt.Sprintf("%s of table %s for %s, in checkpoint %d of pipeline %d",
		rowCount(commit.Rows), printable.Line(commit.Table), commit.Sink, commit.Checkpoint, commit.Pipeline)
}

func damage(runs []engine.SavedRun) (err error) {
	for _, run := range runs {
		if run.Err != nil {
			err = errors.Join(err, fmt.Errorf("job %s: %w", run.Job, run.Err))
		}
	}
	return err
}

func verifyCommand(dir *savedFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check the checksum of every store, checkpoint and changelog",
		Args:  cobra.NoArgs,
		RunE: onState(dir, func(command *cobra.Command, _ []string, state engine.State, report *strings.Builder) error {
			runs, err := state.Verify(command.Context())
			if len(runs) == 0 && err == nil {
				return badUsage(fmt.Errorf("there are no jobs in %s", dir.state.location))
			}
			for _, run := range runs {
				verdict := "intact"
				if run.Err != nil {
					verdict = "DAMAGED"
				}
				fmt.Fprintf(report, "%s: %s, %s, %s\n", printable.Line(run.Job), verdict,
					english.Plural(len(run.Checkpoints), "checkpoint", ""),
					english.Plural(len(run.Pending), "pending commit", ""))
			}
			return errors.Join(err, damage(runs))
		}),
	}
}

func pruneCommand(dir *savedFlags) *cobra.Command {
	var olderThan time.Duration
	var failed bool
	command := &cobra.Command{
		Use:   "prune",
		Short: "Remove finished runs",
		Args:  cobra.NoArgs,
		RunE: onState(dir, func(command *cobra.Command, _ []string, state engine.State, report *strings.Builder) error {
			kind, also := "finished run", []engine.Status(nil)
			if failed {
				kind, also = "run", []engine.Status{engine.Failed, engine.Cancelled}
			}
			pruned, err := state.Prune(command.Context(), time.Now().Add(-olderThan), also...)
			for _, run := range pruned {
				fmt.Fprintf(report, "removed %s (%s)\n", printable.Line(run.Job), printable.Line(run.File))
			}
			fmt.Fprintf(report, "Removed %s.\n", english.Plural(len(pruned), kind, ""))
			return err
		}),
	}
	command.Flags().DurationVar(&olderThan, "older-than", 0, "keep the runs that ended less long ago than this")
	command.Flags().BoolVar(&failed, "failed", false,
		"also remove failed and cancelled runs that have no pending commit; they can then not resume")
	return command
}

func abandonCommand(dir *savedFlags) *cobra.Command {
	var sink, table string
	command := &cobra.Command{
		Use:   "abandon JOB",
		Short: "Give up a job's pending commits, and lose their rows",
		Long: `Give up a job's pending commits. Use it when a commit can never succeed.

Whichever of their rows had not reached the target are lost: the run resumes
after them. JOB is named as 'culvert state show' names it.`,
		Args: cobra.ExactArgs(1),
		RunE: onState(dir, func(cmd *cobra.Command, args []string, state engine.State, report *strings.Builder) error {
			lost, err := state.Abandon(cmd.Context(), args[0], func(commit engine.PendingCommit) bool {
				return (sink == "" || sink == commit.Sink) && (table == "" || table == commit.Table)
			})
			for _, commit := range lost {
				fmt.Fprintf(report, "lost, unless the target already has them: %s\n", describeCommit(commit))
			}
			if errors.Is(err, fs.ErrNotExist) {
				return badUsage(err)
			}
			if len(lost) == 0 && err == nil {
				report.WriteString("No such commit is pending, so nothing was given up.\n")
			}
			return err
		}),
	}
	command.Flags().StringVar(&sink, "sink", "", "only the commits of this sink, such as sink-0")
	command.Flags().StringVar(&table, "table", "", "only the commits of this table")
	return command
}
