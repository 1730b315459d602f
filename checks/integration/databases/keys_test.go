//go:build integration

package databases_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
)

func TestTablesOfOneNameInTwoSchemasStayApartOrClash(t *testing.T) {
	origin := newDatabase(t, postgres, `CREATE SCHEMA eu; CREATE SCHEMA us;
		CREATE TABLE eu.customers (id int PRIMARY KEY); INSERT INTO eu.customers VALUES (1), (2), (3);
		CREATE TABLE us.customers (id int PRIMARY KEY); INSERT INTO us.customers VALUES (1), (2)`)
	target := newDatabase(t, postgres)
	both := plainEnv + origin.source("table_list = [{ table_path = eu.customers }, { table_path = us.customers }]")
	_, err := load(t, both+target.sink(""))
	require.ErrorIs(t, err, engine.ErrBadJob)
	assert.ErrorContains(t, err, `schema = "${schema_name}"`)

	mustRun(t, both+target.sink(`schema = "${schema_name}"`))
	assert.Len(t, target.rows("SELECT * FROM eu.customers UNION ALL SELECT * FROM us.customers"), 5)

	mustFail(t, both+target.sink("table = merged"), "duplicate key", "primary_keys")
	read := func(schema string) string {
		return fmt.Sprintf("Jdbc { %s, table_path = %s.customers, plugin_output = %[2]s }\n",
			postgres.Options(origin.name), schema)
	}
	union := plainEnv + "source {\n" + read("eu") + read("us") + "}\n"
	mustFail(t, union+target.sink("table = united, plugin_input = [eu, us]"), "duplicate key")
	mustRun(t, union+target.sink("table = keyless, create_index = false, plugin_input = [eu, us]"))
	assert.Len(t, target.rows("SELECT * FROM keyless"), 5)
}

func TestAKeyThatATransformHasChangedReplacesNothing(t *testing.T) {
	origin := newDatabase(t, postgres, "CREATE TABLE t (code text PRIMARY KEY); INSERT INTO t VALUES ('a'), ('A')")
	target := newDatabase(t, postgres, "CREATE TABLE t (code text PRIMARY KEY)")
	mustFail(t, plainEnv+origin.source("table_path = t")+
		`transform { Sql { query = "SELECT upper(code) AS code FROM t" } }`+"\n"+target.sink(""), "duplicate key")
}

func TestKeysThatOnlyTheTargetsCollationEquatesDoNotMerge(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		origin := newDatabase(t, postgres, "CREATE TABLE t (k text PRIMARY KEY, v int); INSERT INTO t VALUES ('a', 1)")
		target := newDatabase(t, server)
		target.exec(target.pick("CREATE EXTENSION citext; CREATE TABLE t (k citext PRIMARY KEY, v int)",
			"CREATE TABLE t (k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v int)"))
		job := plainEnv + origin.source("table_path = t")
		mustRun(t, job+target.sink(""))
		origin.exec("UPDATE t SET v = 2")
		mustRun(t, job+target.sink(""))
		for _, twin := range strings.Split(target.pick("A", "A,á,a "), ",") {
			origin.exec("DELETE FROM t WHERE k <> 'a'; INSERT INTO t VALUES ('" + twin + "', 3)")
			mustFail(t, job+target.sink(""), "collation", target.pick("citext", "utf8mb4_general_ci"))
			assert.Equal(t, []string{"a|2"}, target.rows("SELECT * FROM t"))
		}
	})
}

func TestAnotherUniqueKeyOfMySQLMakesABadRow(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		origin := newDatabase(t, postgres, "CREATE TABLE t (id int PRIMARY KEY, code text, qty int)",
			"INSERT INTO t VALUES (1, 'x', 10), (2, 'x', 20)")
		for _, options := range []string{"", "primary_keys = [id]"} {
			target := newDatabase(t, server, "CREATE TABLE t (id int PRIMARY KEY, code varchar(9) UNIQUE, qty int)")
			job := origin.source("table_path = t") + target.sink(options)
			mustFail(t, plainEnv+job, "unique key on code", "(id) = (1)")
			result := mustRun(t, fmt.Sprintf("env { job.retry.times = 0, dead_letter { path = %q } }\n", t.TempDir())+job)
			assert.EqualValues(t, 1, result.DeadLetters)
			assert.Equal(t, []string{"1|x|10"}, target.rows("SELECT * FROM t"))
		}
	})
}

func TestAnUpsertOnADeferrableKey(t *testing.T) {
	for _, extra := range []string{"", ", span interval"} { // An interval is sent as text.
		columns := "CREATE TABLE t (k varchar(5), n int, v int" + extra + ", PRIMARY KEY (k, n)"
		origin := newDatabase(t, postgres, columns+")", "INSERT INTO t VALUES ('a', 1, 1), ('b', 1, 1)")
		target := newDatabase(t, postgres, columns+" DEFERRABLE INITIALLY DEFERRED)",
			"INSERT INTO t VALUES ('a', 1, 0), ('c', 1, 0)")
		mustRun(t, plainEnv+origin.source("table_path = t")+target.sink(""))
		assert.Equal(t, []string{"a|1", "b|1", "c|0"}, target.rows("SELECT k, v FROM t"))
	}
}

func TestACommitNoticesThatTheOneBeforeIsGone(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server)
		r := newRig(d)
		committer := r.committer(1, vfs.Local())
		commit := r.prepare(committer, 10, 0)
		require.NoError(t, committer.Commit(t.Context(), commit))
		auditor, second := committer.(connector.Auditor), []connector.Published{{Checkpoint: 2}}
		require.NoError(t, auditor.Audit(t.Context(), []connector.Published{{Checkpoint: 1}}))
		require.ErrorIs(t, auditor.Audit(t.Context(), second), connector.ErrTargetBehind)

		// As after a failover between the audit and the commit.
		commit = r.prepare(committer, 10, 10)
		commit.Prepared[0].Checkpoint, commit.Prepared[0].Follows = 3, 2
		require.ErrorIs(t, committer.Commit(t.Context(), commit), connector.ErrTargetBehind)
		assert.Equal(t, "10|10", count(d))
		commit.Prepared[0].Follows = 1
		for range 2 {
			require.NoError(t, committer.Commit(t.Context(), commit))
			assert.Equal(t, "20|20", count(d))
		}
	})
}
