package file_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func (j *writeJob) retractable(committed ...int64) ([]int, error) {
	return j.committer.(connector.Retractor).Retractable(j.t.Context(), []int{0}, committed)
}

func (j *writeJob) retract() error {
	if _, err := j.retractable(2); err != nil {
		return err
	}
	return j.committer.(connector.Retractor).Retract(j.t.Context(), []int{0})
}

// retractions gives the files before a run that can start over.
var retractions = map[string]files{
	toOut + byName: nil, toOut + byName + fixedName: nil, toOut + byName + dropData + fixedName: oldFiles,
}

// startOver takes back checkpoint 1, and ends the run with the row 2.
func startOver(t *testing.T, fsys *memfs.FS, epoch uint64, options string) {
	j := startWrite(t, fsys, "run", epoch, options)
	require.NoError(t, errors.Join(j.audit(1), j.committer.Sweep(t.Context(), 1, nil), j.retract()))
	require.NoError(t, errors.Join(j.commit(0, 2, person(2)).audit(2), j.replace(0)))
}

func TestRetractionIsRightWhereverItBreaksOffOrPauses(t *testing.T) {
	for options, before := range retractions {
		for _, crashes := range []bool{true, false} {
			for at, struck := 1, true; struck; at++ {
				fsys, left := disk(t, before), at
				startWrite(t, fsys, "run", 1, options).setUp(0).commit(0, 1, person(0), person(1))
				j := startWrite(t, fsys, "run", 2, options)
				fsys.SetHook(func(memfs.Op) error {
					if left--; left == 0 && crashes {
						fsys.Crash(uint64(at))
					} else if left == 0 {
						startOver(t, fsys, 3, options)
					}
					return nil
				})
				err := j.retract()
				if fsys, struck = fsys.Restart(), left <= 0; crashes || !struck {
					require.Equal(t, len(linesOf(before)) > 0, len(shown(t, fsys)) == len(oldRows))
					startOver(t, fsys, 3, options)
				} else {
					require.Error(t, err, "an attempt that was replaced at %d completed its retraction", at)
				}
				require.Equal(t, []string{"2"}, shown(t, fsys), "at %d with %s", at, options)
				require.Empty(t, stagedNames(t, fsys))
				require.NoError(t, startWrite(t, fsys, "run", 4, options).audit(2))
			}
		}
	}
}

func TestWhatCannotBeRetracted(t *testing.T) {
	for want, begin := range map[string]func(fsys *memfs.FS){
		"did not write, such as out/old": func(fsys *memfs.FS) {
			put(t, fsys, files{"out/old": "a\n"})
			startWrite(t, fsys, "run", 1, toOut).setUp(0).commit(0, 1, person(1))
		},
		"is gone": func(fsys *memfs.FS) {
			startWrite(t, fsys, "run", 1, toOut).setUp(0).commit(0, 1, person(1))
			consume(t, fsys)
		},
		"already shows": func(fsys *memfs.FS) {
			require.NoError(t, writeAll(t, fsys, "run", toOut+dropData, person(1)))
		},
		"has no list": func(fsys *memfs.FS) { put(t, fsys, files{staging + "/run.sink.v1.e1.c1": ""}) },
	} {
		fsys := memfs.New()
		begin(fsys)
		_, err := startWrite(t, fsys, "run", 2, toOut).retractable(1)
		assert.ErrorContains(t, err, want)
	}
}

func TestTablesThatShareADirectoryStartOverTogether(t *testing.T) {
	j := startWrite(t, memfs.New(), "run", 1, toOut, "path = out/b", "path = out/").setUp(0, 1, 2)
	targets, err := j.commit(0, 1, person(0)).commit(1, 1, person(1)).retractable(1, 1, 0)
	require.NoError(t, err)
	assert.Equal(t, []int{0, 2}, targets)
}

func TestRetractedRowsThatARestoreBringsBackAreNoticed(t *testing.T) {
	for options := range retractions {
		fsys := memfs.New()
		j := startWrite(t, fsys, "run", 1, options).setUp(0).commit(0, 1, person(0))
		backup := tree(t, fsys, "/", true)
		require.NoError(t, j.retract())
		require.NoError(t, vfs.RemoveAll(fsys, "out"))
		put(t, fsys, backup)
		assert.ErrorIs(t, j.committer.Commit(t.Context(), j.stage(2, person(2))), connector.ErrTargetBehind)
		assert.ErrorIs(t, j.replace(0), connector.ErrTargetBehind)
	}
}
