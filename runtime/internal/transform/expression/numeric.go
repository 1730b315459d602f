package expression

import (
	"bytes"
	"math"
	"math/rand/v2"

	"github.com/culvert/culvert/runtime/internal/transform/expression/elementary"
	"github.com/culvert/culvert/runtime/row"
)

// round keeps its argument's type, except that a computed decimal sheds the digits that are rounded away. A float is
// rounded by its shortest digits, so that 2.675 gives 2.68.
func round(mode rounding) func(*call) *node {
	return func(c *call) *node {
		value := c.numberArg(0)
		digits, isConstant := c.digitsArg()
		w, isBounded := widthOf(value)
		if !isBounded {
			w = width{usualPrecision - min(digits, quotientScale), maxPrecision}
		}
		if !value.computed || !value.is(row.Decimal) || !isConstant || digits >= w.scale {
			return c.rounded(value.typ, mode)
		}
		// 9.99 rounds to 10.0.
		return c.rounded(width{w.whole + 1, digits}.usual(w.whole).decimal(), mode)
	}
}

// digitsArg returns how many digits after the point a rounding keeps, if that is the same for every row.
func (c *call) digitsArg() (digits int, isConstant bool) {
	arg := c.intArgOr(1, 0)
	if arg.constant == nil {
		return 0, false
	}
	return int(min(max(arg.constant.int(0), 0), maxDigits)), true
}

func (c *call) rounded(t row.Type, mode rounding) *node {
	var n number
	return c.strict(t, func(out *row.Vector, a []operand, i int) error {
		if beyondDigits(a[0].Vector, i&a[0].mask) != 0 {
			return putFloat(out, a[0].float(i))
		}
		if err := n.read(a[0], i); err != nil {
			return err
		}
		if digits := int(max(a[1].int(i), -maxDigits)); digits < n.scale {
			n.rescale(digits, mode)
			n.rescale(max(digits, 0), mode)
		}
		return n.store(out)
	}, c.numberArg(0), c.intArgOr(1, 0))
}

// roundToInt gives an int, as SeaTunnel does, or a bigint for a bigint. With a fraction to keep it is like round.
func roundToInt(mode rounding) func(*call) *node {
	return func(c *call) *node {
		digits, isConstant := c.digitsArg()
		switch t := c.numberArg(0).typ; {
		case t.ID.IsInteger():
			return c.rounded(arithmeticType(t, t), mode)
		case digits > 0 || !isConstant:
			c.revision = Retyped
			return round(mode)(c)
		case t.ID == row.Decimal:
			return c.narrowed(c.rounded(decimalType, mode))
		default:
			return c.narrowed(c.rounded(t, mode))
		}
	}
}

func (c *call) narrowed(wide *node) *node {
	narrow := c.cast(wide, intType)
	narrow.wide = wide
	return narrow
}

// trimScale gives text, as SeaTunnel does, because the scale of a decimal is fixed by its type.
func trimScale(c *call) *node {
	var scratch []byte
	return c.text(1, func(to []byte, a []operand, i int) ([]byte, error) {
		if beyondDigits(a[0].Vector, i&a[0].mask) != 0 {
			return nil, errNotFinite
		}
		digits := digitsOf(&scratch, a[0].Vector, i&a[0].mask)
		if bytes.IndexByte(digits, '.') >= 0 {
			digits = bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
		}
		return append(to, digits...), nil
	}, c.numberArg(0))
}

func real1(f func(float64) float64) function {
	return function{1, 1, func(c *call) *node {
		return c.strict(doubleType, func(out *row.Vector, a []operand, i int) error {
			return putReal(out, f(a[0].float(i)), a[0].float(i), 0)
		}, c.doubleArg(0))
	}}
}

func real2(f func(x, y float64) float64) function {
	return function{2, 2, func(c *call) *node {
		return c.strict(doubleType, func(out *row.Vector, a []operand, i int) error {
			x, y := a[0].float(i), a[1].float(i)
			return putReal(out, f(x, y), x, y)
		}, c.doubleArg(0), c.doubleArg(1))
	}}
}

func radians(degrees float64) float64 { return degrees * (math.Pi / 180) }

func logarithm(c *call) *node {
	if len(c.args) == 1 {
		return real1(elementary.Ln).build(c)
	}
	return real2(elementary.Log).build(c)
}

func pi(*call) *node { return constantNode(&row.Vector{Type: doubleType, Floats: []float64{math.Pi}}) }

// random with a seed gives one value for each seed, as in SeaTunnel.
func random(c *call) *node {
	if len(c.args) == 0 {
		return c.rowByRow(doubleType, func(out *row.Vector, _ []operand, _ int) error {
			return putFloat(out, rand.Float64())
		}, 0, nil)
	}
	return c.strict(doubleType, func(out *row.Vector, a []operand, i int) error {
		return putFloat(out, firstJavaRandom(a[0].int(i)))
	}, c.intArg(0))
}

// firstJavaRandom is the first double of the generator that java.util.Random specifies.
func firstJavaRandom(seed int64) float64 {
	const multiplier, increment, mask = 0x5DEECE66D, 0xB, 1<<48 - 1
	first := ((seed^multiplier)*multiplier + increment) & mask
	second := (first*multiplier + increment) & mask
	return float64(first>>22<<27+second>>21) / (1 << 53)
}
