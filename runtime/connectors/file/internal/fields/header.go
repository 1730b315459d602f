package fields

import (
	"fmt"
	"slices"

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
