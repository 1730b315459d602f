package file_test

import (
	"bytes"
	"context"
	"log/slog"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type files map[string]string

func disk(t *testing.T, content files) *memfs.FS {
	fsys := memfs.New()
	put(t, fsys, content)
	return fsys
}

func put(t *testing.T, fsys vfs.FS, content files) {
	for name, text := range content {
		require.NoError(t, fsys.MkdirAll(path.Dir(name)))
		require.NoError(t, vfs.WriteFile(fsys, name, []byte(text)))
	}
}

// tree returns the files below a directory, by their relative names.
func tree(t *testing.T, fsys vfs.FS, dir string, hidden bool) files {
	found := files{}
	entries, _ := fsys.List(dir)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name[0] == '.' && !hidden:
		case entry.IsDir():
			for inner, content := range tree(t, fsys, path.Join(dir, name), hidden) {
				found[path.Join(name, inner)] = content
			}
		default:
			content, err := vfs.ReadFile(fsys, path.Join(dir, name))
			require.NoError(t, err)
			found[name] = string(content)
		}
	}
	return found
}

// readJob drives a source as the engine does, and keeps what a checkpoint would.
type readJob struct {
	t      *testing.T
	source connector.Source
	log    bytes.Buffer

	state            []byte
	splits, finished []connector.Split

	rows     []string
	lines    []int64
	rejected []*connector.BadRow
}

func planRead(t *testing.T, fsys vfs.FS, options string, config connector.SourceConfig) (*readJob, error) {
	j := &readJob{t: t}
	config.Options, config.Log = jobfile.MustOptions(options), j.attempt().Log
	config.Parallelism = max(config.Parallelism, 1)
	var err error
	j.source, err = file.On("Mem", fsys).Source().New(t.Context(), config)
	return j, err
}

func startRead(t *testing.T, fsys vfs.FS, options string, config connector.SourceConfig) *readJob {
	j, err := planRead(t, fsys, options, config)
	require.NoError(t, err)
	require.NoError(t, j.discover())
	return j
}

// readAll reads a bounded source to its end.
func readAll(t *testing.T, fsys vfs.FS, options string) (*readJob, error) {
	j, err := planRead(t, fsys, options, connector.SourceConfig{})
	if err == nil {
		err = j.discover()
	}
	if err == nil {
		err = j.read(-1)
	}
	return j, err
}

func (j *readJob) attempt() connector.Attempt {
	return connector.Attempt{Log: slog.New(slog.NewTextHandler(&j.log, nil))}
}

// discover goes on until the enumerator is done or pauses. Each call is made on a new one, restored from the state.
func (j *readJob) discover() error {
	for {
		enumerator, err := j.source.NewEnumerator(j.t.Context(), j.attempt(), j.state)
		require.NoError(j.t, err)
		found, err := enumerator.Discover(j.t.Context())
		require.NoError(j.t, enumerator.Close())
		if j.splits = append(j.splits, found.Splits...); found.State != nil {
			j.state = found.State
		}
		if err != nil || found.Done || found.Pause > 0 {
			return err
		}
	}
}

// read takes that many chunks, or all if it is negative, with a new reader.
func (j *readJob) read(chunks int) error {
	reader, err := j.source.NewReader(j.t.Context(), j.attempt(), 0)
	require.NoError(j.t, err)
	defer reader.Close()
	for assigned := false; len(j.splits) > 0 && chunks != 0; chunks-- {
		split := &j.splits[0]
		if !assigned {
			require.NoError(j.t, reader.Assign(j.t.Context(), *split))
		}
		chunk, err := reader.Read(j.t.Context())
		if err != nil {
			return err
		}
		j.take(chunk)
		split.Position, split.Size = chunk.Progress[0].Position, chunk.Progress[0].Size
		if assigned = !chunk.Progress[0].Finished; !assigned {
			j.splits, j.finished = j.splits[1:], append(j.finished, *split)
		}
	}
	return nil
}

func (j *readJob) take(chunk connector.Chunk) {
	j.rejected = append(j.rejected, chunk.Rejected...)
	if batch := chunk.Batch; batch != nil {
		defer batch.Release()
		encoder, err := jsonrow.NewEncoder(batch.Table, scalar.Settings{})
		require.NoError(j.t, err)
		for i := range batch.Len {
			j.rows = append(j.rows, string(encoder.AppendRow(nil, batch, i)))
		}
		j.lines = append(j.lines, batch.Lines...)
	}
}

// batchOf makes rows of a table from JSON lines.
func batchOf(t *testing.T, table *row.Table, rows ...string) *row.Batch {
	decoder, err := jsonrow.NewDecoder(table, scalar.Settings{})
	require.NoError(t, err)
	batch := row.NewBatch(table)
	for _, text := range rows {
		require.NoError(t, decoder.DecodeRow(batch, []byte(text)))
		batch.EndRow(row.Insert)
	}
	return batch
}

