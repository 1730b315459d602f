package jdbc_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFilterAppliesToItsEntryAndOneBesideTheListToAll(t *testing.T) {
	t.Parallel()
	origin := newFile(t, "CREATE TABLE a AS SELECT n FROM "+numbers(4)+"; CREATE TABLE b AS SELECT * FROM a")
	target := newFile(t, "")
	require.NoError(t, run(t, origin.source(`where_condition = "where n > 1"
		table_list = [{ table_path = a, where_condition = "where n < 3 OR n = 4" }, { table_path = b }]`)+
		target.sink("")))
	assert.Equal(t, []string{"2", "4"}, target.rows("a", "n"))
	assert.Equal(t, []string{"2", "3", "4"}, target.rows("b", "n"))
}

func TestAQueryInheritsNoKey(t *testing.T) {
	t.Parallel()
	origin := newFile(t, `CREATE TABLE orders (id INTEGER PRIMARY KEY, code TEXT NOT NULL UNIQUE);
		INSERT INTO orders VALUES (1, 'a');
		CREATE TABLE lines (id INT, n INT); INSERT INTO lines VALUES (1, 1), (1, 2), (9, 3)`)
	target := newFile(t, "")
	require.NoError(t, run(t, origin.source(
		`table_path = orders, query = "SELECT orders.*, n FROM lines LEFT JOIN orders USING (id)"`)+target.sink("")))
	assert.Equal(t, []string{"1 'a' 1", "1 'a' 2", "NULL NULL 3"}, target.rows("orders", "id", "code", "n"))
}

func TestAPatternPassesOverViewsExclusionsAndTheSinksOwnTables(t *testing.T) {
	t.Parallel()
	origin := newFile(t, `CREATE TABLE a (n INT); CREATE TABLE log_1 (n INT); CREATE TABLE log_2 (n INT);
		CREATE TABLE culvert_refresh_1 (n INT); CREATE TABLE culvert_commits_v1 (n INT);
		CREATE VIEW v AS SELECT * FROM a`)
	for options, want := range map[string][]string{
		everyTable + `, exclude_tables = ["log_.*"]`: {"main.a"},

		`table_list = [{ ` + everyTable + `, exclude_tables = [main.log_1] }, { table_path = v }]
		exclude_tables = [a]`: {
			"main.log_2", "main.v",
		},
	} {
		var tables []string
		for _, split := range origin.discover(options, 1, nil).Splits {
			tables = append(tables, split.Table)
		}
		assert.ElementsMatch(t, want, tables, options)
	}
	for options, want := range map[string]string{
		everyTable + ", exclude_tables = [logs]": `"logs" matches no table`,
		"table_path = a, exclude_tables = [a]":   `"a" matches no table`,
		"table_path = v, use_regex = true":       "takes no views",
	} {
		assert.ErrorContains(t, run(t, origin.source(options)+newFile(t, "").sink("")), want)
	}
}

func TestAKeyIsReadUnderTheCollationOfItsIndex(t *testing.T) {
	t.Parallel()
	origin := newFile(t, `CREATE TABLE t (k TEXT COLLATE NOCASE NOT NULL);
		CREATE UNIQUE INDEX i ON t (k COLLATE BINARY);
		INSERT INTO t SELECT (n / 2) || substr('aA', n % 2 + 1, 1) FROM `+numbers(101))
	target := newFile(t, "CREATE TABLE t (k TEXT)")
	require.NoError(t, run(t, pace(1000, "")+origin.source("table_path = t")+target.sink("enable_upsert = false")))
	assert.Equal(t, origin.rows("t", "k"), target.rows("t", "k"))
}

func TestASinkOntoWhatIsReadIsRefusedHoweverItIsReached(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, k INT UNIQUE); CREATE VIEW v AS SELECT * FROM t")
	linked := *f
	linked.path = filepath.Join(t.TempDir(), "link.db")
	require.NoError(t, os.Symlink(f.path, linked.path))
	for _, read := range []string{"table_path = t", "table_path = v", `query = "SELECT k FROM t WHERE k > 0"`} {
		_, err := load(t, f.source(read)+linked.sink("table = T, data_save_mode = DROP_DATA"))
		assert.ErrorContains(t, err, "would erase", read)
	}
}
