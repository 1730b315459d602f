package expression

import (
	"bytes"
	"cmp"
	"math"
	"strconv"

	"github.com/culvert/culvert/runtime/row"
)

// outcomes holds each operator's result where the left side is less than, equal to and greater than the right.
var outcomes = map[string][3]int64{
	"=": {0, 1, 0}, "<>": {1, 0, 1}, "!=": {1, 0, 1}, "<": {1, 0, 0}, "<=": {1, 1, 0}, ">": {0, 0, 1}, ">=": {0, 1, 1},
}

// ordering compares value i of a with value j of b, and returns -1, 0 or 1.
type ordering func(a *row.Vector, i int, b *row.Vector, j int) int

func comparison(c *call) *node { return c.compare(c.expr.Text, c.args[0], c.args[1]) }

func (c *call) compare(operator string, a, b *node) *node {
	if a.is(row.Null) || b.is(row.Null) {
		return nullNode(booleanType)
	}
	outcome, leftType, rightType := outcomes[operator], a.typ, b.typ
	a, b = c.align(a, b), c.align(b, a)
	order := orderingOf(a.typ.ID, b.typ.ID)
	switch {
	case order == nil:
		c.fail("%s cannot be compared with %s", leftType, rightType)
		return nullNode(booleanType)
	case a.typ.ID.Layout() == row.InInts && b.typ.ID.Layout() == row.InInts:
		return c.compareInts(outcome, a, b)
	}
	return c.strict(booleanType, func(out *row.Vector, v []operand, i int) error {
		return putInt(out, outcome[1+order(v[0].Vector, i&v[0].mask, v[1].Vector, i&v[1].mask)])
	}, a, b)
}

// compareInts runs over all the rows, since that cannot fail and is faster than picking some.
func (c *call) compareInts(outcome [3]int64, a, b *node) *node {
	p, out := c.program, row.NewVector(booleanType)
	return c.fold(&node{typ: booleanType, eval: func(rows []int) operand {
		left, right := a.eval(rows), b.eval(rows)
		results, xs, ys := resize(out.Ints, p.length), left.Ints, right.Ints
		for i := range results {
			x, y := xs[i&left.mask], ys[i&right.mask]
			results[i] = outcome[1+truth(x > y)-truth(x < y)]
		}
		out.Ints, out.Nulls = results, out.Nulls[:0]
		if len(left.Nulls)+len(right.Nulls) > 0 {
			for _, i := range rows {
				if left.null(i) || right.null(i) {
					out.SetNull(i)
					results[i] = 0
				}
			}
		}
		return perRow(&out)
	}}, []*node{a, b})
}

// align converts value so that it can be compared with other, without losing any of it.
func (c *call) align(value, other *node) *node {
	id, otherID := value.typ.ID, other.typ.ID
	switch {
	case id == row.String && isFloating(otherID):
		return c.convert(value, doubleType)
	case id == row.String && otherID.IsNumeric():
		return c.convert(value, decimalType)
	case id == row.String && otherID == row.Date, id == row.Date && otherID == row.String:
		return c.convert(value, timestampType)
	case id == row.String && (otherID == row.Boolean || isTemporal(otherID)):
		return c.convert(value, other.typ)
	case value.digits != "" && (otherID == row.Decimal || otherID.IsInteger()):
		return c.literally(value)
	case id == row.Date && (otherID == row.Timestamp || otherID == row.TimestampTZ),
		id == row.Timestamp && otherID == row.TimestampTZ:
		return c.cast(value, other.typ)
	}
	return value
}

// orderingOf returns nil for types that have no order between them.
func orderingOf(a, b row.TypeID) ordering {
	switch {
	case a.IsInteger() && b.IsInteger(), a == b && a.Layout() == row.InInts:
		return func(a *row.Vector, i int, b *row.Vector, j int) int { return cmp.Compare(a.Ints[i], b.Ints[j]) }
	case isFloating(a) && isFloating(b):
		// Negating both sides puts NaN above every number, as in Java and PostgreSQL.
		return func(a *row.Vector, i int, b *row.Vector, j int) int { return cmp.Compare(-b.Floats[j], -a.Floats[i]) }
	case isFloating(a) && b.IsInteger():
		return func(a *row.Vector, i int, b *row.Vector, j int) int { return compareWithInt(a.Floats[i], b.Ints[j]) }
	case a.IsInteger() && isFloating(b):
		return func(a *row.Vector, i int, b *row.Vector, j int) int { return -compareWithInt(b.Floats[j], a.Ints[i]) }
	case a.IsNumeric() && b.IsNumeric():
		return orderByDigits()
	case a == b && (a == row.String || a == row.Bytes):
		return func(a *row.Vector, i int, b *row.Vector, j int) int { return bytes.Compare(a.Bytes[i], b.Bytes[j]) }
	case a == b && a.Layout() == row.InInstants:
		return func(a *row.Vector, i int, b *row.Vector, j int) int {
			x, y := a.Instants[i], b.Instants[j]
			return cmp.Or(cmp.Compare(x.Seconds, y.Seconds), cmp.Compare(x.Nanos, y.Nanos))
		}
	}
	return nil
}

func compareWithInt(x float64, y int64) int {
	switch {
	case x >= 1<<63 || math.IsNaN(x):
		return 1
	case x < -(1 << 63):
		return -1
	}
	return cmp.Or(cmp.Compare(int64(x), y), cmp.Compare(x, math.Trunc(x)))
}

// orderByDigits compares a decimal with any number, as text.
func orderByDigits() ordering {
	var left, right []byte
	return func(a *row.Vector, i int, b *row.Vector, j int) int {
		if beyond := beyondDigits(a, i) - beyondDigits(b, j); beyond != 0 {
			return beyond
		}
		return compareDigits(digitsOf(&left, a, i), digitsOf(&right, b, j))
	}
}

// beyondDigits returns 1 or -1 for a float above or below every decimal, and otherwise 0.
func beyondDigits(v *row.Vector, i int) int {
	if !isFloating(v.Type.ID) || isFinite(v.Floats[i]) {
		return 0
	}
	return compareWithInt(v.Floats[i], 0)
}

// digitsOf returns a finite number as -?digits[.digits], using scratch if it has to. A float gives the shortest digits
// that read back as itself.
func digitsOf(scratch *[]byte, v *row.Vector, i int) []byte {
	switch id := v.Type.ID; {
	case id == row.Decimal:
		return v.Bytes[i]
	case isFloating(id):
		*scratch = strconv.AppendFloat((*scratch)[:0], v.Floats[i], 'f', -1, floatBits(id))
	default:
		*scratch = strconv.AppendInt((*scratch)[:0], v.Ints[i], 10)
	}
	return *scratch
}

func floatBits(id row.TypeID) int {
	if id == row.Float {
		return 32
	}
	return 64
}

func compareDigits(a, b []byte) int {
	signA, wholeA, fractionA := splitDigits(a)
	signB, wholeB, fractionB := splitDigits(b)
	if signA != signB {
		return cmp.Compare(signA, signB)
	}
	return signA * cmp.Or(
		cmp.Compare(len(wholeA), len(wholeB)), bytes.Compare(wholeA, wholeB), bytes.Compare(fractionA, fractionB))
}

// splitDigits returns the sign of a decimal, and its digits before and after the point without needless zeros.
func splitDigits(text []byte) (sign int, whole, fraction []byte) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ = bytes.Cut(text, []byte("."))
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	switch {
	case len(whole)+len(fraction) == 0:
		return 0, nil, nil
	case negative:
		return -1, whole, fraction
	}
	return 1, whole, fraction
}
