package jdbc_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func pace(rowsPerSecond int, more string) string {
	return fmt.Sprintf("env { job.retry.times = 0, checkpoint.interval = 5, read_limit.rows_per_second = %d\n%s }\n",
		rowsPerSecond, more)
}

// begun starts a job slowly, and returns once it has committed more rows than the table a has.
func begun(t *testing.T, state engine.State, env, text string) *engine.Run {
	t.Helper()
	job, err := load(t, pace(200, env)+text)
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{State: state})
	require.NoError(t, err)
	t.Cleanup(func() {
		run.Cancel()
		run.Wait()
	})
	require.Eventually(t, func() bool { return run.Progress().RowsCommitted >= 15 }, time.Minute, time.Millisecond)
	return run
}

// interrupted returns the state directory of a job that was cancelled when it had begun.
func interrupted(t *testing.T, env, text string) string {
	t.Helper()
	dir := t.TempDir()
	run := begun(t, engine.State{Dir: dir}, env, text)
	run.Cancel()
	require.Equal(t, engine.Cancelled, run.Wait().Status)
	return dir
}

// twoTables has a small table a and a large one b.
func twoTables(t *testing.T) *file {
	return newFile(t, "CREATE TABLE a (id INTEGER PRIMARY KEY, v INT); CREATE TABLE b (id INTEGER PRIMARY KEY, v INT);"+
		"INSERT INTO a SELECT n, 0 FROM "+numbers(5)+"; INSERT INTO b SELECT n, 0 FROM "+numbers(2000))
}

const keylessTables = "CREATE TABLE a (id INT, v INT); CREATE TABLE b (id INT, v INT)"

func requireCopied(t *testing.T, origin, target *file) {
	t.Helper()
	for _, table := range []string{"a", "b"} {
		require.Equal(t, origin.rows(table, "id", "v"), target.rows(table, "id", "v"), table)
	}
}

func TestAResumeGoesOnOrStartsOverOrIsRefused(t *testing.T) {
	t.Parallel()
	for change, changed := range map[string]string{
		"UPDATE b SET v = 1 WHERE id > 1900; INSERT INTO b VALUES (9000, 1)": "",

		"UPDATE b SET v = 1 WHERE id IN (1, 2000)": "main.b",
		"UPDATE b SET v = NULL WHERE id = 2":       "main.b",
		"DELETE FROM b WHERE id = 3":               "main.b",
		"INSERT INTO b VALUES (-1, 0)":             "main.b",
		"INSERT INTO a VALUES (6, 0)":              "main.a",
		"UPDATE a SET v = 1; UPDATE b SET v = id":  "main.a, main.b",
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			origin := twoTables(t)
			made, refreshed, appended := newFile(t, ""), newFile(t, keylessTables), newFile(t, keylessTables)
			sinks := map[*file]string{
				made: "create_index = false", refreshed: "data_save_mode = DROP_DATA", appended: "",
			}
			dirs := map[*file]string{}
			for target, options := range sinks {
				dirs[target] = interrupted(t, "", origin.source(everyTable)+target.sink(options))
			}
			origin.exec(change)
			for target, options := range sinks {
				before := appended.rows("b", "id")
				result := runIn(t, dirs[target], pace(0, "")+origin.source(everyTable)+target.sink(options))
				if target == appended && changed != "" {
					require.ErrorIs(t, result.Err, engine.ErrBadJob)
					for _, mention := range []string{
						"rows of " + changed + " that", "--fresh", "DROP_DATA", "snapshot = false",
					} {
						assert.ErrorContains(t, result.Err, mention)
					}
					assert.Less(t, len(target.rows("b", "id")), len(before)+100, "only the pending commit is made")
					result = runIn(t, dirs[target],
						pace(0, "")+origin.source(everyTable+", snapshot = false")+target.sink(""))
					require.NoError(t, result.Err)
					assert.Len(t, target.rows("b", "id"), 2000)
					continue
				}
				require.NoError(t, result.Err, options)
				requireCopied(t, origin, target)
				assert.EqualValues(t, len(origin.rows("a", "id"))+len(origin.rows("b", "id")), result.RowsCommitted)
				if changed == "" {
					assert.Less(t, result.RowsRead, result.RowsCommitted, "it went on")
				}
			}
		})
	}
}

