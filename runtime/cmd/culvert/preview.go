package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/row"
)

const maxPreviewRows = 10_000

func previewCommand() *cobra.Command {
	var (
		flags   jobFlags
		rows    int
		timeout time.Duration
	)
	command := &cobra.Command{
		Use:   "preview JOB",
		Short: "Show the first rows that would reach each sink, and write nothing",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(command *cobra.Command, args []string) error {
			if rows < 1 || rows > maxPreviewRows {
				return badUsage(fmt.Errorf("--rows must be from 1 to %d", maxPreviewRows))
			}
			job, err := flags.load(command.Context(), args[0], io.Discard, command.ErrOrStderr())
			if err != nil {
				return err
			}
			printWarnings(command.ErrOrStderr(), job)
			ctx, stop := context.WithTimeout(command.Context(), timeout)
			defer stop()
			samples, err := job.Preview(ctx, rows)

			var text strings.Builder
			for _, sample := range samples {
				fmt.Fprintf(&text, "# %s, table %s: %s\n",
					printable.Line(sample.Sink), printable.Line(sample.Table.ID.String()),
					rowCount(int64(len(sample.Rows))))
				for i, line := range sample.Rows {
					if sample.Kinds[i] != row.Insert {
						text.WriteString(sample.Kinds[i].Short() + " ")
					}
					fmt.Fprintf(&text, "%s\n", line)
				}
			}
			if ctx.Err() != nil {
				fmt.Fprintf(&text, "# stopped after %s (--timeout)\n", timeout)
			}
			_, printErr := io.WriteString(command.OutOrStdout(), text.String())
			return errors.Join(err, printErr)
		}),
	}
	flags.declare(command)
	command.Flags().IntVarP(&rows, "rows", "n", 10, "show `N` rows of each table")
	command.Flags().DurationVar(&timeout, "timeout", 10*time.Second, "show what there is after this long")
	return command
}
