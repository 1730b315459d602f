//go:build integration

package databases_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/engine"
)

const accounts = 6000

// bank has pgbench's tables, whose four sums are equal at every instant, and a keyless one that only gets updates.
func bank(t *testing.T, server *databases.Server) *database {
	d := newDatabase(t, server)
	for name, rows := range map[string]int{"accounts": accounts, "tellers": 10, "branches": 1, "keyless": accounts} {
		key := " PRIMARY KEY"
		if name == "keyless" {
			key = ""
		}
		d.exec("CREATE TABLE "+name+" (id int"+key+", balance int, filler varchar(100))",
			"INSERT INTO "+name+" SELECT n, 0, repeat('x', 90) FROM "+d.series(rows))
	}
	d.exec("CREATE TABLE history (id int, balance int)", "CREATE INDEX by_id ON keyless (id)",
		d.pick("ANALYZE", "ANALYZE TABLE accounts, keyless"))
	return d
}

// trade runs transactions until the test ends. None of them may fail on the copy's account.
func (d *database) trade() {
	ctx, stop := context.WithCancel(d.t.Context())
	var traders sync.WaitGroup
	d.t.Cleanup(func() {
		stop()
		traders.Wait()
	})
	for trader := range uint64(2) {
		traders.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, trader)); ctx.Err() == nil; time.Sleep(3 * time.Millisecond) {
				_, err := d.db.Exec(fmt.Sprintf(`BEGIN; UPDATE branches SET balance = balance + %[1]d;
					UPDATE accounts SET balance = balance + %[1]d WHERE id = %[2]d;
					UPDATE keyless SET balance = balance + %[1]d WHERE id = %[2]d;
					UPDATE tellers SET balance = balance + %[1]d WHERE id = %[2]d %% 10 + 1;
					INSERT INTO history VALUES (%[2]d, %[1]d); COMMIT`, 1+random.IntN(999), 1+random.IntN(accounts)))
				if !assert.NoError(d.t, err) {
					return
				}
			}
		})
	}
	require.Eventually(d.t, func() bool { return len(d.rows("SELECT 1 FROM history")) > 0 },
		time.Minute, time.Millisecond)
}

func (d *database) requireBalanced() {
	d.t.Helper()
	want := d.rows("SELECT sum(balance) FROM branches")
	for _, table := range []string{"accounts", "tellers", "history", "keyless"} {
		require.Equal(d.t, want, d.rows("SELECT sum(balance) FROM "+table), table)
	}
	require.Equal(d.t, []string{fmt.Sprint(accounts, "|", accounts)},
		d.rows("SELECT count(*), count(DISTINCT id) FROM keyless"))
	require.Equal(d.t, d.rows("SELECT id, balance FROM accounts"), d.rows("SELECT id, balance FROM keyless"))
}

func pacedEnv(rowsPerSecond int) string {
	return fmt.Sprintf("env { job.retry.times = 0, parallelism = 3, checkpoint.interval = 30\n"+
		"read_limit.rows_per_second = %d }\n", rowsPerSecond)
}

func (d *database) everyTableInParts() string {
	return d.source(`table_path = ".*", use_regex = true, split.size = 500`)
}

func TestALiveDatabaseIsCopiedAsOfOneInstant(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		origin := bank(t, server)
		origin.trade()
		target := newDatabase(t, postgres)
		mustRun(t, pacedEnv(15000)+origin.everyTableInParts()+target.sink(""))
		target.requireBalanced()

		t.Run("restarted by an outage", func(t *testing.T) {
			target := newDatabase(t, postgres)
			user := origin.reader(origin.pick("pg_read_all_data", "SELECT ON "+origin.name+".*"))
			run := startUntil(t, t.TempDir(), pacedEnv(4000)+
				"env { job.retry.times = 1, job.retry.interval.seconds = 0 }\n"+
				origin.source("username = "+user+
					`, table_path = ".*", use_regex = true, split.size = 500`)+target.sink(""), 400)
			for _, end := range origin.rows(origin.pick(
				"SELECT 'SELECT pg_terminate_backend(' || pid || ')' FROM pg_stat_activity WHERE usename",
				"SELECT concat('KILL ', ID) FROM information_schema.PROCESSLIST WHERE USER") + " = '" + user + "'") {
				origin.exec(end)
			}
			result := run.Wait()
			require.NoError(t, result.Err)
			assert.EqualValues(t, 1, result.Restarts)
			target.requireBalanced()
		})

		t.Run("killed three times", func(t *testing.T) {
			target, state := newDatabase(t, postgres), t.TempDir()
			start := func(rowsPerSecond int) *process {
				job := pacedEnv(rowsPerSecond) + origin.everyTableInParts() + target.sink("")
				return startProcess(t, writeJob(t, job), "--job-id", "bank", "--state-dir", state)
			}
			for life := range 3 {
				// Each life starts over, and is killed once it has committed rows of its own.
				origin.exec(fmt.Sprintf("UPDATE accounts SET filler = 'life %d' WHERE id %% 10 = 1", life))
				p := start(1000)
				require.Eventually(t, func() bool {
					rows, _ := target.tryRows(fmt.Sprintf("SELECT 1 FROM accounts WHERE filler = 'life %d'", life))
					return len(rows) > 10 || p.hasExited()
				}, 5*time.Minute, 10*time.Millisecond)
				require.True(t, p.kill(), "%s", &p.stderr)
			}
			origin.exec("UPDATE accounts SET filler = 'last' WHERE id % 10 = 1")
			last := start(0)
			last.requireExit(t, 0)
			assert.Contains(t, last.stderr.String(), "start over")
			target.requireBalanced()
		})
	})
}

