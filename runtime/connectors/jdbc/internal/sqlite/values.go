package sqlite

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/sqldriver"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	errNaN   = errors.New("SQLite would store NaN as a null")
	errRowid = errors.New("the value is no integer of 64 bits, as that of an INTEGER PRIMARY KEY must be")
)

func (c *conn) Select(
	ctx context.Context, sql string, arguments []dialect.Value, columns []dialect.Column,
) (dialect.Cursor, error) {
	return c.Cursor(ctx, sql, arguments, columns, newDecoder)
}

func newDecoder(column dialect.Column) (sqldriver.Decoder, error) {
	decode, err := sqldriver.NewDecoder(column.Type)
	if !dialect.IsTemporal(column.Type) {
		return decode, err
	}
	// Only 20240131 and 20240131235959 tell by their form what they are.
	dated := dialect.IsDated(column.Type)
	return func(to *row.Vector, text []byte) error {
		_, isNumber := dialect.ParseNumeral(text)
		if !isNumber {
			return decode(to, text)
		}
		if dated && (len(text) == 8 && column.Type.ID == row.Date || len(text) == 14) && decode(to, text) == nil {
			return nil
		}
		return fmt.Errorf("%s is a number, and nothing says what it counts; convert it in a query, "+
			"as in datetime(%s / 1000.0, 'unixepoch', 'subsec') for milliseconds since 1970", text, syntax.Quote(column.Name))
	}, err
}

func (c *conn) Bind(
	ctx context.Context, load *dialect.Load, types []row.Type, targets []dialect.Column,
) ([]dialect.Encoder, error) {
	return c.Encoders(ctx, load, types, targets, newEncoder)
}

// newEncoder goes by the affinity of the target, which is all that changes a value.
func newEncoder(from row.Type, target dialect.Column) (dialect.Encoder, error) {
	encode, err := sqldriver.NewEncoder(from)
	var checks []dialect.Check
	floating := from.ID.Layout() == row.InFloats
	switch numeric := target.Code == codeNumeric || target.Code == codeReal; {
	case floating && target.Code == codeText:
		// SQLite would write 15 digits of it.
		format, _ := dialect.Formatter(from) // Every scalar has one.
		encode = func(dst []byte, from *row.Vector, i int) ([]byte, error) {
			return format(append(dst, byte(dialect.KindText)), from, i), nil
		}
	case floating:
		checks = append(checks, func(v *row.Vector, i int) error {
			if math.IsNaN(v.Floats[i]) {
				return errNaN
			}
			return nil
		})
	case from.ID == row.BigInt && target.Code == codeReal:
		checks = append(checks, dialect.FitCheck(from, dialect.Column{Column: row.Column{Type: row.Type{ID: row.Double}}}))
	case numeric && (from.ID == row.Decimal || from.ID == row.String):
		encode = numeralEncoder(from, target, encode)
	}
	// SQLite would keep extra digits or a time of day, and the column could then not be read as what it is declared.
	if target.Type.ID == row.Decimal || target.Type.ID == row.Date && dialect.IsDated(from) {
		checks = append(checks, dialect.FitCheck(from, target))
	}
	if target.AutoIncrement && !from.ID.IsInteger() {
		encode = rowidEncoder(encode)
	}
	return dialect.Checked(encode, checks...), err
}

// numeralEncoder is for a column that stores text which looks like a number as that number. It sends the number, since
// SQLite's own reading of the text can be off in the last digit.
func numeralEncoder(from row.Type, target dialect.Column, asText dialect.Encoder) dialect.Encoder {
	// A column declared as UUID or JSON is read as text, and must then give what it was given.
	verbatim := from.ID == row.String && (target.Type.ID == row.String || dialect.IsTemporal(target.Type))
	printed := from.ID == row.String && target.Code == codeReal
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		text := from.Bytes[i]
		n, ok := dialect.ParseNumeral(text)
		if !ok {
			return asText(dst, from, i)
		}
		var buffer [32]byte
		var shown []byte
		if whole, ok := n.Int(); ok && target.Code != codeReal {
			dst = binary.BigEndian.AppendUint64(append(dst, byte(dialect.KindInt)), uint64(whole))
			if verbatim {
				shown = strconv.AppendInt(buffer[:0], whole, 10)
			}
		} else {
			value, same := n.Float(64)
			if !same && (!printed || !n.Prints(value, 64)) {
				return dst, fmt.Errorf("SQLite would store %s as a float and lose digits; declare the column as %s",
					scalar.Quote(text), textDecimal)
			}
			dst = binary.BigEndian.AppendUint64(append(dst, byte(dialect.KindFloat)), math.Float64bits(value))
			if verbatim {
				shown = strconv.AppendFloat(buffer[:0], value, 'g', -1, 64)
			}
		}
		if verbatim && string(shown) != string(text) {
			return dst, fmt.Errorf("SQLite would store the text %s as the number %s; declare the column as TEXT",
				scalar.Quote(text), string(shown))
		}
		return dst, nil
	}
}

// rowidEncoder refuses what SQLite would refuse without naming the column.
func rowidEncoder(encode dialect.Encoder) dialect.Encoder {
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		longer, err := encode(dst, from, i)
		if err != nil || dialect.Kind(longer[len(dst)]) == dialect.KindInt {
			return longer, err
		}
		if from.Type.ID.Layout() == row.InFloats {
			if value := from.Floats[i]; value == math.Trunc(value) && math.Abs(value) < 1<<63 {
				return longer, nil
			}
		}
		return dst, errRowid
	}
}
