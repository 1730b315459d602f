package expression

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/internal/spelling"
	"github.com/culvert/culvert/runtime/internal/transform/sqlparse"
	"github.com/culvert/culvert/runtime/row"
)

var (
	nullType      = row.Type{ID: row.Null}
	booleanType   = row.Type{ID: row.Boolean}
	intType       = row.Type{ID: row.Int}
	bigintType    = row.Type{ID: row.BigInt}
	doubleType    = row.Type{ID: row.Double}
	decimalType   = row.Type{ID: row.Decimal}
	stringType    = row.Type{ID: row.String}
	dateType      = row.Type{ID: row.Date}
	timeType      = row.Type{ID: row.Time}
	timestampType = row.Type{ID: row.Timestamp}
	zonedType     = row.Type{ID: row.TimestampTZ}
)

// UnknownColumnError is the cause of a mistake that names a column which the table lacks.
type UnknownColumnError struct {
	Table *row.Table
	Name  string
}

func (e *UnknownColumnError) Error() string {
	return fmt.Sprintf("the table %s has no column %q", e.Table.ID, e.Name)
}

// Compile compiles an expression. Its error is a [*sqlparse.Error].
func (p *Program) Compile(e *sqlparse.Expr) (Expression, error) {
	root, err := p.compile(e)
	return Expression{root}, err
}

// CompileCondition compiles an expression for [Program.Select].
func (p *Program) CompileCondition(e *sqlparse.Expr) (Expression, error) {
	return p.Compile(&sqlparse.Expr{
		Kind: sqlparse.Call, Text: "WHERE", Args: []*sqlparse.Expr{e}, Source: e.Source, Offset: e.Offset,
	})
}

// CompileText compiles the text form of a column.
func (p *Program) CompileText(column string) (Expression, error) {
	return p.Compile(&sqlparse.Expr{Kind: sqlparse.Cast, Type: stringType, Source: column, Args: []*sqlparse.Expr{
		{Kind: sqlparse.Column, Path: []string{column}},
	}})
}

func (p *Program) compile(e *sqlparse.Expr) (*node, error) {
	c := &call{program: p, expr: e}
	if len(e.Args) > 0 {
		c.spend(1)
	}
	definition, known := functions[e.Text]
	if e.Kind == sqlparse.Call && !known {
		c.failUnknown()
	}
	for _, arg := range e.Args {
		if c.err != nil {
			break
		}
		compiled, err := p.compile(arg)
		if err != nil {
			return nil, err
		}
		c.args = append(c.args, compiled)
	}
	var result *node
	if c.err == nil {
		result = c.build(definition)
	}
	if c.err != nil {
		return nil, &sqlparse.Error{Offset: e.Offset, Err: c.err}
	}
	c.offerExactly(result, definition)
	result = c.computeExactly(result)
	c.describe(result)
	return result, nil
}

// call is one expression being compiled. After a mistake its methods go on with stand-ins, so that a definition reads
// straight through.
type call struct {
	program  *Program
	expr     *sqlparse.Expr
	args     []*node
	err      error
	revision Revision
	// fine is set while the fine side of an [exactForm] is built.
	fine bool
}

func (c *call) build(definition function) *node {
	switch e := c.expr; e.Kind {
	case sqlparse.Null:
		return nullNode(nullType)
	case sqlparse.Boolean:
		return intNode(booleanType, truth(e.Text == "TRUE"))
	case sqlparse.String:
		return textNode(stringType, e.Text)
	case sqlparse.Number:
		return c.numberLiteral(e.Text)
	case sqlparse.Column:
		return c.path(e.Path)
	case sqlparse.Cast:
		return c.explicitCast()
	}
	if len(c.args) < definition.least || len(c.args) > definition.most {
		return c.fail("%s takes %s, not %d", c.expr.Text, definition.arity(), len(c.args))
	}
	return definition.build(c)
}

// fail records the first mistake, and returns a stand-in.
func (c *call) fail(format string, args ...any) *node {
	if c.err == nil {
		c.err = fmt.Errorf("%.100s: %w", c.expr.Source, fmt.Errorf(format, args...))
	}
	return nullNode(nullType)
}

func (c *call) spend(operations int) {
	if c.program.operations += operations; c.program.operations > MaxOperations && c.err == nil {
		c.err = fmt.Errorf("the query has more than %d operations", MaxOperations)
	}
}

func (c *call) failUnknown() {
	name := c.expr.Text
	if slices.Contains([]string{"COUNT", "SUM", "AVG", "MIN", "MAX"}, name) {
		c.fail("aggregates are not supported: a query reads a row at a time")
	} else if nearest := spelling.Nearest(name, slices.Sorted(maps.Keys(functions))); nearest != "" {
		c.fail("there is no function %s; did you mean %s?", name, nearest)
	} else {
		c.fail("there is no function %s", name)
	}
}

func (c *call) numberLiteral(text string) *node {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		if whole >= math.MinInt32 && whole <= math.MaxInt32 {
			return intNode(intType, whole)
		}
		return intNode(bigintType, whole)
	}
	if !strings.ContainsAny(text, ".eE") {
		return c.convert(textNode(stringType, text), row.DecimalOf(len(strings.TrimLeft(text, "-0")), 0))
	}
	value, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrRange) {
		return c.fail("%w", outOfRange(doubleType))
	}
	literal := constantNode(&row.Vector{Type: doubleType, Floats: []float64{value}})
	literal.digits = text
	return literal
}

// path resolves a column, perhaps qualified by the table's name, and then any fields within it.
func (c *call) path(parts []string) *node {
	p := c.program
	// A column's own name may hold dots.
	if whole := strings.Join(parts, "."); p.table.Index(whole) >= 0 {
		parts = []string{whole}
	}
	if len(parts) > 1 && p.namesTable(parts[0]) {
		parts = parts[1:]
	}
	index := p.table.Index(parts[0])
	if index < 0 {
		c.err = &UnknownColumnError{Table: p.table, Name: parts[0]}
		return nil
	}
	column := p.table.Columns[index]
	value := &node{typ: column.Type, column: &index, eval: func([]int) operand {
		return perRow(&p.batch.Columns[index])
	}}
	if isDenseVector(column.Type.ID) {
		value.dimension = column.Length
	}
	for _, part := range parts[1:] {
		c.spend(1)
		value = c.member(value, textNode(stringType, part))
	}
	return value
}

// namesTable reports whether the first part of a path stands for the table. Jobs call it by any name, so every name
// does, unless it could be a nested column or a slip for one.
func (p *Program) namesTable(name string) bool {
	isNested := func(column row.Column) bool { return column.Type.ID == row.Row || column.Type.ID == row.Map }
	isKnown := strings.EqualFold(name, p.qualifier) || strings.EqualFold(name, p.table.ID.Name)
	if index := p.table.Index(name); index >= 0 {
		return isKnown && !isNested(p.table.Columns[index])
	}
	return isKnown || !slices.ContainsFunc(p.table.Columns, isNested)
}
