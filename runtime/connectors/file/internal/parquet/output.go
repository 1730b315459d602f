package parquet

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// A row group is held in memory until it is complete. These count the bytes of its values, before any encoding.
const (
	largestGroup  = 16 << 20
	smallestGroup = 256 << 10
	// allGroups is shared among the open files of a table.
	allGroups = 128 << 20
)

const (
	pageBytes       = 128 << 10
	dictionaryBytes = 64 << 10
)

type output struct {
	layout
	root       *schema.GroupNode
	properties *parquet.WriterProperties
	open       atomic.Int64
	shredders  sync.Pool
}

func newOutput(options *option.Set, table *row.Table) format.Output {
	o := &output{layout: layout{int96: timestampAsInt96.Get(options), fixed: map[int]bool{}}}
	o.unit = map[string]time.Duration{
		"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond,
	}[timeUnit.Get(options)]
	for _, name := range fixedAsInt96.Get(options) {
		c, err := naming.IndexOf(table.Names()).Find(name)
		switch {
		case err != nil:
			fixedAsInt96.Errorf(options, "%v", err)
		case table.Columns[c].Type.ID != row.Bytes:
			fixedAsInt96.Errorf(options, "the column %q holds %s, not bytes", name, table.Columns[c].Type)
		default:
			o.fixed[c] = true
		}
	}
	o.properties = parquet.NewWriterProperties(
		parquet.WithCompression(codecOf(options)), parquet.WithDataPageSize(pageBytes),
		parquet.WithDictionaryPageSizeLimit(dictionaryBytes),
	)
	var nodes schema.FieldList
	for c, column := range table.Columns {
		node, err := o.node(column.Name, column.Type, []int{c}, parquet.Repetitions.Optional)
		if err != nil {
			options.Errorf("", "column %q: %v", column.Name, err)
			return o
		}
		nodes = append(nodes, node)
	}
	var err error
	if o.root, err = schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, noID); err != nil {
		options.Errorf("", "%v", err)
	}
	return o
}

// Create implements [format.Output].
func (o *output) Create(w io.Writer) (format.Encoder, error) {
	// The library would close a writer that can be closed.
	writer, err := file.NewParquetWriterWithError(struct{ io.Writer }{w}, o.root, file.WithWriterProps(o.properties))
	if err != nil {
		return nil, err
	}
	e := &encoder{output: o, writer: writer}
	o.open.Add(1)
	e.dropped = runtime.AddCleanup(e, func(o *output) { o.open.Add(-1) }, o)
	return e, nil
}

type encoder struct {
	*output
	writer *file.Writer
	group  file.BufferedRowGroupWriter
	// held is the size of the group.
	held    int
	dropped runtime.Cleanup
}

// Encode implements [format.Encoder].
func (e *encoder) Encode(batch *row.Batch, from, to int) error {
	if e.vetRows(batch, from, to) == nil {
		return e.write(batch, from, to)
	}
	for i := from; ; i++ {
		if misfit := e.vetRows(batch, i, i+1); misfit != nil {
			if err := e.write(batch, from, i); err != nil {
				return err
			}
			return misfit
		}
	}
}

// vetRows places any fault in a run of rows at the first of them.
func (e *encoder) vetRows(batch *row.Batch, from, to int) *format.Misfit {
	for c, column := range batch.Table.Columns {
		if err := e.vetColumn(batch, c, from, to); err != nil {
			return &format.Misfit{Index: from, Column: column.Name, Err: err}
		}
	}
	return nil
}

func (e *encoder) write(batch *row.Batch, from, to int) (err error) {
	if from == to {
		return nil
	}
	if e.group == nil {
		if e.group, err = e.writer.AppendBufferedRowGroupChecked(); err != nil {
			return err
		}
	}
	s, _ := e.shredders.Get().(*shredder)
	if s == nil {
		s = &shredder{unit: int64(e.unit)}
	}
	defer e.shredders.Put(s)
	for i, leaf := range e.leaves {
		column, err := e.group.Column(i)
		if err != nil {
			return err
		}
		if err := s.write(column, leaf, s.shred(batch, leaf.path, from, to)); err != nil {
			return err
		}
		e.held += s.size
	}
	if e.held < int(min(max(allGroups/e.open.Load(), smallestGroup), largestGroup)) {
		return nil
	}
	full := e.group
	e.group, e.held = nil, 0
	return full.Close()
}

// Finish implements [format.Encoder].
func (e *encoder) Finish() error {
	e.dropped.Stop()
	e.open.Add(-1)
	return e.writer.Close()
}
