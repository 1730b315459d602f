package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// A split is read in several queries, so that readers can take turns at a connection and, without a snapshot, none
// holds the server's clean-up back for long.
const (
	rowsPerQuery  = 100_000
	pagesPerQuery = 256
)

type reader struct {
	source *source
	// snapshot is nil without one.
	snapshot *snapshot
	access   access
	scans    []*scan
}

// scan is a split being read.
type scan struct {
	id    string
	table *selection
	at    position
	size  int64

	// cursor is the running query, if any. rowsLeft is what its LIMIT still allows, or negative if it has none.
	cursor   dialect.Cursor
	conn     dialect.Conn
	rowsLeft int
	endPage  int64
	// A query outlives the call that started it, so it has a context of its own.
	ctx    context.Context
	cancel context.CancelFunc
}

func (s *source) NewReader(context.Context, connector.Attempt, int) (connector.Reader, error) {
	return &reader{source: s, access: &ownLink{parking: &s.parking}}, nil
}

func (r *reader) Assign(_ context.Context, split connector.Split) error {
	table := r.source.selections[split.Table]
	if table == nil {
		err := connector.Permanent(errors.New("it could not be described"))
		return &connector.TableError{Table: split.Table, Err: err}
	}
	s := &scan{id: split.ID, table: table, size: split.Size}
	if err := json.Unmarshal(split.Position, &s.at); err != nil {
		return r.fail(table, refusef("read the position of split %s: %w", split.ID, err))
	}
	if !table.fits(s.at) {
		if !s.at.isWholeTable() {
			return r.fail(table, refusef("its key has changed since it was divided; start over with --fresh"))
		}
		s.at = table.everything()
	}
	switch {
	case r.snapshot == nil:
		s.at.Copied = nil
	case s.at.Copied == nil:
		s.at.Copied = &copied{After: s.at.After, Page: s.at.Page}
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	r.scans = append(r.scans, s)
	return nil
}

func (r *reader) Read(ctx context.Context) (connector.Chunk, error) {
	s := r.scans[0]
	defer context.AfterFunc(ctx, s.cancel)()
	chunk := connector.Chunk{Batch: s.table.pool.Get()}
	chunk.Batch.Origin = s.table.table.ID.String()
	if err := r.read(s, &chunk); err != nil {
		chunk.Batch.Release()
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return connector.Chunk{}, r.fail(s.table, err)
	}
	if len(chunk.Progress) > 0 && chunk.Progress[0].Finished {
		s.cancel()
		r.scans = r.scans[1:]
	}
	return chunk, nil
}

// fail drops the reader's work on a table.
func (r *reader) fail(table *selection, err error) error {
	r.drop(func(s *scan) bool { return s.table == table })
	return tableFailure(table, err)
}

func (r *reader) drop(unwanted func(*scan) bool) {
	r.scans = slices.DeleteFunc(r.scans, func(s *scan) bool {
		if !unwanted(s) {
			return false
		}
		s.cancel()
		if s.cursor != nil {
			_ = s.cursor.Close() // It reports the cancellation.
			r.access.close()
		}
		return true
	})
}

func (r *reader) Close() error {
	r.drop(func(*scan) bool { return true })
	r.access.close()
	return nil
}

func (r *reader) read(s *scan, chunk *connector.Chunk) error {
	if s.cursor == nil {
		if err := r.access.open(s.ctx, s.table, func(conn dialect.Conn) error { return r.start(s, conn) }); err != nil {
			return err
		}
	}
	resumable, finished, err := r.advance(s, chunk)
	if s.cursor == nil {
		err = r.access.done(s.ctx, err)
	}
	if err != nil || !resumable {
		return err
	}
	progress := connector.Progress{Split: s.id, Finished: finished}
	if !finished {
		progress.Size = s.size
	}
	if !finished || r.snapshot != nil {
		progress.Position, err = json.Marshal(s.at)
	}
	chunk.Progress = []connector.Progress{progress}
	return err
}

// advance fills a chunk, and moves the position past it if the split can be resumed there.
func (r *reader) advance(s *scan, chunk *connector.Chunk) (resumable, finished bool, err error) {
	cursor := s.cursor
	exhausted, err := r.fill(s, chunk)
	if err != nil {
		return false, false, err
	}
	if s.size = max(s.size-int64(chunk.Batch.Len), 1); r.snapshot != nil {
		s.at.Copied.Tally = s.at.Copied.Plus(cursor.TakeTally())
	}
	switch finished = exhausted; {
	case s.at.Method == byKey && !exhausted:
		err = s.passKey()
	case !exhausted:
		return false, false, nil
	case s.at.Method == byPage:
		finished, err = r.passPages(s)
	}
	if err == nil && finished && r.snapshot != nil {
		err = r.snapshot.checkWatched(s.ctx, s.conn, s.table)
	}
	return true, finished, err
}

func (r *reader) start(s *scan, conn dialect.Conn) (err error) {
	// While nothing of a table is read or given to another split, it may be rewritten, as by a repair.
	if s.at.Method == byPage && s.at.isWholeTable() {
		if s.at.EndPage, s.at.Version, err = conn.(dialect.Pager).Pages(s.ctx, s.table.name); err != nil {
			return err
		}
	}
	span := s.at
	switch s.conn, s.rowsLeft = conn, -1; s.at.Method {
	case byPage:
		s.endPage = min(s.at.Page+max(pagesPerQuery*int64(r.source.chunkRows)/row.TargetRows, 1), s.at.EndPage)
		span.EndPage, span.Last = s.endPage, s.at.Last && s.endPage == s.at.EndPage
	case byKey:
		s.rowsLeft = rowsPerQuery
	}
	s.cursor, err = s.table.selectSpan(s.ctx, conn, span, s.rowsLeft)
	return err
}

// fill reads rows until the chunk is full, or the query has no more, which it reports.
func (r *reader) fill(s *scan, chunk *connector.Chunk) (exhausted bool, err error) {
	batch, cursor := chunk.Batch, s.cursor
	batch.Block = batch.Block[:0]
	hoarder, hoards := cursor.(dialect.Hoarder)
	rowsLeft := r.source.chunkRows
	if s.rowsLeft >= 0 {
		rowsLeft = min(rowsLeft, s.rowsLeft)
	}
	for size := 0; rowsLeft > 0 && size < r.source.chunkBytes; rowsLeft-- {
		// The last row comes on its own, since the position is taken from it. After a bad row more are likely, and each
		// would have the rows behind it decoded in vain.
		if hoards && size > 0 && len(chunk.Rejected) == 0 {
			rows, bytes := hoarder.AppendArrived(batch, rowsLeft-1, r.source.chunkBytes-size)
			rowsLeft, s.rowsLeft, size = rowsLeft-rows, s.rowsLeft-rows, size+bytes
		}
		rowSize, err := cursor.Next()
		if err != nil {
			s.cursor = nil
			if errors.Is(err, io.EOF) {
				return true, nil
			}
			return false, err
		}
		size += rowSize
		s.rowsLeft--
		batch.Len++
		for c := range batch.Columns {
			if err := cursor.Append(c, &batch.Columns[c]); err != nil {
				batch.Truncate(batch.Len - 1)
				chunk.Rejected = append(chunk.Rejected, s.reject(c, err))
				break
			}
		}
	}
	return false, nil
}

// passKey moves the position past the current row.
func (s *scan) passKey() error {
	s.at.After = make([]dialect.Value, len(s.table.key))
	for i, column := range s.table.key {
		s.at.After[i] = s.cursor.Value(column)
	}
	// Without a snapshot, an open query would lock an embedded database while the reader waits, perhaps for a commit to
	// the same file.
	if s.rowsLeft > 0 && !s.table.database.dialect.Embedded {
		return nil
	}
	cursor := s.cursor
	s.cursor = nil
	return cursor.Close()
}

// passPages moves the position past the pages just read. It checks afterwards that their addresses still held, unless
// snapshots vouch for every row that was read.
func (r *reader) passPages(s *scan) (finished bool, err error) {
	if r.snapshot == nil || !r.snapshot.saved.Tallied {
		_, version, err := s.conn.(dialect.Pager).Pages(s.ctx, s.table.name)
		if err != nil {
			return false, err
		}
		if version != s.at.Version {
			return false, refusef("it has no key, and was rewritten or truncated while being read; " +
				"start over with --fresh")
		}
	}
	s.at.Page = s.endPage
	return s.at.Page == s.at.EndPage, nil
}

// reject describes the current row as a JSON object, with null for each value that cannot be read.
func (s *scan) reject(column int, cause error) *connector.BadRow {
	table := s.table.table
	single := row.NewBatch(table)
	for c := range single.Columns {
		if s.cursor.Append(c, &single.Columns[c]) != nil {
			single.Columns[c].Truncate(0)
			single.Columns[c].AppendNull()
		}
	}
	single.EndRow(row.Insert)
	return badRow(single, 0, table.Columns[column].Name, cause)
}
