package file_test

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

const (
	dropData    = "data_save_mode = DROP_DATA\n"
	byName      = "partition_by = [name]\n"
	byPartition = byName + "data_save_mode = REPLACE_PARTITIONS\n"
)

// oldFiles has the names that fixed naming gives too, a partition that gets no row, and a file where one has to go.
var oldFiles = files{
	"out/name=n0/f_0.csv": "a\n", "out/name=n0/f_9.csv": "b\n", "out/name=n0/deep/x": "c\n", "out/name=n1/x": "d\n",
	"out/name=n2/x": "e\n", "out/.keep": "x",
}

var (
	oldRows = strings.Fields("a b c d e")
	newRows = strings.Fields("0 1 2 3")
)

// refreshes gives the rows that each kind of refresh leaves of oldFiles.
var refreshes = map[string][]string{
	byName + dropData: newRows,
	byName + "schema_save_mode = RECREATE_SCHEMA\n" + fixedName: newRows,
	byPartition + fixedName: append([]string{"e"}, newRows...),
}

func shown(t *testing.T, fsys vfs.FS) []string {
	return slices.Sorted(slices.Values(linesOf(tree(t, fsys, "out", false))))
}

func stagedNames(t *testing.T, fsys vfs.FS) []string {
	return slices.DeleteFunc(hiddenNames(t, fsys), func(name string) bool {
		staged, _ := path.Match("*.v1.e*.s*", name)
		return !staged
	})
}

// batchRun stands for the state directory of a run of two checkpoints.
type batchRun struct {
	stored    connector.Commit
	committed uint64
	// takenOver is set when the store refuses checkpoints.
	takenOver bool
}

// attempt recovers and completes the run, with the calls that the engine makes.
func (r *batchRun) attempt(j *writeJob) (err error) {
	ctx := j.t.Context()
	commit := func() error {
		if r.committed > 0 {
			if err := j.audit(r.committed); err != nil {
				return err
			}
		}
		if err := j.committer.Commit(ctx, r.stored); err != nil {
			return err
		}
		r.committed = r.stored.Checkpoint
		return nil
	}
	if err = commit(); err == nil {
		err = j.committer.Sweep(ctx, r.stored.Checkpoint, nil)
	}
	if err == nil && r.stored.Checkpoint == 0 {
		err = j.committer.SetUp(ctx, []int{0})
	}
	for n := r.stored.Checkpoint; n < 2 && err == nil; n++ {
		var prepared connector.Prepared
		if prepared, err = j.prepare(0, n+1, person(2*int(n)), person(2*int(n)+1)); err == nil {
			if r.takenOver {
				return connector.ErrFenced
			}
			prepared.Follows = n
			r.stored = connector.Commit{Checkpoint: n + 1, Prepared: []connector.Prepared{prepared}}
			err = commit()
		}
	}
	if err == nil {
		err = j.audit(2)
	}
	if err != nil {
		return err
	}
	return j.replace(0)
}

// hasOldOrNew holds even where files are replaced one by one, unless a new file takes the name of an old one.
func hasOldOrNew(rows []string) bool {
	lacks := func(row string) bool { return !slices.Contains(rows, row) }
	return !slices.ContainsFunc(oldRows[1:], lacks) || !slices.ContainsFunc(newRows, lacks)
}

func TestRefreshIsRightWhereverItBreaksOff(t *testing.T) {
	errDisk := errors.New("disk error")
	for name, strike := range map[string]func(fsys *memfs.FS, seed int) error{
		"power cut": func(fsys *memfs.FS, seed int) error { fsys.Crash(uint64(seed)); return nil },
		"kill":      func(fsys *memfs.FS, _ int) error { fsys.Kill(); return nil },
		"error":     func(*memfs.FS, int) error { return errDisk },
	} {
		for options, want := range refreshes {
			for at, struck := 1, true; struck; at++ {
				struck = false
				fsys, run, place := disk(t, oldFiles), batchRun{}, fmt.Sprint(name, " at ", at, " with ", options)
				for epoch, left := range []int{at, at%41 + 1} {
					view := fsys
					view.SetHook(func(memfs.Op) error {
						if left--; left != 0 {
							return nil
						}
						struck = struck || epoch == 0
						return strike(view, at)
					})
					err := run.attempt(startWrite(t, view, "run", uint64(epoch+1), toOut+options))
					require.NotErrorIs(t, err, connector.ErrPermanent, place)
					if fsys = fsys.Restart(); run.committed < 2 {
						require.Equal(t, oldRows, shown(t, fsys), place)
					}
					require.True(t, hasOldOrNew(shown(t, fsys)), "%s: %v", place, shown(t, fsys))
				}
				require.NoError(t, run.attempt(startWrite(t, fsys, "run", 3, toOut+options)), place)
				fsys.Crash(0)
				fsys = fsys.Restart()
				require.ElementsMatch(t, want, shown(t, fsys), place)
				require.Empty(t, stagedNames(t, fsys), place)
				require.Contains(t, tree(t, fsys, "out", true), ".keep")
			}
		}
	}
}

