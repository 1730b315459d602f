package expression

import (
	"strconv"

	"github.com/culvert/culvert/runtime/row"
)

const (
	// usualPrecision is the most that many targets and readers allow, and maxPrecision the most that a type declares.
	usualPrecision, maxPrecision = 38, 1000
	// A quotient has quotientDigits more after the point than its operands, and quotientScale where there is room.
	quotientDigits, quotientScale = 6, 16
	// fineDigits is how many digits count in a quotient that is then rounded to a double, which has up to 17.
	fineDigits = 24
)

// width is how many digits a number can have before and after the point.
type width struct{ whole, scale int }

var integerDigits = map[row.TypeID]int{row.TinyInt: 3, row.SmallInt: 5, row.Int: 10, row.BigInt: 19}

// widthOf reports false for a float, and for a decimal without a declared precision.
func widthOf(value *node) (width, bool) {
	switch t := value.typ; {
	case t.ID.IsInteger() && value.constant != nil:
		_, whole, _ := splitDigits(strconv.AppendInt(nil, value.constant.int(0), 10))
		return width{whole: len(whole)}, true
	case t.ID.IsInteger():
		return width{whole: integerDigits[t.ID]}, true
	default:
		return width{t.Precision - t.Scale, t.Scale}, t.ID == row.Decimal && t.Precision > 0
	}
}

func (w width) cover(other width) width {
	return width{max(w.whole, other.whole), max(w.scale, other.scale)}
}

func (w width) digits() int { return w.whole + w.scale }

func (w width) decimal() row.Type {
	if w.digits() > maxPrecision {
		return decimalType
	}
	return row.DecimalOf(max(w.digits(), 1), w.scale)
}

// usual gives up digits before the point, down to the least, if that keeps the precision usual. A value that needed
// them fails its row. No digit after the point is ever given up, since that would round in silence.
func (w width) usual(least int) width {
	if least+w.scale <= usualPrecision {
		w.whole = min(w.whole, usualPrecision-w.scale)
	}
	return w
}

// decimalResult returns the type of an operation on two exact operands.
func (c *call) decimalResult(operator byte, a, b *node) row.Type {
	x, xBounded := widthOf(a)
	y, yBounded := widthOf(b)
	if !xBounded || !yBounded {
		return decimalType
	}
	both := x.cover(y)
	fit := func(w width, least int) row.Type {
		if c.fine {
			return w.decimal()
		}
		return w.usual(least).decimal()
	}
	switch operator {
	case '%':
		return both.decimal()
	case '*':
		return fit(width{x.whole + y.whole, x.scale + y.scale}, both.whole)
	case '/':
		whole := x.whole + y.scale
		if c.fine {
			return width{whole, x.scale + y.whole + fineDigits}.decimal()
		}
		// Even the smallest quotient then has quotientDigits that count.
		wanted := max(quotientScale, x.scale+y.whole+quotientDigits)
		return fit(width{whole, max(both.scale+quotientDigits, min(wanted, usualPrecision-whole))}, x.whole)
	default:
		return fit(width{both.whole + 1, both.scale}, both.whole)
	}
}

// exactLiteral returns a literal such as 1.10 as a decimal of its own digits.
func (c *call) exactLiteral(text string) *node {
	value := c.convert(textNode(stringType, text), decimalType)
	if value.constant == nil {
		return value
	}
	var n number
	if err := n.read(*value.constant, 0); err != nil {
		return value
	}
	_, whole, _ := splitDigits(value.constant.bytes(0))
	return c.cast(value, width{len(whole), n.scale}.decimal())
}

// literally returns a literal such as 1.10 as a decimal, and any other value as it is.
func (c *call) literally(value *node) *node {
	if value.digits == "" {
		return value
	}
	return c.exactLiteral(value.digits)
}
