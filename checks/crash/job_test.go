package crash

import (
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

const (
	inputFiles  = 2
	rowsPerFile = 7
	// copyJob takes several checkpoints, and keeps only one so that it also retires some.
	copyJob = `
env { parallelism = 2, checkpoint.interval = 250, checkpoint.max-retained = 1, read_limit.rows_per_second = 10 }
source { Input { path = "/in", file_format_type = "csv", schema { fields { id = string } } } }
sink { Output { path = "/out", file_format_type = "csv" } }`
)

// jobInput is on a disk of its own, which never fails.
func jobInput(t *testing.T) (input *memfs.FS, rows []string) {
	input = memfs.New()
	require.NoError(t, input.MkdirAll("/in"))
	for f := range inputFiles {
		for r := range rowsPerFile {
			rows = append(rows, fmt.Sprintf("row-%d-%d", f, r))
		}
		content := strings.Join(rows[f*rowsPerFile:], "\n") + "\n"
		require.NoError(t, vfs.WriteFile(input, fmt.Sprintf("/in/%d.csv", f), []byte(content)))
	}
	return input, rows
}

// runJob keeps the job's state and its output on fsys.
func runJob(t *testing.T, input, fsys vfs.FS) engine.Result {
	return runText(t, copyJob, false, input, fsys)
}

func runText(t *testing.T, text string, fresh bool, input, fsys vfs.FS) engine.Result {
	job, err := engine.Parse(t.Context(), "/copy.conf", []byte(text), engine.LoadOptions{
		Plugins: []connector.Plugin{file.On("Input", input).Source(), file.On("Output", fsys).Sink()},
		Log:     slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{
		JobID: "copy", Fresh: fresh, State: engine.State{FS: fsys, Dir: "/state"},
	})
	if err != nil {
		return engine.Result{Status: engine.Failed, Err: err}
	}
	select {
	case <-run.Done():
	case <-time.After(time.Hour):
		t.Fatal("property JobEnds is violated")
	}
	return run.Wait()
}

// publishedRows returns what a reader of the output sees, sorted.
func publishedRows(t *testing.T, fsys *memfs.FS) (rows []string) {
	reader := fsys.Restart()
	infos, _ := reader.List("/out")
	for _, info := range infos {
		if !strings.ContainsAny(info.Name()[:1], "._") {
			content, err := vfs.ReadFile(reader, path.Join("/out", info.Name()))
			require.NoError(t, err)
			rows = append(rows, strings.Fields(string(content))...)
		}
	}
	slices.Sort(rows)
	return rows
}

type jobTrial struct {
	input          *memfs.FS
	rows           []string
	first          blow
	at, recoveryAt int
}

// run strikes a job, cuts the power under the one that resumes it, and lets a third finish.
func (tr jobTrial) run(t *testing.T, name string) (struck, struckAgain bool) {
	name = fmt.Sprintf("%s at operation %d, then %d", name, tr.at, tr.recoveryAt)
	luck := uint64(tr.at)<<16 + uint64(tr.recoveryAt)
	disk := memfs.New()
	observe := func(result engine.Result) {
		rows := publishedRows(t, disk)
		require.Subset(t, tr.rows, rows, "property FilesAreWhole is violated: %s", name)
		require.Equal(t, slices.Compact(slices.Clone(rows)), rows, "property ExactlyOnce is violated: %s", name)
		if result.Status == engine.Finished {
			require.Equal(t, tr.rows, rows, "property ExactlyOnce is violated: %s", name)
		}
	}

	working := disk.Restart()
	firstStrike := strikeAt(working, tr.at, 1, func() error { return tr.first(working, luck) })
	observe(runJob(t, tr.input, working))

	recovering := disk.Restart()
	secondStrike := strikeAt(recovering, tr.recoveryAt, 2, func() error { return powerCut(recovering, ^luck) })
	observe(runJob(t, tr.input, recovering))

	result := runJob(t, tr.input, disk.Restart())
	require.NoError(t, result.Err, "property JobResumesUnaided is violated: %s", name)
	require.Equal(t, engine.Finished, result.Status, name)
	disk.Crash(0)
	observe(result)
	return firstStrike.Load(), secondStrike.Load()
}

func ioError(*memfs.FS, uint64) error { return syscall.EIO }

// TestJobSurvivesACrashAtEveryOperation strikes each operation on a job's state and output. For each it cuts the power
// at every stride-th operation of the run that resumes, from a start that shifts so that all are covered between them.
func TestJobSurvivesACrashAtEveryOperation(t *testing.T) {
	t.Parallel()
	const stride = 29
	input, rows := jobInput(t)
	points := 0
	for name, first := range map[string]blow{"power cut": powerCut, "kill": processKill, "I/O error": ioError} {
		trial := jobTrial{input: input, rows: rows, first: first}
		for struck := true; struck; trial.at++ {
			trial.recoveryAt = trial.at % stride
			for again := true; again && struck; trial.recoveryAt += stride {
				synctest.Test(t, func(t *testing.T) { struck, again = trial.run(t, name) })
				points++
			}
		}
		t.Logf("%s: %d operations", name, trial.at)
	}
	t.Logf("%d crash points", points)
	require.Greater(t, points, 1000)
}