func TestPausedRefreshCannotHarmItsSuccessor(t *testing.T) {
	for options, want := range refreshes {
		for at, paused := 1, true; paused; at++ {
			fsys, run, operations := disk(t, oldFiles), batchRun{}, 0
			zombie := startWrite(t, fsys, "run", 1, toOut+options)
			paused = false
			fsys.SetHook(func(memfs.Op) error {
				if operations++; operations == at {
					paused = true
					successor := run
					run.takenOver = true
					require.NoError(t, successor.attempt(startWrite(t, fsys, "run", 2, toOut+options)), at)
				}
				return nil
			})
			_ = run.attempt(zombie) // It may or may not notice.
			fsys.SetHook(nil)
			require.ElementsMatch(t, want, shown(t, fsys), "paused at %d with %s", at, options)
			require.NoError(t, startWrite(t, fsys, "run", 3, toOut+options).replace(0), at)
			require.ElementsMatch(t, want, shown(t, fsys), "paused at %d with %s", at, options)
		}
	}
}

func TestRefreshNumbersFixedNamesFromZero(t *testing.T) {
	fsys := disk(t, files{"out/f_0.csv": "a\n", "out/f_1.csv/x": "b\n", "out/f_2.csv": "c\n"})
	j := startWrite(t, fsys, "run", 1, toOut+dropData+fixedName).setUp(0)
	j.commit(0, 1, person(1)).commit(0, 2, person(2))
	require.NoError(t, j.replace(0))
	assert.Equal(t, files{"f_0.csv": "1,n1\n", "f_1.csv": "2,n0\n"}, tree(t, fsys, "out", false))
}

func TestRefreshWithoutRows(t *testing.T) {
	for options, want := range map[string][]string{dropData: nil, byPartition: oldRows} {
		fsys := disk(t, oldFiles)
		require.NoError(t, startWrite(t, fsys, "run", 1, toOut+options).setUp(0).replace(0))
		assert.Equal(t, want, shown(t, fsys))
	}
}

func TestRefreshWaitsForEveryTableOfItsDirectory(t *testing.T) {
	fsys := disk(t, files{"out/old": "outer\n", "out/a/b/old": "inner\n", "out/a/old": "between\n"})
	const ids = "sink_columns = [id], create_empty_file_when_no_data = true, enable_header_write = false\n" + dropData
	j := startWrite(t, fsys, "run", 1, toOut+ids, toOut+ids, "path = out/a/b\n"+ids).setUp(0, 1, 2)
	j.commit(0, 1, person(0)).commit(2, 1, person(2))
	require.NoError(t, j.replace(0))
	require.NoError(t, j.committer.(connector.Finisher).Finish(t.Context(), []int64{1, 0, 1}))
	assert.Equal(t, []string{"between", "inner", "outer"}, shown(t, fsys))
	require.NoError(t, j.commit(1, 2, person(1)).replace(0, 1))
	assert.Equal(t, []string{"0", "1", "inner"}, shown(t, fsys))
	require.NoError(t, j.replace(0, 1, 2))
	assert.Equal(t, []string{"0", "1", "2"}, shown(t, fsys))
}

func TestTableThatJoinsAReplacedDirectoryAddsToIt(t *testing.T) {
	fsys := disk(t, oldFiles)
	require.NoError(t, writeAll(t, fsys, "run", toOut+byPartition+fixedName, person(0)))
	j := startWrite(t, fsys, "run", 2, toOut+byPartition+fixedName, toOut+byPartition+fixedName).setUp(1)
	require.NoError(t, j.commit(1, 2, person(1), person(2)).replace(0, 1))
	assert.Equal(t, []string{"0", "1", "2", "e"}, shown(t, fsys))
}