func TestACrashAtAnyStepOfStartingOverRepeatsNoRow(t *testing.T) {
	t.Parallel()
	for _, sink := range []string{"create_index = false", "create_index = false, data_save_mode = DROP_DATA"} {
		origin, target, disk := twoTables(t), newFile(t, ""), memfs.New()
		text := origin.source(everyTable) + target.sink(sink)
		first := begun(t, engine.State{FS: disk.Restart(), Dir: "/state"}, "", text)
		first.Cancel()
		first.Wait()
		origin.exec("UPDATE b SET v = 1")
		job, err := load(t, pace(0, "")+text)
		require.NoError(t, err)
		// Each life lasts one operation on the state longer than the one before.
		for life := int64(1); ; life++ {
			ctx, cancel := context.WithCancel(t.Context())
			fs, operations := disk.Restart(), new(atomic.Int64)
			fs.SetHook(func(memfs.Op) error {
				if operations.Add(1) == life {
					go func() {
						fs.Crash(uint64(life))
						cancel()
					}()
				}
				return nil
			})
			run, err := job.Start(ctx, engine.RunOptions{State: engine.State{FS: fs, Dir: "/state"}})
			var result engine.Result
			if err == nil {
				result = run.Wait()
			}
			if operations.Load() >= life {
				<-ctx.Done()
			}
			if cancel(); result.Status == engine.Finished {
				break
			}
			require.GreaterOrEqual(t, operations.Load(), life, "it failed by itself: %v %v", err, result.Err)
		}
		requireCopied(t, origin, target)
	}
}

func TestWritesDuringACopyAreNotSeen(t *testing.T) {
	t.Parallel()
	for _, env := range []string{"", "parallelism = 2", "shards = 2"} {
		origin, target := twoTables(t), newFile(t, "")
		origin.exec("PRAGMA journal_mode = WAL; DELETE FROM b WHERE id > 100")
		want := origin.rows("b", "id", "v")
		run := begun(t, engine.State{Dir: t.TempDir()}, env,
			origin.source(everyTable+", split.size = 20")+target.sink(""))
		origin.exec("UPDATE b SET v = 1; INSERT INTO b VALUES (101, 1)")
		require.NoError(t, run.Wait().Err, env)
		assert.Equal(t, want, target.rows("b", "id", "v"), env)
	}
}

func TestStartingOverForgetsKeyedStateAndDeadLetters(t *testing.T) {
	t.Parallel()
	origin, target, letters := twoTables(t), newFile(t, ""), t.TempDir()
	origin.exec("UPDATE a SET v = 'bad a' WHERE id = 1; UPDATE b SET v = 'bad b' WHERE id < 3")
	env := fmt.Sprintf("dead_letter { path = %q, max_rows = 3 }", letters)
	job := origin.source(everyTable) + "transform { Deduplicate { keys = [id] } }\n" +
		target.sink("create_index = false")
	dir := interrupted(t, env, job)
	origin.exec("UPDATE b SET v = 7 WHERE id = 1")
	result := runIn(t, dir, pace(0, env)+job)
	require.NoError(t, result.Err)
	origin.exec("DELETE FROM a WHERE id = 1; DELETE FROM b WHERE id = 2")
	requireCopied(t, origin, target)

	var all string
	files, err := filepath.Glob(filepath.Join(letters, "*"))
	require.NoError(t, err)
	for _, name := range files {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		all += string(content)
	}
	assert.Equal(t, []int{1, 1, 2},
		[]int{strings.Count(all, `"table":"main.a"`), strings.Count(all, `"table":"main.b"`),
			int(result.DeadLetters)})
}

