package datafile

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/format/parquetfile"
)

// watched notes a failure of storage, which a decoder would not tell from a damaged file.
type watched struct {
	iceio.File
	failure error
}

func (w *watched) ReadAt(into []byte, offset int64) (int, error) {
	n, err := w.File.ReadAt(into, offset)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a connection that broke.
		w.failure = err
	}
	return n, err
}

// blame turns what a decoder returned or panicked with into the failure of storage, or else a permanent error.
func (w *watched) blame(path string, err *error) {
	if reason := recover(); reason != nil {
		*err = fmt.Errorf("%v", reason)
	}
	if w.failure != nil {
		*err = fmt.Errorf("read %s: %w", path, w.failure)
	} else if *err != nil {
		*err = connector.Permanent(fmt.Errorf("read %s: %w", path, *err))
	}
}

// recordBytes is about how much of a file is decoded at a time, within the bounds on rows.
const recordBytes, minRecordRows, maxRecordRows = 1 << 20, 16, 8 << 10

// readAhead is shared among the columns that are read. On remote storage, each refill of a buffer is a request.
const readAhead = 16 << 20

// parquetFile gives some fields of a run of a file's row groups, in the types that the table has for them.
type parquetFile struct {
	path    string
	content *watched
	shape   shape
	fields  []iceberg.NestedField
	// records is nil if the file has none of the fields.
	records pqarrow.RecordReader
	// next and end number rows within the whole file.
	next, end int64
}

// openParquet takes the row groups that begin in the range, from the one that holds its next row.
func openParquet(files iceio.IO, at Range, fields []iceberg.NestedField, shape shape) (_ *parquetFile, err error) {
	content, err := files.Open(at.File.Path)
	if err != nil {
		return nil, err
	}
	p := &parquetFile{path: at.File.Path, content: &watched{File: content}, shape: shape, fields: fields}
	if err := p.start(at); err != nil {
		_ = content.Close()
		return nil, err
	}
	return p, nil
}

func (p *parquetFile) start(at Range) (err error) {
	defer p.content.blame(p.path, &err)
	properties := parquetfile.Streaming()
	size, err := p.content.Seek(0, io.SeekEnd)
	if err != nil {
		p.content.failure = err
		return err
	}
	content := io.NewSectionReader(p.content, 0, size)
	footer, err := parquetfile.ReadFooter(content)
	if err != nil {
		return err
	}
	parsed, err := footer.Open(content, properties)
	if err != nil {
		return err
	}
	if parsed.NumRows() != at.File.Rows {
		return fmt.Errorf("it has %d rows, and its manifest lists %d", parsed.NumRows(), at.File.Rows)
	}
	groups, bytes, err := p.pickGroups(parsed, at)
	if err != nil || len(groups) == 0 {
		return err
	}
	rows := min(max(recordBytes*(p.end-p.next)/max(bytes, 1), minRecordRows), maxRecordRows)
	reader, err := pqarrow.NewFileReader(parsed, pqarrow.ArrowReadProperties{BatchSize: rows}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	var stored []arrow.Field
	for _, field := range reader.Manifest.Fields {
		stored = append(stored, *field.Field)
	}
	if err := p.shape.checkIdentified(stored); err != nil {
		return err
	}
	var leaves []int
	for _, field := range p.fields {
		if i := p.shape.find(stored, field.ID); i >= 0 {
			leaves = parquetfile.AppendLeaves(leaves, reader.Manifest.Fields[i])
		}
	}
	if leaves != nil {
		properties.BufferSize = int64(max(readAhead/len(leaves), parquetfile.ReadAhead))
		// Storage watches the context; the decoder has no use for it.
		p.records, err = reader.GetRecordReader(context.Background(), leaves, groups)
	}
	return err
}

func (p *parquetFile) pickGroups(parsed *file.Reader, at Range) (groups []int, bytes int64, err error) {
	var first int64
	for i := range parsed.NumRowGroups() {
		group := parsed.MetaData().RowGroup(i)
		column, err := group.ColumnChunk(0)
		if err != nil {
			return nil, 0, err
		}
		offset, end := column.DataPageOffset(), first+group.NumRows()
		if offset >= at.Start && (at.End == 0 || offset < at.End) && end > max(at.Next, first) {
			if groups == nil {
				p.next = first
			} else if first != p.end {
				return nil, 0, fmt.Errorf("row group %d is stored out of order", i)
			}
			groups, bytes, p.end = append(groups, i), bytes+group.TotalByteSize(), end
		}
		first = end
	}
	return groups, bytes, nil
}

// read returns the next rows, or none at the end. They are valid until the next call.
func (p *parquetFile) read() (columns []arrow.Array, rows int, err error) {
	if p.next == p.end {
		return nil, 0, nil
	}
	defer p.content.blame(p.path, &err)
	var stored []arrow.Field
	if rows = int(min(p.end-p.next, maxRecordRows)); p.records != nil {
		if !p.records.Next() {
			return nil, 0, cmp.Or(p.records.Err(), io.ErrUnexpectedEOF)
		}
		record := p.records.RecordBatch()
		stored, columns, rows = record.Schema().Fields(), record.Columns(), int(record.NumRows())
	}
	p.next += int64(rows)
	columns, err = p.shape.conformFields(p.fields, stored, columns, rows)
	return columns, rows, err
}

func (p *parquetFile) close() { _ = p.content.Close() }
