package jdbc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// changes makes a source of rows written as "KIND id value".
func changes(rows ...string) string {
	var list []string
	for _, r := range rows {
		parts := strings.Fields(r)
		list = append(list, fmt.Sprintf("{ kind = %s, fields = [%s, %s] }", parts[0], parts[1], parts[2]))
	}
	return "source { FakeSource { schema { fields { id = int, v = string } }, rows = [" +
		strings.Join(list, ", ") + "] } }\n"
}

func TestSaveModes(t *testing.T) {
	t.Parallel()
	const filled = "CREATE TABLE t (id INT, v TEXT DEFAULT 'kept'); INSERT INTO t (id) VALUES (1), (2)"
	for _, c := range []struct {
		existing, options, failure string
		want                       []string
	}{
		{existing: "", want: []string{"9"}},
		{existing: filled, want: []string{"1", "2", "9"}},
		{existing: filled, options: "data_save_mode = DROP_DATA", want: []string{"9"}},
		{existing: "CREATE TABLE t (other)", options: "schema_save_mode = RECREATE_SCHEMA", want: []string{"9"}},
		{existing: filled, options: `data_save_mode = CUSTOM_PROCESSING, custom_sql = "DELETE FROM t WHERE id = 1"`,
			want: []string{"2", "9"}},
		{existing: filled, options: "data_save_mode = ERROR_WHEN_DATA_EXISTS", failure: "the table has rows"},
		{options: "schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST", failure: "ERROR_WHEN_SCHEMA_NOT_EXIST"},
		{options: "schema_save_mode = IGNORE", failure: "does not exist"},
		{existing: "CREATE TABLE t (id INT)", failure: `no column "v"`},
	} {
		target := newFile(t, c.existing)
		err := run(t, changes("INSERT 9 new")+target.sink("table = t, "+c.options))
		if c.failure != "" {
			assert.ErrorContains(t, err, c.failure, c.options)
			continue
		}
		require.NoError(t, err, c.options)
		assert.Equal(t, c.want, target.rows("t", "id"), c.options)
	}
}

func TestSaveModesAfterAFailureBeforeTheFirstCheckpoint(t *testing.T) {
	t.Parallel()
	const logged = `data_save_mode = CUSTOM_PROCESSING, custom_sql = "INSERT INTO t (id) VALUES (0)"`
	const repair = "DROP TRIGGER picky"
	for _, c := range []struct {
		options, repair string
		want            []string
	}{
		{"data_save_mode = ERROR_WHEN_DATA_EXISTS", repair, []string{"1", "1", "2"}},
		{"data_save_mode = DROP_DATA, atomic_refresh = false", repair, []string{"1", "2"}},
		{logged, repair, []string{"0", "1", "1", "2"}},
		{logged, "DROP TABLE t", []string{"0", "1", "2"}},
	} {
		origin := newFile(t, "CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2)")
		target := newFile(t, `CREATE TABLE t (id INT);
			CREATE TRIGGER picky BEFORE INSERT ON t WHEN new.id = 2 BEGIN SELECT raise(ABORT, 'no twos'); END`)
		// At this rate each batch has one row.
		job := "env { job.retry.times = 0, checkpoint.interval = 3600000, read_limit.rows_per_second = 20 }\n" +
			origin.source("table_path = t") + target.sink("is_exactly_once = false, batch_size = 1, "+c.options)
		dir := t.TempDir()
		require.ErrorContains(t, runIn(t, dir, job).Err, "no twos", c.options)
		require.Contains(t, target.rows("t", "id"), "1")
		target.exec(c.repair)
		require.NoError(t, runIn(t, dir, job).Err, c.options)
		assert.Equal(t, c.want, target.rows("t", "id"), c.options)
	}
}

func TestSQLiteChecksForeignKeysOnlyIfAsked(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE t (id INT REFERENCES parent, v TEXT)")
	err := run(t, changes("INSERT 9 orphan")+f.sink("table = t, properties { foreign_keys = ON }"))
	require.ErrorContains(t, err, "FOREIGN KEY")
	require.NoError(t, run(t, changes("INSERT 9 orphan")+f.sink("table = t")))
}

