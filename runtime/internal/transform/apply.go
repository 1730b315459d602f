package transform

import (
	"cmp"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// drop takes a row out of a batch. With an error it is reported as a bad row, and without one it is skipped.
type drop struct {
	row    int
	column string
	err    error
}

// filler appends one value for each row of in to each computed column, even for rows that it drops.
type filler func(in *row.Batch, computed []row.Vector) []drop

// step returns the step that makes the shape. Input columns are shared with the output, not copied.
// newFiller is called once for each goroutine, and may be nil if no column is computed.
func (s *shape) step(newFiller func() filler) Step {
	output := s.table()
	computedPool, outputPool := row.NewPool(&row.Table{Columns: s.computed}), row.NewPool(output)
	return Step{Output: output, Rewritten: s.rewritten(), New: func() Func {
		if len(s.computed) == 0 {
			return func(in *row.Batch) (*row.Batch, []*connector.BadRow) { return s.view(output, in, nil), nil }
		}
		fill, report := newFiller(), newReporter(s.input)
		var kept []int
		return func(in *row.Batch) (*row.Batch, []*connector.BadRow) {
			computed := computedPool.Get()
			defer computed.Release()
			drops := fill(in, computed.Columns)
			out := s.view(output, in, computed.Columns)
			out.Keep(computed)
			if len(drops) == 0 {
				return out, nil
			}
			defer out.Release()
			drops = firstPerRow(drops)
			kept = rowsWithout(kept[:0], in.Len, drops)
			return selectRows(outputPool, out, kept), report(in, drops)
		}
	}}
}

// rebuilt returns a goroutine's own copy of something that was built without error at planning.
func rebuilt[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *shape) view(output *row.Table, in *row.Batch, computed []row.Vector) *row.Batch {
	columns := make([]row.Vector, len(s.columns))
	for i, column := range s.columns {
		if column.isComputed {
			columns[i] = computed[column.index]
		} else {
			columns[i] = in.Columns[column.index]
		}
	}
	return in.View(output, columns)
}

// firstPerRow sorts drops by row, and keeps the first of each row.
func firstPerRow(drops []drop) []drop {
	slices.SortStableFunc(drops, func(a, b drop) int { return cmp.Compare(a.row, b.row) })
	return slices.CompactFunc(drops, func(a, b drop) bool { return a.row == b.row })
}

func isDropped(sorted []drop, i int) bool {
	_, found := slices.BinarySearchFunc(sorted, i, func(d drop, i int) int { return cmp.Compare(d.row, i) })
	return found
}

func rowsWithout(rows []int, count int, sorted []drop) []int {
	for i := range count {
		if len(sorted) > 0 && sorted[0].row == i {
			sorted = sorted[1:]
			continue
		}
		rows = append(rows, i)
	}
	return rows
}

// selectRows returns a new reference to some of the rows of a batch of the pool's table, or nil for none.
func selectRows(pool *row.Pool, from *row.Batch, ascending []int) *row.Batch {
	switch len(ascending) {
	case 0:
		return nil
	case from.Len:
		from.Retain()
		return from
	default:
		return pool.Select(from, ascending)
	}
}

// newReporter returns a function that describes the failed rows of a batch of table.
func newReporter(table *row.Table) func(*row.Batch, []drop) []*connector.BadRow {
	describe := NewDescriber(table)
	return func(in *row.Batch, drops []drop) []*connector.BadRow {
		var rejected []*connector.BadRow
		for _, d := range drops {
			if d.err == nil {
				continue
			}
			rejected = append(rejected, describe(in, d.row, d.column, d.err))
		}
		return rejected
	}
}

// Describer makes a bad row of row i.
type Describer func(in *row.Batch, i int, column string, cause error) *connector.BadRow

// NewDescriber returns a describer of the rows of a table, for one goroutine.
func NewDescriber(table *row.Table) Describer {
	encoder := rebuilt(jsonrow.NewEncoder(table, scalar.Settings{}))
	return func(in *row.Batch, i int, column string, cause error) *connector.BadRow {
		bad := &connector.BadRow{Origin: cmp.Or(in.Origin, table.ID.String()), Column: column, Err: cause}
		if bad.Content = string(encoder.AppendRow(nil, in, i)); i < len(in.Lines) {
			bad.Line = in.Lines[i]
		}
		return bad
	}
}
