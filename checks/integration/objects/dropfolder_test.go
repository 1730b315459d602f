//go:build integration

package objects

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/vfs"
)

// dropJob is a stream from a folder of a place.
type dropJob struct {
	*process
	place
	in, out string
}

func startDropJob(t *testing.T, p place, action string) *dropJob {
	j, s := &dropJob{place: p, in: newDir(), out: newDir()}, shell{t: t, dir: t.TempDir()}
	require.NoError(t, p.fsys.MkdirAll(j.in))
	s.write("job.conf", fmt.Sprintf(`env { job.mode = STREAMING, checkpoint.interval = 200 }
		source { %[1]s { path = %[3]q, file_format_type = text, scan_interval = 100ms, post_sync_action = %[5]s
			%[2]s } }
		sink { %[1]s { path = %[4]q, file_format_type = csv
			%[2]s } }`, p.name(), p.options, j.in, j.out, action))
	j.process = s.start("run", "job.conf")
	t.Cleanup(func() { <-j.ended })
	return j
}

func (j *dropJob) put(name, text string) {
	require.NoError(j.t, vfs.WriteFile(j.fsys, j.in+"/"+name, []byte(text)))
}

// requireRows waits for the last of the rows, by when any that is repeated has come too.
func (j *dropJob) requireRows(want ...string) {
	j.await(func() bool { return slices.Contains(j.published(j.t, j.out), want[len(want)-1]) })
	require.ElementsMatch(j.t, want, j.published(j.t, j.out))
}

func TestDropFolderKnowsGrownRenamedAndReplacedFiles(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		j := startDropJob(t, p, "none")
		j.put("a", "one\n")
		j.put("b", "old\n")
		j.requireRows("one", "old")
		j.put("a", "one\ntwo\n")
		j.put("b", "new\n")
		j.requireRows("one", "old", "two", "new")
		require.NoError(t, p.fsys.Rename(j.in+"/a", j.in+"/moved"))
		j.put("z", "last")
		j.requireRows("one", "old", "two", "new", "last")
	})
}

func TestDropFolderLeavesAFileToItsWriter(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		j := startDropJob(t, p, "delete")
		file, err := p.fsys.Create(j.in + "/a")
		require.NoError(t, err)
		_, err = file.Write([]byte("one\n"))
		require.NoError(t, err)
		if p.name() == "HdfsFile" {
			require.NoError(t, file.Sync())
			open, err := p.fsys.Open(j.in + "/a")
			require.NoError(t, err)
			assert.Equal(t, vfs.WritersPresent, vfs.InspectorOf(open).Inspect().Writers)
			require.NoError(t, open.Close())
		}
		j.put("b", "other\n")
		j.await(func() bool { return len(j.matching(t, j.in, "b")) == 0 })
		_, err = file.Write([]byte("two\n"))
		require.NoError(t, err)
		require.NoError(t, file.Close())
		j.requireRows("other", "one", "two")
		j.await(func() bool { return len(j.matching(t, j.in, "*")) == 0 })
	})
}
