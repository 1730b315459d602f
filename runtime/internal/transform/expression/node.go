package expression

import (
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/row"
)

// node is a compiled expression.
type node struct {
	typ row.Type
	// eval returns values for the given rows, which ascend. Other rows hold anything. A row that fails is recorded in
	// the program, and is null. The result is valid until the next call.
	eval func(rows []int) operand
	// constant is set if the value is the same for all rows, and known.
	constant *operand
	// column is set if the node is a column of the input.
	column *int
	// digits is the text of a literal such as 1.10. It is a double, except where it meets an exact number.
	digits string
	// exactly is set for a double that is made of such literals and exact numbers.
	exactly *exactForm
	// computed is set for a decimal whose scale arithmetic chose, and not the job.
	computed bool
	revision Revision
	// wide is the same value before it was narrowed to the type that SeaTunnel gives. A cast starts from there.
	wide      *node
	dimension int64
}

// operand is the value of a node for each row. A constant holds one value, which every row maps to by a mask of 0.
type operand struct {
	*row.Vector
	mask int
}

func perRow(v *row.Vector) operand { return operand{v, -1} }

func (o operand) isConstant() bool    { return o.mask == 0 }
func (o operand) null(i int) bool     { return o.IsNull(i & o.mask) }
func (o operand) int(i int) int64     { return o.Ints[i&o.mask] }
func (o operand) float(i int) float64 { return o.Floats[i&o.mask] }
func (o operand) bytes(i int) []byte  { return o.Bytes[i&o.mask] }

func constantNode(value *row.Vector) *node {
	result := operand{value, 0}
	return &node{typ: value.Type, constant: &result, eval: func([]int) operand { return result }}
}

func nullNode(t row.Type) *node {
	value := row.NewVector(t)
	value.AppendNull()
	return constantNode(&value)
}

func intNode(t row.Type, value int64) *node {
	return constantNode(&row.Vector{Type: t, Ints: []int64{value}})
}

func textNode(t row.Type, value string) *node {
	return constantNode(&row.Vector{Type: t, Bytes: [][]byte{[]byte(value)}})
}

func (n *node) is(id row.TypeID) bool { return n.typ.ID == id }

func (n *node) isNullConstant() bool { return n.constant != nil && n.constant.null(0) }

// kernel appends the result for row i to out. If it fails, whatever it appended is dropped.
type kernel func(out *row.Vector, args []operand, i int) error

// strict returns a node that is null where any argument is, and elsewhere runs k.
func (c *call) strict(t row.Type, k kernel, args ...*node) *node {
	return c.fold(c.rowByRow(t, k, len(args), args), args)
}

// lenient returns a node whose kernel sees the nulls of all but the first required arguments.
func (c *call) lenient(t row.Type, required int, k kernel, args ...*node) *node {
	return c.fold(c.rowByRow(t, k, required, args), args)
}

func (c *call) rowByRow(t row.Type, k kernel, required int, args []*node) *node {
	p, source, args := c.program, c.expr.Source, slices.Clone(args)
	out, values := row.NewVector(t), make([]operand, len(args))
	var nullable []operand
	return &node{typ: t, eval: func(rows []int) operand {
		nullable = nullable[:0]
		for a, arg := range args {
			if values[a] = arg.eval(rows); a < required && len(values[a].Nulls) > 0 {
				nullable = append(nullable, values[a])
			}
		}
		out.Truncate(0)
		filled := 0
	nextRow:
		for _, i := range rows {
			for _, value := range nullable {
				if value.null(i) {
					continue nextRow
				}
			}
			for ; filled < i; filled++ {
				out.AppendNull()
			}
			if err := k(&out, values, i); err != nil {
				out.Truncate(i)
				p.failures = append(p.failures, Failure{i, fmt.Errorf("%.100s: %w", source, err)})
				continue
			}
			filled++
		}
		for ; filled < p.length; filled++ {
			out.AppendNull()
		}
		return perRow(&out)
	}}
}

// foldRoom keeps long constants out of the plan: those are made when they are needed.
const foldRoom = 4 << 10

// fold evaluates n now if all its arguments are constant. A failure is left for the rows that reach it.
func (c *call) fold(n *node, args []*node) *node {
	if slices.ContainsFunc(args, func(arg *node) bool { return arg.constant == nil }) {
		return n
	}
	if value, err := c.evaluateOnce(n); err == nil {
		return constantNode(value)
	}
	return n
}

func (c *call) evaluateOnce(n *node) (*row.Vector, error) {
	c.program.begin(1, foldRoom)
	value := c.program.run(n)
	if failures := c.program.failures; len(failures) > 0 {
		return nil, failures[0].Err
	}
	return value.Vector, nil
}

// share evaluates subject once for any number of uses within the node that build makes.
func share(subject *node, build func(shared *node) *node) *node {
	if subject.constant != nil || subject.column != nil {
		return build(subject)
	}
	var value operand
	body := build(&node{typ: subject.typ, eval: func([]int) operand { return value }})
	return &node{typ: body.typ, eval: func(rows []int) operand {
		value = subject.eval(rows)
		return body.eval(rows)
	}}
}

// text returns a string node whose values are appended by write.
func (c *call) text(required int, write func(to []byte, args []operand, i int) ([]byte, error), args ...*node) *node {
	var buffer []byte
	return c.lenient(stringType, required, func(out *row.Vector, args []operand, i int) (err error) {
		if c.program.room == 0 {
			return errBatchTooBig
		}
		if buffer, err = write(buffer[:0], args, i); err != nil {
			return err
		}
		if err = c.program.reserve(len(buffer)); err != nil {
			c.program.room = 0
			return err
		}
		out.AppendBytes(buffer)
		return nil
	}, args...)
}

// cached returns a function that compiles its argument for row i, and remembers the last result. If the argument is
// constant, a mistake in it is a mistake in the query.
func cached[T any](c *call, arg *node, compile func(string) (T, error)) func(operand, int) (T, error) {
	var (
		source string
		result T
		err    error
		filled bool
	)
	get := func(value operand, i int) (T, error) {
		if !filled || !value.isConstant() && source != string(value.bytes(i)) {
			source, filled = string(value.bytes(i)), true
			result, err = compile(source)
		}
		return result, err
	}
	if arg.constant != nil && !arg.isNullConstant() {
		if _, err := get(*arg.constant, 0); err != nil {
			c.fail("%w", err)
		}
	}
	return get
}

func putInt(out *row.Vector, value int64) error {
	out.Ints = append(out.Ints, value)
	return nil
}

func putBool(out *row.Vector, value bool) error { return putInt(out, truth(value)) }

// putSlice appends a part of an argument without copying it.
func putSlice(out *row.Vector, value []byte) error {
	out.Bytes = append(out.Bytes, value)
	return nil
}

func putNull(out *row.Vector) error {
	out.AppendNull()
	return nil
}

func truth(value bool) int64 {
	if value {
		return 1
	}
	return 0
}
