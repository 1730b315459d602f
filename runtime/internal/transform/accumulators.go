package transform

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/culvert/culvert/runtime/row"
)

// accumulator folds the values of a column into a state of bytes, which starts empty.
type accumulator interface {
	// add appends the state with value i, which is not null, added to it or, if sign is -1, taken from it.
	add(to, state []byte, column *row.Vector, i int, sign int64) ([]byte, error)
	result(to *row.Vector, state []byte)
}

func newAccumulator(r result) accumulator {
	switch {
	case r.function == countOf:
		return counter{}
	case r.function == minOf:
		return &extreme{direction: -1}
	case r.function == maxOf:
		return &extreme{direction: 1}
	case r.output.ID == row.BigInt:
		return integerSum{}
	case r.output.ID == row.Double:
		return &floatSum{}
	default:
		return &decimalSum{output: r.output}
	}
}

var (
	errSumOverflows = errors.New("the total would not fit in a bigint; cast the column to a decimal")
	errNoRetraction = errors.New("a deleted or updated row cannot be taken back exactly; " +
		"only count, and sum of integers and decimals, can")
)

type counter struct{}

func (counter) add(to, state []byte, _ *row.Vector, _ int, sign int64) ([]byte, error) {
	if count, _ := cutInt(state); count+sign != 0 {
		return binary.AppendVarint(to, count+sign), nil
	}
	return to, nil
}

func (counter) result(to *row.Vector, state []byte) {
	count, _ := cutInt(state)
	to.Ints = append(to.Ints, count)
}

// integerSum keeps the number of values before their total, since the sum of none is null.
type integerSum struct{}

func (integerSum) add(to, state []byte, column *row.Vector, i int, sign int64) ([]byte, error) {
	count, state := cutInt(state)
	before, _ := cutInt(state)
	value := column.Ints[i]
	total := before + sign*value
	if grows := value > 0 == (sign > 0); value != 0 && total > before != grows {
		return to, errSumOverflows
	}
	if count+sign == 0 && total == 0 {
		return to, nil
	}
	return binary.AppendVarint(binary.AppendVarint(to, count+sign), total), nil
}

func (integerSum) result(to *row.Vector, state []byte) {
	count, state := cutInt(state)
	if count <= 0 {
		to.AppendNull()
		return
	}
	total, _ := cutInt(state)
	to.Ints = append(to.Ints, total)
}

// floatSum keeps the exact total, as doubles that add up to it, so that the order of the rows does not matter. They
// come largest first, and each is below the last bit of the one before.
type floatSum struct{ parts []float64 }

func (f *floatSum) add(to, state []byte, column *row.Vector, i int, sign int64) ([]byte, error) {
	if sign < 0 {
		return to, errNoRetraction
	}
	total := column.Floats[i]
	if len(state) > 0 && (!isFinite(total) || !isFinite(readFloat(state))) {
		return appendFloat(to, total+readFloat(state)), nil
	}
	f.parts = f.parts[:0]
	for at := len(state) - floatBytes; at >= 0; at -= floatBytes {
		var lost float64
		if total, lost = addExactly(total, readFloat(state[at:])); !isFinite(total) {
			return to, errors.New("the total would not fit in a double")
		}
		if lost != 0 {
			f.parts = append(f.parts, lost)
		}
	}
	to = appendFloat(to, total)
	for _, part := range slices.Backward(f.parts) {
		to = appendFloat(to, part)
	}
	return to, nil
}

func (*floatSum) result(to *row.Vector, state []byte) {
	if len(state) == 0 {
		to.AppendNull()
		return
	}
	total, lost := readFloat(state), 0.0
	for state = state[floatBytes:]; len(state) > 0 && lost == 0; state = state[floatBytes:] {
		total, lost = addExactly(total, readFloat(state))
	}
	// What looked like a tie is none if a smaller part lies on the same side.
	if len(state) > 0 && lost < 0 == (readFloat(state) < 0) && total+2*lost-total == 2*lost {
		total += 2 * lost
	}
	to.Floats = append(to.Floats, total)
}

const floatBytes = 8