func TestChangesAreAppliedByKey(t *testing.T) {
	t.Parallel()
	source := changes("UPDATE_BEFORE 1 a", "UPDATE_AFTER 2 a", "DELETE 3 c", "INSERT 3 again", "INSERT 4 d",
		"DELETE 4 d", "UPDATE_BEFORE 5 e", "UPDATE_AFTER 5 changed", "INSERT null x", "INSERT null y")
	for key, mine := range map[string]string{"UNIQUE": "'mine'", "": "NULL"} {
		target := newFile(t, "CREATE TABLE t (id INT "+key+", v TEXT, extra TEXT);"+
			"INSERT INTO t VALUES (1, 'a', NULL), (3, 'c', NULL), (5, 'e', 'mine')")
		require.NoError(t, run(t, source+target.sink("table = t, primary_keys = [id]")))
		assert.Equal(t,
			[]string{"2 'a' NULL", "3 'again' NULL", "5 'changed' " + mine, "NULL 'x' NULL", "NULL 'y' NULL"},
			target.rows("t", "id", "v", "extra"))
	}
}

func TestWithoutUpsertsAKeyThatIsTakenIsRefused(t *testing.T) {
	t.Parallel()
	target := newFile(t, "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'old')")
	err := run(t, changes("INSERT 2 b", "INSERT 1 a")+
		target.sink("table = t, primary_keys = [id], enable_upsert = false"))
	assert.ErrorContains(t, err, "UNIQUE")
	assert.Equal(t, []string{"'old'"}, target.rows("t", "v"))
}

func TestADeleteNeedsAKeyUnlessAStatementTakesIt(t *testing.T) {
	t.Parallel()
	target := newFile(t, "CREATE TABLE t (id INT, v TEXT)")
	assert.ErrorContains(t, run(t, changes("DELETE 1 a")+target.sink("table = t")), "set primary_keys")
	require.NoError(t, run(t, changes("DELETE 1 a")+
		target.sink(`query = "INSERT INTO t VALUES (:id + 1, :v || ':v?')"`)))
	assert.Equal(t, []string{"2 'a:v?'"}, target.rows("t", "id", "v"))
}

func TestNamesAndKeysOfANewTable(t *testing.T) {
	t.Parallel()
	origin := newFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
	for options, want := range map[string][]string{
		`field_ide = UPPERCASE, tablePrefix = "x_"`:                             {"'X_T' 'ID' 1", "'X_T' 'V' 0"},
		`table = "s.${table_name}_2", create_index = false`:                     {"'t_2' 'id' 0", "'t_2' 'v' 0"},
		`multi_table_config { primary_keys { "t.*" = [v, "${primary_key}"] } }`: {"'t' 'id' 2", "'t' 'v' 1"},
	} {
		target := newFile(t, "")
		require.NoError(t, run(t, origin.source("table_path = t")+target.sink(options)))
		assert.Equal(t, want, target.rows("pragma_table_list l, pragma_table_info(l.name) c "+
			"WHERE l.name NOT LIKE 'sqlite%' AND l.name NOT LIKE 'culvert%'", "l.name", "c.name", "c.pk"))
	}
}

func TestShardsRefuseAKeyUnlessItIsDeclaredPartitioned(t *testing.T) {
	t.Parallel()
	const partitioned = "transform { Deduplicate { keys = [id], partitioned_by_key = true } }\n"
	for _, c := range []struct {
		transform, key string
		refused        bool
	}{
		{"", "", false}, {"", "id", true},
		{partitioned, "id", false}, {partitioned, "v, id", false}, {partitioned, "v", true},
	} {
		_, err := load(t, "env { shards = 2 }\n"+changes("INSERT 1 a")+c.transform+
			newFile(t, "").sink("table = t, primary_keys = ["+c.key+"]"))
		if c.refused {
			assert.ErrorContains(t, err, "an older row of a key", c)
		} else {
			assert.NoError(t, err, c)
		}
	}
}

func TestWhatSQLiteWouldChangeIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"decimal(30, 20)", "1.00000000000000000001", "lose digits"}, {"double", "NaN", "NaN"},
	} {
		fields := fmt.Sprintf("schema { fields { v = %q } }, rows = [{ kind = INSERT, fields = [%q] }]", c[0], c[1])
		target := newFile(t, "CREATE TABLE t (v NUMERIC)")
		err := run(t, "source { FakeSource { "+fields+" } }\n"+target.sink("table = t"))
		assert.ErrorContains(t, err, c[2])
		assert.ErrorContains(t, err, `column "v"`)
	}
}

