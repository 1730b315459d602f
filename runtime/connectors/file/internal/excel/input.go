package excel

import (
	"cmp"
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
	header, err := in.findHeader(file.Name, s)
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

// findHeader moves to the first row that has the names of the schema, or without one any text.
// It returns nil for an empty sheet.
func (in *input) findHeader(file string, s *sheet) ([]string, error) {
	var fault error
	for fewest := len(in.config.Declared) + 1; fault == nil || s.number <= in.skip+titleRows; {
		if more, err := s.next(); !more {
			return nil, cmp.Or(err, fault)
		}
		header := s.names()
		if header == nil || in.config.Declared == nil && s.number <= in.skip {
			continue
		}
		names := naming.IndexOf(header)
		missing := slices.DeleteFunc(slices.Clone(in.config.Declared),
			func(c row.Column) bool { return names.Has(c.Name) })
		if len(missing) == 0 {
			return header, nil
		}
		if len(missing) < fewest {
			_, err := names.Find(missing[0].Name)
			fewest = len(missing)
			if err = fmt.Errorf("the header lacks a column: %w", err); fewest == len(in.config.Declared) {
				err = fmt.Errorf("found no header in the sheet %q; check sheet_name: %w", s.name, err)
			}
			fault = &connector.BadRow{Origin: file, Line: s.number, Err: err}
		}
	}
	return nil, fault
}

// match finds each column in a header. One that only other files have is at -1.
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
		header, err := in.findHeader(file.Name, s)
		if d.done = header == nil; d.done {
			return d, err
		}
		if places, err = in.match(file.Name, s, header); err != nil {
			return nil, err
		}
		// With a schema, notes beside the table are left out like any other column.
		if d.end = maxColumns; in.config.Declared == nil {
			d.first, d.end = margin(header), len(header)
		}
	}
	for i, column := range table.Columns {
		d.wanted[i].place = places[column.Name]
	}
	return d, nil
}
