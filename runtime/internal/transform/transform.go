// Package transform holds the steps between a source and a sink.
package transform

import (
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/row"
)

// Step is a transform planned for one table.
type Step struct {
	// Output describes the rows that the step makes.
	Output *row.Table
	// New returns a function for one goroutine to use. Without it or Keyed, the table passes through untouched.
	New func() Func
	// Keyed is set instead of New if the step keeps state.
	Keyed *Keyed
	// Revised lists the computed columns whose types are not those of SeaTunnel's rules.
	Revised []RevisedType
	// Rewritten names the output columns that are not the input column of their name.
	Rewritten []string
}

// Func transforms a read-only batch, which stays the caller's. The result is a batch of the step's Output with one
// reference for the caller, or nil if no row is left. Rows that cannot be transformed are left out and reported.
type Func func(in *row.Batch) (out *row.Batch, rejected []*connector.BadRow)

// then returns a step that applies s and then next.
func (s Step) then(next Step) Step {
	switch {
	case s.New == nil:
		return next
	case next.New == nil:
		return s
	}
	return Step{Output: next.Output, Rewritten: slices.Concat(s.Rewritten, next.Rewritten), New: func() Func {
		first, second := s.New(), next.New()
		return func(in *row.Batch) (*row.Batch, []*connector.BadRow) {
			between, rejected := first(in)
			if between == nil {
				return nil, rejected
			}
			defer between.Release()
			out, more := second(between)
			return out, append(rejected, more...)
		}
	}}
}
