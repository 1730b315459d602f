package excel

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// titleRows is how far below the skipped rows a header is looked for.
const titleRows = 100

// input counts the parts of a file in rows of the sheet.
type input struct {
	config  format.InputConfig
	columns []row.Column
	// union is set when the headers name the columns.
	union               *widen.Union
	spelling            fields.Spelling
	sheet               string
	skip                int64
	byHeader, keepEmpty bool
	allowMissing        bool
	// suspectHeader is set when the job does not say whether the sheets have a header.
	suspectHeader bool
	maxRatio      int64
	maxRowBytes   int

	toldOfSheets, toldOfHeader atomic.Bool
}

func newInput(config format.InputConfig) format.Input {
	options := config.Options
	format.RefuseCodec(options, noCodec)
	return &input{
		config: config, columns: config.Declared, spelling: fields.SpellingOf(options), sheet: sheetName.Get(options),
		skip: int64(format.SkipRows.Get(options)), byHeader: useHeader.Get(options) || config.Declared == nil,
		keepEmpty: format.KeepEmpty.Get(options), maxRatio: format.MaxExpansion.Get(options),
		maxRowBytes:   format.MaxRowBytes.Get(options),
		allowMissing:  format.AllowMissing.Get(options),
		suspectHeader: config.Declared != nil && !useHeader.IsSet(options),
	}
}

// Columns implements [format.Input].
func (in *input) Columns(survey format.Survey) (_ []row.Column, err error) {
	if in.columns != nil {
		_, err := in.newColumns(in.columns)
		return in.columns, err
	}
	if in.union, err = survey(in.columnsOf); err != nil {
		return nil, err
	}
	in.columns = in.union.Columns()
	return in.columns, nil
}

func (in *input) columnsOf(file *format.File) ([]row.Column, error) {
	s, err := in.openSheet(file)
	if err != nil {
		return nil, err
	}
	header, err := in.findHeader(file, s)
	if err != nil {
		return nil, err
	}
	names := naming.IndexOf(header)
	for _, name := range header[margin(header):] {
		if _, err := names.Find(name); err != nil {
			return nil, &connector.BadRow{Origin: file.Name, Line: s.number, Err: fmt.Errorf("in the header, %w", err)}
		}
	}
	return fields.TextColumns(header[margin(header):]), nil
}

// margin counts the empty columns to the left of a header.
func margin(header []string) int {
	return max(slices.IndexFunc(header, func(name string) bool { return name != "" }), 0)
}

// names returns the row as a header. Columns without a name are numbered, except those left of the table.
func (s *sheet) names() (names []string) {
	for _, c := range s.cells {
		if c.isBlank() {
			continue
		}
		if names == nil {
			names = make([]string, c.column, c.column+len(s.cells))
		}
		for len(names) < c.column {
			names = append(names, fmt.Sprintf("column_%d", len(names)+1))
		}
		names = append(names, strings.TrimSpace(s.shown(c)))
	}
	return names
}

// findHeader moves to the first row that has the names of the schema, or without one any text. If columns may be
// missing, that is the row with most of them. It returns nil for an empty sheet.
func (in *input) findHeader(file *format.File, s *sheet) ([]string, error) {
	var fault error
	var best int64
	declared := len(in.config.Declared)
	for fewest := declared + 1; fault == nil || s.number <= in.skip+titleRows; {
		if more, err := s.next(); err != nil {
			return nil, err
		} else if !more {
			break
		}
		header := s.names()
		if header == nil || in.config.Declared == nil && s.number <= in.skip {
			continue
		}
		names := naming.IndexOf(header)
		missing := slices.DeleteFunc(slices.Clone(in.config.Declared),
			func(c row.Column) bool { return names.Has(c.Name) })
		lacking := slices.IndexFunc(missing, func(c row.Column) bool { return !file.Partitions.Has(c.Name) })
		if len(missing) == 0 || lacking < 0 && len(missing) < declared {
			return header, nil
		}
		if len(missing) < fewest {
			_, err := names.Find(missing[max(lacking, 0)].Name)
			fewest = len(missing)
			if err = fmt.Errorf("the header lacks a column: %w", err); fewest == declared {
				err = fmt.Errorf("found no header in the sheet %q; check sheet_name: %w", s.entry.Name, err)
			} else {
				best, err = s.number, format.AdviseOnMissing(err)
			}
			fault = &connector.BadRow{Origin: file.Name, Line: s.number, Err: err}
		}
	}
	if best == 0 || !in.allowMissing {
		return nil, fault
	}
	err := s.goBackTo(best)
	return s.names(), err
}

