package transform

import (
	"bytes"
	"slices"

	"github.com/culvert/culvert/runtime/internal/transform/expression"
	"github.com/culvert/culvert/runtime/row"
)

// RevisedType is the type of a column that Sql computes. A run's stored state may hold the column in a narrower one.
type RevisedType struct {
	row.Type
	expression.Revision
}

// Misreads reports whether the step could misread state in which a column has the narrower type. Only the type leads
// from the query to the step, so the answer errs towards yes.
func (k *Keyed) Misreads(revised RevisedType) bool {
	hasType := func(column int) bool { return column >= 0 && k.Input.Columns[column].Type.Equal(revised.Type) }
	return slices.ContainsFunc(k.Key, hasType) || revised.Revision == expression.Retyped && k.Aggregation != nil &&
		slices.ContainsFunc(k.Aggregation.results, func(r result) bool {
			return r.function != countOf && hasType(r.column)
		})
}

// appendDecimal appends a stored result with the column's scale, which need not be the one that it was stored with.
// Digits past that scale are zeros.
func appendDecimal(to *row.Vector, stored []byte) {
	whole, fraction, _ := bytes.Cut(stored, []byte("."))
	scale := to.Type.Scale
	if to.Type.Precision == 0 || len(fraction) == scale {
		to.AppendBytes(stored)
		return
	}
	fraction = slices.Concat(fraction, bytes.Repeat([]byte("0"), scale))[:scale]
	to.AppendBytes(bytes.TrimSuffix(slices.Concat(whole, []byte("."), fraction), []byte(".")))
}
