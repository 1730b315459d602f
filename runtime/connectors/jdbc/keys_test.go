package jdbc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/engine"
)

func TestTablesThatShareATargetNeverOverwriteEachOther(t *testing.T) {
	t.Parallel()
	const tables = "CREATE TABLE eu (id INTEGER PRIMARY KEY, v TEXT); CREATE TABLE us (id INTEGER PRIMARY KEY, v TEXT);" +
		"INSERT INTO eu VALUES (1, 'eu'), (2, 'eu');"
	apart, target := newFile(t, tables+"INSERT INTO us VALUES (3, 'us')"), newFile(t, "")
	require.NoError(t, run(t, apart.source(everyTable)+target.sink("table = t")))
	assert.Equal(t, []string{"1", "2", "3"}, target.rows("t", "id"))

	clashing := newFile(t, tables+"INSERT INTO us VALUES (2, 'us')")
	err := run(t, clashing.source(everyTable)+newFile(t, "").sink("table = t"))
	assert.ErrorContains(t, err, "UNIQUE")
	assert.ErrorContains(t, err, "name that in primary_keys")

	target = newFile(t, "")
	require.NoError(t, run(t, clashing.source(everyTable)+target.sink("table = t, primary_keys = [id]")))
	assert.Equal(t, []string{"1", "2"}, target.rows("t", "id"))
}

func TestAnInheritedKeyIsTrustedOnlyWhereTheTargetKeepsItsValuesApart(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ values, column, complaint string }{
		{"('a'), ('A')", "TEXT COLLATE NOCASE PRIMARY KEY", "the collation of k"},
		{"('a'), ('a ')", "TEXT COLLATE RTRIM PRIMARY KEY", "the collation of k"},
		{"('a'), ('A')", "TEXT COLLATE NOCASE PRIMARY KEY ON CONFLICT REPLACE", "the collation of k"},
		{"('a'), ('A')", "TEXT PRIMARY KEY, UNIQUE (k COLLATE NOCASE) ON CONFLICT IGNORE", "duplicate"},
		{"('1'), ('01')", "INT PRIMARY KEY", "k"},
	} {
		origin := newFile(t, "CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t VALUES "+c.values)
		target := newFile(t, "CREATE TABLE t (k "+c.column+")")
		assert.ErrorContains(t, run(t, origin.source("table_path = t")+target.sink("")), c.complaint, c)
		assert.Empty(t, target.rows("t", "k"), c)
	}
}

func TestACopyCanBeRepeatedIntoATableThatIgnoresCase(t *testing.T) {
	t.Parallel()
	origin := newFile(t, "CREATE TABLE t (k TEXT PRIMARY KEY, v INT); INSERT INTO t VALUES ('a', 1), ('B', 1)")
	target := newFile(t, "CREATE TABLE t (k TEXT COLLATE NOCASE PRIMARY KEY, v INT)")
	job := origin.source("table_path = t") + target.sink("")
	require.NoError(t, run(t, job))
	origin.exec("UPDATE t SET v = 2")
	require.NoError(t, run(t, job))
	assert.Equal(t, []string{"'B' 2", "'a' 2"}, target.rows("t", "k", "v"))
}

func TestInsertsThatClashAreNotFoldedAmongChanges(t *testing.T) {
	t.Parallel()
	const options = "table = t, primary_keys = [id], enable_upsert = false"
	target := newFile(t, "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
	assert.ErrorContains(t, run(t, changes("INSERT 1 a", "DELETE 2 b", "INSERT 1 c")+target.sink(options)), "UNIQUE")
	require.NoError(t, run(t, changes("INSERT 1 a", "DELETE 1 a", "INSERT 1 c", "UPDATE_AFTER 1 d")+target.sink(options)))
	assert.Equal(t, []string{"1 'd'"}, target.rows("t", "id", "v"))
}

func TestTwoSinksThatWouldOverwriteEachOtherAreRefused(t *testing.T) {
	t.Parallel()
	origin, target := newFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)"), newFile(t, "")
	sink := "Jdbc { plugin_input = rows, generate_sink_sql = true, " + target.url() + " }\n"
	_, err := load(t, origin.source("table_path = t, plugin_output = rows")+"sink {\n"+sink+sink+"}")
	assert.ErrorIs(t, err, engine.ErrBadJob)
	assert.ErrorContains(t, err, "primary_keys")
}
