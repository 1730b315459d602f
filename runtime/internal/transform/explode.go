package transform

import (
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/transform/expression"
	"github.com/culvert/culvert/runtime/internal/transform/sqlparse"
	"github.com/culvert/culvert/runtime/row"
)

// maxExplodedValues bounds rows times columns in what one batch explodes into.
const maxExplodedValues = 1 << 24

var errExplodesTooFar = fmt.Errorf("EXPLODE makes more than %d values from one batch of rows", maxExplodedValues)

func planExplode(qualifier string, view sqlparse.View, input *row.Table) (Step, error) {
	array, err := expression.NewProgram(input, qualifier).Compile(view.Array)
	if err != nil {
		return Step{}, err
	}
	if array.Type().ID != row.Array {
		return Step{}, &sqlparse.Error{Offset: view.Array.Offset,
			Err: fmt.Errorf("%.100s is of type %s, where EXPLODE needs an array", view.Array.Source, array.Type())}
	}
	result := shapeOf(input)
	result.put(result.compute(row.Column{Name: view.Name, Type: array.Type().Children[0].Type}))
	output := result.table()
	dropRepeatedKeys(output, view.Name)

	repeatedPool := row.NewPool(input)
	scratchPool := row.NewPool(&row.Table{Columns: []row.Column{result.computed[0], {Type: array.Type()}}})
	mostRows := maxExplodedValues / len(output.Columns)
	return Step{Output: output, Rewritten: result.rewritten(), New: func() Func {
		program, report := expression.NewProgram(input, qualifier), newReporter(input)
		array := rebuilt(program.Compile(view.Array))
		var parents []int
		return func(in *row.Batch) (*row.Batch, []*connector.BadRow) {
			scratch := scratchPool.Get()
			defer scratch.Release()
			elements, arrays := &scratch.Columns[0], &scratch.Columns[1]
			program.Start(in)
			failed := firstPerRow(appendFailures(nil, view.Name, program.Evaluate(array, arrays)))
			drops := slices.Clone(failed)
			parents = parents[:0]
			for i := range in.Len {
				switch start, end := arrays.Range(i); {
				case isDropped(failed, i):
				case len(parents)+end-start > mostRows:
					drops = append(drops, drop{i, view.Name, errExplodesTooFar})
				case start == end && view.Outer:
					elements.AppendNull()
					parents = append(parents, i)
				default:
					for at := start; at < end; at++ {
						elements.AppendFrom(&arrays.Children[0], at)
						parents = append(parents, i)
					}
				}
			}
			if len(parents) == 0 {
				return nil, report(in, drops)
			}
			repeated := repeatedPool.Select(in, parents)
			defer repeated.Release()
			out := result.view(output, repeated, scratch.Columns)
			out.Keep(scratch)
			return out, report(in, drops)
		}
	}}, nil
}

// dropRepeatedKeys removes the keys that exploded rows share, by which a sink would fold them back into one.
func dropRepeatedKeys(table *row.Table, exploded string) {
	if !slices.Contains(table.PrimaryKey.Columns, exploded) {
		table.PrimaryKey = row.Key{}
	}
	table.Constraints = slices.DeleteFunc(table.Constraints, func(constraint row.Constraint) bool {
		return constraint.Type == row.UniqueKey &&
			!slices.ContainsFunc(constraint.Columns, func(c row.SortedColumn) bool { return c.Name == exploded })
	})
}
