package upgrade

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"
)

func (w *workspace) openSQLite(name string) *sql.DB {
	db, err := sql.Open("sqlite", w.path(name)+"?_pragma=busy_timeout(60000)&_txlock=immediate")
	require.NoError(w, err)
	return db
}

// leaveJdbcPending kills a job that has committed some rows, and waits for the database to take more.
func leaveJdbcPending(w *workspace) {
	leaveJdbc(w, `query = "INSERT INTO t VALUES (?)"`, "SELECT 1 FROM t")
}

// leaveJdbcRefresh does the same to a job that is to replace an old row.
func leaveJdbcRefresh(w *workspace) {
	leaveJdbc(w, "generate_sink_sql = true, data_save_mode = DROP_DATA",
		"SELECT 1 FROM culvert_commits_v1 WHERE checkpoint > 0", "INSERT INTO t VALUES (-1)")
}

// leaveJdbc takes a query that finds a row once the job has committed, and statements to run in the target first.
func leaveJdbc(w *workspace, sinkOptions, committed string, before ...string) {
	origin, target := w.openSQLite("origin.db"), w.openSQLite("target.db")
	defer origin.Close()
	defer target.Close()
	_, err := origin.Exec(fmt.Sprintf(`CREATE TABLE t (id INTEGER PRIMARY KEY);
		WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n + 1 < %d) INSERT INTO t SELECT n FROM s`,
		inputRows))
	require.NoError(w, err)
	// With no key in the target, no upsert can hide a repeated row.
	_, err = target.Exec("CREATE TABLE t (id INTEGER);" + strings.Join(before, ";"))
	require.NoError(w, err)
	w.write("job.conf", env+`source { Jdbc { url = "jdbc:sqlite:origin.db", table_path = t } }
		sink { Jdbc { url = "jdbc:sqlite:target.db", `+sinkOptions+" } }")

	p := w.start(run + slowly)
	w.await("committed rows", func() bool { return target.QueryRow(committed).Scan(new(int)) == nil })
	blocker, err := target.Begin()
	require.NoError(w, err)
	w.awaitStuckCommit()
	p.kill()
	require.NoError(w, blocker.Rollback())
}

func resumeJdbcPending(w *workspace) {
	require.True(w, w.hasPendingCommit())
	target := w.openSQLite("target.db")
	defer target.Close()
	w.resume("")
	w.requireTheTargetRemembers()
	w.requireEveryRowOnce(w.targetRows(target))
}

func (w *workspace) targetRows(target *sql.DB) (rows []string) {
	result, err := target.Query("SELECT json_object('id', id) FROM t")
	require.NoError(w, err)
	defer result.Close()
	for result.Next() {
		var row string
		require.NoError(w, result.Scan(&row))
		rows = append(rows, row)
	}
	require.NoError(w, result.Err())
	return rows
}
