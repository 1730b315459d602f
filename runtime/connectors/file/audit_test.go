package file_test

import (
	"errors"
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

// removeFirst removes the first file below out whose name has a part.
func removeFirst(t *testing.T, fsys vfs.FS, part string) {
	var names []string
	for name := range tree(t, fsys, "out", true) {
		if strings.Contains(name, part) {
			names = append(names, name)
		}
	}
	require.NoError(t, fsys.Remove(path.Join("out", slices.Min(names))))
}

func TestATargetThatLostCommitsIsNoticed(t *testing.T) {
	type harm func(fsys vfs.FS, backup files)
	wipe := func(fsys vfs.FS, _ files) { require.NoError(t, vfs.RemoveAll(fsys, "out")) }
	restore := func(fsys vfs.FS, backup files) {
		wipe(fsys, nil)
		for name, content := range backup {
			put(t, fsys, files{path.Join("out", name): content})
		}
	}
	remove := func(part string) harm { return func(fsys vfs.FS, _ files) { removeFirst(t, fsys, part) } }
	for _, c := range []struct {
		options string
		harm    harm
		want    string
	}{
		{"", wipe, "shows none"},
		{"", restore, "shows 1"},
		{"", remove(".csv"), "_0.csv, which this run committed, is gone"},
		{byName + fixedName, remove(".csv"), "out/name=n0/f_0.csv, which this run committed, is gone"},
		{fixedName, func(fsys vfs.FS, _ files) { put(t, fsys, files{"out/f_0.csv": "1"}) }, "has 1 bytes instead of 5"},
		{"verify_published_files = false", wipe, "shows none"},
		{dropData, wipe, "shows none"},
		{dropData, restore, "shows 1"},
		{dropData + "verify_published_files = false", remove("v1.e1.s"), "which this run committed, is gone"},
		{dropData, remove(".r0000000001"), "lost the receipt of checkpoint 1"},
		{dropData, remove(".r0000000002"), "lost the receipt of checkpoint 2"},
		{dropData, remove(".loading"), "lost the status"},
	} {
		fsys := memfs.New()
		j := startWrite(t, fsys, "run", 1, toOut+c.options).setUp(0).commit(0, 1, person(1))
		backup := tree(t, fsys, "out", true)
		j.commit(0, 2, person(2))
		require.NoError(t, startWrite(t, fsys, "run", 2, toOut+c.options).audit(2))
		c.harm(fsys, backup)
		err := startWrite(t, fsys, "run", 3, toOut+c.options).audit(2)
		assert.ErrorIs(t, err, connector.ErrTargetBehind, c.want)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAFileThatGoesDuringABatchRunFailsItsEnd(t *testing.T) {
	fsys := memfs.New()
	j := startWrite(t, fsys, "run", 1, toOut).setUp(0).commit(0, 1, person(1))
	require.NoError(t, j.audit(1))
	consume(t, fsys)
	assert.ErrorContains(t, j.commit(0, 2, person(2)).replace(0), "set verify_published_files = false")
}

func TestARefreshThatLostItsDirectoryBeforeItsFirstRowDoesNotAppend(t *testing.T) {
	fsys := disk(t, oldFiles)
	startWrite(t, fsys, "run", 1, toOut+dropData).setUp(0)
	require.NoError(t, vfs.RemoveAll(fsys, staging))
	j := startWrite(t, fsys, "run", 2, toOut+dropData)
	assert.ErrorIs(t, j.committer.Commit(t.Context(), j.stage(2, person(1))), connector.ErrTargetBehind)
	assert.ErrorIs(t, j.replace(0), connector.ErrTargetBehind)
	assert.Equal(t, oldRows, shown(t, fsys))
}

func TestConsumersMayTakeFiles(t *testing.T) {
	fsys := memfs.New()
	startStream(t, fsys, 1, toOut).setUp(0).commit(0, 1, person(1))
	consume(t, fsys)
	stream := startStream(t, fsys, 2, toOut)
	assert.NoError(t, errors.Join(stream.audit(1), stream.replace(0)), "from a stream")
	require.NoError(t, vfs.RemoveAll(fsys, "out"))
	assert.ErrorIs(t, stream.audit(1), connector.ErrTargetBehind, "but not its marker")

	const unverified = toOut + "verify_published_files = false"
	startWrite(t, fsys, "batch", 1, unverified).setUp(0).commit(0, 1, person(1))
	consume(t, fsys)
	j := startWrite(t, fsys, "batch", 2, unverified)
	assert.NoError(t, errors.Join(j.audit(1), j.replace(0)), "if the job says so")

	j = startWrite(t, fsys, "last", 1, toOut).setUp(0).commit(0, 1, person(1))
	require.NoError(t, j.audit(1))
	j.commit(0, 2, person(2))
	removeFirst(t, fsys, "_000002_")
	assert.NoError(t, errors.Join(j.audit(2), j.replace(0)), "from the last commit")
}

func TestARemovedDirectoryIsNoticedEvenIfTheStateListsNoCommit(t *testing.T) {
	j := startWrite(t, memfs.New(), "run", 2, toOut)
	require.NoError(t, j.committer.Sweep(t.Context(), 3, nil))
	assert.ErrorIs(t, j.committer.Commit(t.Context(), j.stage(4, person(1))), connector.ErrTargetBehind)
	assert.ErrorIs(t, j.replace(0), connector.ErrTargetBehind)
	assert.NoError(t, j.setUp(0).commit(0, 4, person(1)).replace(0), "a table that was never set up has left no trace")
}
