package fields

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// TextColumns returns the columns that a header names when there is no schema.
func TextColumns(header []string) (columns []row.Column) {
	for _, name := range header {
		columns = append(columns, row.Column{Name: name, Type: row.Type{ID: row.String}})
	}
	return columns
}

// IsHeader reports whether a row consists of the names of the columns, in any order.
func IsHeader(values []string, columns []row.Column) bool {
	if len(values) != len(columns) {
		return false
	}
	names := naming.IndexOf(values)
	return !slices.ContainsFunc(columns, func(c row.Column) bool { return !names.Has(c.Name) })
}

// UnaskedHeader is the fault of a first row that [IsHeader], in a job that has not set the option for headers.
func UnaskedHeader(option string) error {
	return fmt.Errorf("the first row holds the names of the columns; "+
		"set %s = true if it is a header, or false if it is data", option)
}

// Span describes a row that has any text: how many of its fields do, and how many there are up to the last of them.
type Span struct{ Filled, Width int }

// SpanOf measures a row.
func SpanOf(values []string) (s Span) {
	for i, value := range values {
		if strings.TrimSpace(value) != "" {
			s.Filled, s.Width = s.Filled+1, i+1
		}
	}
	return s
}

// Titles counts the rows above the header, which are much emptier than most.
func Titles(rows []Span) int {
	usual := Commonest(rows, func(s Span) int { return s.Width })
	isFull := func(s Span) bool { return s.Width >= usual || s.Filled > 1 && 2*s.Filled > usual }
	return max(slices.IndexFunc(rows, isFull), 0)
}

// Commonest returns the measure that most rows have, and of two that tie the greater.
func Commonest[Row any](rows []Row, measure func(Row) int) (best int) {
	counts := map[int]int{}
	for _, r := range rows {
		m := measure(r)
		if counts[m]++; counts[m] > counts[best] || counts[m] == counts[best] && m > best {
			best = m
		}
	}
	return best
}

// IsData tells a row from a title that happens to fit the columns: it fills most of the header's width, or has a value
// that is not text. The batch holds it alone.
func IsData(batch *row.Batch, filled, width int) bool {
	return 2*filled > width || slices.ContainsFunc(batch.Columns, func(v row.Vector) bool {
		return v.Type.ID != row.String && v.Type.ID != row.Bytes && !v.IsNull(0)
	})
}

// AboveHeader is the fault of a row that [IsData], above the header on that line.
func AboveHeader(line int64) error {
	return fmt.Errorf("the row fits the columns, but lies above the header on line %d; move the header to the top, "+
		"or set skip_header_row_number = %d if all above it is a title", line, line-1)
}
