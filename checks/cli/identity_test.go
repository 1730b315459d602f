package cli

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobIDRunsOnce(t *testing.T) {
	s := newCopy(t)
	s.run(0, quickly)
	written := s.files("out")
	assert.Contains(t, s.run(0, quickly).stderr, "Nothing was written.")
	assert.Equal(t, summary{Status: "FINISHED", Repeated: true}, s.summary(s.run(0, quickly+" --json")))
	assert.Equal(t, written, s.files("out"))

	s.run(0, quickly+" --fresh")
	s.requireEveryRow(2)
}

func TestFinishedJobWithoutAnIDRunsAnew(t *testing.T) {
	s := newCopy(t)
	s.run(0, "run job.conf")
	assert.False(t, s.summary(s.run(0, "run job.conf --json")).Resumed)
	s.requireEveryRow(2)
}

func TestRunWithoutAnIDIsKnownByPathAndVariables(t *testing.T) {
	s := newCopy(t)
	s.suspend("run job.conf -i rate=100")
	assert.Contains(t, s.run(2, "run job.conf").stderr, "a new one would repeat its rows")
	other := s.run(0, "run job.conf --json --fresh")
	assert.False(t, s.summary(other).Resumed)
	assert.Contains(t, other.stderr, "another run of this job file is unfinished")

	s.edit("${rate:0}", "0")
	assert.True(t, s.summary(s.run(0, "run ./job.conf -i rate=100 --json")).Resumed)
	s.requireEveryRow(2)
}

func TestLostStateDirectoryIsNoticedInTheTarget(t *testing.T) {
	s := newCopy(t)
	s.suspend(slowly)
	s.run(0, quickly)
	require.NoError(t, os.RemoveAll(s.path(".culvert")))
	// Each try takes a higher epoch, and so passes that of the target.
	for range 3 {
		assert.Regexp(t, `out/\.culvert-staging/\S+ shows checkpoint \d+ of this run`, s.run(2, quickly).stderr)
		s.requireEveryRow(1)
	}
}

func TestFreshRunsAJobIDWhoseStateIsLost(t *testing.T) {
	s := newCopy(t)
	s.run(0, quickly)
	require.NoError(t, os.RemoveAll(s.path(".culvert")))
	assert.Contains(t, s.run(2, quickly).stderr, "--fresh")
	s.run(0, quickly+" --fresh")
	s.requireEveryRow(2)

	require.NoError(t, os.RemoveAll(s.path(".culvert")))
	s.run(0, quickly+" --fresh")
	s.requireEveryRow(3)
}

func TestEditedJobIsRefusedUntilFresh(t *testing.T) {
	s := newCopy(t)
	s.suspend(slowly)
	early := s.copies()

	s.edit("id = int", "id = bigint")
	assert.Regexp(t, `does not fit its saved state(?s:.*)schema(?s:.*)--fresh`, s.run(2, quickly).stderr)
	assert.Equal(t, early, s.copies())

	assert.Contains(t, s.run(0, quickly+" --fresh").stderr, "note: Started over.")
	copies := s.copies()
	for id := range inputRows {
		require.Equal(t, early[id]+1, copies[id], "copies of row %d", id)
	}
}
