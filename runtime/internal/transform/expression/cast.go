package expression

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var errNotText = errors.New("the bytes are not valid UTF-8")

func (c *call) explicitCast() *node {
	value, to := c.args[0], c.expr.Type
	if value.wide != nil && to.ID.IsNumeric() {
		value = value.wide
	}
	if c.expr.Text != "TRY_CAST" {
		return c.cast(value, to)
	}
	// Only the conversion is excused. A failure within the argument is still a failure.
	p := c.program
	return share(value, func(value *node) *node {
		attempt := &call{program: p, expr: c.expr}
		converted := attempt.cast(value, to)
		if attempt.err != nil {
			return nullNode(to)
		}
		return &node{typ: to, constant: converted.constant, eval: func(rows []int) operand {
			known := len(p.failures)
			result := converted.eval(rows)
			if p.room > 0 {
				p.failures = p.failures[:known]
			}
			return result
		}}
	})
}

// convert is a cast that the query did not ask for. If it fails on a constant, the query is wrong.
func (c *call) convert(value *node, to row.Type) *node {
	converted := c.cast(value, to)
	if value.constant != nil && converted.constant == nil && c.err == nil {
		_, c.err = c.evaluateOnce(converted)
	}
	return converted
}

func (c *call) cast(value *node, to row.Type) *node {
	from := value.typ
	switch {
	case from.Equal(to):
		return value
	case from.ID == row.Null:
		return nullNode(to)
	case to.ID == row.String:
		return c.castToText(value)
	case to.ID == row.Bytes:
		return c.strict(to, func(out *row.Vector, a []operand, i int) error {
			return putSlice(out, a[0].bytes(i))
		}, c.cast(value, stringType))
	case from.ID == row.Bytes:
		return c.cast(c.castToText(value), to)
	case from.ID == row.String && to.ID == row.Date:
		// A file's reader refuses a time of day in a date, where a cast drops it.
		return c.cast(c.cast(value, timestampType), to)
	case from.ID.IsInteger() && to.ID == row.BigInt:
		return &node{typ: to, eval: value.eval, constant: value.constant}
	case value.digits != "" && (to.ID == row.Decimal || to.ID.IsInteger()):
		return c.cast(c.literally(value), to)
	}
	k := castKernel(from, to)
	if k == nil {
		c.fail("%s cannot be cast to %s", from, to)
		return nullNode(to)
	}
	return c.strict(to, k, value)
}

func castKernel(from, to row.Type) kernel {
	switch {
	case from.ID == row.String:
		return parseKernel(to)
	case from.ID.IsNumeric() && to.ID.IsNumeric():
		return numberKernel(from.ID, to.ID)
	case from.ID == row.Boolean && to.ID.IsInteger():
		return func(out *row.Vector, a []operand, i int) error { return putInt(out, a[0].int(i)) }
	case from.ID.IsNumeric() && to.ID == row.Boolean:
		var scratch []byte
		return func(out *row.Vector, a []operand, i int) error {
			digits := digitsOf(&scratch, a[0].Vector, i&a[0].mask)
			if beyondDigits(a[0].Vector, i&a[0].mask) != 0 ||
				signOf(a[0], i) != 0 && compareDigits(digits, []byte("1")) != 0 {
				return fmt.Errorf("%.40s is neither 0 nor 1", digits)
			}
			return putBool(out, signOf(a[0], i) != 0)
		}
	case from.ID.IsInteger() && isTemporal(to.ID):
		return integerToTemporal
	case from.ID == row.Time && to.ID == row.Date:
		return nil
	case isTemporal(from.ID) && isTemporal(to.ID):
		return temporalKernel(from.ID, to.ID)
	}
	return nil
}

func parseKernel(to row.Type) kernel {
	parsedType := to
	if to.ID == row.Decimal {
		// A file's reader refuses digits past the scale, where a cast rounds them.
		parsedType = decimalType
	}
	parse, err := scalar.NewParser(parsedType, scalar.Settings{})
	if err != nil {
		return nil
	}
	if to.Precision == 0 {
		return func(out *row.Vector, a []operand, i int) error { return parse(out, bytes.TrimSpace(a[0].bytes(i))) }
	}
	var n number
	parsed := row.NewVector(parsedType)
	return func(out *row.Vector, a []operand, i int) error {
		parsed.Truncate(0)
		if err := parse(&parsed, bytes.TrimSpace(a[0].bytes(i))); err != nil {
			return err
		}
		if err := n.read(perRow(&parsed), 0); err != nil {
			return err
		}
		return n.store(out)
	}
}

