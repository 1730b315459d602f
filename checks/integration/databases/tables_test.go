//go:build integration

package databases_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/engine"
)

const continueEnv = `env { parallelism = 2, multi_table.failure_policy = CONTINUE_OTHER_TABLES
	job.retry.times = 1, job.retry.interval.seconds = 0 }` + "\n"

type summary struct {
	RowsRead int `json:"rows_read"`
	Isolated []struct{ Table, Phase, Cause string }
	Notes    []string
}

func summaryOf(t *testing.T, p *process) (s summary) {
	require.NoError(t, json.Unmarshal(p.stdout.Bytes(), &s), "%s%s", &p.stdout, &p.stderr)
	return s
}

// connections counts those to a database, other than the test's own.
func (d *database) connections() int {
	rows := d.rows(d.pick(
		"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'culvert%'",
		"SELECT count(*) FROM information_schema.PROCESSLIST WHERE db = database() AND id <> connection_id()"))
	n, err := strconv.Atoi(rows[0])
	require.NoError(d.t, err)
	return n
}

func TestOneBrokenTableOfTwoHundredIsCopiedAfterItsRepair(t *testing.T) {
	const tables, rows, broken = 200, 25, 117
	origin := newDatabase(t, postgres)
	for i := range tables {
		origin.exec(fmt.Sprintf("CREATE TABLE t%d AS SELECT n, %[1]d AS owner FROM generate_series(1, %d) n", i, rows))
	}
	onEachDialect(t, func(t *testing.T, server *databases.Server) {
		target := newDatabase(t, server,
			fmt.Sprintf("CREATE TABLE t%d (n int, owner int, CONSTRAINT small CHECK (n < 20))", broken))
		dir := writeJob(t, continueEnv+origin.everyTable()+target.sink("multi_table_sink_replica = 2"))

		first, most := startProcess(t, dir, "--json"), 0
		for ; !first.hasExited(); time.Sleep(20 * time.Millisecond) {
			most = max(most, target.connections())
		}
		first.requireExit(t, 1)
		assert.Positive(t, most)
		assert.LessOrEqual(t, most, 2*4, "each of the four queues may have a writer's connection and a committer's")
		isolated := summaryOf(t, first).Isolated
		require.Len(t, isolated, 1)
		assert.Equal(t, fmt.Sprintf("%s.public.t%d", origin.name, broken), isolated[0].Table)
		assert.Equal(t, "commit", isolated[0].Phase)
		assert.Contains(t, isolated[0].Cause, "small")
		requireCopied := func(except int) {
			for i := range tables {
				if query := fmt.Sprintf("SELECT * FROM t%d", i); i == except {
					require.Empty(t, target.rows(query))
				} else {
					require.Equal(t, origin.rows(query), target.rows(query))
				}
			}
		}
		requireCopied(broken)
		requireNoPassword(t, dir, first)

		target.exec(fmt.Sprintf("ALTER TABLE t%d DROP CONSTRAINT small", broken))
		second := startProcess(t, dir, "--json")
		second.requireExit(t, 0)
		assert.Equal(t, rows, summaryOf(t, second).RowsRead)
		requireCopied(-1)
		require.Eventually(t, func() bool { return target.connections() == 0 }, time.Minute, 20*time.Millisecond)
	})
}

func requireNoPassword(t *testing.T, dir string, p *process) {
	require.NotContains(t, p.stdout.String()+p.stderr.String(), databases.Password)
	err := filepath.WalkDir(filepath.Join(dir, "state"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		require.NotContains(t, string(content), databases.Password, path)
		return err
	})
	require.NoError(t, err)
}

func TestTablesThatFailInEachPhaseLeaveTheOthersAlone(t *testing.T) {
	origin := newDatabase(t, postgres, `
		CREATE TABLE healthy AS SELECT 1 AS n; CREATE TABLE unfit AS SELECT 1 AS n;
		CREATE TABLE large AS SELECT 99999 AS n; CREATE TABLE infinite AS SELECT 'infinity'::date AS n;
		CREATE TABLE divisor AS SELECT 0 AS n; CREATE VIEW unreadable AS SELECT 1 / n AS n FROM divisor`)
	target := newDatabase(t, postgres, "CREATE TABLE unfit (other int); CREATE TABLE large (n smallint)")
	dir, job := t.TempDir(), continueEnv+origin.source(`table_list = [{ table_path = absent }, { table_path = healthy },
		{ table_path = unfit }, { table_path = large }, { table_path = infinite }, { table_path = unreadable }]`)+
		target.sink("")

	phases := map[string]string{}
	for _, table := range runIn(t, dir, job).Isolated {
		phases[filepath.Ext(table.Table)] = string(table.Phase)
	}
	require.Equal(t, map[string]string{
		".absent": "discovery", ".unfit": "set-up", ".large": "write", ".infinite": "read", ".unreadable": "read",
	}, phases)
	require.Equal(t, []string{"1"}, target.rows("SELECT * FROM healthy"))

	origin.exec("CREATE TABLE absent AS SELECT 1 AS n; UPDATE infinite SET n = '2024-01-01'; UPDATE divisor SET n = 1")
	target.exec("ALTER TABLE unfit RENAME other TO n; ALTER TABLE large ALTER n TYPE int")
	require.NoError(t, runIn(t, dir, job).Err)
	for _, table := range []string{"absent", "healthy", "unfit", "large", "infinite", "unreadable"} {
		assert.Equal(t, origin.rows("SELECT * FROM "+table), target.rows("SELECT * FROM "+table), table)
	}
}

