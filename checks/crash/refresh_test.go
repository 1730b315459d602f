package crash

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

var refreshJob = strings.Replace(copyJob, `"/out",`, `"/out", data_save_mode = DROP_DATA,`, 1)

// afterEachKill kills a job at every third operation, and hands over the disk. A refresh finds the row "old" there.
func afterEachKill(t *testing.T, text string, input vfs.FS, then func(t *testing.T, disk *memfs.FS, place string)) {
	for at, struck := 1, true; struck; at += 3 {
		synctest.Test(t, func(t *testing.T) {
			disk := memfs.New()
			require.NoError(t, disk.MkdirAll("/out"))
			if strings.HasSuffix(text, refreshJob) {
				require.NoError(t, vfs.WriteFile(disk, "/out/old.csv", []byte("old\n")))
			}
			working := disk.Restart()
			strike := strikeAt(working, at, 1, func() error { return processKill(working, 0) })
			runText(t, text, false, input, working)
			struck = strike.Load()
			then(t, disk.Restart(), fmt.Sprint("killed at operation ", at))
		})
	}
}

func TestARefreshIsWholeAfterAKillWhetherItResumesOrStartsOver(t *testing.T) {
	t.Parallel()
	input, rows := jobInput(t)
	for _, text := range []string{refreshJob, "env.shards = 2\n" + refreshJob} {
		fresh := false
		afterEachKill(t, text, input, func(t *testing.T, disk *memfs.FS, place string) {
			// This disk has no exchange, so for a moment the old file shows beside the new ones.
			if shown := publishedRows(t, disk); !slices.Contains(shown, "old") {
				require.Equal(t, rows, shown, "property OldUntilWhole is violated: %s", place)
			}
			fresh = !fresh
			require.NoError(t, runText(t, text, fresh, input, disk).Err, place)
			require.Equal(t, rows, publishedRows(t, disk), "property ExactlyOnce is violated: %s", place)
			entries, err := disk.List("/out/.culvert-staging")
			require.NoError(t, err)
			for _, entry := range entries {
				require.NotRegexp(t, `\.e\d+\.s`, entry.Name(), "rows are left staged: %s", place)
			}
		})
	}
}

func TestARunWhoseOutputIsRemovedAfterAKillIsRightOrFails(t *testing.T) {
	t.Parallel()
	input, rows := jobInput(t)
	everything := func(disk *memfs.FS) error { return vfs.RemoveAll(disk, "/out") }
	visibleFiles := func(disk *memfs.FS) error {
		entries, err := disk.List("/out")
		for _, entry := range entries {
			if err == nil && !entry.IsDir() {
				err = disk.Remove(path.Join("/out", entry.Name()))
			}
		}
		return err
	}
	for _, c := range []struct {
		text   string
		remove func(*memfs.FS) error
	}{
		{copyJob, everything}, {copyJob, visibleFiles}, {refreshJob, everything},
		{"env.shards = 2\n" + copyJob, everything},
	} {
		failures := 0
		afterEachKill(t, c.text, input, func(t *testing.T, disk *memfs.FS, place string) {
			saved, _ := engine.State{FS: disk, Dir: "/state"}.Run("copy")
			if saved.Status == engine.Finished {
				return
			}
			require.NoError(t, c.remove(disk))
			if err := runText(t, c.text, false, input, disk).Err; err != nil {
				failures++
				require.ErrorIs(t, err, connector.ErrTargetBehind, place)
				require.ErrorContains(t, err, "--fresh")
				require.NoError(t, runText(t, c.text, true, input, disk).Err, place)
				// What the run had staged is published before it starts over, if the target had lost nothing else.
				require.Equal(t, rows, slices.Compact(publishedRows(t, disk)), place)
				return
			}
			require.Equal(t, rows, publishedRows(t, disk), "property SuccessMeansWhole is violated: %s", place)
		})
		require.Greater(t, failures, 10)
	}
}
