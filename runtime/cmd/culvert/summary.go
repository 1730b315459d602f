package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/printable"
	"github.com/culvert/culvert/runtime/internal/server/api"
)

func printWarnings(out io.Writer, job *engine.Job) {
	for _, warning := range job.Warnings() {
		_, _ = fmt.Fprintln(out, "warning:", warning)
	}
}

func printGuarantees(out io.Writer, job *engine.Job) {
	for _, vertex := range job.Plan() {
		if vertex.Role == engine.Sink {
			_, _ = fmt.Fprintf(out, "%s: %s\n", printable.Line(vertex.Name), guarantee(vertex))
		}
	}
}

func guarantee(sink engine.Vertex) string {
	if sink.Reason == "" {
		return string(sink.Guarantee)
	}
	return fmt.Sprintf("%s (%s)", sink.Guarantee, printable.Line(sink.Reason))
}

var endings = map[engine.Status]string{
	engine.Finished:  "Finished",
	engine.Failed:    "Failed",
	engine.Cancelled: "Cancelled",
	engine.Suspended: "Stopped at a savepoint",
}

func printSummary(out io.Writer, result engine.Result) {
	var text strings.Builder
	if result.Repeated {
		text.WriteString("This job id has already finished. Nothing was written.\n")
	} else {
		fmt.Fprintf(&text, "%s after %s: %s read, %s written, %s committed", endings[result.Status],
			result.Elapsed.Round(time.Millisecond), rowCount(result.RowsRead),
			humanize.Comma(result.RowsWritten), humanize.Comma(result.RowsCommitted))
		if result.Resumed {
			text.WriteString(" since the run began")
		}
		if result.DeadLetters > 0 {
			fmt.Fprintf(&text, ", %s set aside", english.Plural(int(result.DeadLetters), "bad row", ""))
		}
		fmt.Fprintf(&text, ", %s", english.Plural(int(result.Checkpoints), "checkpoint", ""))
		if result.Restarts > 0 {
			fmt.Fprintf(&text, ", %s", english.Plural(int(result.Restarts), "restart", ""))
		}
		text.WriteString(".\n")
	}
	for _, note := range result.Notes {
		fmt.Fprintln(&text, "note:", printable.Line(note))
	}
	if result.Status == engine.Cancelled || result.Status == engine.Suspended {
		for _, table := range result.Isolated {
			fmt.Fprintln(&text, describeIsolated(api.IsolatedTable(table)))
		}
		text.WriteString("Run the same command to resume.\n")
	}
	_, _ = io.WriteString(out, text.String())
}

func describeIsolated(table api.IsolatedTable) string {
	return printable.Line(fmt.Sprintf("isolated: %s failed in %s: %s", table.Table, table.Phase, table.Cause))
}

// summary is what --json prints. Scripts depend on its names.
type summary struct {
	Name           string              `json:"name"`
	JobID          string              `json:"job_id,omitempty"`
	Status         engine.Status       `json:"status"`
	Error          string              `json:"error,omitempty"`
	Resumed        bool                `json:"resumed"`
	Repeated       bool                `json:"already_finished"`
	Started        time.Time           `json:"started"`
	Seconds        float64             `json:"seconds"`
	RowsRead       int64               `json:"rows_read"`
	RowsWritten    int64               `json:"rows_written"`
	RowsCommitted  int64               `json:"rows_committed"`
	DeadLetters    int64               `json:"dead_letters"`
	Checkpoints    int64               `json:"checkpoints"`
	LastCheckpoint uint64              `json:"last_checkpoint"`
	Restarts       int64               `json:"restarts"`
	Tables         []tableSummary      `json:"tables"`
	Isolated       []api.IsolatedTable `json:"isolated"`
	Notes          []string            `json:"notes"`
}

type tableSummary struct {
	Role           engine.Role `json:"role"`
	Vertex         string      `json:"vertex"`
	Table          string      `json:"table"`
	Rows           int64       `json:"rows"`
	Bytes          int64       `json:"bytes"`
	Committed      int64       `json:"committed"`
	CommittedBytes int64       `json:"committed_bytes"`
}

func newSummary(job *engine.Job, id string, result engine.Result) summary {
	s := summary{
		Name: job.Name(), JobID: id, Status: result.Status, Resumed: result.Resumed, Repeated: result.Repeated,
		Started: result.Started, Seconds: result.Elapsed.Seconds(),
		RowsRead: result.RowsRead, RowsWritten: result.RowsWritten, RowsCommitted: result.RowsCommitted,
		DeadLetters: result.DeadLetters, Restarts: result.Restarts,
		Checkpoints: result.Checkpoints, LastCheckpoint: result.LastCheckpoint,
		Notes:  append([]string{}, result.Notes...),
		Tables: convert(result.Tables, func(t engine.TableProgress) tableSummary { return tableSummary(t) }),
		Isolated: convert(result.Isolated, func(t engine.IsolatedTable) api.IsolatedTable {
			return api.IsolatedTable(t)
		}),
	}
	if result.Err != nil {
		s.Error = result.Err.Error()
	}
	return s
}

// convert never returns nil, so that an empty list prints as [].
func convert[From, To any](values []From, to func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = to(value)
	}
	return converted
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
