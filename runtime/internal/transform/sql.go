package transform

import (
	"errors"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/transform/expression"
	"github.com/culvert/culvert/runtime/internal/transform/sqlparse"
	"github.com/culvert/culvert/runtime/row"
)

var (
	sqlQuery  = option.String("query", "SELECT ... FROM name [LATERAL VIEW ...] [WHERE ...].").Required()
	sqlEngine = option.Enum("engine", "Both names stand for the one SQL engine.", "ZETA", "INTERNAL").Default("ZETA")
)

func planSQL(rule *option.Set, input *row.Table) Step {
	sqlEngine.Get(rule)
	text := sqlQuery.Get(rule)
	if !sqlQuery.IsSet(rule) {
		return Step{}
	}
	query, err := sqlparse.Parse(text)
	var step Step
	if err == nil {
		step, err = planQuery(query, input)
	}
	if placed, ok := errors.AsType[*sqlparse.Error](err); ok {
		mistake := sqlQuery.Errorf(rule, "%s: %w", placed.Place(text), err)
		if unknown, ok := errors.AsType[*expression.UnknownColumnError](err); ok {
			mistake.WithFix(columnHint(unknown.Table, unknown.Name))
		}
	}
	return step
}

// stage plans one clause of a query, for the output of the one before.
type stage func(input *row.Table) (Step, error)

// planQuery explodes the selected rows, as SeaTunnel does. A query that cannot be read that way, because it uses a
// view's column or does not select the array, has the standard order: views first.
func planQuery(query *sqlparse.Query, input *row.Table) (Step, error) {
	var views []stage
	for _, view := range query.Views {
		views = append(views, func(input *row.Table) (Step, error) { return planExplode(query.Table, view, input) })
	}
	selection := []stage{
		func(input *row.Table) (Step, error) { return planWhere(query, input) },
		func(input *row.Table) (Step, error) { return planSelect(query, input) },
	}
	step, err := planStages(input, slices.Concat(selection, views))
	if _, unknown := errors.AsType[*expression.UnknownColumnError](err); unknown && len(views) > 0 {
		return planStages(input, slices.Concat(views, selection))
	}
	return step, err
}

func planStages(input *row.Table, stages []stage) (Step, error) {
	step := Step{Output: input}
	for _, plan := range stages {
		next, err := plan(step.Output)
		if err != nil {
			return Step{}, err
		}
		revised := slices.Concat(step.Revised, next.Revised)
		step = step.then(next)
		step.Revised = revised
	}
	return step, nil
}

func appendFailures(drops []drop, column string, failures []expression.Failure) []drop {
	for _, failure := range failures {
		drops = append(drops, drop{failure.Row, column, failure.Err})
	}
	return drops
}

func planWhere(query *sqlparse.Query, input *row.Table) (Step, error) {
	if query.Where == nil {
		return Step{Output: input}, nil
	}
	if _, err := expression.NewProgram(input, query.Table).CompileCondition(query.Where); err != nil {
		return Step{}, err
	}
	pool := row.NewPool(input)
	return Step{Output: input, New: func() Func {
		program, report := expression.NewProgram(input, query.Table), newReporter(input)
		condition := rebuilt(program.CompileCondition(query.Where))
		return func(in *row.Batch) (*row.Batch, []*connector.BadRow) {
			program.Start(in)
			kept, failures := program.Select(condition)
			drops := firstPerRow(appendFailures(nil, "", failures))
			if len(drops) > 0 {
				kept = slices.DeleteFunc(kept, func(i int) bool { return isDropped(drops, i) })
			}
			return selectRows(pool, in, kept), report(in, drops)
		}
	}}, nil
}

// widensItself reports whether an item casts the column of its own name to a type in which no two values meet.
func widensItself(program *expression.Program, item sqlparse.Item, input *row.Table) bool {
	if item.Expr.Kind != sqlparse.Cast {
		return false
	}
	operand, err := program.Compile(item.Expr.Args[0])
	if err != nil {
		return false
	}
	if index, isColumn := operand.Column(); !isColumn || input.Columns[index].Name != item.Name {
		return false
	}
	from, to := operand.Type(), item.Expr.Type
	return from.Equal(to) || from.ID.IsInteger() && (to.ID == row.BigInt || to.ID == row.String)
}

func planSelect(query *sqlparse.Query, input *row.Table) (Step, error) {
	if len(query.Items) == 1 && query.Items[0].Expr == nil {
		return Step{Output: input}, nil
	}
	result, program := &shape{input: input}, expression.NewProgram(input, query.Table)
	var computed []*sqlparse.Expr
	var revised []RevisedType
	for _, item := range query.Items {
		if item.Expr == nil {
			result.columns = append(result.columns, shapeOf(input).columns...)
			continue
		}
		e, err := program.Compile(item.Expr)
		if err != nil {
			return Step{}, err
		}
		if index, isColumn := e.Column(); isColumn {
			result.add(result.carried(index, item.Name))
			continue
		}
		column := result.compute(row.Column{Name: item.Name, Type: e.Type(), Length: e.Dimension()})
		column.injective = widensItself(program, item, input)
		result.add(column)
		computed = append(computed, item.Expr)
		if e.Revision() != expression.Unrevised {
			revised = append(revised, RevisedType{e.Type(), e.Revision()})
		}
	}
	step := result.step(func() filler {
		program, values := expression.NewProgram(input, query.Table), []expression.Expression{}
		for _, e := range computed {
			values = append(values, rebuilt(program.Compile(e)))
		}
		return func(in *row.Batch, out []row.Vector) (drops []drop) {
			program.Start(in)
			for c, value := range values {
				drops = appendFailures(drops, result.computed[c].Name, program.Evaluate(value, &out[c]))
			}
			return drops
		}
	})
	step.Revised = revised
	return step, nil
}