// addExactly returns the rounded sum, and what the rounding lost.
func addExactly(a, b float64) (sum, lost float64) {
	if math.Abs(a) < math.Abs(b) {
		a, b = b, a
	}
	sum = a + b
	return sum, b - (sum - a)
}

func isFinite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }

// decimalSum keeps the number of values, and then their total as a vector holds it.
type decimalSum struct {
	output       row.Type
	total, value apd.Decimal
}

func (d *decimalSum) add(to, state []byte, column *row.Vector, i int, sign int64) ([]byte, error) {
	count, state := cutInt(state)
	if err := cmp.Or(setDecimal(&d.total, state), setDecimal(&d.value, column.Bytes[i])); err != nil {
		return to, err
	}
	d.value.Negative = d.value.Negative != (sign < 0)
	// The base context has no precision, so it does not round.
	if _, err := apd.BaseContext.Add(&d.total, &d.total, &d.value); err != nil {
		return to, err
	}
	if d.output.Precision > 0 && d.total.NumDigits() > int64(d.output.Precision) {
		return to, fmt.Errorf("the total would not fit in a %s", d.output)
	}
	if d.total.IsZero() {
		if d.total.Negative = false; count+sign == 0 {
			return to, nil
		}
	}
	return d.total.Append(binary.AppendVarint(to, count+sign), 'f'), nil
}

func (*decimalSum) result(to *row.Vector, state []byte) {
	if count, total := cutInt(state); count > 0 {
		appendDecimal(to, total)
	} else {
		to.AppendNull()
	}
}

// setDecimal reads a decimal as a vector holds it, and no text as 0. Most are short enough to need no allocation.
func setDecimal(d *apd.Decimal, text []byte) error {
	if len(text) > 18 {
		_, _, err := d.SetString(string(text))
		return err
	}
	var coefficient int64
	var exponent int32
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	for at, c := range digits {
		if c == '.' {
			exponent = int32(at + 1 - len(digits))
		} else {
			coefficient = coefficient*10 + int64(c-'0')
		}
	}
	d.SetFinite(coefficient, exponent).Negative = negative
	return nil
}

// extreme keeps the greatest value so far or, with a direction of -1, the least.
type extreme struct {
	direction   int
	value, kept apd.Decimal
}

func (e *extreme) add(to, state []byte, column *row.Vector, i int, sign int64) ([]byte, error) {
	if sign < 0 {
		return to, errNoRetraction
	}
	if len(state) > 0 {
		if order, err := e.compare(column, i, state[1:]); err != nil || order != e.direction {
			return append(to, state...), err
		}
	}
	return appendValue(to, column, i), nil
}

func (e *extreme) compare(column *row.Vector, i int, encoded []byte) (int, error) {
	switch column.Type.ID.Layout() {
	case row.InInts:
		kept, _ := cutInt(encoded)
		return cmp.Compare(column.Ints[i], kept), nil
	case row.InFloats:
		value, kept := column.Floats[i], readFloat(encoded)
		if math.IsNaN(value) || math.IsNaN(kept) {
			// NaN is above every number, as in PostgreSQL. Compare puts it below.
			return -cmp.Compare(value, kept), nil
		}
		return cmp.Compare(value, kept), nil
	case row.InInstants:
		value := column.Instants[i]
		kept, _ := cutInstant(encoded)
		return cmp.Or(cmp.Compare(value.Seconds, kept.Seconds), cmp.Compare(value.Nanos, kept.Nanos)), nil
	default:
		kept, _ := cutSized(encoded)
		if column.Type.ID != row.Decimal {
			return bytes.Compare(column.Bytes[i], kept), nil
		}
		err := cmp.Or(setDecimal(&e.value, column.Bytes[i]), setDecimal(&e.kept, kept))
		return e.value.Cmp(&e.kept), err
	}
}

func (*extreme) result(to *row.Vector, state []byte) {
	if len(state) == 0 {
		to.AppendNull()
		return
	}
	if to.Type.ID != row.Decimal {
		readValue(to, state)
		return
	}
	kept, _ := cutSized(state[1:])
	appendDecimal(to, kept)
}