var people = &row.Table{Columns: []row.Column{
	{Name: "id", Type: row.Type{ID: row.Int}}, {Name: "name", Type: row.Type{ID: row.String}},
}}

// writeJob is one attempt at a sink with a target of people for each set of options.
type writeJob struct {
	t         *testing.T
	sink      connector.Sink
	attempt   connector.SinkAttempt
	committer connector.Committer
}

func planWrite(t *testing.T, fsys vfs.FS, options ...string) (connector.Sink, error) {
	return planSink(t, file.On("Mem", fsys), false, options...)
}

func planSink(t *testing.T, on file.Storage, streaming bool, options ...string) (connector.Sink, error) {
	config := connector.SinkConfig{Options: jobfile.MustOptions(""), Streaming: streaming}
	for _, text := range options {
		set := config.Options.Nested(jobfile.MustOptions(text).Value())
		config.Targets = append(config.Targets, connector.Target{Table: people, Options: set})
	}
	return on.Sink().New(t.Context(), config)
}

func startWrite(t *testing.T, fsys vfs.FS, run string, epoch uint64, options ...string) *writeJob {
	sink, err := planWrite(t, fsys, options...)
	require.NoError(t, err)
	return openSink(t, sink, connector.Attempt{Job: "job-of-" + run, Run: run, Vertex: "sink", Epoch: epoch})
}

func startStream(t *testing.T, fsys vfs.FS, epoch uint64, options string) *writeJob {
	sink, err := planSink(t, file.On("Mem", fsys), true, options)
	require.NoError(t, err)
	return openSink(t, sink, connector.Attempt{Run: "run", Vertex: "sink", Epoch: epoch})
}

func openSink(t *testing.T, sink connector.Sink, attempt connector.Attempt) *writeJob {
	j := &writeJob{t: t, sink: sink}
	j.attempt.Attempt, j.attempt.Scratch, j.attempt.ScratchDir = attempt, memfs.New(), "scratch"
	j.attempt.Log = slog.New(slog.DiscardHandler)
	var err error
	j.committer, err = sink.NewCommitter(t.Context(), j.attempt)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, j.committer.Close()) })
	return j
}

// prepare writes rows to a target with a new writer.
func (j *writeJob) prepare(target int, checkpoint uint64, rows ...string) (connector.Prepared, error) {
	ctx, prepared := context.Background(), connector.Prepared{Target: target, Checkpoint: checkpoint}
	session, err := j.sink.NewSession(ctx, j.attempt, 0)
	require.NoError(j.t, err)
	defer session.Close()
	writer, err := session.NewWriter(ctx, target)
	require.NoError(j.t, err)
	defer writer.Close()
	if err = writer.Write(ctx, batchOf(j.t, people, rows...)); err == nil {
		prepared.Data, err = writer.Prepare(ctx, checkpoint)
	}
	return prepared, err
}

func (j *writeJob) stage(checkpoint uint64, rows ...string) connector.Commit {
	prepared, err := j.prepare(0, checkpoint, rows...)
	require.NoError(j.t, err)
	return connector.Commit{Checkpoint: checkpoint, Prepared: []connector.Prepared{prepared}}
}

// writeAll runs a whole job of one checkpoint.
func writeAll(t *testing.T, fsys vfs.FS, run, options string, rows ...string) error {
	j := startWrite(t, fsys, run, 1, options)
	if err := j.committer.SetUp(t.Context(), []int{0}); err != nil {
		return err
	}
	prepared, err := j.prepare(0, 1, rows...)
	if err != nil {
		return err
	}
	err = j.committer.Commit(t.Context(), connector.Commit{Checkpoint: 1, Prepared: []connector.Prepared{prepared}})
	if err != nil {
		return err
	}
	return j.replace(0)
}

func (j *writeJob) replace(targets ...int) error {
	return j.committer.(connector.Replacer).Replace(j.t.Context(), targets)
}

// audit is for a run whose last commit to the first target was of that checkpoint.
func (j *writeJob) audit(checkpoint uint64) error {
	return j.committer.(connector.Auditor).Audit(j.t.Context(), []connector.Published{{Checkpoint: checkpoint}})
}

func (j *writeJob) setUp(targets ...int) *writeJob {
	require.NoError(j.t, j.committer.SetUp(j.t.Context(), targets))
	return j
}

// commit adds rows to a target. Its checkpoints follow each other without a gap.
func (j *writeJob) commit(target int, checkpoint uint64, rows ...string) *writeJob {
	prepared, err := j.prepare(target, checkpoint, rows...)
	require.NoError(j.t, err)
	prepared.Follows = checkpoint - 1
	commit := connector.Commit{Checkpoint: checkpoint, Prepared: []connector.Prepared{prepared}}
	require.NoError(j.t, j.committer.Commit(j.t.Context(), commit))
	return j
}

// linesOf returns the lines of all files, in no order.
func linesOf(content files) (lines []string) {
	for _, text := range content {
		lines = append(lines, strings.Split(strings.TrimSuffix(text, "\n"), "\n")...)
	}
	return lines
}
