//go:build integration

package databases_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/engine"
)

func TestHundredsOfStopsAndRestoresLeaveNoConnection(t *testing.T) {
	onEachDialect(t, func(t *testing.T, server *databases.Server) {
		const rows, lives = 20_000, 102
		origin, target := newDatabase(t, server), newDatabase(t, server)
		origin.exec("CREATE TABLE t (n int PRIMARY KEY)", "INSERT INTO t SELECT n FROM "+origin.series(rows))
		target.exec("CREATE TABLE t (n int)")
		target.db.SetMaxOpenConns(1)
		origin.db.SetMaxOpenConns(1)
		connections := func() []string {
			list := origin.pick("pg_stat_activity WHERE backend_type = 'client backend' AND datname",
				"information_schema.PROCESSLIST WHERE DB")
			return origin.rows(fmt.Sprintf("SELECT count(*) FROM %s IN ('%s', '%s')", list, origin.name, target.name))
		}
		before, running := connections(), goleak.IgnoreCurrent()

		dir := t.TempDir()
		job := func(rate int) string {
			return plainEnv + fmt.Sprintf("env { checkpoint.interval = 10, read_limit.rows_per_second = %d }\n", rate) +
				origin.source("table_path = t") + target.sink("table = t, enable_upsert = false")
		}
		endings := map[engine.Status]int{}
		for life := range lives {
			loaded, err := load(t, job(100))
			require.NoError(t, err)
			refusing := life%3 == 2
			if refusing {
				target.exec("ALTER TABLE t ADD COLUMN wanted int", target.pick(
					"ALTER TABLE t ADD CONSTRAINT closed CHECK (wanted IS NOT NULL) NOT VALID",
					"CREATE TRIGGER closed BEFORE INSERT ON t FOR EACH ROW SIGNAL SQLSTATE '45000'"))
			}
			run, err := loaded.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: dir}})
			require.NoError(t, err)
			if !refusing {
				time.Sleep(time.Duration(life%25) * time.Millisecond)
				[]func(){run.Cancel, run.Savepoint}[life%3]()
			}
			endings[run.Wait().Status]++
			if refusing {
				target.exec(target.pick("SELECT 1", "DROP TRIGGER closed"), "ALTER TABLE t DROP COLUMN wanted")
			}
		}
		const each = lives / 3
		assert.Equal(t,
			map[engine.Status]int{engine.Cancelled: each, engine.Suspended: each, engine.Failed: each}, endings)
		require.NoError(t, runIn(t, dir, job(0)).Err)
		assert.Equal(t, []string{fmt.Sprint(rows, "|", rows)}, target.rows("SELECT count(*), count(DISTINCT n) FROM t"))

		assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, before, connections()) },
			time.Minute, 20*time.Millisecond)
		goleak.VerifyNone(t, running)
	})
}
