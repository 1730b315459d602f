package s3_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

const partBytes, mostParts = 256 << 10, 10

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// create syncs the file after each piece.
func create(fsys *s3.FS, name string, pieces ...[]byte) error {
	file, err := fsys.Create(name)
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		// Close reports these failures too.
		_, _ = file.Write(piece)
		_ = file.Sync()
	}
	return file.Close()
}

func requireContent(t *testing.T, fsys *s3.FS, name string, want []byte) {
	t.Helper()
	got, err := vfs.ReadFile(fsys, name)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%s has %d bytes that are not the %d written", name, len(got), len(want))
}

func TestPartsAreEqualAndChecksummed(t *testing.T) {
	for name, sizes := range map[string][]int{
		"a short last part": {5*partBytes + 1}, "whole parts": {6 * partBytes},
		"the most parts": {mostParts * partBytes}, "more than the most parts": {23*partBytes + 7},
		"writes after a sync": {10, partBytes - 10, partBytes/2 + 1, 3 * partBytes, 0, 1, 9 * partBytes},
	} {
		t.Run(name, func(t *testing.T) {
			b := &bucket{equalParts: true, needsMD5: true}
			fsys := b.serve(t, s3.Options{})
			fsys.LimitParts(partBytes, mostParts)
			var pieces [][]byte
			for _, size := range sizes {
				pieces = append(pieces, noise(size))
			}
			require.NoError(t, create(fsys, "d/staged", pieces...))
			require.NoError(t, fsys.Publish("d/staged", "d/final"))
			requireContent(t, fsys, "d/final", slices.Concat(pieces...))
			assert.Empty(t, b.uploads)
		})
	}
}

func TestACopyThatFailsUnderStatus200IsRepeated(t *testing.T) {
	t.Parallel()
	b := &bucket{copyAnswers: []string{
		"<Error><Code>InternalError</Code></Error>", "  ", "<CopyPartResult><ETag>cut sh",
	}}
	fsys, data := b.serve(t, s3.Options{}), noise(2<<20)
	require.NoError(t, create(fsys, "d/staged", data))
	require.NoError(t, fsys.Publish("d/staged", "d/final"))
	requireContent(t, fsys, "d/final", data)
}

func TestACopyThatKeepsFailingGivesTheReasonAndKeepsItsSource(t *testing.T) {
	t.Parallel()
	b := &bucket{copyAnswers: slices.Repeat([]string{"<Error><Code>Oops</Code><Message>no room</Message></Error>"}, 9)}
	fsys, data := b.serve(t, s3.Options{}), noise(2<<20)
	require.NoError(t, create(fsys, "d/staged", data))
	require.ErrorContains(t, fsys.Publish("d/staged", "d/final"), "no room")
	requireContent(t, fsys, "d/staged", data)
	assert.Empty(t, b.versions("d/final"))
}

func TestAnUploadThatMeetsAConflictBeginsAgain(t *testing.T) {
	b := &bucket{conflicts: 1}
	fsys, data := b.serve(t, s3.Options{}), noise(5*partBytes)
	fsys.LimitParts(partBytes, mostParts)
	// A writer no longer has its parts, so it is the job that begins again.
	err := create(fsys, "d/staged", data)
	require.ErrorContains(t, err, "must begin again")
	require.NotErrorIs(t, err, fs.ErrExist)
	require.NoError(t, create(fsys, "d/staged", data))

	b.conflicts = 2
	require.NoError(t, fsys.Publish("d/staged", "d/final"))
	requireContent(t, fsys, "d/final", data)
	assert.Empty(t, b.uploads)
}

func TestFilesNeedConditionalWritesUnlessTheJobWaivesThem(t *testing.T) {
	for _, b := range []*bucket{{lacks: "If-None-Match"}, {ignores: "If-None-Match"}} {
		err := create(b.serve(t, s3.Options{}), "d/staged")
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "fs.s3a.create.conditional.enabled = false")
		assert.Empty(t, b.versions("d/staged"))

		fsys, data := b.serve(t, s3.Options{Unconditional: true}), noise(2<<20)
		require.NoError(t, create(fsys, "d/staged", data))
		require.NoError(t, fsys.Publish("d/staged", "d/final"))
		requireContent(t, fsys, "d/final", data)
		assert.ErrorIs(t, create(fsys, "d/final"), fs.ErrExist)
	}
}

func TestALockNeedsBothConditions(t *testing.T) {
	for _, b := range []*bucket{
		{lacks: "If-None-Match"}, {lacks: "If-Match"}, {ignores: "If-None-Match"}, {ignores: "If-Match"},
	} {
		_, err := b.serve(t, s3.Options{Unconditional: true}).Lock("d/lock")
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "cannot keep two owners apart")
		assert.Empty(t, b.versions("d/lock"))
	}
}

func TestLocksAndSwapsWorkHoweverIfMatchIsSpelt(t *testing.T) {
	for _, b := range []*bucket{{}, {bareETags: true}, {versioned: true}, {idsOnly: true}} {
		expired := object{content: []byte("{}"), id: "old", modified: time.Now().Add(-time.Hour)}
		for _, left := range [][]object{nil, {expired}} {
			fsys := b.serve(t, s3.Options{})
			b.objects["d/lock"] = left
			lock, err := fsys.Lock("d/lock")
			require.NoError(t, err)
			_, err = fsys.Lock("d/lock")
			require.ErrorIs(t, err, vfs.ErrLocked)

			first, err := fsys.Swap(t.Context(), "d/state", "", []byte("one"))
			require.NoError(t, err)
			_, err = fsys.Swap(t.Context(), "d/state", first, []byte("two"))
			require.NoError(t, err)
			_, err = fsys.Swap(t.Context(), "d/state", first, []byte("three"))
			require.ErrorIs(t, err, fs.ErrExist)
			requireContent(t, fsys, "d/state", []byte("two"))

			require.Len(t, b.versions("d/lock"), 1, "each renewal discards the one before")
			require.NoError(t, lock.Close())
			assert.Empty(t, slices.DeleteFunc(b.versions("d/lock"), func(o object) bool { return o.marker }))
		}
	}
}

func TestAReplacedObjectIsNoticedWithoutIfMatch(t *testing.T) {
	fsys := (&bucket{ignores: "If-Match"}).serve(t, s3.Options{})
	for _, replacement := range []string{"9876543210", "9"} {
		require.NoError(t, vfs.WriteFile(fsys, "d/f", []byte("0123456789")))
		r, err := fsys.Open("d/f")
		require.NoError(t, err)
		require.NoError(t, vfs.WriteFile(fsys, "d/f", []byte(replacement)))
		_, err = r.ReadAt(make([]byte, 2), 5)
		assert.ErrorContains(t, err, "replaced")
		require.NoError(t, r.Close())
	}
}
