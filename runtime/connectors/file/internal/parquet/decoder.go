package parquet

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/arrowrow"
	"github.com/culvert/culvert/runtime/row"
)

type decoder struct {
	file    *storedFile
	config  format.InputConfig
	columns []*column
	leaves  map[int]bool
	// part begins at the next row to hand on, and next is the row that the columns' readers are at.
	part format.Part
	next int64
	// group is the open row group, and groupEnd the row after it.
	group    int
	groupEnd int64
	// step is how many rows are likely to fill a batch. It is learnt from them, since a dictionary hides their size.
	step int
	done bool
}

type column struct {
	// field is -1 if the file lacks the column.
	field  int
	reader *pqarrow.ColumnReader
	values arrow.Array
	// convert is nil if the file has the type that is wanted. Otherwise values pass through stored.
	convert  converter
	stored   row.Vector
	calendar calendar
}

// Decode implements [format.Decoder].
func (d *decoder) Decode(batch *row.Batch) (rejected []*connector.BadRow, err error) {
	defer survive(&err)
	if d.next == d.groupEnd {
		if err := d.nextGroup(); err != nil || d.done {
			return nil, err
		}
	}
	n := int(min(int64(d.step), d.groupEnd-d.next))
	skipping := d.next < d.part.Start
	if skipping {
		n = int(min(int64(n), d.part.Start-d.next))
	}
	for c, column := range d.columns {
		if err := column.load(n); err != nil {
			return nil, fmt.Errorf("column %q, from row %d: %w", batch.Table.Columns[c].Name, d.next+1, err)
		}
	}
	if d.appendRows(batch, 0, n) != nil {
		for i := range n {
			if bad := d.appendRows(batch, i, i+1); bad != nil {
				bad.Content = d.content(batch.Table, i)
				rejected = append(rejected, bad)
			}
		}
	}
	d.step = max(1, min(n*d.config.BatchBytes/max(batch.Size(), 1), 8*max(n, d.step), d.config.BatchRows))
	d.next += int64(n)
	if skipping {
		batch.Truncate(0)
		return nil, nil
	}
	d.part.Start = d.next
	d.done = d.next == d.groupEnd && (d.next == d.part.End || d.group == d.file.meta.NumRowGroups()-1)
	return rejected, nil
}

// nextGroup opens the row group that has the next row of the part.
func (d *decoder) nextGroup() (err error) {
	d.release()
	for d.groupEnd <= d.part.Start {
		d.group++
		if d.done = d.group == d.file.meta.NumRowGroups(); d.done {
			return nil
		}
		d.next, d.groupEnd = d.groupEnd, d.groupEnd+d.file.meta.RowGroups[d.group].NumRows
	}
	for _, c := range d.columns {
		if c.field < 0 {
			continue
		}
		c.reader, err = d.file.arrow.GetFieldReader(context.Background(), c.field, d.leaves, []int{d.group})
		if err != nil {
			return fmt.Errorf("column %q: %w", d.file.names[c.field], err)
		}
	}
	return nil
}

func (c *column) load(n int) error {
	if c.field < 0 {
		c.values = array.NewNull(n)
		return nil
	}
	chunks, err := c.reader.NextBatch(int64(n))
	if err != nil {
		return err
	}
	defer chunks.Release()
	if chunks.Len() != n {
		return fmt.Errorf("%w: the column has fewer rows than its row group", errDamaged)
	}
	if len(chunks.Chunks()) > 1 {
		c.values, err = array.Concatenate(chunks.Chunks(), memory.DefaultAllocator)
		return err
	}
	// Its memory is left to the garbage collector.
	c.values = chunks.Chunk(0)
	c.values.Retain()
	return nil
}

// appendRows adds all of a run of the loaded rows, or none. A fault is placed at the first of them.
func (d *decoder) appendRows(batch *row.Batch, start, end int) *connector.BadRow {
	for c, column := range d.columns {
		if err := column.appendTo(&batch.Columns[c], start, end); err != nil {
			batch.Truncate(batch.Len)
			return &connector.BadRow{
				Origin: batch.Origin, Line: d.next + int64(start) + 1, Column: batch.Table.Columns[c].Name, Err: err,
			}
		}
	}
	for i := start; i < end; i++ {
		batch.Lines = append(batch.Lines, d.next+int64(i)+1)
	}
	batch.Len += end - start
	return nil
}

func (c *column) appendTo(to *row.Vector, start, end int) error {
	if c.convert == nil {
		return arrowrow.Append(to, c.values, start, end)
	}
	c.stored.Truncate(0)
	err := arrowrow.Append(&c.stored, c.values, start, end)
	if err == nil {
		err = c.calendar.rebase(&c.stored)
	}
	for i := 0; i < end-start && err == nil; i++ {
		err = c.convert(to, &c.stored, i)
	}
	return err
}

// content shows a loaded row as a JSON object of text.
func (d *decoder) content(table *row.Table, i int) string {
	values := map[string]*string{}
	for c, column := range d.columns {
		name := table.Columns[c].Name
		if values[name] = nil; column.field >= 0 && !column.values.IsNull(i) {
			values[name] = new(column.values.ValueStr(i))
		}
	}
	text, _ := json.Marshal(values)
	return string(text)
}

// Rest implements [format.Decoder].
func (d *decoder) Rest() (format.Part, bool) { return d.part, !d.done }

func (d *decoder) release() {
	for _, c := range d.columns {
		if c.reader != nil {
			c.reader.Release()
			c.reader = nil
		}
	}
}

// Close implements [format.Decoder].
func (d *decoder) Close() (err error) {
	defer survive(&err)
	d.release()
	return nil
}
