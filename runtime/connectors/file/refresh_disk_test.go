package file_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs"
)

func onDisk(fsys vfs.FS) file.Storage {
	return file.Storage(storage.New("Disk", "", storage.OnDisk("Disk", fsys)))
}

// watchedDisk calls before ahead of each change and each sync. It syncs nothing, which saves time.
type watchedDisk struct {
	vfs.FS
	before func(name string) error
}

func watched(before func(name string) error) watchedDisk { return watchedDisk{vfs.Local(), before} }

func quickDisk() watchedDisk { return watched(func(string) error { return nil }) }

func (d watchedDisk) do(name string, change func() error) error {
	if err := d.before(name); err != nil {
		return err
	}
	return change()
}

type unsynced struct{ vfs.File }

func (unsynced) Sync() error { return nil }

func (d watchedDisk) Create(name string) (vfs.File, error) {
	created, err := d.FS.Create(name)
	return unsynced{created}, err
}

func (d watchedDisk) SyncDir(dir string) error { return d.before(dir) }

func (d watchedDisk) MkdirAll(dir string) error {
	return d.do(dir, func() error { return os.MkdirAll(dir, 0o777) })
}

func (d watchedDisk) Rename(from, to string) error {
	return d.do(to, func() error { return d.FS.Rename(from, to) })
}

func (d watchedDisk) Remove(name string) error {
	return d.do(name, func() error { return d.FS.Remove(name) })
}

func startOnDisk(t *testing.T, fsys vfs.FS, run string, epoch uint64, options string) *writeJob {
	sink, err := planSink(t, onDisk(fsys), false, options)
	require.NoError(t, err)
	return openSink(t, sink, connector.Attempt{Job: run, Run: run, Vertex: "sink", Epoch: epoch})
}

// withOldFiles enters a new directory that has oldFiles.
func withOldFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, quickDisk(), oldFiles)
}

var errKilled = errors.New("killed")

// killedAt runs an attempt that stops dead at a change, with a reader who looks before each one.
func killedAt(t *testing.T, at int, look func(), attempt func(vfs.FS) error) (killed bool) {
	defer func() {
		if cause := recover(); cause != nil {
			require.Equal(t, errKilled, cause)
		}
	}()
	require.NoError(t, attempt(watched(func(string) error {
		if look(); killed {
			return errKilled
		}
		if at--; at == 0 {
			killed = true
			panic(errKilled)
		}
		return nil
	})))
	return false
}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestReadersOfADiskSeeAllOldFilesOrAllNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for options, want := range refreshes {
			want = slices.Sorted(slices.Values(want))
			for at, killed := 1, true; killed; at++ {
				withOldFiles(t)
				require.NoError(t, os.Chmod("out", 0o750|fs.ModeSetgid))
				before, err := os.Stat("out")
				require.NoError(t, err)
				run, replaced, place := batchRun{}, false, fmt.Sprint("killed at ", at, " with ", options)
				look := func() {
					if rows := shown(t, vfs.Local()); replaced || !slices.Equal(rows, oldRows) {
						replaced = true
						require.Equal(t, want, rows, place)
					}
					now, err := os.Stat("out")
					require.NoError(t, err)
					require.Equal(t, before.Mode(), now.Mode(), place)
					require.FileExists(t, "out/.keep", place)
				}
				attempt := func(epoch uint64) func(vfs.FS) error {
					return func(fsys vfs.FS) error {
						return run.attempt(startOnDisk(t, fsys, "run", epoch, toOut+options))
					}
				}
				killed = killedAt(t, at, func() {}, attempt(1))
				killedAt(t, 0, look, attempt(2))
				require.Equal(t, want, shown(t, vfs.Local()), place)
				after, err := os.Stat("out")
				require.NoError(t, err)
				require.True(t, os.SameFile(before, after), place)
				require.Equal(t, []string{"out"}, namesIn(t, "."), place)
				for _, name := range namesIn(t, staging) {
					require.Regexp(t, `^run\.\w+\.(v1\.e2\.c2|v2\..*)$|^replace.lock$`, name, place)
				}
			}
		}
	})
}

// crashWhileShowing leaves the destination behind its stand-in.
func crashWhileShowing(t *testing.T, options string) {
	withOldFiles(t)
	j := startOnDisk(t, watched(func(string) error {
		if slices.Equal(newRows, shown(t, vfs.Local())) {
			return errKilled
		}
		return nil
	}), "run", 1, options)
	require.ErrorIs(t, new(batchRun).attempt(j), errKilled)
	require.Len(t, namesIn(t, "."), 2)
}