func TestARefusedTableIsReadAgainAndASharedTargetIsEmptiedOnce(t *testing.T) {
	t.Parallel()
	origin := newFile(t, "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT -2 AS n")
	target := newFile(t, "CREATE TABLE t (n INT CHECK (n > 0)); INSERT INTO t VALUES (99)")
	dir, job := t.TempDir(), "env { multi_table.failure_policy = CONTINUE_OTHER_TABLES, job.retry.times = 0 }\n"+
		origin.source(everyTable)+target.sink("table = t, data_save_mode = DROP_DATA")
	result := runIn(t, dir, job)
	require.Len(t, result.Isolated, 1)
	assert.Equal(t, "main.b", result.Isolated[0].Table)
	assert.Equal(t, []string{"99"}, target.rows("t", "n"), "the old rows stay until all the new ones are there")

	origin.exec("UPDATE b SET n = 2; CREATE TABLE added AS SELECT 3 AS n")
	require.NoError(t, runIn(t, dir, job).Err)
	assert.Equal(t, []string{"1", "2", "3"}, target.rows("t", "n"))
}

func TestASharedTargetKeepsTheRowsOfATableThatIsAbsent(t *testing.T) {
	t.Parallel()
	for _, options := range []string{
		"data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA", "data_save_mode = ERROR_WHEN_DATA_EXISTS",
		"data_save_mode = DROP_DATA, is_exactly_once = false", "data_save_mode = DROP_DATA, atomic_refresh = false",
	} {
		origin, target, dir := newFile(t, "CREATE TABLE a AS SELECT 1 AS n"), newFile(t, ""), t.TempDir()
		job := "env { multi_table.failure_policy = CONTINUE_OTHER_TABLES, job.retry.times = 0 }\n" +
			origin.source("table_list = [{ table_path = a }, { table_path = b }]") + target.sink("table = t, "+options)
		require.Len(t, runIn(t, dir, job).Isolated, 1)

		origin.exec("DROP TABLE a; CREATE TABLE b AS SELECT 2 AS n")
		require.Error(t, runIn(t, dir, job).Err)
		origin.exec("CREATE TABLE a AS SELECT 1 AS n")
		require.NoError(t, runIn(t, dir, job).Err)
		assert.Equal(t, []string{"1", "2"}, target.rows("t", "n"), options)
	}
}

func TestDeadLettersAreTakenBackWhenTheirRowsAreReadAgain(t *testing.T) {
	t.Parallel()
	origin := newFile(t, "CREATE TABLE t AS SELECT n FROM "+numbers(5000))
	target := newFile(t, "CREATE TABLE t (n INT CHECK (n NOT IN (7, 4500, 4501)))")
	dir, letters := t.TempDir(), t.TempDir()
	job := func(most int) string {
		// However slow the machine, all rows share one checkpoint.
		return fmt.Sprintf(`env { job.retry.times = 0, checkpoint.interval = 3600000
			dead_letter { path = %q, max_rows = %d } }`+"\n", letters, most) +
			origin.source("table_path = t") + target.sink("")
	}
	lines := func() (text string) {
		names, err := filepath.Glob(filepath.Join(letters, "*.jsonl"))
		require.NoError(t, err)
		for _, name := range names {
			content, err := os.ReadFile(name)
			require.NoError(t, err)
			text += string(content)
		}
		return text
	}
	require.ErrorContains(t, runIn(t, dir, job(2)).Err, "max_rows")
	assert.Empty(t, lines())
	assert.Empty(t, target.rows("t", "n"))

	require.NoError(t, runIn(t, dir, job(3)).Err)
	assert.Equal(t, 3, strings.Count(lines(), "CHECK constraint failed"))
	assert.Equal(t, origin.rows("t WHERE n NOT IN (7, 4500, 4501)", "n"), target.rows("t", "n"))
}

func TestSQLiteIsNotGivenWhatItsColumnCouldNotGiveBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ from, to, fits, misfit, complaint string }{
		{`"decimal(9, 3)"`, "DECIMAL(5, 1)", "1.200", "1.234", "more than the column's 1 digits"},
		{"timestamp", "DATE", "2024-02-29 00:00:00", "2024-02-29 10:30:00", "has a time of day"},
	} {
		target := newFile(t, "CREATE TABLE t (v "+c.to+")")
		write := func(value string) error {
			return run(t, fmt.Sprintf("source { FakeSource { schema { fields { v = %s } }\n"+
				"rows = [{ kind = INSERT, fields = [%q] }] } }\n", c.from, value)+target.sink("table = t"))
		}
		require.NoError(t, write(c.fits))
		assert.ErrorContains(t, write(c.misfit), c.complaint)
		assert.NoError(t, run(t, target.source("table_path = t")+newFile(t, "").sink("")), "it can be read back")
	}
}
