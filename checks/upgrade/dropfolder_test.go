package upgrade

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
)

const fromDropFolder = `env { job.mode = STREAMING }
	source { LocalFile { path = in, file_format_type = csv, schema { fields { id = int } }, scan_interval = 50ms } }
`

func idLines(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintln(&text, id)
	}
	return text.String()
}

// leaveDropFolder stops a stream that has read one file and part of another.
func leaveDropFolder(w *workspace) {
	w.write("in/a.csv", idLines(0, 2))
	w.write("in/b.csv", idLines(2, 900))
	w.write("job.conf", env+fromDropFolder+toFiles)
	p := w.start(run + slowly)
	w.awaitPublished()
	w.stopStream(p)
}

// resumeDropFolder finds files that have lost their identities with the unpacking, and have been renamed or added to.
func resumeDropFolder(w *workspace) {
	require.NoError(w, os.Rename(w.path("in/a.csv"), w.path("in/a.csv.done")))
	w.write("in/b.csv", idLines(2, inputRows))
	p := w.start(run)
	w.await("every row", func() bool { return len(w.lines(published)) >= inputRows })
	w.stopStream(p)
	w.requireEveryRowOnce(w.lines(published))
}

func (w *workspace) stopStream(p *process) {
	require.NoError(w, p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait(0)
}
