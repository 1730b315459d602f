//go:build integration

package databases_test

import (
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
)

const (
	dropData = "data_save_mode = DROP_DATA"
	recreate = "schema_save_mode = RECREATE_SCHEMA"
)

func onEachServerAndMode(t *testing.T, test func(t *testing.T, server *databases.Server, mode string)) {
	on(t, []*databases.Server{postgres, postgres18, mariadb, mysql}, func(t *testing.T, server *databases.Server) {
		for name, mode := range map[string]string{"drop": dropData, "recreate": recreate} {
			t.Run(name, func(t *testing.T) { test(t, server, mode) })
		}
	})
}

// numberedTable makes a database whose table t has the numbers from 1 to count.
func numberedTable(t *testing.T, server *databases.Server, count int) *database {
	d := newDatabase(t, server, "CREATE TABLE t (n int PRIMARY KEY, v varchar(20))")
	d.exec("INSERT INTO t SELECT n, 'some text' FROM " + d.series(count))
	return d
}

func (d *database) leftovers() []string {
	return d.rows("SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'culvert_refresh%' AND " +
		"table_schema = " + d.pick("'public'", "database()"))
}

// watch reads the size of a table until stop is called, which returns the sizes in the order seen.
func watch(d *database, table string) (stop func() []string) {
	var seen []string
	var watching sync.WaitGroup
	done := make(chan struct{})
	watching.Go(func() {
		for last := false; !last; {
			select {
			case <-done:
				last = true
			default:
			}
			size, err := d.tryRows("SELECT count(*) FROM " + table)
			if assert.NoError(d.t, err) && (len(seen) == 0 || seen[len(seen)-1] != size[0]) {
				seen = append(seen, size[0])
			}
		}
	})
	stop = sync.OnceValue(func() []string {
		close(done)
		watching.Wait()
		return seen
	})
	d.t.Cleanup(func() { stop() })
	return stop
}

// inSteps commits about ten times in 2,000 rows.
const inSteps = "env { job.retry.times = 0, checkpoint.interval = 20, read_limit.rows_per_second = 8000 }\n"

func TestAReaderSeesTheOldRowsAndThenTheNew(t *testing.T) {
	onEachServerAndMode(t, func(t *testing.T, server *databases.Server, mode string) {
		source, target := numberedTable(t, server, 2000), numberedTable(t, server, 7)
		target.exec("CREATE VIEW shown AS SELECT n FROM t")
		stop := watch(target, "shown")
		mustRun(t, inSteps+source.source("table_path = t")+target.sink(mode))
		assert.Equal(t, []string{"7", "2000"}, stop())
		assert.Empty(t, target.leftovers())
	})
}

func TestATransactionThatBeganDuringARefreshSeesNoPartOfIt(t *testing.T) {
	onEachServerAndMode(t, func(t *testing.T, server *databases.Server, mode string) {
		target := newDatabase(t, server, "CREATE TABLE t (n bigint, padding text)", "INSERT INTO t VALUES (1, '')",
			"CREATE TABLE other (n int)")
		option := map[string][]string{
			dropData: {"data_save_mode", "DROP_DATA"}, recreate: {"schema_save_mode", "RECREATE_SCHEMA"},
		}
		r := newRig(target, option[mode]...)
		committer := r.committer(1, vfs.Local())
		commit := r.prepare(committer, 10, 0, 10)
		require.NoError(t, committer.Commit(t.Context(), connector.Commit{Checkpoint: 1, Prepared: commit.Prepared[:1]}))

		reader, err := target.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		require.NoError(t, err)
		defer func() { require.NoError(t, reader.Rollback()) }()
		var size int
		require.NoError(t, reader.QueryRow("SELECT count(*) FROM other").Scan(&size))

		require.NoError(t, committer.Commit(t.Context(), commit))
		require.NoError(t, committer.(connector.Replacer).Replace(t.Context(), []int{0}))
		assert.Equal(t, "20|20", count(target))
		err = reader.QueryRow("SELECT count(*) FROM t").Scan(&size)
		if mode == recreate && !server.IsPostgres() {
			assert.ErrorContains(t, err, "Table definition has changed")
		} else if assert.NoError(t, err) {
			assert.Equal(t, map[string]int{dropData: 1, recreate: 20}[mode], size)
		}
	})
}

func TestForeignKeysSurviveARefreshOrKeepTheOldRows(t *testing.T) {
	onEachServerAndMode(t, func(t *testing.T, server *databases.Server, mode string) {
		target := numberedTable(t, server, 5)
		target.exec("CREATE TABLE child (n int, CONSTRAINT tie FOREIGN KEY (n) REFERENCES t (n) ON DELETE CASCADE)",
			"INSERT INTO child VALUES (3)")
		mustRun(t, plainEnv+numberedTable(t, server, 4).source("table_path = t")+target.sink(mode))
		mustFail(t, plainEnv+numberedTable(t, server, 2).source("table_path = t")+target.sink(mode), "tie", "old rows")
		assert.Equal(t, []string{"4"}, target.rows("SELECT count(*) FROM t"))
		assert.Equal(t, []string{"3"}, target.rows("SELECT n FROM child"))

		_, err := target.db.Exec("INSERT INTO child VALUES (5)")
		assert.ErrorContains(t, err, "tie")
		target.exec("INSERT INTO child VALUES (4)", "DELETE FROM t WHERE n = 3")
		assert.Equal(t, []string{"4"}, target.rows("SELECT n FROM child"))
	})
}

