package jdbc_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
)

// rig is one attempt of a sink with one queue, whose tables have a text column v.
type rig struct {
	t         *testing.T
	sink      connector.Sink
	tables    []*row.Table
	committer connector.Committer
	writers   []connector.Writer
	requests  int
}

func newRig(t *testing.T, f *file, scratch string, epoch uint64, timedFlush bool, names ...string) *rig {
	return newRigWith(t, f.url()+"staging_limit_mb = 1", scratch, epoch, timedFlush, names...)
}

func newRigWith(t *testing.T, settings, scratch string, epoch uint64, timedFlush bool, names ...string) *rig {
	r, ctx := &rig{t: t}, t.Context()
	options := jobfile.MustOptions(settings + ", generate_sink_sql = true")
	config := connector.SinkConfig{Options: options, TimedFlush: timedFlush, Log: slog.Default()}
	var indexes []int
	for i, name := range names {
		table := &row.Table{
			ID: row.TableID{Name: name}, Columns: []row.Column{{Name: "v", Type: row.Type{ID: row.String}}},
		}
		r.tables, indexes = append(r.tables, table), append(indexes, i)
		config.Targets = append(config.Targets, connector.Target{Table: table, Options: options})
	}
	var err error
	r.sink, err = jdbc.Sink().New(ctx, config)
	require.NoError(t, err)
	attempt := connector.SinkAttempt{
		Attempt: connector.Attempt{Job: "job", Run: "run", Vertex: "sink", Epoch: epoch, Log: slog.Default()},
		Queues:  1, Scratch: vfs.Local(), ScratchDir: scratch, RequestCheckpoint: func() { r.requests++ },
	}
	r.committer, err = r.sink.NewCommitter(ctx, attempt)
	require.NoError(t, err)
	require.NoError(t, r.committer.SetUp(ctx, indexes))
	session, err := r.sink.NewSession(ctx, attempt, 0)
	require.NoError(t, err)
	for i := range names {
		writer, err := session.NewWriter(ctx, i)
		require.NoError(t, err)
		r.writers = append(r.writers, writer)
	}
	t.Cleanup(func() {
		assert.NoError(t, session.Close())
		assert.NoError(t, r.committer.Close())
	})
	return r
}

func (r *rig) write(target int, value string) {
	batch := row.NewBatch(r.tables[target])
	batch.Columns[0].AppendString(value)
	batch.EndRow(row.Insert)
	require.NoError(r.t, r.writers[target].Write(r.t.Context(), batch))
}

func (r *rig) prepare(target int, checkpoint uint64) connector.Prepared {
	data, err := r.writers[target].Prepare(r.t.Context(), checkpoint)
	require.NoError(r.t, err)
	return connector.Prepared{Target: target, Epoch: 1, Checkpoint: checkpoint, Data: data}
}

func (r *rig) commit(checkpoint uint64, prepared ...connector.Prepared) error {
	return r.committer.Commit(r.t.Context(), connector.Commit{Checkpoint: checkpoint, Prepared: prepared})
}

func stagedFiles(t *testing.T, scratch string) []string {
	names, err := filepath.Glob(filepath.Join(scratch, "*.rows"))
	require.NoError(t, err)
	return names
}

func TestAHeldTableCommitsAfterNewerRowsOfOthers(t *testing.T) {
	t.Parallel()
	f, scratch := newFile(t, ""), t.TempDir()
	first := newRig(t, f, scratch, 1, false, "a", "b")
	first.write(0, "a1")
	first.write(1, "b1")
	first.write(0, "a2")
	a, held := first.prepare(0, 1), first.prepare(1, 1)
	require.NoError(t, first.commit(1, a))
	first.write(0, "a3")
	require.NoError(t, first.commit(2, first.prepare(0, 2)))
	first.write(0, "never stored")
	first.prepare(0, 3)
	assert.Len(t, stagedFiles(t, scratch), 2, "only the file that is wholly published is gone")

	second := newRig(t, f, scratch, 2, false, "a")
	require.NoError(t, second.committer.Sweep(t.Context(), 2, []connector.Prepared{held}))
	assert.Len(t, stagedFiles(t, scratch), 1)
	held.Target = -1
	require.NoError(t, second.commit(7, a, held))
	assert.Equal(t, []string{"'a1'", "'a2'", "'a3'"}, f.rows("a", "v"))
	assert.Equal(t, []string{"'b1'"}, f.rows("b", "v"))
	assert.Empty(t, stagedFiles(t, scratch))
}

func TestALargeStagedFileIsGoneOnceItIsCommitted(t *testing.T) {
	t.Parallel()
	f, scratch := newFile(t, ""), t.TempDir()
	r := newRig(t, f, scratch, 1, false, "a")
	r.write(0, strings.Repeat("x", 3<<20))
	require.NoError(t, r.commit(1, r.prepare(0, 1)))
	assert.Equal(t, []string{"3145728"}, f.rows("(SELECT length(v) AS n FROM a)", "n"))
	assert.Empty(t, stagedFiles(t, scratch))
}

