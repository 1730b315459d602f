//go:build integration

package databases_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/engine"
)

// mustWriteNothing takes a refusal when the job is planned, or when it sets its targets up.
func mustWriteNothing(t *testing.T, text, mention string) {
	t.Helper()
	job, err := load(t, text)
	if err == nil {
		var run *engine.Run
		run, err = job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: t.TempDir()}})
		require.NoError(t, err)
		err = run.Wait().Err
	}
	require.ErrorIs(t, err, engine.ErrBadJob)
	assert.ErrorContains(t, err, mention)
}

func TestAPartitionIsNotMadeAnewOutsideItsParent(t *testing.T) {
	target := newDatabase(t, postgres, `CREATE TABLE whole (n int, v text) PARTITION BY RANGE (n);
		CREATE TABLE t PARTITION OF whole DEFAULT; CREATE TABLE a (n int)`)
	source := numberedTable(t, postgres, 3)
	source.exec("CREATE TABLE a (n int)")
	mustWriteNothing(t, plainEnv+source.everyTable()+target.sink(recreate), "partitioned table")
	assert.Empty(t, target.leftovers())
}

func TestASinkOnAViewOfItsSourceIsRefused(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := numberedTable(t, server, 3)
		d.exec("CREATE VIEW shown AS SELECT * FROM t")
		mustWriteNothing(t, plainEnv+d.source("table_path = t")+d.sink("table = shown, "+dropData), ".t")
	})
}

func TestNoTableIsEmptiedInPlaceIfOneCannotBe(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		schema := []string{
			"CREATE TABLE parent (n int PRIMARY KEY)", "CREATE TABLE child (n int, FOREIGN KEY (n) REFERENCES parent (n))",
			"INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)",
		}
		target := newDatabase(t, server, schema...)
		mustWriteNothing(t, plainEnv+newDatabase(t, server, schema...).everyTable()+
			target.sink(dropData+", atomic_refresh = false"), "foreign key")
		assert.Len(t, target.rows("SELECT * FROM child"), 1)
	})
}

func TestARefreshHarmsNothingThatItsUserCannotSee(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		target := numberedTable(t, server, 5)
		user := "refresher_" + target.name
		target.exec("CREATE TRIGGER loud BEFORE INSERT ON t FOR EACH ROW SET new.v = upper(new.v)",
			fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'pw'", user), "GRANT PROCESS ON *.* TO "+user,
			fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX ON %s.* TO %s", target.name, user))
		job := func(rows int) string {
			return plainEnv + numberedTable(t, server, rows).source("table_path = t") +
				target.sink(dropData+", password = pw, username = "+user)
		}
		mustRun(t, job(4))
		assert.Equal(t, []string{"SOME TEXT|4"}, target.rows("SELECT max(v), count(*) FROM t"))

		newDatabase(t, server, "CREATE TABLE child (n int, FOREIGN KEY (n) REFERENCES "+target.name+".t (n))",
			"INSERT INTO child VALUES (4)")
		mustWriteNothing(t, job(3), "child")
		target.exec("REVOKE PROCESS ON *.* FROM " + user)
		mustFail(t, job(3), "foreign key")
		assert.Equal(t, []string{"4"}, target.rows("SELECT count(*) FROM t"))
		if server == mariadb { // It no longer tells of the key, so the key itself decides.
			mustRun(t, job(6))
		}
	})
}

func TestADeleteTriggerMayReachOnlyTablesThatAreRefreshedToo(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		furnish := func() *database {
			d := numberedTable(t, server, 3)
			d.exec("CREATE TABLE notes (n int)", "INSERT INTO notes VALUES (1)",
				"CREATE TRIGGER tidy AFTER DELETE ON t FOR EACH ROW DELETE FROM notes WHERE n = old.n")
			return d
		}
		source, target := furnish(), furnish()
		mustWriteNothing(t, plainEnv+source.source("table_path = t")+target.sink(dropData), "tidy")
		mustRun(t, plainEnv+source.everyTable()+target.sink(dropData))
		assert.Equal(t, []string{"1"}, target.rows("SELECT * FROM notes"))
	})
}

func TestASequenceThatOnlyTheTargetHasMovesPastTheRows(t *testing.T) {
	target := newDatabase(t, postgres, "CREATE TABLE t (n serial PRIMARY KEY, v text)")
	mustRun(t, plainEnv+numberedTable(t, postgres, 3).source("table_path = t")+target.sink(dropData))
	assert.Equal(t, []string{"4"}, target.rows("INSERT INTO t DEFAULT VALUES RETURNING n"))
}

func TestAPlainTableOfMySQLIsSwappedAndNotRewritten(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		target := numberedTable(t, server, 5)
		dictionary := map[*databases.Server]string{mysql: "INNODB_TABLES", mariadb: "INNODB_SYS_TABLES"}[server]
		identity := fmt.Sprintf("SELECT TABLE_ID FROM information_schema.%s WHERE NAME = '%s/t'", dictionary, target.name)
		before := target.rows(identity)
		mustRun(t, plainEnv+numberedTable(t, server, 2).source("table_path = t")+target.sink(dropData))
		assert.NotEqual(t, before, target.rows(identity))
	})
}