func TestAParentAndItsChildAreReplacedTogether(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		family := func(n int) *database {
			return newDatabase(t, server, "CREATE TABLE parent (n int PRIMARY KEY)",
				"CREATE TABLE child (n int, CONSTRAINT tie FOREIGN KEY (n) REFERENCES parent (n))",
				fmt.Sprintf("INSERT INTO parent VALUES (%d); INSERT INTO child VALUES (%[1]d)", n))
		}
		target := family(1)
		mustRun(t, plainEnv+family(2).everyTable()+target.sink(dropData))
		assert.Equal(t, []string{"2|2"}, target.rows("SELECT * FROM parent, child"))
		_, err := target.db.Exec("INSERT INTO child VALUES (1)")
		assert.ErrorContains(t, err, "tie")
	})
}

func TestAViewThatCannotSurviveIsNamedBeforeAnyChange(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		target := newDatabase(t, server, "CREATE TABLE t (n int, gone int)", "INSERT INTO t VALUES (1, 2)",
			"CREATE VIEW needy AS SELECT gone FROM t")
		result := runIn(t, t.TempDir(), plainEnv+numberedTable(t, server, 3).source("table_path = t")+target.sink(recreate))
		require.ErrorIs(t, result.Err, engine.ErrBadJob)
		assert.ErrorContains(t, result.Err, "needy")
		assert.Zero(t, result.RowsCommitted)
		assert.Equal(t, []string{"2"}, target.rows("SELECT * FROM needy"))
		assert.Empty(t, target.leftovers())
	})
}

func TestARefreshFiresTheTablesTriggers(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		target := newDatabase(t, server, "CREATE TABLE t (n int PRIMARY KEY, v varchar(20), twice int NOT NULL)")
		target.exec(target.pick(`CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN new.twice = 2 * new.n; RETURN new; END';
			CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill()`,
			"CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW SET new.twice = 2 * new.n"),
			"INSERT INTO t VALUES (9, '', 0)")
		mustRun(t, plainEnv+numberedTable(t, server, 2).source("table_path = t")+target.sink(dropData))
		assert.Equal(t, []string{"2", "4"}, target.rows("SELECT twice FROM t"))
	})
}

func (d *database) schema() string { return d.dump("--schema-only", "--exclude-table=culvert_*") }

// dump returns the output of PostgreSQL's own tool.
func (d *database) dump(options ...string) string {
	psql := d.server.Client(d.t.Context(), d.name, "")
	dump := exec.Command(filepath.Join(filepath.Dir(psql.Path), "pg_dump"), append(options,
		"--host=127.0.0.1", fmt.Sprint("--port=", d.server.Port), "--username="+databases.User, d.name)...)
	dump.Env = psql.Env
	output, err := dump.CombinedOutput()
	require.NoError(d.t, err, "%s", output)
	return randomKeys.ReplaceAllString(string(output), "")
}

var randomKeys = regexp.MustCompile(`(?m)^\\(un)?restrict .*`)

const furnished = `CREATE ROLE %[1]s_owner; CREATE ROLE %[1]s_reader; GRANT CREATE ON SCHEMA public TO %[1]s_owner;
CREATE TABLE t (n int CONSTRAINT "the key" PRIMARY KEY, v varchar(20) CHECK (v <> ''), s serial,
	i bigint GENERATED ALWAYS AS IDENTITY, g int GENERATED ALWAYS AS (n + 1) STORED) WITH (fillfactor = 70);
CREATE INDEX by_text ON t (lower(v)) WHERE n > 0; COMMENT ON TABLE t IS 'it''s ours'; COMMENT ON COLUMN t.v IS 'text';
CREATE VIEW shown WITH (security_barrier) AS SELECT n FROM t; CREATE VIEW outer_view AS SELECT * FROM shown;
CREATE TABLE child (n int CONSTRAINT tie REFERENCES t DEFERRABLE); COMMENT ON CONSTRAINT tie ON child IS 'tied';
ALTER TABLE t OWNER TO %[1]s_owner, ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t TO %[1]s_reader USING (n < 3);
GRANT SELECT ON t, shown TO %[1]s_reader WITH GRANT OPTION; GRANT UPDATE (v) ON t TO PUBLIC;
GRANT USAGE ON t_s_seq, t_i_seq TO %[1]s_reader; INSERT INTO t (n) VALUES (100), (200);
ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO PUBLIC;`

