package file_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

const atOnce = wholeLines + "file_min_age = 0s\n"

var streaming = connector.SourceConfig{Streaming: true}

func (j *readJob) poll() { require.NoError(j.t, errors.Join(j.discover(), j.read(-1))) }

func (j *readJob) acknowledge() {
	acknowledger, listens := j.source.(connector.Acknowledger)
	if !listens {
		return
	}
	acknowledgement, err := acknowledger.NewAcknowledgement(j.t.Context(), j.attempt())
	require.NoError(j.t, err)
	require.NoError(j.t, errors.Join(
		acknowledgement.Acknowledge(j.t.Context(), j.splits, j.finished), acknowledgement.Close()))
}

// replan resumes with other options.
func (j *readJob) replan(fsys vfs.FS, options string, config connector.SourceConfig) {
	other, err := planRead(j.t, fsys, options, config)
	require.NoError(j.t, err)
	j.source = other.source
}

func TestDropFolderTakesEachFileOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := disk(t, files{"in/a": "a"})
		j := startRead(t, fsys, wholeLines+"scan_interval = PT10S", streaming)
		assert.True(t, j.source.Describe().Unbounded)
		assert.Empty(t, j.splits, "too young")
		time.Sleep(time.Minute)
		j.poll()
		put(t, fsys, files{"in/a": "a\nmore\n", "in/b": "b"})
		j.poll()
		time.Sleep(time.Minute)
		j.poll()
		j.poll()
		assert.Equal(t, contents("a", "more", "b"), j.rows)
	})
}

func TestDropFolderFromLatest(t *testing.T) {
	fsys := disk(t, files{"in/a": "a"})
	j := startRead(t, fsys, atOnce+"start_mode = latest", streaming)
	put(t, fsys, files{"in/b": "b"})
	j.poll()
	assert.Equal(t, contents("b"), j.rows)
}

func TestFilesAreMovedOnceCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := disk(t, files{"in/d/a.txt": "first"})
		j := startRead(t, fsys, atOnce+"post_sync_action = backup, backup_path = done", streaming)
		j.poll()
		assert.Len(t, tree(t, fsys, "in", false), 1)
		j.acknowledge()
		put(t, fsys, files{"in/d/a.txt": "the second"})
		j.acknowledge()
		assert.Len(t, tree(t, fsys, "in", false), 1, "a repeated acknowledgement spares the new file")
		j.poll()
		j.acknowledge()
		assert.Equal(t, contents("first", "the second"), j.rows)
		assert.Empty(t, tree(t, fsys, "in", false))
		assert.Equal(t, files{"d/a.txt": "first", "d/a.20000101T000000-0.txt": "the second"},
			tree(t, fsys, "done", false))
	})
}

func TestFileThatGoesBeforeItIsReadFailsTheJob(t *testing.T) {
	for name, config := range map[string]connector.SourceConfig{"batch": {}, "stream": streaming} {
		synctest.Test(t, func(t *testing.T) {
			fsys := disk(t, files{"in/a": "a", "in/b": "b"})
			j := startRead(t, fsys, atOnce, config)
			require.NoError(t, fsys.Remove("in/a"))
			err := j.read(-1)
			require.ErrorContains(t, err, "in/a was removed or replaced before all of it was read", name)
			require.ErrorIs(t, err, connector.ErrPermanent)

			j.replan(fsys, atOnce+"ignore_missing_files = true", config)
			require.NoError(t, j.read(-1))
			assert.Equal(t, contents("b"), j.rows, name)
		})
	}
}

func TestFileReplacedBeforeItIsReadIsNotDeletedUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const options = atOnce + "post_sync_action = delete\n"
		fsys := disk(t, files{"in/a": "the first"})
		j := startRead(t, fsys, options, streaming)
		put(t, fsys, files{"in/a": "the second"})
		require.ErrorContains(t, j.read(-1), "in/a was removed or replaced")

		j.replan(fsys, options+"ignore_missing_files = true", streaming)
		require.NoError(t, j.read(-1))
		j.acknowledge()
		j.poll()
		j.acknowledge()
		assert.Equal(t, contents("the second"), j.rows)
		assert.Empty(t, tree(t, fsys, "in", true))
	})
}

