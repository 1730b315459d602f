package file

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
)

type session struct {
	sink    *sink
	attempt connector.Attempt
	queue   int
	systems mounts
}

func (k *sink) NewSession(_ context.Context, attempt connector.SinkAttempt, queue int) (connector.Session, error) {
	return &session{sink: k, attempt: attempt.Attempt, queue: queue, systems: mounts{}}, nil
}

func (s *session) NewWriter(ctx context.Context, target int) (connector.Writer, error) {
	t := s.sink.targets[target]
	fsys, err := s.systems.get(ctx, t.location)
	if err != nil {
		return nil, err
	}
	return newWriter(fsys, t, s.attempt, s.queue), nil
}

func (s *session) Close() error { return s.systems.Close() }

// writer stages the files of one table.
type writer struct {
	fsys    vfs.FS
	target  *target
	attempt connector.Attempt
	queue   int
	// token tells this writer from all others, even those of a run whose state was lost.
	token string

	// open has the file being written for each directory, and closed those that wait for the next Prepare.
	open   map[string]*stagingFile
	closed []stagedFile
	// created counts files, and writes the calls that added rows to one.
	created, writes int
	// dir and groups are scratch space for routing a batch.
	dir    []byte
	groups map[string]*[]int
	// misfits holds the rows of the current batch that were left out.
	misfits []format.Misfit
}

type stagingFile struct {
	stagedFile
	file       vfs.File
	compressor io.WriteCloser
	encoder    format.Encoder
	rows       int
	lastWrite  int
}

func newToken() string { return strings.ToLower(rand.Text()[:8]) }

func newWriter(fsys vfs.FS, t *target, attempt connector.Attempt, queue int) *writer {
	return &writer{
		fsys: fsys, target: t, attempt: attempt, queue: queue, token: newToken(),
		open: map[string]*stagingFile{}, groups: map[string]*[]int{},
	}
}

func (w *writer) Write(_ context.Context, batch *row.Batch) error {
	if err := checkKinds(batch); err != nil {
		return err
	}
	t := w.target
	view := batch.View(t.table, pick(batch.Columns, t.columns))
	defer view.Release()
	w.misfits = w.misfits[:0]
	var err error
	if assembler, named := t.output.(format.Assembler); named {
		err = w.assemble(assembler, view)
	} else if t.router == nil {
		err = w.write("", view, nil)
	} else {
		err = w.route(batch, view)
	}
	if err != nil || len(w.misfits) == 0 {
		return err
	}
	return rejections(batch, w.misfits)
}

// pick returns the columns at the given places. Mostly those are all, in order, and need no copy.
func pick(columns []row.Vector, places []int) []row.Vector {
	inOrder := 0
	for inOrder < len(places) && places[inOrder] == inOrder {
		inOrder++
	}
	if inOrder == len(places) {
		return columns[:inOrder]
	}
	picked := make([]row.Vector, len(places))
	for i, place := range places {
		picked[i] = columns[place]
	}
	return picked
}

