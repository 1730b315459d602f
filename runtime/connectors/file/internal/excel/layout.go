package excel

import (
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/naming"
)

// Layouts implements [format.Examiner]. It lists the visible sheets that have any text. Those with a header of several
// names and a row below it come first, since the others are more often a cover or notes.
func (in *input) Layouts(file *format.File) ([]format.Layout, error) {
	w, err := in.openWorkbook(file)
	if err != nil {
		return nil, err
	}
	var tables, others []format.Layout
	for _, entry := range w.sheets {
		chosen := naming.Alike(entry.Name, in.sheet)
		if !chosen && (in.sheet != "" || !entry.isVisible() || w.partOf(entry) == "") {
			continue
		}
		numbers, spans, err := w.firstRows(entry)
		if err != nil {
			return nil, err
		}
		if len(spans) == 0 {
			continue
		}
		header := fields.Titles(spans)
		layout := format.Layout{Option: sheetName.Info().Name, Value: entry.Name, SkipRows: int(numbers[header] - 1)}
		if isTable(spans) {
			tables = append(tables, layout)
		} else {
			others = append(others, layout)
		}
	}
	if len(tables)+len(others) == 0 {
		_, err = in.choose(file.Name, w.sheets)
	}
	return append(tables, others...), err
}

func isTable(spans []fields.Span) bool {
	header := fields.Titles(spans)
	return header < len(spans)-1 && spans[header].Filled > 1
}

// refuseCover fails if the first sheet is empty or a mere column of text, while a later one has a table.
func (in *input) refuseCover(w *workbook, first sheetEntry) error {
	_, spans, err := w.firstRows(first)
	// A declared header, or a declared single column, shows by itself whether this is the sheet.
	declared := len(in.config.Declared)
	if err != nil || len(spans) > 0 && (declared == 1 || declared > 0 && in.byHeader) ||
		slices.ContainsFunc(spans, func(s fields.Span) bool { return s.Filled > 1 }) {
		return err
	}
	for _, entry := range w.sheets {
		if !entry.isVisible() || w.partOf(entry) == "" {
			continue
		}
		if _, spans, err := w.firstRows(entry); err != nil {
			return err
		} else if isTable(spans) {
			return fmt.Errorf("its first sheet %q has at most one column, and %q has a table; "+
				"set sheet_name to the one to read", first.Name, entry.Name)
		}
	}
	return nil
}

// firstRows measures the rows with any text at the top of a sheet, from the first column that any of them uses.
func (w *workbook) firstRows(entry sheetEntry) (numbers []int64, spans []fields.Span, _ error) {
	// A look at its top does not expand a sheet.
	defer func(allowed uint64) { w.expansion = allowed }(w.expansion)
	s, err := w.openSheet(entry)
	left := maxColumns
	for more := err == nil; more && len(spans) < 2*titleRows; {
		if more, err = s.next(); !more {
			break
		}
		filled := slices.DeleteFunc(s.cells, cell.isBlank)
		if len(filled) > 0 {
			left, numbers = min(left, filled[0].column), append(numbers, s.number)
			spans = append(spans, fields.Span{Filled: len(filled), Width: filled[len(filled)-1].column + 1})
		}
	}
	for i := range spans {
		spans[i].Width -= left
	}
	return numbers, spans, err
}
