package upgrade

import (
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/binary"
)

var generation = flag.String("record", "", "keep what TestRecord leaves as the fixtures of testdata/`GENERATION`")

// scenario is one way in which a job is left. Once it has a fixture, resume must go on accepting that fixture.
type scenario struct{ leave, resume func(*workspace) }

var scenarios = map[string]scenario{
	"file-savepoint":  {leaveFileSavepoint, resumeFileSavepoint},
	"file-pending":    {leaveFilePending, resumeFilePending},
	"drop-folder":     {leaveDropFolder, resumeDropFolder},
	"file-refresh":    {leaveFileRefresh, resumeFileRefresh},
	"finished":        {leaveFinished, resumeFinished},
	"jdbc-pending":    {leaveJdbcPending, resumeJdbcPending},
	"jdbc-refresh":    {leaveJdbcRefresh, resumeJdbcPending},
	"jdbc-snapshot":   {leaveJdbcSnapshot, resumeJdbcSnapshot},
	"kafka-pending":   {leaveKafkaPending, resumeKafkaPending},
	"kafka-scheduled": {leaveKafkaScheduled, resumeKafkaScheduled},
	"sql-totals":      {leaveSQLTotals, resumeSQLTotals},
	"iceberg":         {leaveIceberg, resumeIceberg},
	"deduplicate":     {leaveDeduplicate, resumeDeduplicate},
	"aggregate":       {leaveAggregate, resumeAggregate},
	"sharded":         {leaveSharded, resumeSharded},
	"server":          {leaveServer, resumeServer},
	"cluster":         {leaveCluster, resumeCluster},
	"object-document": {leaveDocument, resumeDocument},
}

// home holds every workspace. It is the same everywhere, since state names SQLite and Iceberg files by absolute paths.
const home = "/tmp/culvert-upgrade"

func TestMain(m *testing.M) {
	// Other checkouts share home.
	turn, err := os.OpenFile(home+".lock", os.O_CREATE|os.O_RDONLY, 0o644)
	if errors.Is(err, os.ErrPermission) {
		turn, err = os.Open(home + ".lock")
	}
	if err == nil {
		defer turn.Close()
		err = syscall.Flock(int(turn.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	defer func() { _ = binary.Remove() }()
	m.Run()
}

func TestEveryFixtureResumes(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/*/*.zip")
	require.NoError(t, err)
	for name, s := range scenarios {
		own, err := filepath.Glob("testdata/*/" + name + ".zip")
		require.NoError(t, err)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.NotEmpty(t, own, "the scenario has no fixture")
			for _, fixture := range own {
				t.Run(filepath.Base(filepath.Dir(fixture)), func(t *testing.T) {
					content, err := os.ReadFile(fixture)
					require.NoError(t, err)
					w := newWorkspace(t, name)
					w.unpack(content)
					s.resume(w)
				})
			}
		})
	}
	for _, fixture := range fixtures {
		require.Contains(t, scenarios, strings.TrimSuffix(filepath.Base(fixture), ".zip"),
			"no scenario resumes %s", fixture)
	}
}

// TestRecord also runs without -record, so that it still works on the day that a format changes.
func TestRecord(t *testing.T) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, name)
			s.leave(w)
			content := w.pack()
			w.unpack(content)
			s.resume(w)
			if *generation != "" && !t.Failed() {
				fixture := filepath.Join("testdata", *generation, name+".zip")
				require.NoFileExists(t, fixture, "a fixture is never replaced")
				require.NoError(t, os.MkdirAll(filepath.Dir(fixture), 0o755))
				require.NoError(t, os.WriteFile(fixture, content, 0o644))
			}
		})
	}
}
