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
	toOut   = "path = out\n"
	staging = "out/.culvert-staging"
)

func person(id int) string { return fmt.Sprintf(`{"id":%d,"name":"n%d"}`, id, id%2) }

func hiddenNames(t *testing.T, fsys vfs.FS) []string {
	return slices.Sorted(maps.Keys(tree(t, fsys, staging, true)))
}

// consume takes the published files away, as a downstream job would.
func consume(t *testing.T, fsys vfs.FS) []string {
	published := tree(t, fsys, "out", false)
	for name := range published {
		require.NoError(t, fsys.Remove(path.Join("out", name)))
	}
	return linesOf(published)
}

// attemptAll recovers and then writes three checkpoints of three rows. Stored stands for the state directory.
func attemptAll(t *testing.T, fsys vfs.FS, epoch uint64, stored *connector.Commit) error {
	j := startStream(t, fsys, epoch, toOut+"batch_size = 1, partition_by = [name], data_save_mode = DROP_DATA")
	err := j.committer.Commit(t.Context(), *stored)
	if err == nil {
		err = j.committer.Sweep(t.Context(), stored.Checkpoint, nil)
	}
	if err == nil && stored.Checkpoint == 0 {
		err = j.committer.SetUp(t.Context(), []int{0})
	}
	for n := int(stored.Checkpoint); n < 3 && err == nil; n++ {
		var prepared connector.Prepared
		if prepared, err = j.prepare(0, uint64(n+1), person(3*n), person(3*n+1), person(3*n+2)); err == nil {
			*stored = connector.Commit{Checkpoint: uint64(n + 1), Prepared: []connector.Prepared{prepared}}
			err = j.committer.Commit(t.Context(), *stored)
		}
	}
	return err
}

func TestEveryRowOnceWhereverItBreaksOff(t *testing.T) {
	want := strings.Fields("0 1 2 3 4 5 6 7 8")
	errDisk := errors.New("disk error")
	for name, c := range map[string]struct {
		strike   func(fsys *memfs.FS, seed int) error
		consumer bool
	}{
		"power cut": {strike: func(fsys *memfs.FS, seed int) error { fsys.Crash(uint64(seed)); return nil }},
		"blackout":  {strike: func(fsys *memfs.FS, _ int) error { fsys.Crash(0); return nil }},
		"kill":      {strike: func(fsys *memfs.FS, _ int) error { fsys.Kill(); return nil }, consumer: true},
		"error":     {strike: func(*memfs.FS, int) error { return errDisk }, consumer: true},
	} {
		for at, struck := 1, true; struck; at++ {
			struck = false
			fsys, stored, consumed := memfs.New(), connector.Commit{}, []string{}
			// The second attempt is struck too, early in its recovery.
			for epoch, left := range []int{at, at%23 + 1} {
				view := fsys
				view.SetHook(func(memfs.Op) error {
					if left--; left != 0 {
						return nil
					}
					struck = struck || epoch == 0
					return c.strike(view, at)
				})
				err := attemptAll(t, view, uint64(epoch+1), &stored)
				require.NotErrorIs(t, err, connector.ErrPermanent, "%s at %d", name, at)
				fsys = fsys.Restart()
				require.Subset(t, want[:3*stored.Checkpoint], linesOf(tree(t, fsys, "out", false)),
					"%s at %d", name, at)
				if c.consumer {
					consumed = append(consumed, consume(t, fsys)...)
				}
			}
			require.NoError(t, attemptAll(t, fsys, 3, &stored), "%s at %d", name, at)
			if !c.consumer {
				fsys.Crash(0)
				fsys = fsys.Restart()
			}
			require.ElementsMatch(t, want, append(consumed, consume(t, fsys)...), "%s at %d", name, at)
			require.Equal(t, []string{"run.sink.v1.e3.c3"}, hiddenNames(t, fsys), "%s at %d", name, at)
		}
	}
}

func TestConsumedFilesStayGoneAfterAPowerCut(t *testing.T) {
	fsys := memfs.New()
	j := startWrite(t, fsys, "run", 1, toOut)
	commit := j.stage(1, person(1))
	require.NoError(t, j.committer.Commit(t.Context(), commit))
	require.Len(t, consume(t, fsys), 1)
	require.NoError(t, fsys.SyncDir("out"))
	fsys.Crash(0)
	fsys = fsys.Restart()
	require.NoError(t, startWrite(t, fsys, "run", 2, toOut).committer.Commit(t.Context(), commit))
	assert.Empty(t, tree(t, fsys, "out", false))
}

