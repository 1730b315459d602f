package expression

import (
	"errors"
	"math"

	"github.com/culvert/culvert/runtime/row"
)

var errUndefined = errors.New("the result is not defined")

func arithmetic(c *call) *node { return c.operate(c.expr.Text[0], c.numberArg(0), c.numberArg(1)) }

func (c *call) operate(operator byte, a, b *node) *node {
	switch t := arithmeticType(a.typ, b.typ); t.ID {
	case row.Decimal:
		a, b = c.exact(a), c.exact(b)
		result := c.strict(c.decimalResult(operator, a, b), exactKernel(operator), a, b)
		result.computed = true
		return result
	case row.Double:
		return c.strict(t, floatKernel(operator), c.cast(a, t), c.cast(b, t))
	default:
		return c.strict(t, integerKernel(operator), a, b)
	}
}

func arithmeticType(a, b row.Type) row.Type {
	switch {
	case a.ID == row.Decimal || b.ID == row.Decimal:
		return decimalType
	case isFloating(a.ID) || isFloating(b.ID):
		return doubleType
	default:
		return row.Type{ID: max(a.ID, b.ID, row.Int)}
	}
}

func integerKernel(operator byte) kernel {
	return func(out *row.Vector, a []operand, i int) error {
		x, y := a[0].int(i), a[1].int(i)
		var result int64
		var wrapped bool
		switch {
		case operator == '+':
			result = x + y
			wrapped = (x^result)&(y^result) < 0
		case operator == '-':
			result = x - y
			wrapped = (x^y)&(x^result) < 0
		case operator == '*':
			result = x * y
			small := x == int64(int32(x)) && y == int64(int32(y))
			wrapped = !small && x != 0 && (result/x != y || x == -1 && y == math.MinInt64)
		case y == 0:
			return errDivisionByZero
		case operator == '/':
			result, wrapped = x/y, x == math.MinInt64 && y == -1
		default:
			result = x % y
		}
		if wrapped {
			return outOfRange(out.Type)
		}
		return putInteger(out, result)
	}
}

func floatKernel(operator byte) kernel {
	return func(out *row.Vector, a []operand, i int) error {
		x, y := a[0].float(i), a[1].float(i)
		switch {
		case operator == '+':
			return putReal(out, x+y, x, y)
		case operator == '-':
			return putReal(out, x-y, x, y)
		case operator == '*':
			return putReal(out, x*y, x, y)
		case y == 0:
			return errDivisionByZero
		case operator == '/':
			return putReal(out, x/y, x, y)
		default:
			return putReal(out, math.Mod(x, y), x, y)
		}
	}
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// putReal appends the result of an operation on x and y. It may be an infinity or NaN only if one of them is.
func putReal(out *row.Vector, result, x, y float64) error {
	switch {
	case isFinite(result) || !isFinite(x) || !isFinite(y):
		return putFloat(out, result)
	case math.IsNaN(result):
		return errUndefined
	default:
		return outOfRange(out.Type)
	}
}

// exactKernel works on numbers of any type. Only a quotient is rounded.
func exactKernel(operator byte) kernel {
	var x, y number
	return func(out *row.Vector, a []operand, i int) error {
		if err := errors.Join(x.read(a[0], i), y.read(a[1], i)); err != nil {
			return err
		}
		if operator == '*' {
			x.coefficient.Mul(&x.coefficient, &y.coefficient)
			x.scale += y.scale
			return x.store(out)
		}
		switch x.alignWith(&y); {
		case operator == '+':
			x.coefficient.Add(&x.coefficient, &y.coefficient)
		case operator == '-':
			x.coefficient.Sub(&x.coefficient, &y.coefficient)
		case y.signum() == 0:
			return errDivisionByZero
		case operator == '%':
			x.coefficient.Rem(&x.coefficient, &y.coefficient)
		default:
			x.divide(&y, out.Type)
		}
		return x.store(out)
	}
}

// modulus has the type of the divisor, as in SeaTunnel, unless that could not hold the remainder.
func modulus(c *call) *node {
	switch a, b := c.numberArg(0), c.numberArg(1); {
	case a.typ.ID.IsInteger() && b.typ.ID.IsInteger():
		return c.strict(b.typ, integerKernel('%'), a, b)
	case isFloating(b.typ.ID) && !a.is(row.Decimal) && a.typ.ID <= b.typ.ID:
		return c.strict(b.typ, exactKernel('%'), c.literally(a), c.literally(b))
	default:
		result := c.operate('%', a, b)
		if result.typ.ID.Layout() != b.typ.ID.Layout() {
			c.revision = Retyped
		}
		return result
	}
}

func negate(c *call) *node   { return c.changeSign(func(int) bool { return true }) }
func absolute(c *call) *node { return c.changeSign(func(sign int) bool { return sign < 0 }) }

func (c *call) changeSign(flips func(sign int) bool) *node {
	value := c.numberArg(0)
	var n number
	return c.strict(value.typ, func(out *row.Vector, a []operand, i int) error {
		switch sign := signOf(a[0], i); {
		case sign == 0 || !flips(sign):
			out.AppendFrom(a[0].Vector, i&a[0].mask)
			return nil
		case isFloating(out.Type.ID):
			return putFloat(out, -a[0].float(i))
		}
		if err := n.read(a[0], i); err != nil {
			return err
		}
		n.coefficient.Neg(&n.coefficient)
		return n.store(out)
	}, value)
}

func sign(c *call) *node {
	return c.strict(intType, func(out *row.Vector, a []operand, i int) error {
		return putInt(out, int64(signOf(a[0], i)))
	}, c.numberArg(0))
}

// signOf returns 0 for NaN.
func signOf(value operand, i int) int {
	switch id := value.Type.ID; {
	case id.IsInteger():
		return int(truth(value.int(i) > 0) - truth(value.int(i) < 0))
	case isFloating(id):
		return int(truth(value.float(i) > 0) - truth(value.float(i) < 0))
	default:
		sign, _, _ := splitDigits(value.bytes(i))
		return sign
	}
}