func TestStateForgetsFilesThatLeftLongAgo(t *testing.T) {
	for options, most := range map[string]int{"": 1100, "post_sync_action = delete": 200} {
		synctest.Test(t, func(t *testing.T) {
			fsys := disk(t, files{"in/.keep": ""})
			j := startRead(t, fsys, atOnce+options, streaming)
			for round := range 15 {
				delivery := files{}
				for i := range 100 {
					delivery[fmt.Sprint("in/", round, "-", i)] = "row\n"
				}
				put(t, fsys, delivery)
				j.poll()
				for name := range delivery {
					require.NoError(t, fsys.Remove(name))
				}
				time.Sleep(time.Hour)
			}
			assert.Len(t, j.rows, 1500, "equal rows in other files are other rows")
			assert.LessOrEqual(t, strings.Count(string(j.state), `"name"`), most)
		})
	}
}

func TestClearingWaitsForEverySplitOfTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := disk(t, files{"in/a": "one\n"})
		j := startRead(t, fsys, atOnce+"post_sync_action = delete", streaming)
		put(t, fsys, files{"in/a": "one\ntwo\n"})
		require.NoError(t, j.discover())
		require.Len(t, j.splits, 2)
		whole, number := j.source.(connector.Partitioned).Partition(j.splits[0])
		otherWhole, otherNumber := j.source.(connector.Partitioned).Partition(j.splits[1])
		assert.True(t, whole == otherWhole && number == otherNumber && number >= 0, "they go to one shard")

		slices.Reverse(j.splits)
		require.NoError(t, j.read(1))
		j.acknowledge()
		assert.Len(t, tree(t, fsys, "in", true), 1)
		time.Sleep(time.Minute)
		j.poll()
		j.acknowledge()
		assert.Equal(t, contents("two", "one"), j.rows)
		assert.Empty(t, tree(t, fsys, "in", true))
	})
}

func TestWriteAtTheMomentOfClearingIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := disk(t, files{"in/a": "one\n"})
		j := startRead(t, fsys, atOnce+"post_sync_action = delete", streaming)
		j.poll()
		fsys.SetHook(func(op memfs.Op) error {
			if op.Kind != memfs.OpRename && op.Kind != memfs.OpRemove {
				return nil
			}
			fsys.SetHook(nil)
			late, err := fsys.Overwrite("in/a")
			require.NoError(t, err)
			_, err = late.WriteAt([]byte("two\n"), 4)
			return errors.Join(err, late.Close())
		})
		j.acknowledge()
		j.poll()
		j.acknowledge()
		assert.Equal(t, contents("one", "two"), j.rows)
		assert.Empty(t, tree(t, fsys, "in", true))
	})
}

func TestStateOfFormat1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := disk(t, files{"in/a": "a\n", "in/b.done": "bb\n", "in/c": "ccc\nmore\n"})
		j, err := planRead(t, fsys, atOnce, streaming)
		require.NoError(t, err)
		j.state = fmt.Appendf(nil, `{"splits":3,"listed":{%q:[{"name":"in/a","size":2,"modified":%[2]d},
			{"name":"in/b","size":3,"modified":%[2]d},{"name":"in/c","size":4,"modified":1}]}}`,
			j.source.Describe().Tables[0].ID, time.Now().UnixNano())
		require.ErrorContains(t, j.discover(), "in/c has changed since an earlier release read 4 bytes of it")

		require.NoError(t, fsys.Remove("in/c"))
		j.poll()
		put(t, fsys, files{"in/a": "a\nnew\n"})
		j.poll()
		assert.Equal(t, contents("new"), j.rows)
	})
}