// goBackTo moves to a row that has been passed.
func (s *sheet) goBackTo(number int64) error {
	top, err := s.again()
	if err != nil {
		return err
	}
	*s = *top
	for more := true; more && s.number < number; {
		more, err = s.next()
	}
	return err
}

// checkTitles refuses a sheet that has a row above its header, which would be lost as a title.
func (d *decoder) checkTitles(file string, header []string, places map[string]int) (err error) {
	if d.config.Declared == nil || d.sheet.number <= d.skip+1 {
		return nil
	}
	above := &decoder{input: d.input, end: maxColumns, begun: true}
	if above.wanted, err = d.newColumns(d.columns); err != nil {
		return err
	}
	for i, column := range d.columns {
		above.wanted[i].place = places[column.Name]
	}
	if above.sheet, err = d.sheet.again(); err != nil {
		return err
	}
	for s := above.sheet; ; {
		if more, err := s.next(); !more || s.number >= d.sheet.number {
			return err
		}
		batch := row.NewBatch(&row.Table{Columns: d.columns})
		if _, err := above.appendRow(batch); err != nil || s.number <= d.skip {
			continue
		}
		if fields.IsData(batch, len(slices.DeleteFunc(slices.Clone(s.cells), cell.isBlank)), len(header)-margin(header)) {
			return &connector.BadRow{
				Origin: file, Line: s.number, Content: s.content(), Err: fields.AboveHeader(d.sheet.number),
			}
		}
	}
}

// match finds each column in a header. One that it lacks is at -1.
func (in *input) match(file string, s *sheet, header []string) (map[string]int, error) {
	names, places, unused := naming.IndexOf(header), map[string]int{}, slices.Clone(header)
	if in.union != nil {
		left := margin(header)
		found, err := in.union.Locate(fields.TextColumns(header[left:]))
		if err != nil {
			return nil, &connector.BadRow{Origin: file, Line: s.number, Err: err}
		}
		for i, place := range found {
			if place >= 0 {
				place += left
			}
			places[in.columns[i].Name] = place
		}
		return places, nil
	}
	for _, column := range in.columns {
		if !names.Has(column.Name) {
			places[column.Name] = -1
			continue
		}
		place, err := names.Find(column.Name)
		if err != nil {
			return nil, &connector.BadRow{Origin: file, Line: s.number, Err: fmt.Errorf("in the header, %w", err)}
		}
		places[column.Name], unused[place] = place, ""
	}
	unused = slices.DeleteFunc(unused, func(name string) bool { return name == "" })
	if (s.number > 1 || len(unused) > 0) && !in.toldOfHeader.Swap(true) {
		in.config.Log.Info("found the header", "file", file, "row", s.number,
			"unused_columns", strings.Join(unused, ", "))
	}
	return places, nil
}

// Open implements [format.Input].
func (in *input) Open(file *format.File, part format.Part, table *row.Table) (format.Decoder, error) {
	s, err := in.openSheet(file)
	if err != nil {
		return nil, err
	}
	d := &decoder{input: in, sheet: s, start: max(part.Start, in.skip), end: len(in.columns)}
	d.begun = part.Start > in.skip
	if d.wanted, err = in.newColumns(table.Columns); err != nil {
		return nil, err
	}
	places := map[string]int{}
	for i, column := range in.columns {
		places[column.Name] = i
	}
	if in.byHeader {
		header, err := in.findHeader(file, s)
		if d.done = header == nil; d.done {
			return d, err
		}
		if places, err = in.match(file.Name, s, header); err != nil {
			return nil, err
		}
		if err := d.checkTitles(file.Name, header, places); err != nil {
			return nil, err
		}
		// With a schema, notes beside the table are left out like any other column.
		if d.end = maxColumns; in.config.Declared == nil {
			d.first, d.end = margin(header), len(header)
		}
	}
	for i, column := range table.Columns {
		// Without a header, an empty cell cannot be told from a column that is not there.
		if d.wanted[i].place = places[column.Name]; d.wanted[i].place < 0 || !in.byHeader {
			file.Partitions.Take(column.Name)
		}
	}
	return d, nil
}