func TestLostFilesAreNamedAndNothingIsPublished(t *testing.T) {
	for want, harm := range map[string]func(fsys vfs.FS, name string) error{
		"prepared for checkpoint 2, is gone": vfs.FS.Remove,
		"has 1 bytes instead of 5": func(fsys vfs.FS, name string) error {
			return vfs.WriteFile(fsys, name, []byte("x"))
		},
	} {
		fsys := memfs.New()
		j := startWrite(t, fsys, "run", 1, toOut+"batch_size = 1")
		require.NoError(t, j.committer.Commit(t.Context(), j.stage(1, person(1))))
		commit := j.stage(2, person(2), person(3))
		victim := path.Join(staging, hiddenNames(t, fsys)[2])
		require.NoError(t, harm(fsys, victim))

		err := startWrite(t, fsys, "run", 2, toOut).committer.Commit(t.Context(), commit)
		assert.ErrorContains(t, err, victim)
		assert.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, connector.ErrPermanent)
		assert.Equal(t, []string{"1,n1"}, consume(t, fsys))
	}
}

func TestOldEpochIsFenced(t *testing.T) {
	fsys := memfs.New()
	zombie := startStream(t, fsys, 1, toOut+"data_save_mode = DROP_DATA")
	require.NoError(t, zombie.committer.SetUp(t.Context(), []int{0}))
	before := zombie.stage(1, person(1))
	heir := startStream(t, fsys, 2, toOut)
	waiting := heir.stage(2, person(2))

	const fenced = "a later attempt of this run has taken over"
	assert.ErrorContains(t, zombie.committer.Commit(t.Context(), before), fenced)
	assert.ErrorContains(t, zombie.committer.Commit(t.Context(), zombie.stage(2, person(3))), fenced)
	assert.ErrorContains(t, zombie.committer.Sweep(t.Context(), 0, nil), fenced)
	require.NoError(t, heir.committer.Commit(t.Context(), waiting))
	assert.ErrorContains(t, zombie.committer.SetUp(t.Context(), []int{0}), fenced)
	assert.Equal(t, []string{"2,n0"}, consume(t, fsys))
}

func TestSweepSparesWhatOthersAwait(t *testing.T) {
	fsys := memfs.New()
	other, old := startWrite(t, fsys, "run-2", 1, toOut), startWrite(t, fsys, "run", 1, toOut)
	others, kept := other.stage(1, person(1)), old.stage(1, person(2))
	old.stage(2, person(3))

	j := startWrite(t, fsys, "run", 2, toOut)
	require.NoError(t, j.committer.Sweep(t.Context(), 1, kept.Prepared))
	require.NoError(t, j.committer.Commit(t.Context(), j.stage(2, person(4))))
	kept.Checkpoint, kept.Prepared[0].Target = 2, -1
	require.NoError(t, errors.Join(j.committer.Commit(t.Context(), kept), other.committer.Commit(t.Context(), others)))
	assert.ElementsMatch(t, []string{"1,n1", "2,n0", "4,n0"}, consume(t, fsys))
	assert.Equal(t, []string{"run-2.sink.v1.e1.c1", "run.sink.v1.e2.c2"}, hiddenNames(t, fsys))
}

func TestTargetAheadOfTheState(t *testing.T) {
	fsys := memfs.New()
	j := startWrite(t, fsys, "run", 2, toOut)
	require.NoError(t, j.committer.Commit(t.Context(), j.stage(5, person(1))))
	consume(t, fsys)
	for epoch := range uint64(3) {
		err := startWrite(t, fsys, "run", epoch+1, toOut).committer.Sweep(t.Context(), 4*(epoch%2), nil)
		assert.ErrorIs(t, err, connector.ErrTargetAhead)
	}
	assert.NoError(t, startWrite(t, fsys, "run", 4, toOut).committer.Sweep(t.Context(), 5, nil))
}

func TestOneTargetFailsAlone(t *testing.T) {
	fsys := memfs.New()
	j := startWrite(t, fsys, "run", 1, "path = lost", toOut, toOut)
	commit := connector.Commit{Checkpoint: 1}
	for target := range 3 {
		prepared, err := j.prepare(target, 1, person(target))
		require.NoError(t, err)
		commit.Prepared = append(commit.Prepared, prepared)
	}
	require.NoError(t, vfs.RemoveAll(fsys, "lost"))
	failure, ok := errors.AsType[*connector.TargetError](j.committer.Commit(t.Context(), commit))
	require.True(t, ok)
	assert.Equal(t, 0, failure.Target)
	assert.ElementsMatch(t, []string{"1,n1", "2,n0"}, consume(t, fsys))
}
