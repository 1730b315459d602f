// Command culvert moves tables between files, databases and Kafka, exactly once, as SeaTunnel job files describe.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/version"
)

// The exit statuses.
const (
	exitOK        = 0
	exitFailed    = 1
	exitUsage     = 2
	exitRunAgain  = 75
	exitCancelled = 130
)

// exitError ends the program with a status of its own. It prints nothing if err is nil.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

func badUsage(err error) error { return &exitError{exitUsage, err} }

// withAdvice adds a line to an error.
func withAdvice(err error, advice string) error {
	return printable.Verbatim(printable.Error(err)+"\n"+advice, err)
}

func badFlag(name string, err error) error { return badUsage(fmt.Errorf("--%s: %w", name, err)) }

func main() { os.Exit(execute(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	stdout, stderr = printable.Writer{Out: stdout}, printable.Writer{Out: stderr}
	root := &cobra.Command{
		Use:   "culvert",
		Short: "Move tables between files, databases and Kafka, exactly once",
		Long: "Move tables between files, databases and Kafka, exactly once.\n\n" +
			"The flags of seatunnel.sh work too, as in: culvert --config job.conf -m local",
		Version:       version.Current().Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		runCommand(), checkCommand(), previewCommand(), schemaCommand(), connectorsCommand(), stateCommand(),
		serveCommand(), submitCommand(), jobsCommand(), statusCommand(), savepointCommand(), cancelCommand(),
		shadeCommand(), versionCommand(),
	)
	args, err := fromSeaTunnel(args)
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "culvert:", err)
		return exitUsage
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	exit, ours := errors.AsType[*exitError](err)
	if !ours {
		// Cobra lays its message out, and it quotes nothing but the command line.
		err = printable.Verbatim(err.Error(), err)
		exit = &exitError{exitUsage, withAdvice(err, "see '"+command.CommandPath()+" --help'")}
	}
	if exit.err != nil {
		_, _ = fmt.Fprintln(stderr, "culvert:", printable.Error(exit.err))
	}
	return exit.status
}

// action gives a command's errors their exit status. Any error that has none comes from parsing the command line.
func action(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := run(command, args)
		if _, decided := errors.AsType[*exitError](err); decided || err == nil {
			return err
		}
		return &exitError{statusOf(err), err}
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, engine.ErrBadJob), errors.Is(err, engine.ErrMismatch):
		return exitUsage
	case errors.Is(err, engine.ErrOwned):
		return exitRunAgain
	default:
		return exitFailed
	}
}