// startUntil returns once a job has committed some rows.
func startUntil(t *testing.T, dir, text string, rows int64) *engine.Run {
	job, err := load(t, text)
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: dir}})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return run.Progress().RowsCommitted >= rows }, time.Minute, time.Millisecond)
	return run
}

func interrupt(t *testing.T, dir, text string, rows int64) {
	run := startUntil(t, dir, text, rows)
	run.Cancel()
	require.Equal(t, engine.Cancelled, run.Wait().Status)
}

func TestARefreshThatResumesOnAnotherDayHasThatDaysRows(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		origin, dir := newDatabase(t, server, "CREATE TABLE t (id int PRIMARY KEY, day varchar(9))"), t.TempDir()
		origin.exec("INSERT INTO t SELECT n, 'Monday' FROM " + origin.series(3000))
		target := newDatabase(t, server, "CREATE TABLE t (id int, day varchar(9)); INSERT INTO t VALUES (0, 'Sunday')")
		job := origin.everyTableInParts() + target.sink("data_save_mode = DROP_DATA, enable_upsert = false")
		interrupt(t, dir, pacedEnv(500)+job, 100)
		origin.exec("UPDATE t SET day = 'Tuesday'")
		require.NoError(t, runIn(t, dir, pacedEnv(0)+job).Err)
		assert.Equal(t, origin.rows("SELECT * FROM t"), target.rows("SELECT * FROM t"))
	})
}

func TestAKeylessTableResumesOnlyIfItsCopiedPagesAreTheSame(t *testing.T) {
	for change, resumes := range map[string]bool{
		"INSERT INTO t SELECT n, 'late' FROM generate_series(5001, 6000) n": true,
		"DELETE FROM t WHERE n = 4000":                                      true,
		"VACUUM FULL t":                                                     true,
		"UPDATE t SET n = n WHERE n = 1":                                    false,
	} {
		origin := newDatabase(t, postgres,
			"CREATE TABLE t AS SELECT n, repeat('x', 200) FROM generate_series(1, 5000) n")
		target, dir := newDatabase(t, postgres, "CREATE TABLE t (n int, repeat text)"), t.TempDir()
		job := origin.source("table_path = t, enable_concurrent_read = false") + target.sink("")
		interrupt(t, dir, pacedEnv(1000)+job, 1)
		origin.exec(change)
		if err := runIn(t, dir, pacedEnv(0)+job).Err; resumes {
			require.NoError(t, err, change)
			assert.Equal(t, origin.rows("SELECT * FROM t"), target.rows("SELECT * FROM t"), change)
		} else {
			assert.ErrorIs(t, err, engine.ErrBadJob, change)
		}
	}
}

// frozen is a snapshot that is read by hand.
type frozen struct {
	t        *testing.T
	snapshot connector.Snapshot
	splits   []connector.Split
}

