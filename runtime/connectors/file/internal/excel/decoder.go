package excel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// column reads one column of a sheet. The job's patterns and separators apply only to cells of text.
type column struct {
	place                 int
	parseText, parseTyped scalar.Parser
}

func (in *input) newColumns(wanted []row.Column) ([]column, error) {
	columns := make([]column, len(wanted))
	for i, c := range wanted {
		text, errText := in.spelling.NewParser(c.Type)
		typed, errTyped := fields.Spelling{Delimiter: in.spelling.Delimiter}.NewParser(c.Type)
		if err := errors.Join(errText, errTyped); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		columns[i] = column{parseText: text, parseTyped: typed}
	}
	return columns, nil
}

type decoder struct {
	*input
	sheet  *sheet
	wanted []column
	// first and end bound the columns of the sheet that may hold values.
	first, end int
	// start is the last row that is not to be read.
	start       int64
	begun, done bool
	text        []byte
}

// Decode implements [format.Decoder].
func (d *decoder) Decode(batch *row.Batch) (rejected []*connector.BadRow, err error) {
	s := d.sheet
	for size, rows := 0, 0; !d.done && size < d.config.BatchBytes && rows < d.config.BatchRows; rows++ {
		more, err := s.next()
		if d.done = !more; d.done {
			return rejected, err
		}
		empty := !slices.ContainsFunc(s.cells, func(c cell) bool { return !c.isBlank() })
		if s.number <= d.start || empty && !d.keepEmpty {
			continue
		}
		for _, c := range s.cells {
			size += len(c.text)
		}
		if name, err := d.appendRow(batch); err != nil {
			batch.Truncate(batch.Len)
			rejected = append(rejected, &connector.BadRow{
				Origin: batch.Origin, Line: s.number, Column: name, Content: s.content(), Err: err,
			})
			continue
		}
		batch.Lines = append(batch.Lines, s.number)
		batch.EndRow(row.Insert)
	}
	return rejected, nil
}

func (d *decoder) appendRow(batch *row.Batch) (name string, err error) {
	s := d.sheet
	if !d.begun {
		if d.begun = true; d.suspectHeader && fields.IsHeader(s.names(), d.columns) {
			return "", fields.UnaskedHeader("excel_use_header_line")
		}
	}
	for _, c := range s.cells {
		if (c.column < d.first || c.column >= d.end) && !c.isBlank() {
			return "", fmt.Errorf("cell %s%d lies outside the table's %d columns; "+
				"if there is a title above the header, declare a schema and set excel_use_header_line",
				columnName(c.column), s.number, d.end-d.first)
		}
	}
	for i, wanted := range d.wanted {
		to := &batch.Columns[i]
		at, found := slices.BinarySearchFunc(s.cells, wanted.place,
			func(c cell, place int) int { return c.column - place })
		switch {
		case !found:
			to.AppendNull()
		case s.cells[at].kind == textCell:
			err = wanted.parseText(to, s.cells[at].text)
		default:
			if d.text, err = s.spell(d.text[:0], s.cells[at], to.Type.ID); err == nil {
				err = wanted.parseTyped(to, d.text)
			}
		}
		if err != nil {
			return batch.Table.Columns[i].Name, fmt.Errorf("cell %s%d: %w", columnName(wanted.place), s.number, err)
		}
	}
	return "", nil
}

// content shows the row as a spreadsheet copies it, with tabs between the cells.
func (s *sheet) content() string {
	var texts []string
	for _, c := range s.cells {
		texts = append(append(texts, make([]string, c.column-len(texts))...), s.shown(c))
	}
	return strings.Join(texts, "\t")
}

// Rest implements [format.Decoder].
func (d *decoder) Rest() (format.Part, bool) {
	return format.Part{Start: max(d.start, d.sheet.number)}, !d.done
}

// Close implements [format.Decoder].
func (d *decoder) Close() error { return nil }
