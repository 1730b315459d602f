package mysql

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// MySQL's JSON holds a number as an integer of 64 bits or as a double. Its parser does not find the nearest double: it
// gathers the digits into one and scales that by a power of ten, so that about one in six numbers of 17 digits, even as
// MySQL itself prints them, comes out as a neighbour. Such a number is sent in a spelling that comes out right.

// jsonDrifts reports whether the server has that parser.
func (c *conn) jsonDrifts(ctx context.Context) (bool, error) {
	rows, err := c.Texts(ctx, "SELECT CAST('0.9999999999999999' AS JSON)")
	return err == nil && rows[0][0] != "0.9999999999999999", err
}

// jsonEncoder returns the encoder from text to a JSON column of MySQL.
func (c *conn) jsonEncoder(ctx context.Context, to dialect.Column) (dialect.Encoder, error) {
	drifts, err := c.jsonDrifts(ctx)
	return dialect.Checked(func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		return appendJSON(append(dst, byte(dialect.KindText)), from.Bytes[i], drifts)
	}, dialect.KeysCheck(to)), err
}

// withJSONDefaults returns a table in which MariaDB's defaults for JSON, which are text there, are spelt for MySQL.
func (c *conn) withJSONDefaults(ctx context.Context, table *row.Table) (*row.Table, error) {
	respelt := *table
	respelt.Columns = slices.Clone(table.Columns)
	for i, column := range table.Columns {
		if c.maria || !syntax.Repeats(table, column) || column.Declared != "json" || column.Default == nil ||
			*column.Default != "("+quotedText.FindString(*column.Default)+")" {
			continue
		}
		drifts, err := c.jsonDrifts(ctx)
		if err != nil {
			return nil, err
		}
		text, err := appendJSON(nil, []byte(labelsOf(*column.Default)[0]), drifts)
		if err != nil {
			return nil, dialect.Errorf(dialect.Refusal, "the default of column %q: %w", column.Name, err)
		}
		respelt.Columns[i].Default = new("(" + literal(string(text)) + ")")
	}
	return &respelt, nil
}

func appendJSON(dst, text []byte, drifts bool) (_ []byte, err error) {
	done := 0
	for start, end := dialect.NextJSONToken(text, 0); start < end; start, end = dialect.NextJSONToken(text, end) {
		if first := text[start]; first == '-' || first-'0' <= 9 {
			if dst, err = appendJSONNumber(append(dst, text[done:start]...), text[start:end], drifts); err != nil {
				return dst, err
			}
			done = end
		}
	}
	return append(dst, text[done:]...), nil
}

func appendJSONNumber(dst, text []byte, drifts bool) ([]byte, error) {
	n, ok := dialect.ParseNumeral(text)
	if !ok || isJSONInteger(text) {
		return append(dst, text...), nil
	}
	value, exact := n.Float(64)
	// Up to 15 digits and their power of ten are both exact as doubles, so their quotient is the nearest.
	if exact && (!drifts || value == 0 || len(text) <= 15 && !bytes.ContainsAny(text, "eE")) {
		return append(dst, text...), nil
	}
	if exact {
		if spelt, found := appendSteadyDouble(dst, value); found {
			return spelt, nil
		}
	}
	return dst, fmt.Errorf("the number %s would lose digits in MySQL's JSON; use a column of type LONGTEXT",
		scalar.Quote(text))
}

func isJSONInteger(text []byte) bool {
	if bytes.ContainsAny(text, ".eE") {
		return false
	}
	if text[0] == '-' {
		_, err := strconv.ParseInt(string(text), 10, 64)
		return err == nil
	}
	_, err := strconv.ParseUint(string(text), 10, 64)
	return err == nil
}

// appendSteadyDouble searches for digits and an exponent from which the server's parser makes value.
func appendSteadyDouble(dst []byte, value float64) (_ []byte, found bool) {
	const fewestDigits, mostDigits, nudges = 15, 60, 2
	size := math.Abs(value)
	first := int(math.Floor(math.Log10(size))) - fewestDigits
	for power := first; power > first-mostDigits; power-- {
		guess := shift(size, -power)
		for nudge := -nudges; nudge <= nudges; nudge++ {
			digits := math.Round(math.Float64frombits(math.Float64bits(guess) + uint64(nudge)))
			spelt := strconv.AppendFloat(dst, math.Copysign(digits, value), 'f', 0, 64)
			if shift(gather(spelt[len(dst):]), power) == size {
				return strconv.AppendInt(append(spelt, 'e'), int64(power), 10), true
			}
		}
	}
	return dst, false
}

// gather reads the size of an integer as the server does: exactly while it has 64 bits, and then a digit at a time.
func gather(text []byte) float64 {
	limit := uint64(math.MaxUint64)
	if text[0] == '-' {
		text, limit = text[1:], 1<<63
	}
	var whole uint64
	for ; len(text) > 0 && whole <= (limit-uint64(text[0]-'0'))/10; text = text[1:] {
		whole = whole*10 + uint64(text[0]-'0')
	}
	size := float64(whole)
	for _, digit := range text {
		size = float64(size*10) + float64(digit-'0')
	}
	return size
}

// powersOfTen are the nearest doubles, which those of package math are not all.
var powersOfTen = sync.OnceValue(func() (powers *[309]float64) {
	powers = new([309]float64)
	for i := range powers {
		powers[i], _ = strconv.ParseFloat("1e"+strconv.Itoa(i), 64)
	}
	return powers
})

// shift multiplies by a power of ten as the server does.
func shift(size float64, power int) float64 {
	powers := powersOfTen()
	switch most := len(powers) - 1; {
	case power < -most:
		return shift(size/powers[most], power+most)
	case power > most:
		return shift(size*powers[most], power-most)
	case power < 0:
		return size / powers[-power]
	default:
		return size * powers[power]
	}
}
