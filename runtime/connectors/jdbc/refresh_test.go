package jdbc_test

import (
	"fmt"
	"os"
	"path/filepath"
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
	for mode, enforced := range map[string]string{
		"data_save_mode = DROP_DATA": "ON", "schema_save_mode = RECREATE_SCHEMA": "ON", "data_save_mode = drop_data": "OFF",
	} {
		target := newFile(t, `CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (2), (9);
			CREATE TABLE child (n INT REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (2);
			CREATE VIEW v AS SELECT n FROM t`)
		refresh := func(count int) error {
			return run(t, numbered(t, count).source("table_path = t")+target.sink(mode+", properties { foreign_keys = "+enforced+" }"))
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

const refreshAll = "data_save_mode = DROP_DATA"

func TestTriggersDoNotChangeTheOtherTablesOfARefresh(t *testing.T) {
	t.Parallel()
	const schema = `CREATE TABLE a_log (n INT); CREATE TABLE t (n INT); CREATE TABLE z_notes (n INT);
		CREATE TRIGGER logs AFTER INSERT ON t BEGIN INSERT INTO a_log VALUES (new.n); END;
		CREATE TRIGGER cleans AFTER DELETE ON t BEGIN DELETE FROM z_notes; END;`
	origin, target := newFile(t, schema+"INSERT INTO t VALUES (1), (2); INSERT INTO z_notes VALUES (1)"), newFile(t, schema)
	for range 2 {
		require.NoError(t, run(t, origin.source(everyTable)+target.sink(refreshAll)))
		for _, table := range []string{"a_log", "t", "z_notes"} {
			assert.Equal(t, origin.rows(table, "n"), target.rows(table, "n"), table)
		}
	}

	target.exec("CREATE TRIGGER skips BEFORE INSERT ON t WHEN new.n = 2 BEGIN SELECT raise(IGNORE); END")
	origin.exec("DELETE FROM z_notes")
	assert.ErrorContains(t, run(t, origin.source(everyTable)+target.sink(refreshAll)), "with 1 rows, and the job has 2")
	assert.Equal(t, []string{"1"}, target.rows("z_notes", "n"))
}

func TestARefreshThatCouldNotReplaceReadsAChangedSourceAgain(t *testing.T) {
	t.Parallel()
	origin := numbered(t, 2)
	target := newFile(t, `CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (3);
		CREATE TABLE child (n INT REFERENCES t); INSERT INTO child VALUES (3)`)
	dir, job := t.TempDir(), origin.source("table_path = t")+target.sink(refreshAll)
	for range 3 {
		require.ErrorContains(t, runIn(t, dir, job).Err, "foreign key")
	}
	origin.exec("UPDATE t SET n = 3 WHERE n = 2")
	require.NoError(t, runIn(t, dir, job).Err)
	assert.Equal(t, []string{"1", "3"}, target.rows("t", "n"))
}

func TestARenamedSourceTableLeavesNoRowsInAMergedTarget(t *testing.T) {
	t.Parallel()
	origin, target := numbered(t, 60), newFile(t, "CREATE TABLE merged (n INT CHECK (n <= 50))")
	origin.exec("CREATE TABLE empty (n INTEGER PRIMARY KEY)")
	dir, job := t.TempDir(), stepwise+origin.source(everyTable)+target.sink("table = merged, "+refreshAll)
	require.Positive(t, runIn(t, dir, job).RowsCommitted)
	origin.exec("ALTER TABLE t RENAME TO renamed; DELETE FROM renamed WHERE n > 10")
	require.NoError(t, runIn(t, dir, job).Err)
	assert.Equal(t, origin.rows("renamed", "n"), target.rows("merged", "n"))
}

func TestATableThatAloneHasGoneBackIsNoticed(t *testing.T) {
	t.Parallel()
	for before, loss := range map[string]string{
		"INSERT INTO t SELECT n FROM " + numbers(50):   "DELETE FROM t",
		"INSERT INTO t SELECT -n FROM " + numbers(100): "DELETE FROM t WHERE n > 0",
	} {
		target := newFile(t, "CREATE TABLE t (n INTEGER PRIMARY KEY CHECK (n <= 50));"+before)
		dir, job := t.TempDir(), stepwise+numbered(t, 60).source("table_path = t")+target.sink("")
		for range 2 {
			require.ErrorContains(t, runIn(t, dir, job).Err, "CHECK")
		}
		target.exec(loss)
		assert.ErrorIs(t, runIn(t, dir, job).Err, connector.ErrTargetBehind, loss)
	}
}

func TestATargetThatHasForgottenARetractionIsNoticed(t *testing.T) {
	t.Parallel()
	origin, target := numbered(t, 60), newFile(t, "CREATE TABLE t (n INT CHECK (n BETWEEN 1 AND 50))")
	dir, job := t.TempDir(), stepwise+origin.source("table_path = t")+target.sink(refreshAll)
	require.Positive(t, runIn(t, dir, job).RowsCommitted)
	backup := filepath.Join(t.TempDir(), "backup.db")
	target.exec("VACUUM INTO '" + backup + "'")
	origin.exec("UPDATE t SET n = 0 WHERE n = 1")
	require.Zero(t, runIn(t, dir, job).RowsCommitted)

	content, err := os.ReadFile(backup)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(target.path, content, 0o600))
	assert.ErrorContains(t, runIn(t, dir, job).Err, "started over")
}

func TestOptionsThatWouldHaveNoEffectAreRefused(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE t (n INT); CREATE TABLE u (n INT)")
	for options, complaint := range map[string]string{
		`query = "INSERT INTO u VALUES (?)", ` + refreshAll:                                "no effect",
		`table = u, custom_sql = "DELETE FROM u"`:                                          "would never run",
		`table = u, data_save_mode = CUSTOM_PROCESSING, custom_sql = "delete from main.T"`: "main.t",
		"table = T, " + refreshAll:                                                         "main.t",
	} {
		_, err := load(t, f.source("table_path = t")+f.sink(options))
		assert.ErrorIs(t, err, engine.ErrBadJob, options)
		assert.ErrorContains(t, err, complaint, options)
	}
}
