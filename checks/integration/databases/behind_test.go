//go:build integration

package databases_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
)

// longLoad takes far longer than a test waits, and commits all the while.
const longLoad = `env { job.retry.interval.seconds = 0, checkpoint.interval = 20, read_limit.rows_per_second = 2000 }
source { FakeSource { row.num = 1000000, schema { fields { n = int } } } }
`

func startIn(t *testing.T, dir, text string) *engine.Run {
	job, err := load(t, text)
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: dir}})
	require.NoError(t, err)
	return run
}

// awaitGrowth returns once t has more rows than it has now.
func (d *database) awaitGrowth() {
	size := func() string { return d.rows("SELECT count(*) FROM t")[0] }
	before := size()
	require.Eventually(d.t, func() bool { return size() != before }, time.Minute, 10*time.Millisecond)
}

func stop(run *engine.Run) {
	run.Cancel()
	run.Wait()
}

func TestATargetRestoredFromABackupFailsTheResume(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		target := newDatabase(t, server, "CREATE TABLE t (n int)")
		dir, job := t.TempDir(), longLoad+target.sink("table = t")
		advance := func() {
			run := startIn(t, dir, job)
			defer stop(run)
			for range 3 {
				target.awaitGrowth()
			}
		}
		advance()
		target.exec("CREATE TABLE t_backup AS SELECT * FROM t", "CREATE TABLE marker_backup AS SELECT * FROM culvert_commits_v1")
		advance()
		target.exec("DELETE FROM t; INSERT INTO t SELECT * FROM t_backup",
			"DELETE FROM culvert_commits_v1; INSERT INTO culvert_commits_v1 SELECT * FROM marker_backup")

		require.ErrorIs(t, runIn(t, dir, job).Err, connector.ErrTargetBehind)
		assert.Equal(t, target.rows("SELECT count(*) FROM t_backup"), target.rows("SELECT count(*) FROM t"))
	})
}

func TestAFailoverToAStandbyThatLagsFailsTheJob(t *testing.T) {
	primary := newDatabase(t, postgres, "CREATE TABLE t (n int)")
	standby := *primary
	var err error
	standby.server = postgres18
	standby.db, err = postgres18.Create(primary.name)
	require.NoError(t, err)
	defer standby.db.Close()

	hosts := strings.Replace(postgres.URL(primary.name), "/"+primary.name,
		fmt.Sprintf(",127.0.0.1:%d/%s", postgres18.Port, primary.name), 1)
	run := startIn(t, t.TempDir(), longLoad+primary.sink(fmt.Sprintf("table = t, url = %q", hosts)))
	defer stop(run)
	primary.awaitGrowth()
	restore := postgres18.Client(t.Context(), primary.name, "")
	restore.Args[len(restore.Args)-1], restore.Stdin = "--file=-", strings.NewReader(primary.dump("--no-owner"))
	output, err := restore.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for range 3 {
		primary.awaitGrowth()
	}
	lagging := standby.rows("SELECT count(*) FROM t")

	postgres.Crash()
	defer func() { require.NoError(t, postgres.Restart()) }()
	require.ErrorIs(t, run.Wait().Err, connector.ErrTargetBehind)
	assert.Equal(t, lagging, standby.rows("SELECT count(*) FROM t"))
}

func TestATableThatIsTruncatedDuringItsLoadFailsTheJob(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server)
		r := newRig(d)
		committer := r.committer(1, vfs.Local())
		commit := r.prepare(committer, 10, 0, 10)
		require.NoError(t, committer.Commit(t.Context(), connector.Commit{Checkpoint: 1, Prepared: commit.Prepared[:1]}))
		require.NoError(t, committer.Commit(t.Context(), commit))
		end := func() error { return committer.(connector.Replacer).Replace(t.Context(), []int{0}) }
		require.NoError(t, end())
		d.exec("TRUNCATE TABLE t")
		assert.ErrorIs(t, end(), connector.ErrTargetBehind)
	})
}