// route writes each row of view to the directory that the same row of batch names.
func (w *writer) route(batch, view *row.Batch) error {
	clear(w.groups)
	for i := range batch.Len {
		w.dir = w.target.router.appendDir(w.dir[:0], batch, i)
		rows := w.groups[string(w.dir)]
		if rows == nil {
			if err := checkDir(string(w.dir)); err != nil {
				w.misfits = append(w.misfits, format.Misfit{Index: i, Err: err})
				continue
			}
			rows = new([]int)
			w.groups[string(w.dir)] = rows
		}
		*rows = append(*rows, i)
	}
	for _, dir := range slices.Sorted(maps.Keys(w.groups)) {
		part := w.target.pool.Select(view, *w.groups[dir])
		err := w.write(dir, part, *w.groups[dir])
		part.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// write adds rows to the files of one directory. If they were picked from a larger batch, places says from where.
func (w *writer) write(dir string, batch *row.Batch, places []int) error {
	most := w.target.rowsPerFile
	if w.target.naming.single {
		most = math.MaxInt
	}
	for from := 0; from < batch.Len; {
		f, err := w.fileFor(dir)
		if err != nil {
			return err
		}
		to := from + min(batch.Len-from, most-f.rows)
		next := to
		err = f.encoder.Encode(batch, from, to)
		if misfit, ok := errors.AsType[*format.Misfit](err); ok {
			to, next = misfit.Index, misfit.Index+1
			if places != nil {
				misfit.Index = places[misfit.Index]
			}
			w.misfits = append(w.misfits, *misfit)
		} else if err != nil {
			return err
		}
		w.writes++
		f.rows, f.lastWrite, from = f.rows+to-from, w.writes, next
		if f.rows == most {
			if err := w.finish(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// rejections describes the rows that were left out, whole and in order.
func rejections(batch *row.Batch, misfits []format.Misfit) error {
	encoder, err := jsonrow.NewEncoder(batch.Table, scalar.Settings{})
	if err != nil {
		return err
	}
	slices.SortFunc(misfits, func(a, b format.Misfit) int { return a.Index - b.Index })
	rejected := make(connector.RejectedRows, len(misfits))
	for i, m := range misfits {
		content := string(encoder.AppendRow(nil, batch, m.Index))
		rejected[i] = &connector.BadRow{Origin: batch.Origin, Column: m.Column, Content: content, Err: m.Err}
		if m.Index < len(batch.Lines) {
			rejected[i].Line = batch.Lines[m.Index]
		}
	}
	return rejected
}

func (w *writer) fileFor(dir string) (*stagingFile, error) {
	if f := w.open[dir]; f != nil {
		return f, nil
	}
	if len(w.open) >= w.target.maxOpenFiles {
		if err := w.finish(w.byLastWrite()[0]); err != nil {
			return nil, err
		}
	}
	w.created++
	staged := stagedName(w.attempt, fmt.Sprintf("%s-%d", w.token, w.created))
	file, err := createIn(w.fsys, w.stagingDir(), staged)
	if err != nil {
		return nil, classify(err)
	}
	f := &stagingFile{file: file}
	f.Staged, f.Dir = staged, fileName(dir)
	w.open[dir] = f
	var out io.Writer = f
	if c := w.target.codec; c != nil {
		if f.compressor, err = c.compress(out); err != nil {
			return nil, err
		}
		out = f.compressor
	}
	f.encoder, err = w.target.output.Create(out)
	return f, err
}

// Write keeps the size that the file must have when it is published.
func (f *stagingFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	f.Size += int64(n)
	return n, err
}

func (w *writer) stagingDir() string { return path.Join(w.target.location.Path, stagingDir) }

func (w *writer) byLastWrite() []*stagingFile {
	return slices.SortedFunc(maps.Values(w.open), func(a, b *stagingFile) int { return a.lastWrite - b.lastWrite })
}

// finish completes a file and makes its content durable.
func (w *writer) finish(f *stagingFile) error {
	err := f.encoder.Finish()
	if err == nil && f.compressor != nil {
		err = f.compressor.Close()
	}
	if err == nil {
		err = f.file.Sync()
	}
	delete(w.open, string(f.Dir))
	w.closed = append(w.closed, f.stagedFile)
	return errors.Join(err, f.file.Close())
}

func (w *writer) Prepare(_ context.Context, checkpoint uint64) ([]byte, error) {
	if len(w.open)+len(w.closed) == 0 {
		return nil, nil
	}
	// Padded numbers make the files of one task sort in the order of their checkpoints.
	transaction := fmt.Sprintf("T_%.40s_%04d%s_%d_%06d", w.attempt.Run, w.attempt.Epoch, w.token, w.queue, checkpoint)
	m, err := w.prepare(transaction)
	if err != nil {
		return nil, err
	}
	return encode(m), nil
}

func (w *writer) prepare(transaction string) (m manifest, err error) {
	for _, f := range w.byLastWrite() {
		if err := w.finish(f); err != nil {
			return m, err
		}
	}
	t := w.target
	m = manifest{
		Version: manifestVersion, System: t.location.System, Root: fileName(t.location.Path), Files: w.closed,
		series: t.naming.series(transaction), Unique: t.naming.unique,
	}
	if len(m.name(len(m.Files))) > maxNameBytes {
		return m, connector.Permanent(fmt.Errorf("file_name_expression: %q has over %d bytes", m.name(0), maxNameBytes))
	}
	if err = w.fsys.SyncDir(w.stagingDir()); err == nil {
		w.closed = nil
	}
	return m, err
}

func (w *writer) Close() (err error) {
	for _, f := range w.open {
		err = errors.Join(err, f.file.Close())
		w.closed = append(w.closed, f.stagedFile)
	}
	for _, f := range w.closed {
		err = errors.Join(err, unlessMissing(w.fsys.Remove(path.Join(w.stagingDir(), f.Staged))))
	}
	clear(w.open)
	w.closed = nil
	return err
}
