package expression

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// maxDigits bounds a decimal whose type does not.
const maxDigits = 10000

var (
	errDivisionByZero = errors.New("division by zero")
	errNotFinite      = errors.New("an infinity or NaN has no exact value")
)

func outOfRange(t row.Type) error { return fmt.Errorf("the result is out of range for %s", t) }

type rounding uint8

const (
	halfUp rounding = iota
	towardZero
	ceiling
	floor
)

// number is the exact value of coefficient / 10^scale, with the scratch space that keeps its arithmetic off the heap.
// The scale is never negative between operations.
type number struct {
	coefficient apd.BigInt
	scale       int

	factor, remainder apd.BigInt
	text, digits      []byte
}

// chunkDigits is how many digits always fit an int64.
const chunkDigits = 18

var (
	zero        = apd.NewBigInt(0)
	powersOfTen = [chunkDigits + 1]int64{
		1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
	}
)

// read sets n to value i of any numeric type.
func (n *number) read(from operand, i int) error {
	i &= from.mask
	if n.scale = 0; from.Type.ID.IsInteger() {
		n.coefficient.SetInt64(from.Ints[i])
		return nil
	}
	if beyondDigits(from.Vector, i) != 0 {
		return errNotFinite
	}
	text := digitsOf(&n.text, from.Vector, i)
	if len(text) > maxDigits {
		return fmt.Errorf("a decimal has more than %d digits", maxDigits)
	}
	n.coefficient.SetInt64(0)
	chunk, count := int64(0), 0
	for at, char := range text {
		if char == '.' {
			n.scale = len(text) - at - 1
		} else if char != '-' {
			chunk, count = 10*chunk+int64(char-'0'), count+1
		}
		if at == len(text)-1 && len(text) <= chunkDigits {
			n.coefficient.SetInt64(chunk)
		} else if count == chunkDigits || at == len(text)-1 {
			n.shift(&n.coefficient, count)
			n.coefficient.Add(&n.coefficient, n.factor.SetInt64(chunk))
			chunk, count = 0, 0
		}
	}
	if text[0] == '-' && n.coefficient.Sign() != 0 {
		n.coefficient.Neg(&n.coefficient)
	}
	return nil
}

// shift multiplies value by a power of ten.
func (n *number) shift(value *apd.BigInt, digits int) {
	for ; digits > 0; digits -= chunkDigits {
		value.Mul(value, n.factor.SetInt64(powersOfTen[min(digits, chunkDigits)]))
	}
}

// rescale gives n this many digits after the point, and reports whether its value stayed the same.
func (n *number) rescale(scale int, mode rounding) bool {
	excess := n.scale - scale
	if n.scale = scale; excess <= 0 {
		n.shift(&n.coefficient, -excess)
		return true
	}
	var divisor apd.BigInt
	n.shift(divisor.SetInt64(1), excess)
	return n.divideBy(&divisor, mode)
}

// divideBy divides the coefficient, rounding once, and reports whether nothing was left over.
func (n *number) divideBy(divisor *apd.BigInt, mode rounding) bool {
	sign := n.signum() * divisor.Sign()
	n.coefficient.QuoRem(&n.coefficient, divisor, &n.remainder)
	if n.remainder.CmpAbs(zero) == 0 {
		return true
	}
	if mode == ceiling && sign > 0 || mode == floor && sign < 0 ||
		mode == halfUp && n.remainder.Add(&n.remainder, &n.remainder).CmpAbs(divisor) >= 0 {
		n.coefficient.Add(&n.coefficient, n.factor.SetInt64(int64(sign)))
	}
	return false
}

// divide rounds to the nearest. A type without a scale gets as many digits as keep quotientScale that count.
func (n *number) divide(by *number, t row.Type) {
	n.alignWith(by)
	scale := t.Scale
	if t.Precision == 0 {
		zeros := int(apd.NumDigits(&by.coefficient) - apd.NumDigits(&n.coefficient))
		scale = max(n.scale+quotientDigits, quotientScale+max(zeros, 0))
	}
	n.scale = scale
	n.shift(&n.coefficient, scale)
	n.divideBy(&by.coefficient, halfUp)
}

// signum does not trust the sign of a zero, which apd keeps through a product or a quotient.
func (n *number) signum() int {
	if n.coefficient.CmpAbs(zero) == 0 {
		return 0
	}
	return n.coefficient.Sign()
}

// alignWith gives both numbers the larger of their scales.
func (n *number) alignWith(other *number) {
	scale := max(n.scale, other.scale)
	n.rescale(scale, halfUp)
	other.rescale(scale, halfUp)
}

// store appends n to a vector of any numeric type. A decimal is rounded half up, and an integer drops the fraction.
func (n *number) store(out *row.Vector) error {
	switch t := out.Type; {
	case t.ID.IsInteger():
		if n.rescale(0, towardZero); !n.coefficient.IsInt64() {
			return outOfRange(t)
		}
		return putInteger(out, n.coefficient.Int64())
	case isFloating(t.ID):
		n.spell()
		value, err := strconv.ParseFloat(string(n.text), floatBits(t.ID))
		if err != nil {
			return outOfRange(t)
		}
		return putFloat(out, value)
	case t.Precision > 0:
		n.rescale(t.Scale, halfUp)
	}
	if n.spell(); len(n.digits) > maxDigits || out.Type.Precision > 0 && len(n.digits) > out.Type.Precision {
		return outOfRange(out.Type)
	}
	out.AppendBytes(n.text)
	return nil
}

// spell writes the coefficient's digits to n.digits, and n to n.text.
func (n *number) spell() {
	n.digits, n.text = n.remainder.Abs(&n.coefficient).Append(n.digits[:0], 10), n.text[:0]
	if n.signum() < 0 {
		n.text = append(n.text, '-')
	}
	point := len(n.digits) - n.scale
	if point > 0 {
		n.text = append(n.text, n.digits[:point]...)
	} else {
		n.text = append(n.text, '0')
	}
	if n.scale > 0 {
		n.text = append(n.text, '.')
		for ; point < 0; point++ {
			n.text = append(n.text, '0')
		}
		n.text = append(n.text, n.digits[point:]...)
	}
}

// putInteger appends value if the vector's integer type can hold it.
func putInteger(out *row.Vector, value int64) error {
	if most := scalar.MaxInteger(out.Type.ID); value > most || value < -most-1 {
		return outOfRange(out.Type)
	}
	return putInt(out, value)
}

func putFloat(out *row.Vector, value float64) error {
	out.Floats = append(out.Floats, value)
	return nil
}
