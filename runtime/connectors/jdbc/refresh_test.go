package jdbc_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
)

// stepwise commits a few rows at a time, so that a failure leaves some committed.
const stepwise = "env { job.retry.times = 0, checkpoint.interval = 10, read_limit.rows_per_second = 200 }\n"

func (f *file) stagings() []string {
	return f.rows("sqlite_schema WHERE type = 'table' AND name LIKE 'culvert_refresh%'", "name")
}

func numbered(t *testing.T, count int) *file {
	return newFile(t, "CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t "+"SELECT n FROM "+numbers(count))
}

// failHalfway runs a job into a table that refuses the numbers above 50, until it has committed some.
func failHalfway(t *testing.T, options string) (target *file, dir, job string) {
	target = newFile(t, "CREATE TABLE t (n INT CHECK (n <= 50)); INSERT INTO t VALUES (0)")
	dir, job = t.TempDir(), stepwise+numbered(t, 60).source("table_path = t")+target.sink(options)
	result := runIn(t, dir, job)
	require.ErrorContains(t, result.Err, "CHECK")
	require.Positive(t, result.RowsCommitted)
	return target, dir, job
}

func runFresh(t *testing.T, dir, text string) error {
	job, err := load(t, text)
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: dir}, Fresh: true})
	require.NoError(t, err)
	return run.Wait().Err
}

const dropCheck = "CREATE TABLE u (n INT); INSERT INTO u SELECT * FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t"

func TestAFailedRefreshLeavesTheOldRowsAndFollowsARepair(t *testing.T) {
	t.Parallel()
	for _, guarantee := range []string{"true", "false"} {
		target, dir, job := failHalfway(t, "data_save_mode = DROP_DATA, is_exactly_once = "+guarantee)
		assert.Equal(t, []string{"0"}, target.rows("t", "n"))

		target.exec(dropCheck)
		result := runIn(t, dir, job)
		require.NoError(t, result.Err)
		assert.True(t, result.Resumed)
		assert.Equal(t, []string{"60 1 60"}, target.rows("t", "count(DISTINCT n)", "min(n)", "max(n)"))
		assert.Empty(t, target.stagings())
	}
}

func TestStartingAfreshDropsTheStagedRows(t *testing.T) {
	t.Parallel()
	target, dir, job := failHalfway(t, "data_save_mode = DROP_DATA")
	first := target.stagings()
	require.Len(t, first, 1)
	require.ErrorContains(t, runFresh(t, dir, job), "CHECK")
	require.Len(t, target.stagings(), 1)
	assert.NotEqual(t, first, target.stagings())
	assert.Equal(t, []string{"0"}, target.rows("t", "n"))
}

func TestARefreshThatAnotherRunHasOvertakenFails(t *testing.T) {
	t.Parallel()
	target, dir, job := failHalfway(t, "data_save_mode = DROP_DATA")
	require.NoError(t, run(t, numbered(t, 2).source("table_path = t")+target.sink("data_save_mode = DROP_DATA")))
	assert.Empty(t, target.stagings())
	assert.ErrorContains(t, runIn(t, dir, job).Err, "another run has refreshed")
	assert.Equal(t, []string{"1", "2"}, target.rows("t", "n"))
}

func TestATargetThatHasLostRowsIsNoticedOnResume(t *testing.T) {
	t.Parallel()
	for options, losses := range map[string][]string{
		"": {
			"DROP TABLE culvert_commits_v1", "DELETE FROM t WHERE n IN (1, 2)", "DROP TABLE t",
			"UPDATE culvert_commits_v1 SET checkpoint = 0",
		},
		"data_save_mode = DROP_DATA":                          {"DELETE FROM %s WHERE n = 1", "DROP TABLE %s"},
		"data_save_mode = DROP_DATA, is_exactly_once = false": {"DELETE FROM culvert_commits_v1"},
	} {
		for _, loss := range losses {
			target, dir, job := failHalfway(t, options)
			target.exec(dropCheck)
			if stagings := target.stagings(); len(stagings) > 0 && loss != "DELETE FROM culvert_commits_v1" {
				loss = fmt.Sprintf(loss, stagings[0])
			}
			target.exec(loss)
			err := runIn(t, dir, job).Err
			assert.ErrorIs(t, err, connector.ErrTargetBehind, loss)
			assert.ErrorContains(t, err, "--fresh", loss)
			assert.NoError(t, runFresh(t, dir, job), loss)
		}
	}
}

func TestARefreshOfSQLiteKeepsViewsTriggersAndChildren(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA"} {
		target := newFile(t, `CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (2), (9);
			CREATE TABLE child (n INT REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (2);
			CREATE VIEW v AS SELECT n FROM t`)
		refresh := func(count int) error {
			return run(t, numbered(t, count).source("table_path = t")+target.sink(mode+", properties { foreign_keys = ON }"))
		}
		require.NoError(t, refresh(3), mode)
		assert.ErrorContains(t, refresh(1), "foreign key of child", mode)
		assert.Equal(t, []string{"1", "2", "3"}, target.rows("v", "n"), mode)
		assert.Equal(t, []string{"2"}, target.rows("child", "n"), mode)
	}

	target := newFile(t, `CREATE TABLE t (n INT, twice INT); INSERT INTO t VALUES (9, 9);
		CREATE TRIGGER fill AFTER INSERT ON t BEGIN UPDATE t SET twice = 2 * n WHERE rowid = new.rowid; END;
		CREATE VIEW v AS SELECT twice FROM t`)
	source := numbered(t, 2).source("table_path = t")
	err := run(t, source+target.sink("schema_save_mode = RECREATE_SCHEMA"))
	assert.ErrorIs(t, err, engine.ErrBadJob)
	assert.ErrorContains(t, err, "the view v cannot be kept")
	require.NoError(t, run(t, source+target.sink("data_save_mode = DROP_DATA")))
	assert.Equal(t, []string{"2", "4"}, target.rows("v", "twice"))
}

func TestShardsRefreshOneTable(t *testing.T) {
	t.Parallel()
	target := newFile(t, "CREATE TABLE t (id INT); INSERT INTO t VALUES (-1)")
	require.NoError(t, run(t, "env { shards = 3, job.retry.times = 0 }\n"+
		"source { FakeSource { row.num = 10, int.min = 0, schema { fields { id = int } } } }\n"+
		target.sink("table = t, data_save_mode = DROP_DATA")))
	assert.Equal(t, []string{"30 1"}, target.rows("t", "count(*)", "min(id) >= 0"))
	assert.Empty(t, target.stagings())
}
