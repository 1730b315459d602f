package upgrade

import (
	"fmt"

	"github.com/stretchr/testify/require"
)

// leaveJdbcSnapshot has copied the table a and some of c, and fails to take back the rows of b, which has changed.
func leaveJdbcSnapshot(w *workspace) {
	origin, target := w.openSQLite("origin.db"), w.openSQLite("target.db")
	defer origin.Close()
	defer target.Close()
	_, err := origin.Exec(fmt.Sprintf(`CREATE TABLE a (id INTEGER PRIMARY KEY); INSERT INTO a VALUES (0);
		CREATE TABLE b (id INTEGER PRIMARY KEY); INSERT INTO b VALUES (-1); CREATE TABLE c (id INTEGER PRIMARY KEY);
		WITH RECURSIVE s(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM s WHERE n + 1 < %d) INSERT INTO c SELECT n FROM s`,
		inputRows))
	require.NoError(w, err)
	_, err = target.Exec("CREATE VIEW t AS SELECT id FROM a UNION ALL SELECT id FROM b UNION ALL SELECT id FROM c")
	require.NoError(w, err)
	w.write("job.conf", env+`source { Jdbc { url = "jdbc:sqlite:origin.db", table_path = ".*", use_regex = true } }
		sink { Jdbc { url = "jdbc:sqlite:target.db", generate_sink_sql = true, create_index = false } }`)

	p := w.start(run + slowly)
	w.await("rows of c", func() bool { return target.QueryRow("SELECT id FROM c").Scan(new(int)) == nil })
	p.kill()
	_, err = origin.Exec("UPDATE b SET id = 1")
	require.NoError(w, err)
	_, err = target.Exec("CREATE TRIGGER keep BEFORE DELETE ON b BEGIN SELECT RAISE(ABORT, 'kept'); END")
	require.NoError(w, err)
	require.Contains(w, w.start(run).wait(1).stderr.String(), "kept")
}

// resumeJdbcSnapshot would read every row again if the digests no longer matched.
func resumeJdbcSnapshot(w *workspace) {
	target := w.openSQLite("target.db")
	defer target.Close()
	_, err := target.Exec("DROP TRIGGER keep")
	require.NoError(w, err)
	require.Less(w, w.resume("").Read, inputRows-1)
	w.requireEveryRowOnce(w.targetRows(target))
}