// freeze has chosen its instant on return, since dividing the table big takes a query.
func (d *database) freeze(pairs ...string) *frozen {
	ctx := d.t.Context()
	d.exec("CREATE TABLE big (id int PRIMARY KEY)", "INSERT INTO big SELECT n FROM "+d.series(400),
		d.pick("ANALYZE big", "ANALYZE TABLE big"))
	source, err := jdbc.Source().New(ctx, connector.SourceConfig{
		Options:     d.options(append(pairs, "table_path", ".*", "use_regex", "true", "split.size", "150")...),
		Parallelism: 2, ChunkRows: 10,
	})
	require.NoError(d.t, err)
	require.Empty(d.t, source.Describe().Failed)
	f := &frozen{t: d.t}
	f.snapshot, err = source.(connector.Snapshotter).NewSnapshot(ctx, connector.SnapshotAttempt{Readers: 2})
	require.NoError(d.t, err)
	d.t.Cleanup(f.snapshot.Release)
	enumerator, err := f.snapshot.NewEnumerator(ctx, connector.Attempt{}, nil)
	require.NoError(d.t, err)
	defer enumerator.Close()
	for found := (connector.Discovery{}); !found.Done; f.splits = append(f.splits, found.Splits...) {
		found, err = enumerator.Discover(ctx)
		require.NoError(d.t, err)
	}
	return f
}

func (f *frozen) reader(table string, part int) connector.Reader {
	reader, err := f.snapshot.NewReader(f.t.Context(), connector.Attempt{}, 0)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, reader.Close()) })
	for _, split := range f.splits {
		if strings.HasSuffix(split.ID, "."+table+"#"+strconv.Itoa(part)) {
			require.NoError(f.t, reader.Assign(f.t.Context(), split))
		}
	}
	return reader
}

// busy returns a reader in the middle of a query, which keeps a connection from the others.
func (f *frozen) busy() connector.Reader {
	reader := f.reader("big", 0)
	_, err := reader.Read(f.t.Context())
	require.NoError(f.t, err)
	return reader
}

func readAll(ctx context.Context, reader connector.Reader) (ids []int64, err error) {
	for {
		chunk, err := reader.Read(ctx)
		if err != nil {
			return nil, err
		}
		ids = append(ids, chunk.Batch.Columns[0].Ints...)
		if len(chunk.Progress) > 0 && chunk.Progress[0].Finished {
			return ids, nil
		}
	}
}

func (d *database) awaitLockWait() {
	waiting := d.pick("SELECT 1 FROM pg_locks WHERE NOT granted",
		"SELECT 1 FROM information_schema.PROCESSLIST WHERE STATE LIKE 'Waiting for table%'")
	require.Eventually(d.t, func() bool { return len(d.rows(waiting)) > 0 }, time.Minute, time.Millisecond)
}

const smallTable = "CREATE TABLE small (id int PRIMARY KEY); INSERT INTO small VALUES (1)"

func TestReadersSeeOneInstantSideBySideOrElseInTurn(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server, smallTable)
		f := d.freeze()
		d.exec("INSERT INTO small VALUES (2)")
		f.busy()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		ids, err := readAll(ctx, f.reader("small", 0))
		require.NoError(t, err)
		assert.Equal(t, []int64{1}, ids)
	})
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		for obstacle, set := range map[string]func(*database) []string{
			"no right to lock": func(d *database) []string {
				return []string{"username", d.reader("SELECT ON " + d.name + ".*")}
			},
			"a transaction that could commit between two snapshots": func(d *database) []string {
				_, err := d.begin().Exec("INSERT INTO small VALUES (2)")
				require.NoError(t, err)
				return nil
			},
		} {
			d := newDatabase(t, server, smallTable)
			f := d.freeze(set(d)...)
			first := f.busy()
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			_, err := readAll(ctx, f.reader("small", 0))
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded, obstacle)
			_, err = readAll(t.Context(), first)
			require.NoError(t, err, obstacle)
			ids, err := readAll(t.Context(), f.reader("small", 0))
			require.NoError(t, err, obstacle)
			assert.Equal(t, []int64{1}, ids, obstacle)
		}
	})
}

func (d *database) begin() *sql.Tx {
	tx, err := d.db.Begin()
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = tx.Rollback() }) // It may have been committed.
	return tx
}

func TestATruncateWaitsForTheSnapshotAndBlocksNoReader(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server, smallTable)
		f := d.freeze()
		var work sync.WaitGroup
		work.Go(func() {
			_, err := d.db.Exec("TRUNCATE TABLE small")
			assert.NoError(t, err)
		})
		d.awaitLockWait()
		first := f.busy()
		work.Go(func() {
			time.Sleep(100 * time.Millisecond) // The second reader is to try a connection of its own.
			_, err := readAll(t.Context(), first)
			assert.NoError(t, err)
		})
		ids, err := readAll(t.Context(), f.reader("small", 0))
		assert.NoError(t, err)
		assert.Equal(t, []int64{1}, ids)
		f.snapshot.Release()
		work.Wait()
	})
}

