package main

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/server/api"
)

func jobsCommand() *cobra.Command {
	var c client
	var live bool
	command := &cobra.Command{
		Use:   "jobs",
		Short: "List a server's jobs",
		Args:  cobra.NoArgs,
		RunE: action(func(command *cobra.Command, _ []string) error {
			jobs, err := get[[]api.Job](command.Context(), &c, "/running-jobs")
			var ended []api.Job
			if err == nil && !live {
				ended, err = get[[]api.Job](command.Context(), &c, "/finished-jobs")
			}
			if err != nil {
				return err
			}
			// A job that ends between the two requests is in both replies.
			jobs = slices.DeleteFunc(jobs, func(job api.Job) bool {
				return slices.ContainsFunc(ended, func(other api.Job) bool { return other.JobID == job.JobID })
			})
			return show(&c, command.OutOrStdout(), append(jobs, ended...), describeJobs)
		}),
	}
	c.declare(command)
	command.Flags().BoolVar(&live, "running", false, "leave out the jobs that have ended")
	return command
}

func describeJobs(jobs []api.Job) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "ID\tSTATUS\tSUBMITTED\tCOMMITTED\tNAME")
	for _, job := range jobs {
		var committed int64
		if job.Progress != nil {
			committed = job.Progress.RowsCommitted
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			job.JobID, job.JobStatus, job.CreateTime, humanize.Comma(committed), printable.Line(job.JobName))
	}
	_ = table.Flush()
	return text.String()
}

func statusCommand() *cobra.Command {
	var c client
	var explain bool
	command := &cobra.Command{
		Use:               "status ID",
		Short:             "Describe a job on a server, or say why it is waiting",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: c.completeIDs("/running-jobs", "/finished-jobs"),
		RunE: action(func(command *cobra.Command, args []string) error {
			if explain {
				path := "/jobs/explain/" + url.PathEscape(args[0])
				explanation, err := get[api.Explanation](command.Context(), &c, path)
				if err != nil {
					return err
				}
				return show(&c, command.OutOrStdout(), explanation, describeMachines)
			}
			job, err := c.job(command.Context(), args[0])
			if err != nil {
				return err
			}
			return c.showJob(command.OutOrStdout(), job)
		}),
	}
	c.declare(command)
	command.Flags().BoolVar(&explain, "explain", false, "give each state machine's state, and what it is owed by whom")
	return command
}

// showJob prints nothing of a job that could not be had.
func (c *client) showJob(out io.Writer, job api.Job) error {
	if job.JobStatus == "" {
		return nil
	}
	return show(c, out, job, describeJob)
}

func describeJob(job api.Job) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s  %s\n", job.JobID, job.JobStatus, printable.Line(job.JobName))
	if p := job.Progress; p != nil {
		fmt.Fprintf(&text, "  %s read, %s written, %s committed, %s set aside, in %s\n", rowCount(p.RowsRead),
			humanize.Comma(p.RowsWritten), humanize.Comma(p.RowsCommitted), humanize.Comma(p.DeadLetters),
			inWords(p.Seconds))
		if p.Stalled {
			text.WriteString("  Its checkpoints have stopped; --explain says what it waits for.\n")
		}
		for _, table := range p.Isolated {
			fmt.Fprintf(&text, "  %s\n", describeIsolated(table))
		}
		for _, note := range p.Notes {
			fmt.Fprintf(&text, "  note: %s\n", printable.Line(note))
		}
	}
	if job.ErrorMsg != "" {
		fmt.Fprintf(&text, "  error: %s\n", indented(job.ErrorMsg))
	}
	return text.String()
}

// indented keeps the further lines of a stored error below its label.
func indented(text string) string { return strings.ReplaceAll(text, "\n", "\n    ") }

const shownTransitions = 3

func describeMachines(explanation api.Explanation) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s\n", explanation.JobID, explanation.JobStatus)
	if explanation.JobStatus == api.Pending {
		text.WriteString("It waits for a free slot.\n")
	}
	for _, machine := range explanation.Machines {
		_, name, _ := strings.Cut(machine.Name, "/")
		if machine.Worker != "" {
			name += " on " + machine.Worker
		}
		fmt.Fprintf(&text, "%s (%s): %s for %s\n",
			printable.Line(name), machine.Spec, machine.State, inWords(machine.Seconds))
		for _, owed := range machine.Owed {
			fmt.Fprintf(&text, "    is owed %s by %s\n", owed.Event, printable.Line(strings.Join(owed.By, ", ")))
		}
		for _, t := range machine.Recent[max(0, len(machine.Recent)-shownTransitions):] {
			change := strings.TrimSpace(fmt.Sprintf("%s -> %s  %s", t.From, t.To, t.Event))
			fmt.Fprintf(&text, "    %s ago: %s\n", inWords(t.SecondsAgo), change)
		}
	}
	return text.String()
}

func inWords(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond).String()
}
