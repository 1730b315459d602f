//go:build linux

package crash

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// moment is a kind of instant to die in. Which one a kill hit is judged afterwards, from what it left behind.
type moment string

const (
	anyTime      moment = "at any time"
	storing      moment = "while storing a checkpoint"
	stored       moment = "between storing a checkpoint and committing it"
	midCommit    moment = "in mid-commit, with some files published"
	unrecorded   moment = "between a commit and its record"
	recovering   moment = "in recovery, before it has published or swept anything"
	recommitting moment = "in recovery, while repeating a commit"
	sweeping     moment = "in recovery, while sweeping"
)

// episodes are kills in a row, of which each leaves behind what the next one needs.
var episodes = [][]moment{
	{stored, recovering, recommitting}, {midCommit, recommitting}, {storing, sweeping},
	{unrecorded}, {anyTime}, {anyTime},
}

const (
	killSeed = 20240101
	// killRounds plays each episode so often that the kills come to 50.
	killRounds = 5
	// episodeTries allows for a checkpoint that happens to hold too few rows to be killed in.
	episodeTries = 12
)

func TestKilledJobDeliversEveryRowOnce(t *testing.T) {
	job := newKilledJob(t, rand.New(rand.NewPCG(killSeed, 0)))
	for range killRounds {
		before := len(job.visible)
		for _, i := range job.random.Perm(len(episodes)) {
			job.play(episodes[i])
		}
		require.Greater(t, len(job.visible), before, "the output does not grow as the job runs")
		job.stopAtSavepoint()
	}
	require.Less(t, len(job.visible), len(job.input), "the kills were meant to come before the input's end")

	// The last checkpoint is like any other. With no periodic ones, it is the next to be stored.
	job.unhurried = false
	last := job.start()
	last.killOn(unix.IN_DELETE, job.checkpointDir())
	require.Equal(t, stored, job.examine(last.wait()))
	require.Equal(t, len(job.input), job.storedRows())
	require.Equal(t, recommitting, job.kill(recommitting))

	end := job.finish(job.start(), 0)
	assert.Equal(t, "FINISHED", end.Status)
	assert.Zero(t, end.RowsRead, "committed input was read again")
	assert.Equal(t, len(job.input), end.RowsCommitted)
	assert.Len(t, job.visible, len(job.input), "property EveryRowOnce is violated: rows are missing")
	assert.Empty(t, job.staged(), "staged files are left behind")

	kills := 0
	for kind, hits := range job.hits {
		t.Logf("%2d kills %s", hits, kind)
		kills += hits
	}
	assert.GreaterOrEqual(t, kills, 50)
	for _, kind := range slices.Concat(episodes...) {
		if kind != anyTime {
			assert.GreaterOrEqual(t, job.hits[kind], killRounds, "too few kills fell %s", kind)
		}
	}
}

// play repeats an episode until each of its kills has hit the moment that it was aimed at.
func (j *killedJob) play(episode []moment) {
	missed := func(aim moment) bool { return j.kill(aim) != aim && aim != anyTime }
	for range episodeTries {
		if !slices.ContainsFunc(episode, missed) {
			return
		}
	}
	require.Fail(j.t, "the kills keep missing", "aimed at %q, and hit %v", episode, j.hits)
}

// kill runs the job until it dies, and returns the moment that it died in.
func (j *killedJob) kill(aim moment) moment {
	p, partition := j.start(), j.partitions()[j.random.IntN(partitionCount)]
	commits, delay := 1+j.random.IntN(2), time.Duration(j.random.Int64N(int64(250*time.Millisecond)))
	switch aim {
	case anyTime:
		p.release()
		time.Sleep(delay)
		p.signal(syscall.SIGKILL)
	case storing:
		p.await(commitEnded, commits)
		p.killOn(unix.IN_CLOSE_WRITE, j.checkpointDir())
	case stored:
		// The checkpoint before is deleted once the new one is stored, and before that is announced.
		p.await(commitEnded, commits)
		p.killOn(unix.IN_DELETE, j.checkpointDir())
	case midCommit:
		p.await(commitEnded, commits)
		p.killOn(fileAppears, partition)
	case unrecorded:
		// The directories are opened to be synced, after the last file is in place.
		p.await(commitEnded, commits)
		p.killOn(unix.IN_OPEN, partition)
	case recovering:
		p.killInRecoveryOn(unix.IN_MOVED_TO, j.stagingDir())
	case recommitting:
		p.killInRecoveryOn(fileAppears, j.partitions()...)
	case sweeping:
		p.killInRecoveryOn(unix.IN_DELETE, j.stagingDir())
	}
	return j.examine(p.wait())
}

// examine checks what a killed process left, and tells from that and from its log where it had got to.
func (j *killedJob) examine(p *process) moment {
	require.Equal(j.t, syscall.SIGKILL, p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(),
		"the job ended before it was killed:\n%s", p.complaints())
	before := j.aftermath
	j.look()
	now, hit := j.aftermath, anyTime
	switch inRecovery := p.seen(restoreBegan) > 0 && p.seen(recoveryEnded) == 0; {
	case inRecovery && now.visibleRows > before.visibleRows:
		hit = recommitting
	case inRecovery && now.stagedFiles < before.stagedFiles && now.stagedFiles > 0:
		hit = sweeping
	case inRecovery && now.pendingRows > 0:
		hit = recovering
	case p.seen(recoveryEnded) == 0:
	case now.pendingRows == 0 && p.seen(storeBegan) > p.seen(storeEnded):
		hit = storing
	case now.pendingRows == 0:
	case now.publishedRows == 0:
		hit = stored
	case now.publishedRows < now.pendingRows:
		hit = midCommit
	default:
		hit = unrecorded
	}
	j.hits[hit]++
	return hit
}

// stopAtSavepoint lets a run end in order, since only then does it say how much it has read.
func (j *killedJob) stopAtSavepoint() {
	before, p := j.storedRows(), j.start()
	p.await(commitEnded, 2)
	p.signal(syscall.SIGTERM)
	end := j.finish(p, 75)
	require.Equal(j.t, len(j.visible)-before, end.RowsRead, "committed input was read again")
	require.Equal(j.t, len(j.visible), end.RowsCommitted)
}

func (j *killedJob) checkpointDir() string {
	dirs, err := filepath.Glob(filepath.Join(j.dir, ".culvert", "jobs", "*", "*", "pipeline-1"))
	require.NoError(j.t, err)
	require.Len(j.t, dirs, 1)
	return dirs[0]
}

func (j *killedJob) stagingDir() string { return filepath.Join(j.dir, "out", ".culvert-staging") }

// staged lists the files that wait to be published or swept. Markers and receipts are not among them.
func (j *killedJob) staged() []os.DirEntry {
	entries, err := os.ReadDir(j.stagingDir())
	if !os.IsNotExist(err) {
		require.NoError(j.t, err)
	}
	return slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !stagedName.MatchString(entry.Name()) })
}