func TestAQueryThatWaitedForAReloadSeesTheNewRows(t *testing.T) {
	origin, target := newDatabase(t, postgres, smallTable), newDatabase(t, postgres)
	job, err := load(t, plainEnv+origin.source(`query = "SELECT * FROM small"`)+target.sink("table = small"))
	require.NoError(t, err)
	reload := origin.begin()
	_, err = reload.Exec("TRUNCATE small; INSERT INTO small VALUES (2)")
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: t.TempDir()}})
	require.NoError(t, err)
	origin.awaitLockWait()
	require.NoError(t, reload.Commit())
	require.NoError(t, run.Wait().Err)
	assert.Equal(t, []string{"2"}, target.rows("SELECT * FROM small"))
}

func TestASnapshotThatHasLostItsLocksIsNotRead(t *testing.T) {
	d := newDatabase(t, postgres, smallTable)
	f := d.freeze()
	first, second := f.busy(), f.reader("big", 1)
	_, err := second.Read(t.Context())
	require.NoError(t, err)
	_, err = readAll(t.Context(), first)
	require.NoError(t, err)
	d.exec("SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE relation = 'small'::regclass")
	_, err = readAll(t.Context(), second)
	assert.ErrorContains(t, err, "snapshot was lost")
}

func TestATableWithoutTransactionsMustStandStill(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server, smallTable, "ALTER TABLE small ENGINE = MyISAM")
		f := d.freeze()
		ids, err := readAll(t.Context(), f.reader("small", 0))
		require.NoError(t, err)
		assert.Equal(t, []int64{1}, ids)
		d.exec("INSERT INTO small VALUES (2)")
		_, err = readAll(t.Context(), f.reader("small", 0))
		assert.ErrorContains(t, err, "snapshot = false")
	})
}

func TestTablesOfSeveralDatabasesAreCopied(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		one := newDatabase(t, server, "CREATE TABLE a (id int); INSERT INTO a VALUES (1)")
		other := newDatabase(t, server, "CREATE TABLE b (id int); INSERT INTO b VALUES (2), (3)",
			"CREATE TABLE wanted (id int); INSERT INTO wanted VALUES (3)")
		target := newDatabase(t, postgres)
		mustRun(t, parallelEnv+one.source(fmt.Sprintf(`table_list = [{ table_path = a },
			{ table_path = "%s%s.b", where_condition = "where id IN (SELECT id FROM wanted)" }]`,
			other.name, one.pick(".public", "")))+target.sink(""))
		assert.Equal(t, []string{"1|3"}, target.rows("SELECT * FROM a, b"))
	})
}

func TestAnUnreadableTableLeavesTheSnapshotToTheOthers(t *testing.T) {
	origin := newDatabase(t, postgres, smallTable, "CREATE TABLE a_secret (id int)",
		"CREATE VIEW broken AS SELECT 1 / (id - 1) FROM small")
	target := newDatabase(t, postgres)
	result := runIn(t, t.TempDir(), plainEnv+"env { multi_table.failure_policy = CONTINUE_OTHER_TABLES }\n"+
		origin.source("username = "+origin.reader("SELECT ON small, broken")+
			"\ntable_list = [{ table_path = a_secret }, { table_path = broken }, { table_path = small }]")+
		target.sink(""))
	require.Error(t, result.Err)
	assert.Equal(t, []string{"1"}, target.rows("SELECT * FROM small"))
}

func TestAPartitionThatIsAttachedDuringACopyEndsItsInstant(t *testing.T) {
	for change, fails := range map[string]bool{
		"CREATE TABLE made (LIKE small); INSERT INTO made VALUES (3); ALTER TABLE small ATTACH PARTITION made DEFAULT": false,
		"ALTER TABLE small ATTACH PARTITION spare DEFAULT":                                                             true,
	} {
		d := newDatabase(t, postgres, smallTable+`; ALTER TABLE small RENAME TO low;
			CREATE TABLE small (LIKE low) PARTITION BY LIST (id); ALTER TABLE small ATTACH PARTITION low FOR VALUES IN (1);
			CREATE TABLE spare (LIKE low); INSERT INTO spare VALUES (2)`)
		f := d.freeze("exclude_tables", "spare")
		d.exec(change)
		ids, err := readAll(t.Context(), f.reader("small", 0))
		if fails {
			assert.ErrorContains(t, err, "spare was attached")
		} else if assert.NoError(t, err) {
			assert.Equal(t, []int64{1}, ids)
		}
		f.snapshot.Release()
	}
}
