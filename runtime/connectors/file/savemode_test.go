package file_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func TestAttemptThatIsReplacedWhileItEmptiesTheTargetSparesItsSuccessor(t *testing.T) {
	const options = toOut + "data_save_mode = DROP_DATA, partition_by = [name]"
	for pauseAt, paused := 1, true; paused; pauseAt++ {
		fsys := disk(t, files{"out/old": "old\n", "out/name=n1/old": "older\n"})
		zombie, operations := startStream(t, fsys, 1, options), 0
		paused = false
		fsys.SetHook(func(memfs.Op) error {
			if operations++; operations == pauseAt {
				paused = true
				successor := startStream(t, fsys, 2, options)
				require.NoError(t, successor.committer.SetUp(t.Context(), []int{0}))
				require.NoError(t, successor.committer.Commit(t.Context(), successor.stage(1, person(1))))
			}
			return nil
		})
		_ = zombie.committer.SetUp(t.Context(), []int{0}) // It may or may not notice.
		if fsys.SetHook(nil); paused {
			assert.Equal(t, []string{"1"}, consume(t, fsys), "paused at operation %d", pauseAt)
		}
	}
}

func TestEmptyingATargetFollowsNoLink(t *testing.T) {
	out, kept := t.TempDir(), filepath.Join(t.TempDir(), "kept")
	require.NoError(t, os.WriteFile(kept, nil, 0o600))
	require.NoError(t, os.Symlink(filepath.Dir(kept), filepath.Join(out, "link")))
	require.NoError(t, writeAll(t, vfs.Local(), "run", `data_save_mode = DROP_DATA, path = "`+out+`"`, person(1)))
	assert.FileExists(t, kept)
	assert.NoFileExists(t, filepath.Join(out, "link"))
}