func TestAnyShardReplacesTheFilesOfAll(t *testing.T) {
	fsys := disk(t, oldFiles)
	first := startWrite(t, fsys, "run", 3, toOut+byName+dropData+fixedName).setUp(0).commit(0, 1, person(0), person(1))
	second := openSink(t, first.sink, connector.Attempt{Run: "run", Vertex: "shard1-sink", Epoch: 1})
	idle := openSink(t, first.sink, connector.Attempt{Run: "run", Vertex: "shard2-sink", Epoch: 1})
	second.commit(0, 1, person(2), person(3))
	require.Equal(t, oldRows, shown(t, fsys))
	require.NoError(t, idle.replace(0))
	assert.Equal(t, newRows, shown(t, fsys))
	assert.NoError(t, startWrite(t, fsys, "run", 4, toOut+byName+dropData+fixedName).audit(1))
}

func TestRunOfAnOlderBuildGoesOnAppending(t *testing.T) {
	fsys := disk(t, files{"out/first.csv": "0\n", staging + "/run.sink.v1.e1.c1": ""})
	j := startWrite(t, fsys, "run", 2, toOut+byName+dropData).commit(0, 2, person(1))
	require.NoError(t, errors.Join(j.audit(2), j.replace(0)))
	assert.Equal(t, []string{"0", "1"}, shown(t, fsys))
}

func TestDiscardLeavesTheOldFilesOrCompletesTheReplacement(t *testing.T) {
	const options = toOut + byName + dropData
	outcomes := map[string]bool{}
	for at, struck := 1, true; struck; at++ {
		fsys, left := disk(t, oldFiles), at
		view := fsys
		view.SetHook(func(memfs.Op) error {
			if left--; left == 0 {
				view.Kill()
			}
			return nil
		})
		var run batchRun
		struck = run.attempt(startWrite(t, view, "run", 1, options)) != nil
		fsys = fsys.Restart()
		j := startWrite(t, fsys, "run", 2, options)
		require.NoError(t, j.committer.Commit(t.Context(), run.stored))
		require.NoError(t, j.committer.Sweep(t.Context(), run.stored.Checkpoint, nil))
		require.NoError(t, j.committer.(connector.Replacer).Discard(t.Context()), at)
		require.Empty(t, stagedNames(t, fsys), at)
		if outcomes[strings.Join(shown(t, fsys), "")] = true; run.committed > 0 && shown(t, fsys)[0] == "a" {
			require.ErrorIs(t, j.replace(0), connector.ErrTargetBehind, "it went on after it was discarded")
		}
	}
	assert.Equal(t, []string{"0123", "abcde"}, slices.Sorted(maps.Keys(outcomes)))
}

func TestLaterRunsClearUpAfterAnAbandonedRefresh(t *testing.T) {
	for name, c := range map[string]struct {
		job, options string
		cleared      bool
	}{
		"the same job":       {"job-of-first", byPartition, true},
		"a whole refresh":    {"other", dropData, true},
		"other partitions":   {"other", byPartition, false},
		"a job that appends": {"other", "", false},
	} {
		fsys := disk(t, oldFiles)
		first := startWrite(t, fsys, "first", 1, toOut+byPartition).setUp(0).commit(0, 1, person(0))
		sink, err := planWrite(t, fsys, toOut+c.options)
		require.NoError(t, err)
		later := openSink(t, sink, connector.Attempt{Job: c.job, Run: "later", Vertex: "sink", Epoch: 1})
		require.NoError(t, later.setUp(0).commit(0, 1, person(1)).replace(0))
		if assert.Equal(t, c.cleared, len(stagedNames(t, fsys)) == 0, name); c.cleared {
			assert.ErrorContains(t, first.replace(0), "a later run has discarded", name)
		} else {
			assert.NoError(t, first.replace(0), name)
			assert.Contains(t, shown(t, fsys), "0", name)
		}
	}
}

func TestAStreamCannotReplacePartitions(t *testing.T) {
	_, err := planSink(t, onDisk(vfs.Local()), true, toOut+byPartition)
	assert.ErrorContains(t, err, "a stream has no end")
}