func TestACommittedFileIsUsedAgainOrElseRemoved(t *testing.T) {
	t.Parallel()
	f, scratch := newFile(t, ""), t.TempDir()
	r := newRig(t, f, scratch, 1, false, "a")
	r.write(0, strings.Repeat("x", 1<<20))
	require.NoError(t, r.commit(1, r.prepare(0, 1)))
	r.write(0, "short")
	require.Len(t, stagedFiles(t, scratch), 1)
	info, err := os.Stat(stagedFiles(t, scratch)[0])
	require.NoError(t, err)
	assert.Greater(t, info.Size(), int64(1<<20), "it is the old file")
	require.NoError(t, r.commit(2, r.prepare(0, 2)))
	assert.Equal(t, []string{"1048576", "5"}, f.rows("(SELECT length(v) AS n FROM a)", "n"))

	require.NoError(t, r.commit(3))
	assert.Empty(t, stagedFiles(t, scratch), "nobody came for it")
	r.write(0, strings.Repeat("x", 1<<20))
	require.NoError(t, r.commit(4, r.prepare(0, 4)))
	require.NoError(t, r.committer.Close())
	assert.Empty(t, stagedFiles(t, scratch))
}

func TestAFileThatAFormerOwnerMayBeReadingIsNotWrittenOver(t *testing.T) {
	t.Parallel()
	f, scratch := newFile(t, ""), t.TempDir()
	first := newRig(t, f, scratch, 1, false, "a")
	first.write(0, strings.Repeat("x", 1<<20))
	prepared := first.prepare(0, 1)
	require.NoError(t, newRig(t, f, scratch, 2, false, "a").commit(1, prepared))
	assert.Empty(t, stagedFiles(t, scratch))
}

func TestOnlyWhatIsKnownToBeUnpublishedIsCalledRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil   func(f *file, staged string) error
		refused bool
	}{
		"the file is damaged": {func(_ *file, staged string) error { return os.Truncate(staged, 20) }, true},
		"the table is gone":   {func(f *file, _ string) error { f.exec("DROP TABLE a"); return nil }, true},
		"the file is gone":    {func(_ *file, staged string) error { return os.Remove(staged) }, false},
		"the marker is gone": {func(f *file, _ string) error {
			f.exec("DROP TABLE culvert_commits_v1")
			return nil
		}, false},
	} {
		f, scratch := newFile(t, ""), t.TempDir()
		r := newRig(t, f, scratch, 1, false, "a")
		r.write(0, "value")
		prepared := r.prepare(0, 1)
		require.NoError(t, c.spoil(f, stagedFiles(t, scratch)[0]))
		err := r.commit(1, prepared)
		require.ErrorAs(t, err, new(*connector.TargetError), name)
		require.ErrorIs(t, err, connector.ErrPermanent, name)
		if c.refused {
			assert.ErrorIs(t, err, connector.ErrRefused, name)
		} else {
			assert.NotErrorIs(t, err, connector.ErrRefused, name)
		}
	}
}

func TestACheckpointIsRequestedBeforeTheStagingLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, newFile(t, ""), t.TempDir(), 1, false, "a")
	var sizes []int
	for checkpoint := range uint64(6) {
		size := 0
		for r.requests = 0; r.requests == 0 && size < 2<<10; size += 16 {
			r.write(0, strings.Repeat("x", 16<<10))
		}
		r.prepare(0, checkpoint+1)
		sizes = append(sizes, size)
	}
	assert.Equal(t, []int{128, 256, 512, 1024, 1024, 1024}, sizes, "KiB")
}

func TestATimedFlushDeliversRowsBetweenCheckpoints(t *testing.T) {
	t.Parallel()
	f := newFile(t, "")
	r := newRig(t, f, t.TempDir(), 1, true, "a")
	assert.Equal(t, connector.AtLeastOnce, r.sink.Describe().Guarantee)
	r.write(0, "value")
	assert.Empty(t, f.rows("a", "v"))
	require.NoError(t, r.writers[0].(connector.Flusher).Flush(t.Context()))
	assert.Nil(t, r.prepare(0, 1).Data)
	assert.Equal(t, []string{"'value'"}, f.rows("a", "v"))
	assert.NotImplements(t, (*connector.Flusher)(nil), newRig(t, f, t.TempDir(), 1, false, "a").writers[0])
}

func TestARowThatComesAfterTheBatchIntervalCausesAFlush(t *testing.T) {
	t.Parallel()
	f := newFile(t, "")
	synctest.Test(t, func(t *testing.T) {
		r := newRigWith(t, f.url()+"batch_interval_ms = 5000", t.TempDir(), 1, true, "a")
		for _, delivered := range []int{0, 0, 3, 3, 5} {
			r.write(0, "value")
			assert.Len(t, f.rows("a", "v"), delivered)
			time.Sleep(3 * time.Second)
		}
	})
}
