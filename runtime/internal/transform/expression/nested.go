package expression

import (
	"slices"

	"github.com/culvert/culvert/runtime/row"
)

// elementCost is what one element of an array counts for against MaxBatchBytes, besides its text.
const elementCost = 24

// member compiles a field of a row, a value of a map, or an element of an array, which count from 0.
func (c *call) member(container, key *node) *node {
	fields := container.typ.Children
	switch {
	case container.is(row.Row) && key.is(row.String) && key.constant != nil:
		name := string(key.constant.bytes(0))
		field := slices.IndexFunc(fields, func(f row.Field) bool { return f.Name == name })
		if field < 0 {
			return c.fail("%.200s has no field %q", container.typ, name)
		}
		return c.strict(fields[field].Type, func(out *row.Vector, a []operand, i int) error {
			out.AppendFrom(&a[0].Children[field], i&a[0].mask)
			return nil
		}, container)
	case container.is(row.Map):
		keyType := fields[0].Type
		if order := orderingOf(keyType.ID, keyType.ID); order != nil {
			return c.strict(fields[1].Type, lookUp(order), container, c.convert(key, keyType))
		}
	case container.is(row.Array) && key.typ.ID.IsInteger():
		return c.strict(fields[0].Type, func(out *row.Vector, a []operand, i int) error {
			start, end := a[0].Range(i & a[0].mask)
			index := a[1].count(i)
			if index < 0 || index >= end-start {
				return putNull(out)
			}
			out.AppendFrom(&a[0].Children[0], start+index)
			return nil
		}, container, key)
	}
	return c.fail("a value of type %.200s has no such part", container.typ)
}

func lookUp(order ordering) kernel {
	return func(out *row.Vector, a []operand, i int) error {
		keys, values := &a[0].Children[0], &a[0].Children[1]
		start, end := a[0].Range(i & a[0].mask)
		for entry := end - 1; entry >= start; entry-- {
			if !keys.IsNull(entry) && order(keys, entry, a[1].Vector, i&a[1].mask) == 0 {
				out.AppendFrom(values, entry)
				return nil
			}
		}
		return putNull(out)
	}
}

func array(c *call) *node {
	t, elements := c.unify(c.args)
	if t.ID == row.Null {
		t = stringType
		for i := range elements {
			elements[i] = nullNode(t)
		}
	}
	return c.lenient(row.ArrayOf(t), 0, func(out *row.Vector, a []operand, i int) error {
		if err := c.program.reserve(len(a) * elementCost); err != nil {
			return err
		}
		for _, element := range a {
			out.Children[0].AppendFrom(element.Vector, i&element.mask)
		}
		out.EndList()
		return nil
	}, elements...)
}

// extreme finds the greatest element for a direction of 1, and the least for -1. It passes over nulls.
func extreme(direction int) func(*call) *node {
	return func(c *call) *node {
		if !c.args[0].is(row.Array) {
			return c.mismatch(0, "an array", nullType)
		}
		t := c.args[0].typ.Children[0].Type
		order := orderingOf(t.ID, t.ID)
		if order == nil {
			return c.fail("values of type %s have no order", t)
		}
		return c.strict(t, func(out *row.Vector, a []operand, i int) error {
			elements, best := &a[0].Children[0], -1
			start, end := a[0].Range(i & a[0].mask)
			for at := start; at < end; at++ {
				if !elements.IsNull(at) && (best < 0 || order(elements, at, elements, best) == direction) {
					best = at
				}
			}
			if best < 0 {
				return putNull(out)
			}
			out.AppendFrom(elements, best)
			return nil
		}, c.args[0])
	}
}

// mapElements casts each element of an array, with a program of its own whose rows are the elements.
func (c *call) mapElements(list *node, to row.Type) *node {
	from := list.typ.Children[0].Type
	if from.Equal(to) {
		return list
	}
	inner, elements := &call{program: &Program{}, expr: c.expr}, row.NewVector(from)
	converted := inner.cast(&node{typ: from, eval: func([]int) operand { return perRow(&elements) }}, to)
	if c.err == nil {
		c.err = inner.err
	}
	return c.strict(row.ArrayOf(to), func(out *row.Vector, a []operand, i int) error {
		start, end := a[0].Range(i & a[0].mask)
		elements.Truncate(0)
		for at := start; at < end; at++ {
			elements.AppendFrom(&a[0].Children[0], at)
		}
		inner.program.begin(end-start, c.program.room)
		result := inner.program.run(converted)
		if len(inner.program.failures) > 0 {
			return inner.program.failures[0].Err
		}
		for at := range end - start {
			if !c.program.copyValue(&out.Children[0], result.Vector, at&result.mask) {
				return errBatchTooBig
			}
		}
		out.EndList()
		return nil
	}, list)
}
