package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/printable"
)

type runFlags struct {
	job    jobFlags
	state  stateFlag
	engine engineFlags
	listen listenFlags
	// port is nil without --listen.
	port          *port
	options       engine.RunOptions
	json, restore bool
	trace         string
}

func runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run JOB",
		Short: "Run a job file, or resume its unfinished run",
		Long: `Run a job file, or resume its unfinished run.

The first SIGINT or SIGTERM stops the job with a savepoint. The second cancels it.

Exit status: 0 finished, or a streaming job stopped at a savepoint; 1 failed;
2 bad usage, a bad job file, or a job that no longer fits its saved state;
75 not finished, so run it again; 130 cancelled.`,
		Args: cobra.ExactArgs(1),
		RunE: action(func(command *cobra.Command, args []string) error {
			err := cmp.Or(refuseEmptyJobID(command, f.options.JobID), f.engine.applyTo(&f.options))
			if err != nil {
				return err
			}
			if f.listen.address != "" {
				if f.port, err = f.listen.bind(); err != nil {
					return err
				}
				defer f.port.Close()
			}
			return f.run(command.Context(), args[0], command.OutOrStdout(), newTerminal(command.ErrOrStderr()))
		}),
	}
	f.job.declare(command)
	f.state.declare(command)
	f.engine.declare(command)
	f.listen.declare(command, "", "serve metrics, health and the web page on `ADDR`, read-only")
	flags := command.Flags()
	flags.StringVar(&f.options.JobID, "job-id", "", "name the run `ID`; it then happens once, however often started")
	flags.StringVar(&f.job.name, "name", "", "replace the job's `NAME`")
	flags.BoolVar(&f.options.Fresh, "fresh", false, "settle the unfinished run's pending commits and start over")
	flags.BoolVar(&f.restore, "restore", false, "refuse to start unless the state directory has a run of this job")
	flags.BoolVar(&f.options.Rejoin, "rejoin", false, "take up the run's isolated tables again")
	flags.BoolVar(&f.json, "json", false, "print the summary to standard output, as JSON")
	flags.StringVar(&f.trace, "trace", "", "append every event of the run's state machines to `FILE`, as JSON lines")
	return command
}

func (f *runFlags) run(ctx context.Context, path string, stdout io.Writer, screen *terminal) error {
	// A reader that goes away must fail the write that needed it, rather than end the process unrecorded.
	signal.Ignore(syscall.SIGPIPE)
	// Until the job has started there is nothing to save, so a signal simply ends the process.
	job, err := f.job.load(ctx, path, screen.share(printable.Raw(stdout)), screen)
	if err != nil {
		return err
	}
	printWarnings(screen, job)
	printGuarantees(screen, job)

	if f.trace != "" {
		var finish func()
		if ctx, finish, err = traceTo(ctx, f.trace, screen); err != nil {
			return err
		}
		defer finish()
	}

	var result engine.Result
	err = f.state.with(func(state engine.State) error {
		f.options.State = state
		if f.restore && errors.Is(job.Fits(state, f.options.JobID), fs.ErrNotExist) {
			return badUsage(fmt.Errorf("%s has no run of this job to restore", f.state.location))
		}
		result, err = f.supervise(ctx, job, screen)
		return err
	})
	if err != nil {
		return err
	}
	if f.json {
		err = printJSON(stdout, newSummary(job, f.options.JobID, result))
	} else {
		printSummary(screen, result)
	}
	if err != nil {
		err = fmt.Errorf("the run ended as %s, but its summary was not printed: %w", result.Status, err)
		return errors.Join(result.Err, err)
	}
	return outcome(job, result)
}

func outcome(job *engine.Job, result engine.Result) error {
	switch {
	case result.Status == engine.Cancelled:
		return &exitError{status: exitCancelled}
	case result.Status == engine.Suspended && !job.Streaming():
		return &exitError{status: exitRunAgain}
	case errors.Is(result.Err, connector.ErrTargetAhead):
		return withAdvice(result.Err, "give the --state-dir that ran this job id, or load it all again with --fresh")
	default:
		return result.Err
	}
}
