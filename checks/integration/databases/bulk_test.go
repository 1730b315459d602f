//go:build integration

package databases_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
)

const (
	bulkColumns = `CREATE TABLE bulk
		(id bigint, at timestamptz, small smallint, flag boolean, code varchar(8), amount numeric(12, 2), note text)`
	bulkDigest = "SELECT count(*), sum(hashtext(b::text)) FROM bulk b"
)

// newBulk makes a table without a key, of about 400 bytes a row and with nulls in every column.
func newBulk(t *testing.T, rows int) *database {
	return newDatabase(t, postgres, bulkColumns, fmt.Sprintf(`INSERT INTO bulk
		SELECT nullif(n %% 1000, 1) * -4e15, to_timestamp(nullif(n %% 50, 2) * n * 100.5), nullif(n %% 9, 3),
			nullif(n %% 3, 0) = 1, repeat('é', nullif(n %% 9, 4)), nullif(n %% 7, 5) * 1.25,
			repeat(md5(n::text), nullif(n %% 24, 6))
		FROM generate_series(1, %d) n`, rows))
}

// Only commits of several MiB write over old staged files, and have the server sync its log.
func TestLargeCommitsSurviveKillsAndAServerRestart(t *testing.T) {
	t.Logf("-seed=%d", *seed)
	const rows = 400_000
	origin, target := newBulk(t, rows), newDatabase(t, postgres)
	random, tables := rand.New(rand.NewPCG(*seed, 0)), map[string]int{"bulk": rows}
	dir := writeJob(t, `env { parallelism = 2, read_limit.rows_per_second = 60000
		job.retry.times = 300, job.retry.interval.seconds = 1 }`+"\n"+
		origin.source("table_path = bulk")+target.sink("staging_limit_mb = 8"))
	p := startProcess(t, dir)
	for fault := range 4 {
		for moment := (fault + 1) * rows / 6; !p.hasExited() && committed(target, tables) < moment; {
			time.Sleep(20 * time.Millisecond)
		}
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		if fault == 1 {
			<-p.planned
			require.NoError(t, postgres.Restart())
		} else if p.kill() {
			p = startProcess(t, dir)
		} else {
			require.NotZero(t, fault, "the job ended before any fault: %s", &p.stderr)
		}
	}
	p.requireExit(t, 0)
	assert.Equal(t, origin.rows(bulkDigest), target.rows(bulkDigest))
	assert.Empty(t, stagedUnder(t, dir))
}

func stagedUnder(t *testing.T, dir string) (files []string) {
	require.NoError(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) == ".rows" {
			files = append(files, name)
		}
		return err
	}))
	return files
}

func TestALoadNeedsNoRightToSyncTheLog(t *testing.T) {
	const complaint = "cannot have the server sync its log"
	origin := newBulk(t, 100_000)
	for _, revoked := range []bool{false, true} {
		// The trigger makes each load last until the log has been asked about.
		target := newDatabase(t, postgres, bulkColumns,
			"CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END'",
			"CREATE TRIGGER nap AFTER INSERT ON bulk EXECUTE FUNCTION nap()")
		user := "loader_" + target.name
		target.exec(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", user, databases.Password),
			"GRANT ALL ON SCHEMA public TO "+user, "GRANT SELECT, INSERT ON bulk TO "+user)
		if revoked {
			target.exec("REVOKE EXECUTE ON FUNCTION txid_current() FROM PUBLIC")
		}
		p := startProcess(t, writeJob(t, plainEnv+origin.source("table_path = bulk")+
			target.sink("username = "+user+", is_exactly_once = true")), "--log-level", "debug")
		p.requireExit(t, 0)
		assert.Equal(t, origin.rows(bulkDigest), target.rows(bulkDigest))
		assert.Equal(t, revoked, strings.Contains(p.stderr.String(), complaint))
	}
}