func TestAnotherRunRecoversFromACrashInMidExchange(t *testing.T) {
	const options = toOut + byName + dropData
	for name, c := range map[string]struct {
		meanwhile func() error
		hidden    []string
	}{
		"a hidden file is added": {
			func() error { return os.WriteFile("out/.new", nil, 0o600) }, []string{".keep", ".new"},
		},
		"it is all removed": {func() error { return os.RemoveAll("out") }, nil},
	} {
		crashWhileShowing(t, options)
		require.NoError(t, c.meanwhile())
		require.NoError(t, startOnDisk(t, quickDisk(), "next", 1, options).setUp(0).commit(0, 1, person(7)).replace(0))
		assert.Equal(t, []string{"7"}, shown(t, vfs.Local()), name)
		assert.Equal(t, slices.Concat([]string{".culvert-staging"}, c.hidden, []string{"name=n1"}), namesIn(t, "out"))
		assert.Empty(t, stagedNames(t, vfs.Local()), name)
		assert.Empty(t, linesOf(tree(t, vfs.Local(), namesIn(t, ".")[0], false))[min(1, len(c.hidden)):], name)
	}
}

func TestRefreshKeepsALinkToItsDirectoryAndFollowsNoneWithin(t *testing.T) {
	withOldFiles(t)
	put(t, quickDisk(), files{"elsewhere/kept": "kept\n"})
	require.NoError(t, os.RemoveAll("out/name=n1"))
	for link, target := range map[string]string{"link": "out", "out/name=n1": "../elsewhere", "out/loop": "."} {
		require.NoError(t, os.Symlink(target, link))
	}
	require.NoError(t, new(batchRun).attempt(startOnDisk(t, quickDisk(), "run", 1, "path = link\n"+byName+dropData)))
	assert.Equal(t, newRows, shown(t, vfs.Local()))
	assert.True(t, storage.IsLink("link"))
	assert.Equal(t, files{"kept": "kept\n"}, tree(t, vfs.Local(), "elsewhere", true))
}

func TestRefreshDoesWithoutAnExchangeThatIsNotSafe(t *testing.T) {
	withOldFiles(t)
	top := storage.Resolve(".")
	outside := func(name string) bool { return filepath.Dir(name) == top && filepath.Base(name) != "out" }
	closedParent := watched(func(name string) error {
		if outside(name) {
			return fs.ErrPermission
		}
		return nil
	})
	require.NoError(t, new(batchRun).attempt(startOnDisk(t, closedParent, "run", 1, toOut+byName+dropData)))
	assert.Equal(t, newRows, shown(t, vfs.Local()))

	t.Chdir("out")
	j := startOnDisk(t, watched(func(name string) error {
		assert.False(t, outside(name), "the working directory got a stand-in")
		return nil
	}), "next", 1, "path = \".\"\n"+byName+dropData)
	require.NoError(t, j.setUp(0).commit(0, 1, person(8), person(9)).replace(0))
	assert.ElementsMatch(t, []string{"8", "9"}, linesOf(tree(t, vfs.Local(), ".", false)))
}

func TestAFileThatIsTakenFromTheStandInDoesNotReturn(t *testing.T) {
	withOldFiles(t)
	var taken []string
	j := startOnDisk(t, watched(func(string) error {
		if taken == nil && slices.Equal(newRows, shown(t, vfs.Local())) {
			taken = consume(t, vfs.Local())
		}
		return nil
	}), "run", 1, toOut+byName+dropData)
	require.NoError(t, new(batchRun).attempt(j))
	assert.ElementsMatch(t, newRows, append(taken, shown(t, vfs.Local())...))
}

func TestReplacementWaitsForAnotherAndThenGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		withOldFiles(t)
		j := startOnDisk(t, quickDisk(), "run", 1, toOut+dropData).setUp(0)
		lock, err := vfs.Local().Lock(staging + "/replace.lock")
		require.NoError(t, err)
		require.ErrorIs(t, j.replace(0), vfs.ErrLocked)
		assert.Equal(t, oldRows, shown(t, vfs.Local()))
		time.AfterFunc(time.Second, func() { assert.NoError(t, lock.Close()) })
		require.NoError(t, j.replace(0))
		assert.Empty(t, shown(t, vfs.Local()))
	})
}

func TestAnyRunClearsUpAfterOneThatWasIdleForAMonth(t *testing.T) {
	withOldFiles(t)
	startOnDisk(t, quickDisk(), "loading", 1, toOut+byPartition).setUp(0).commit(0, 1, person(0))
	startOnDisk(t, quickDisk(), "staging", 1, toOut).setUp(0).stage(1, person(1))
	require.NoError(t, startOnDisk(t, quickDisk(), "ended", 1, toOut).setUp(0).commit(0, 1, person(2)).replace(0))
	for _, name := range namesIn(t, staging) {
		then := time.Now().AddDate(0, 0, -31)
		require.NoError(t, os.Chtimes(filepath.Join(staging, name), then, then))
	}
	startOnDisk(t, quickDisk(), "next", 1, toOut).setUp(0)
	for _, name := range namesIn(t, staging) {
		assert.Regexp(t, `^next\.|\.v1\.e1\.c\d$|\.discarded$`, name)
	}
}
