package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/culvert/culvert/runtime/engine"
)

// leaveDeduplicate stops a job that will meet its first ids again, so only the saved keys can keep them out.
func leaveDeduplicate(w *workspace) {
	w.writeInput("")
	w.write("in/d.csv", "0\n1\n2\n3\n")
	w.write("job.conf", env+fromFiles+"transform { Deduplicate { keys = [id] } }\n"+toFiles)
	p := w.start(run + slowly)
	w.awaitPublished()
	p.suspend()
}

func resumeDeduplicate(w *workspace) {
	assert.True(w, w.finish("").Resumed)
	w.requireEveryRowOnce(w.lines(published))
}

// leaveAggregate stops a batch job whose only trace of the rows so far is in its totals.
func leaveAggregate(w *workspace) {
	var input strings.Builder
	for id := range inputRows {
		fmt.Fprintf(&input, "%d,%d,%[2]d.5\n", id%2, id)
	}
	w.write("in/a.csv", input.String())
	w.write("job.conf", env+toFiles+`source { LocalFile {
			path = in, file_format_type = csv, schema { fields { odd = int, id = int, price = "decimal(9, 1)" } } } }
		transform { Aggregate { group_by = [odd], aggregates = [
			{ function = count, name = n }, { function = sum, field = price, name = total }
			{ function = min, field = id, name = least }, { function = max, field = id, name = most }] } }`)
	w.suspendWithTotals()
}

func (w *workspace) suspendWithTotals() {
	p := w.start(run + slowly)
	w.await("checkpoints with rows", func() bool {
		saved, err := w.state().Run("nightly")
		return err == nil && slices.ContainsFunc(saved.Checkpoints, func(c engine.SavedCheckpoint) bool {
			return c.ID > 5
		})
	})
	p.suspend()
}

func resumeAggregate(w *workspace) {
	// In a new place, the local store can only come from the changelog.
	assert.Less(w, w.finish(" --local-dir rebuilt").Read, inputRows)
	assert.ElementsMatch(w, []string{
		`{"odd":0,"n":500,"total":249750.0,"least":0,"most":998}`,
		`{"odd":1,"n":500,"total":250250.0,"least":1,"most":999}`,
	}, w.lines(published))
}

func leaveSharded(w *workspace) {
	w.writeInput("")
	w.write("job.conf", env+"env { shards = 2 }\n"+fromFiles+toFiles)
	p := w.start(run + slowly)
	w.await("rows of both shards", func() bool {
		rows := w.lines(published)
		return slices.Contains(rows, `{"id":0}`) && slices.Contains(rows, `{"id":2}`)
	})
	p.suspend()
}

func resumeSharded(w *workspace) {
	w.resume("")
	w.requireEveryRowOnce(w.lines(published))
}
