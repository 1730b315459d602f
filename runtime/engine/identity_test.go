package engine_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
)

func withID(id string) job { return job{options: engine.RunOptions{JobID: id}} }

func TestJobIDRunsOnce(t *testing.T) {
	for _, id := range []string{"nightly-1", "Nightly/../2026 12 25"} {
		inWorld(t, func(w *world) {
			assert.False(t, w.finish(withID(id)).Repeated)
			opened := w.count("new committer")
			assert.True(t, w.finish(withID(id)).Repeated)
			assert.Equal(t, opened, w.count("new committer"))
			w.requireAll("t")
			assert.Equal(t, id, w.savedRun().Job)
		})
	}
}

func TestFinishedJobWithoutIDRunsAnew(t *testing.T) {
	inWorld(t, func(w *world) {
		w.finish(job{})
		first := w.savedRun().Checkpoints[0].File
		assert.False(t, w.finish(job{}).Resumed)
		w.requireRows("out", "t", append(ids(0, 4, 30), ids(0, 4, 30)...))
		_, err := w.disk.Stat(first)
		assert.Error(t, err, "the files of the run before are removed")
	})
}

func TestCrashAfterThePipelineFinishedRepeatsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.crashAt("close committer", 1, job{})
		work := func() []int {
			return []int{w.count("commit"), w.count("sweep"), w.count("setup"), w.count("finish"), w.count("new session")}
		}
		done := work()
		assert.NotContains(t, done, 0)
		assert.EqualValues(t, 120, w.finish(job{}).RowsCommitted)
		assert.Equal(t, done, work())
		w.requireAll("t")
	})
}

func TestTargetAheadOfTheStateDirectoryIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.finish(withID("once"))
		require.NoError(t, vfs.RemoveAll(w.disk, "/state"))
		assert.ErrorIs(t, w.fail(withID("once")).Err, engine.ErrMismatch)
		w.requireAll("t")
		assert.Equal(t, 1, w.target("out").setUps["t"])
	})
}

func TestSecondOwnerIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		owner := w.start(job{env: streaming})
		assert.ErrorIs(t, w.newProcess().tryStart(job{env: streaming}), engine.ErrOwned)
		owner.cancel()
		owner.expect(engine.Cancelled)
	})
}

func TestNewRunWarnsOfAnUnfinishedOneOfTheSameFile(t *testing.T) {
	inWorld(t, func(w *world) {
		w.finish(withID("done"))
		w.crashAt("commit", 1, withID("monday"))
		assert.NotContains(t, w.logged(), "is unfinished")
		w.finish(withID("tuesday"))
		assert.Regexp(t, "another run of this job file is unfinished.* other=monday", w.logged())
	})
}

func TestAForgottenIDDoesNotStartAnUnfinishedJobOver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.crashAt("commit", 1, withID("monday"))
		err := w.newProcess().tryStart(job{})
		assert.ErrorIs(t, err, engine.ErrMismatch)
		assert.ErrorContains(t, err, "the run monday of this job is unfinished")
		assert.True(t, w.finish(withID("monday")).Resumed)
		w.requireAll("t")
		w.finish(job{})
	})
}

func TestEditedJob(t *testing.T) {
	original := job{source: `rows = 200, password = "first-secret"`}
	t.Run("resumes after a change of tuning or credentials", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.crashAt("commit", 2, original)
			tuned := job{env: "parallelism = 3", source: `rows = 200, password = "second-secret"`, sink: "cap = 70"}
			assert.True(t, w.finish(tuned).Resumed)
			w.requireRows("out", "t", ids(0, 4, 200))
		})
	})
	t.Run("is refused otherwise", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.crashAt("commit", 2, original)
			err := w.newProcess().tryStart(job{source: "rows = 201"})
			assert.ErrorIs(t, err, engine.ErrMismatch)
			assert.ErrorContains(t, err, "rows")
			assert.ErrorContains(t, err, "--fresh")
		})
	})
	t.Run("runs if no checkpoint was stored", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.crashAt("prepare", 1, original)
			w.finish(job{})
			w.requireAll("t")
		})
	})
}

func TestFreshSettlesPendingCommitsAndStartsOver(t *testing.T) {
	fresh := engine.RunOptions{Fresh: true}
	t.Run("in an unchanged sink", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.crashAt("commit", 1, job{env: "checkpoint.interval = 100000"})
			result := w.finish(job{source: "first = 100000", options: fresh})
			w.requireRows("out", "t", append(ids(0, 4, 30), ids(100000, 4, 30)...))
			require.Len(t, result.Notes, 1)
			assert.Contains(t, result.Notes[0], "pending commits (120 rows) were completed")
		})
	})
	t.Run("but never in an edited one", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.crashAt("commit", 1, job{})
			edited := job{sink: "name = elsewhere", options: fresh}
			err := w.newProcess().tryStart(edited)
			assert.ErrorIs(t, err, engine.ErrMismatch)
			assert.ErrorContains(t, err, "culvert state abandon")

			_, err = w.newProcess().state().Abandon(context.Background(), w.savedRun().Job,
				func(engine.PendingCommit) bool { return true })
			require.NoError(t, err)
			w.finish(edited)
			w.requireRows("elsewhere", "t", ids(0, 4, 30))
			assert.Empty(t, w.rows("out", "t"))
		})
	})
}