func numberKernel(from, to row.TypeID) kernel {
	switch {
	case from.IsInteger() && to.IsInteger():
		return func(out *row.Vector, a []operand, i int) error { return putInteger(out, a[0].int(i)) }
	case from.IsInteger() && to == row.Double:
		return func(out *row.Vector, a []operand, i int) error { return putFloat(out, float64(a[0].int(i))) }
	case from == row.Double && to == row.Float:
		return func(out *row.Vector, a []operand, i int) error {
			return putReal(out, float64(float32(a[0].float(i))), a[0].float(i), 0)
		}
	case from == row.Float && to == row.Double:
		return func(out *row.Vector, a []operand, i int) error { return putFloat(out, a[0].float(i)) }
	case isFloating(from) && to.IsInteger():
		return func(out *row.Vector, a []operand, i int) error {
			if value := a[0].float(i); value >= math.MinInt64 && value < math.MaxInt64 {
				return putInteger(out, int64(value))
			}
			return outOfRange(out.Type)
		}
	}
	var n number
	return func(out *row.Vector, a []operand, i int) error {
		if err := n.read(a[0], i); err != nil {
			return err
		}
		return n.store(out)
	}
}

// integerToTemporal reads a date as yyyyMMdd, a time as HHmmss, and a timestamp as milliseconds since 1970.
func integerToTemporal(out *row.Vector, a []operand, i int) error {
	value := a[0].int(i)
	high, middle, low := int(value/10000), int(value/100%100), int(value%100)
	switch out.Type.ID {
	case row.Date:
		date := time.Date(high, time.Month(middle), low, 0, 0, 0, 0, time.UTC)
		if high < 1 || high > 9999 || int(date.Month()) != middle || date.Day() != low {
			return fmt.Errorf("%d is not a date written as yyyyMMdd", value)
		}
		return putClock(out, date, 0)
	case row.Time:
		if value < 0 || high > 23 || middle > 59 || low > 59 {
			return fmt.Errorf("%d is not a time written as HHmmss", value)
		}
		return putClock(out, time.Date(1970, 1, 1, high, middle, low, 0, time.UTC), 0)
	default:
		return putMoment(out, time.UnixMilli(value))
	}
}

func temporalKernel(from, to row.TypeID) kernel {
	return func(out *row.Vector, a []operand, i int) error {
		clock, offset := a[0].clock(i)
		if from == row.Time {
			year, month, day := time.Now().Date()
			clock = clock.AddDate(year-1970, int(month)-1, day-1)
		}
		if to == row.TimestampTZ {
			return putMoment(out, inZone(clock, time.Local))
		}
		return putClock(out, clock, offset)
	}
}

// castToText spells scalars as Java does, and nested values as JSON.
func (c *call) castToText(value *node) *node {
	var format func(to []byte, from *row.Vector, i int) []byte
	var err error
	switch id := value.typ.ID; {
	case id == row.Bytes:
		return c.strict(stringType, func(out *row.Vector, a []operand, i int) error {
			if !utf8.Valid(a[0].bytes(i)) {
				return errNotText
			}
			return putSlice(out, a[0].bytes(i))
		}, value)
	case isTemporal(id):
		format = appendJavaTemporal
	case id < row.Array:
		format, err = scalar.NewFormatter(value.typ, scalar.Settings{})
	default:
		format, err = jsonrow.NewValueEncoder(value.typ, scalar.Settings{})
	}
	if err != nil {
		c.fail("%w", err)
		return nullNode(stringType)
	}
	return c.formatted(value, format)
}

func (c *call) formatted(value *node, format scalar.Formatter) *node {
	return c.text(1, func(to []byte, a []operand, i int) ([]byte, error) {
		return format(to, a[0].Vector, i&a[0].mask), nil
	}, value)
}

// appendJavaTemporal writes ISO 8601 without zero seconds, and with 3, 6 or 9 digits of a fraction.
func appendJavaTemporal(to []byte, from *row.Vector, i int) []byte {
	id := from.Type.ID
	clock, offset := perRow(from).clock(i)
	if id != row.Time {
		if to = clock.AppendFormat(to, time.DateOnly); id == row.Date {
			return to
		}
		to = append(to, 'T')
	}
	switch nanos := clock.Nanosecond(); {
	case nanos == 0 && clock.Second() == 0:
		to = clock.AppendFormat(to, "15:04")
	case nanos == 0:
		to = clock.AppendFormat(to, "15:04:05")
	case nanos%1e6 == 0:
		to = clock.AppendFormat(to, "15:04:05.000")
	case nanos%1e3 == 0:
		to = clock.AppendFormat(to, "15:04:05.000000")
	default:
		to = clock.AppendFormat(to, "15:04:05.000000000")
	}
	if id != row.TimestampTZ {
		return to
	}
	if offset == 0 {
		return append(to, 'Z')
	}
	to = append(to, "+-"[truth(offset < 0)])
	span := time.Unix(int64(max(offset, -offset)), 0).UTC()
	if span.Second() != 0 {
		return span.AppendFormat(to, "15:04:05")
	}
	return span.AppendFormat(to, "15:04")
}