func TestTablesStartOverWithThoseThatTheyAreMixedWith(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, env string
		sources   func(*file) string
	}{
		{"one destination", "", func(f *file) string { return f.source(everyTable) }},
		{"shards", "shards = 2", func(f *file) string { return f.source(everyTable) }},
		{"a union", "", func(f *file) string {
			return f.source("table_path = a, plugin_output = a }\nJdbc { " + f.url() + "table_path = b, plugin_output = b")
		}},
	} {
		origin, target := twoTables(t), newFile(t, "")
		sink := "table = merged, create_index = false, enable_upsert = false"
		if c.name == "a union" {
			sink += ", plugin_input = [a, b]"
		}
		job := c.sources(origin) + target.sink(sink)
		dir := interrupted(t, c.env, job)
		origin.exec("UPDATE b SET v = 1")
		require.NoError(t, runIn(t, dir, pace(0, c.env)+job).Err, c.name)
		assert.Equal(t, origin.rows("(SELECT * FROM a UNION ALL SELECT * FROM b)", "id", "v"),
			target.rows("merged", "id", "v"), c.name)
	}
}

func TestATableThatRejoinsIsASnapshotByItself(t *testing.T) {
	t.Parallel()
	origin, target, dir := twoTables(t), newFile(t, keylessTables), t.TempDir()
	origin.exec("UPDATE b SET v = 'bad' WHERE id = 2000")
	job := pace(0, "multi_table.failure_policy = CONTINUE_OTHER_TABLES") + origin.source(everyTable) + target.sink("")
	require.Len(t, runIn(t, dir, job).Isolated, 1)
	copied := origin.rows("a", "id", "v")
	origin.exec("UPDATE a SET v = 1; UPDATE b SET v = 1 WHERE id = 2000")

	loaded, err := load(t, job)
	require.NoError(t, err)
	run, err := loaded.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: dir}, Rejoin: true})
	require.NoError(t, err)
	require.NoError(t, run.Wait().Err)
	assert.Equal(t, copied, target.rows("a", "id", "v"))
	assert.Equal(t, origin.rows("b", "id", "v"), target.rows("b", "id", "v"))
}

func TestAStreamThatHasReadItsTablesLetsThemGoForGood(t *testing.T) {
	t.Parallel()
	origin, target, dir := twoTables(t), newFile(t, keylessTables), t.TempDir()
	origin.exec("DELETE FROM b WHERE id > 10")
	want := origin.rows("b", "id", "v")
	// The second source keeps the pipeline going.
	job := origin.source(`query = "SELECT * FROM b", plugin_output = b }
		FakeSource { plugin_output = more, row.num = 9000, schema { fields { id = bigint, v = bigint } }`) +
		target.sink("table = b, plugin_input = [b, more]")
	for range 2 {
		run := begun(t, engine.State{Dir: dir}, "job.mode = STREAMING", job)
		require.Eventually(t, func() bool {
			return run.Progress().RowsRead > 0 && len(target.rows("b WHERE v = 0", "id")) == len(want)
		}, 20*time.Second, time.Millisecond)
		origin.exec("UPDATE b SET v = v + 1") // A snapshot would keep this waiting.
		run.Savepoint()
		require.Equal(t, engine.Suspended, run.Wait().Status)
	}
	assert.Equal(t, want, target.rows("b WHERE v = 0", "id", "v"))
}

func TestASinkMayWriteTheFileThatIsBeingRead(t *testing.T) {
	t.Parallel()
	for _, sink := range []string{
		"generate_sink_sql = true, table = u", "generate_sink_sql = true, table = u, is_exactly_once = false",
		`query = "INSERT INTO u VALUES (?, ?)"`,
	} {
		f := twoTables(t)
		f.exec("CREATE TABLE u (id INT, v INT)")
		run := begun(t, engine.State{Dir: t.TempDir()}, "",
			f.source(`query = "SELECT * FROM b", partition_column = id, partition_num = 100`)+
				"sink { Jdbc { properties { busy_timeout = 3000 }, "+f.url()+sink+" } }")
		assert.Less(t, run.Progress().RowsRead, int64(2000), sink)
	}
}
