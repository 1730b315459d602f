package upgrade

import (
	"fmt"
	"os"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	fromFiles = `source { LocalFile { path = in, file_format_type = csv, schema { fields { id = int } } } }` + "\n"
	toFiles   = `sink { LocalFile { path = out, file_format_type = json } }` + "\n"
	published = "out/*.json"
)

// writeInput makes a file that is soon finished, one that a job stops within, and one that it has not begun.
func (w *workspace) writeInput(firstLines string) {
	files := map[string]string{"in/a.csv": firstLines}
	for id := range inputRows {
		name := "in/b.csv"
		if id < 2 {
			name = "in/a.csv"
		} else if id >= inputRows-10 {
			name = "in/c.csv"
		}
		files[name] += fmt.Sprintln(id)
	}
	for name, content := range files {
		w.write(name, content)
	}
}

func (w *workspace) awaitPublished() {
	w.await("published rows", func() bool { return len(w.lines(published)) > 5 })
}

func leaveFileSavepoint(w *workspace) {
	w.writeInput("bad\n")
	w.write("job.conf", env+"env { dead_letter.path = rejected }\n"+fromFiles+toFiles)
	p := w.start(run + slowly)
	w.awaitPublished()
	p.suspend()
}

func resumeFileSavepoint(w *workspace) {
	assert.Contains(w, w.start("state show").wait(0).stdout.String(), "nightly  SAVEPOINT_DONE")
	assert.Equal(w, 1, w.resume("").DeadLetters)
	w.requireEveryRowOnce(w.lines(published))
	assert.Len(w, w.lines("rejected/*.jsonl"), 1)
}

// obstacle is a file where the sink needs a directory.
const obstacle = "out/part=all"

func leaveFilePending(w *workspace) {
	w.writeInput("")
	w.write(obstacle, "")
	w.write("job.conf", env+fromFiles+`transform { Sql { query = "SELECT id, 'all' AS part FROM dual" } }`+"\n"+
		strings.Replace(toFiles, "json", "json, partition_by = [part]", 1))
	w.start(run + slowly).wait(1)
}

func resumeFilePending(w *workspace) {
	require.True(w, w.hasPendingCommit())
	require.NoError(w, os.Remove(w.path(obstacle)))
	w.resume("")
	w.requireEveryRowOnce(w.lines(obstacle + "/*.json"))
	assert.Len(w, w.glob("out/.culvert-staging/*.v1.*"), 1, "the marker stays, and no staged file")
}

func leaveFileRefresh(w *workspace) {
	w.writeInput("")
	w.write("out/old.json", `{"id":-1}`+"\n")
	w.write("job.conf", env+fromFiles+strings.Replace(toFiles, "json", "json, data_save_mode = DROP_DATA", 1))
	p := w.start(run + slowly)
	w.await("several commits", func() bool { return len(w.glob("out/.culvert-staging/*.v1.e1.c[4-9]*")) > 0 })
	p.kill()
}

func resumeFileRefresh(w *workspace) {
	w.resume("")
	w.requireEveryRowOnce(w.lines(published))
	assert.Empty(w, w.glob("out/.culvert-staging/*.v1.e*.s*"), "staged files are left")
}

func leaveFinished(w *workspace) {
	w.writeInput("")
	w.write("job.conf", env+fromFiles+toFiles)
	w.start(run).wait(0)
}

func resumeFinished(w *workspace) {
	assert.True(w, w.finish("").Repeated)
	w.requireTheTargetRemembers()
	w.requireEveryRowOnce(w.lines(published))
}