func TestAMissingDatabaseIsMadeAndTheSummaryListsWhatWasLeftBehind(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		origin := newDatabase(t, server, `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
			CREATE TABLE "a/b:c.d" (id int, "from ""x""" int, CONSTRAINT link FOREIGN KEY (id) REFERENCES parent (id));
			INSERT INTO "a/b:c.d" VALUES (1, 2)`)
		result := mustRun(t, plainEnv+origin.everyTable()+
			origin.sink(`database = "${database_name}_new", table = "fresh.${table_name}"`))
		require.Len(t, result.Notes, 1)
		assert.Contains(t, result.Notes[0], "a/b:c.d: foreign key link")

		db, err := server.Open(origin.name + "_new")
		require.NoError(t, err)
		defer db.Close()
		made := &database{t: t, server: server, db: db}
		assert.Equal(t, []string{"1|2"}, made.rows(`SELECT id, "from ""x""" FROM `+made.pick("fresh.", "")+`"a/b:c.d"`))
	})
}

func TestASequenceGoesOnOrElseIsListed(t *testing.T) {
	fromPostgres := newDatabase(t, postgres,
		"CREATE TABLE t (id serial PRIMARY KEY, extra serial); INSERT INTO t DEFAULT VALUES")
	target := newDatabase(t, mariadb)
	sqlite := fmt.Sprintf("sink { Jdbc { url = %q, generate_sink_sql = true } }", "jdbc:sqlite:"+t.TempDir()+"/t.db")
	for _, sink := range []string{target.sink(""), sqlite} {
		notes := mustRun(t, plainEnv+fromPostgres.everyTable()+sink).Notes
		require.Len(t, notes, 1)
		assert.Regexp(t, `\.t: the sequence of column extra$`, notes[0])
	}
	target.exec("INSERT INTO t (extra) VALUES (0)")
	assert.Equal(t, []string{"1", "2"}, target.rows("SELECT id FROM t"))
	assert.Empty(t, mustRun(t, plainEnv+fromPostgres.everyTable()+newDatabase(t, postgres).sink("")).Notes)

	// PostgreSQL has no integer that wide.
	fromMariaDB := newDatabase(t, mariadb, "CREATE TABLE t (id bigint unsigned AUTO_INCREMENT PRIMARY KEY)")
	notes := mustRun(t, plainEnv+fromMariaDB.everyTable()+newDatabase(t, postgres).sink("")).Notes
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "the sequence of column id")
}

func TestExactlyOnceNeedsTheMarkerTable(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		target := newDatabase(t, server, "CREATE TABLE t (n int)")
		user := "writer_" + target.name
		target.exec(fmt.Sprintf(target.pick(
			"CREATE USER %s PASSWORD 'pw'; REVOKE CREATE ON SCHEMA public FROM PUBLIC",
			"CREATE USER %s IDENTIFIED BY 'pw'"), user), "GRANT SELECT, INSERT ON t TO "+user)
		job := func(options string) string {
			return plainEnv + "source { FakeSource { row.num = 3, schema { fields { n = int } } } }\n" +
				target.sink("table = t, username = "+user+", password = pw, "+options)
		}
		for _, options := range []string{"", "is_exactly_once = true"} {
			_, err := load(t, job(options))
			require.ErrorIs(t, err, engine.ErrBadJob)
			require.ErrorContains(t, err, "is_exactly_once = false")
			require.ErrorContains(t, err, "CREATE TABLE IF NOT EXISTS")
		}
		mustRun(t, job("is_exactly_once = false"))
		assert.Len(t, target.rows("SELECT * FROM t"), 3)

		manual, err := os.ReadFile("../../../docs/databases.md")
		require.NoError(t, err)
		target.exec(regexp.MustCompile("CREATE TABLE culvert_[^`]+").FindString(string(manual)),
			"GRANT SELECT, INSERT, UPDATE ON culvert_commits_v1 TO "+user)
		mustRun(t, job("is_exactly_once = true"))
		assert.Len(t, target.rows("SELECT * FROM t"), 6)

		target.exec("GRANT " + target.pick("TRUNCATE", "DROP") + " ON t TO " + user)
		_, err = load(t, job(dropData))
		require.ErrorContains(t, err, "atomic_refresh = false")
		mustRun(t, job(dropData+", atomic_refresh = false"))
		assert.Len(t, target.rows("SELECT * FROM t"), 3)
	})
	t.Run("MyISAM", func(t *testing.T) {
		target := newDatabase(t, mariadb, "CREATE TABLE t (n int) ENGINE = MyISAM")
		_, err := load(t, plainEnv+target.everyTable()+newDatabase(t, mariadb,
			"CREATE TABLE t (n int) ENGINE = MyISAM").sink(""))
		require.ErrorContains(t, err, "no transactions")
	})
}

func TestAWrongPasswordIsNotRepeated(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		url := server.URL(newDatabase(t, server).name) + "?user=" + databases.User + "&password=wr0ng-guess"
		_, err := load(t, plainEnv+fmt.Sprintf("source { Jdbc { url = %q, table_path = t } }\n", url)+
			fmt.Sprintf("sink { Jdbc { url = %q, generate_sink_sql = true } }", url))
		require.ErrorContains(t, err, "password")
		assert.NotContains(t, err.Error(), "wr0ng-guess")
	})
}