func TestARefreshLeavesPostgreSQLsSchemaAsItWas(t *testing.T) {
	on(t, []*databases.Server{postgres, postgres18}, func(t *testing.T, server *databases.Server) {
		for extra, swapped := range map[string]bool{
			"": true, "CREATE MATERIALIZED VIEW kept AS SELECT n FROM t": false, "CREATE PUBLICATION p FOR TABLE t": false,
		} {
			target := newDatabase(t, server)
			target.exec(fmt.Sprintf(furnished, target.name) + extra)
			const identity = "SELECT 't'::regclass::oid"
			before, id := target.schema(), target.rows(identity)
			mustRun(t, plainEnv+numberedTable(t, server, 3).source("table_path = t")+target.sink(dropData))
			assert.Equal(t, before, target.schema(), extra)
			assert.Equal(t, swapped, id[0] != target.rows(identity)[0], extra)
			assert.Equal(t, []string{"3|3|true|true"}, target.rows("SELECT count(*), max(n), min(s) > 2, min(i) > 2 FROM t"))
		}
	})
}

func TestATableThatIsMadeAnewKeepsItsGrantsAndPolicies(t *testing.T) {
	target := newDatabase(t, postgres)
	target.exec(fmt.Sprintf(furnished, target.name))
	source := newDatabase(t, postgres, "CREATE TABLE t (n int PRIMARY KEY, v text, s serial, added date)",
		"INSERT INTO t (n) VALUES (1), (2), (3)")
	const rights = `SELECT relname, relowner::regrole, relacl, relrowsecurity FROM pg_class
		WHERE relname IN ('t', 't_s_seq', 'shown', 'the key')`
	before := target.rows(rights)
	mustRun(t, plainEnv+source.source("table_path = t")+target.sink(recreate))
	assert.Equal(t, before, target.rows(rights))
	assert.Equal(t, []string{"3"}, target.rows("SELECT count(*) FROM outer_view JOIN t USING (n) WHERE added IS NULL"))
	assert.Equal(t, []string{"few|(n < 3)"}, target.rows("SELECT policyname, qual FROM pg_policies WHERE tablename = 't'"))
}

func TestAPartitionedTableIsRefreshed(t *testing.T) {
	target := newDatabase(t, postgres, `CREATE TABLE t (n int PRIMARY KEY, v text) PARTITION BY RANGE (n);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3); CREATE TABLE high PARTITION OF t DEFAULT;
		CREATE TABLE child (n int REFERENCES t ON DELETE CASCADE); INSERT INTO t VALUES (1), (9); INSERT INTO child VALUES (1)`)
	mustRun(t, plainEnv+numberedTable(t, postgres, 3).source("table_path = t")+target.sink(dropData))
	assert.Equal(t, []string{"high|3", "low|1", "low|2"}, target.rows("SELECT tableoid::regclass, n FROM t"))
	mustRun(t, plainEnv+numberedTable(t, postgres, 1).source("table_path = t")+target.sink("table = low, "+dropData))
	assert.Equal(t, []string{"1", "3"}, target.rows("SELECT n FROM t"))
	assert.Equal(t, []string{"1"}, target.rows("SELECT n FROM child"))
}

func TestAFormerOwnerCanNeitherEmptyNorReplaceItsSuccessorsTable(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		for _, options := range [][]string{
			{"data_save_mode", "DROP_DATA"}, {"schema_save_mode", "RECREATE_SCHEMA"},
			{"data_save_mode", "DROP_DATA", "atomic_refresh", "false"},
			{"data_save_mode", "CUSTOM_PROCESSING", "custom_sql", "TRUNCATE TABLE t"},
		} {
			d := newDatabase(t, server, "CREATE TABLE t (n bigint, padding text)")
			r := newRig(d, append(options, "is_exactly_once", "false")...)
			zombie := r.committer(1, vfs.Local())
			require.NoError(t, zombie.SetUp(t.Context(), []int{0}))

			successor := r.committer(2, vfs.Local())
			require.NoError(t, successor.SetUp(t.Context(), []int{0}))
			d.exec("INSERT INTO t VALUES (1, '')")
			assert.ErrorIs(t, zombie.SetUp(t.Context(), []int{0}), connector.ErrFenced, options)
			if len(options) == 2 {
				assert.ErrorIs(t, zombie.(connector.Replacer).Replace(t.Context(), []int{0}), connector.ErrFenced)
			}
			assert.Equal(t, "1|1", count(d), options)
		}
	})
}

func TestAReplacementThatBrokeOffAfterItsRenameIsCompleted(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server, "CREATE TABLE t (n bigint, padding text)")
		r := newRig(d, "data_save_mode", "DROP_DATA")
		committer := r.committer(1, vfs.Local())
		require.NoError(t, committer.Commit(t.Context(), r.prepare(committer, 10, 0)))
		d.exec(fmt.Sprintf("RENAME TABLE t TO %s_old, %[1]s TO t", d.leftovers()[0]))
		for epoch := range uint64(2) {
			require.NoError(t, r.committer(2+epoch, vfs.Local()).(connector.Replacer).Replace(t.Context(), []int{0}))
			assert.Equal(t, "10|10", count(d))
			assert.Empty(t, d.leftovers())
		}
	})
}
