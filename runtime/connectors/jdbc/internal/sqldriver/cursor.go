package sqldriver

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// Decoder appends a value, given as text, to a vector.
type Decoder = scalar.Parser

// NewDecoder returns the usual decoder of a type.
func NewDecoder(t row.Type) (Decoder, error) {
	if dialect.IsTemporal(t) {
		return dialect.TimeParser(t, "convert it, or select it as text, in a query")
	}
	if t.ID != row.String {
		return scalar.NewParser(t, scalar.Settings{})
	}
	return func(to *row.Vector, text []byte) error {
		if !utf8.Valid(text) {
			return dialect.ErrEncoding
		}
		to.AppendBytes(text)
		return nil
	}, nil
}

type cursor struct {
	*Result
	decoders []Decoder
	text     []byte
	tally    dialect.Tally
	// sent is the current row, with each value's kind and length.
	sent []byte
}

// Cursor starts a query. A value that the driver gives as the number that its column wants is taken as it is; every
// other goes through its text, and the column's decoder.
func (c *Conn) Cursor(
	ctx context.Context, sql string, arguments []dialect.Value, columns []dialect.Column,
	newDecoder func(dialect.Column) (Decoder, error),
) (dialect.Cursor, error) {
	decoders := make([]Decoder, len(columns))
	for i, column := range columns {
		var err error
		if decoders[i], err = newDecoder(column); err != nil {
			return nil, dialect.Errorf(dialect.Refusal, "column %q: %w", column.Name, err)
		}
	}
	result, err := c.Query(ctx, sql, arguments...)
	if err != nil {
		return nil, err
	}
	if len(result.Values) != len(columns) {
		_ = result.Close() // The change is what matters.
		return nil, dialect.Errorf(dialect.Refusal, "the columns have changed since the job was planned")
	}
	return &cursor{Result: result, decoders: decoders}, nil
}

func (c *cursor) Next() (int, error) {
	if err := c.Rows.Next(c.Values); err != nil {
		if closeErr := c.Close(); closeErr != nil && errors.Is(err, io.EOF) {
			return 0, closeErr
		}
		return 0, err
	}
	sent := c.sent[:0]
	for _, value := range c.Values {
		switch value := value.(type) {
		case []byte:
			sent = append(binary.AppendUvarint(append(sent, 'b'), uint64(len(value))), value...)
		case string:
			sent = append(binary.AppendUvarint(append(sent, 's'), uint64(len(value))), value...)
		case int64:
			sent = binary.LittleEndian.AppendUint64(append(sent, 'i'), uint64(value))
		case float32:
			sent = binary.LittleEndian.AppendUint32(append(sent, 'f'), math.Float32bits(value))
		case float64:
			sent = binary.LittleEndian.AppendUint64(append(sent, 'd'), math.Float64bits(value))
		case time.Time:
			sent = append(value.AppendFormat(append(sent, 't'), time.RFC3339Nano), 0)
		default:
			sent = append(sent, 0)
		}
	}
	c.sent = sent
	c.tally.Add(sent)
	return len(sent), nil
}

func (c *cursor) TakeTally() (tally dialect.Tally) {
	tally, c.tally = c.tally, tally
	return tally
}

func (c *cursor) Append(column int, to *row.Vector) error {
	id := to.Type.ID
	switch value := c.Values[column].(type) {
	case nil:
		to.AppendNull()
		return nil
	case []byte:
		return c.decoders[column](to, value)
	case string:
		c.text = append(c.text[:0], value...)
	case int64:
		if id.IsInteger() && value <= scalar.MaxInteger(id) && value >= -scalar.MaxInteger(id) {
			to.Ints = append(to.Ints, value)
			return nil
		}
		if id == row.Double && !dialect.IsFloat(value, 64) {
			return fmt.Errorf("the integer %d would lose digits among the column's floats; cast it in a query", value)
		}
		c.text = strconv.AppendInt(c.text[:0], value, 10)
	case float32:
		if id.Layout() == row.InFloats {
			to.Floats = append(to.Floats, float64(value))
			return nil
		}
		c.text = strconv.AppendFloat(c.text[:0], float64(value), 'g', -1, 32)
	case float64:
		if id == row.Double {
			to.Floats = append(to.Floats, value)
			return nil
		}
		return c.appendFloat(column, to, value)
	case time.Time:
		c.text = value.AppendFormat(c.text[:0], time.RFC3339Nano)
	default:
		return errors.New("the driver gave a value of an unknown kind")
	}
	return c.decoders[column](to, c.text)
}

// appendFloat reads a float of SQLite in a column of another type. In a decimal it allows for the error of the binary
// form, as in 0.30000000000000004, as long as the digits that a float is sure of cover those of the column.
func (c *cursor) appendFloat(column int, to *row.Vector, value float64) error {
	c.text = strconv.AppendFloat(c.text[:0], value, 'g', -1, 64)
	if dialect.IsTemporal(to.Type) {
		c.text = strconv.AppendFloat(c.text[:0], value, 'f', -1, 64)
	}
	err := c.decoders[column](to, c.text)
	if err == nil || to.Type.Precision == 0 || math.Abs(value) >= math.Pow10(FloatDigits-to.Type.Scale) {
		return err
	}
	c.text = strconv.AppendFloat(c.text[:0], value, 'g', FloatDigits, 64)
	return c.decoders[column](to, c.text)
}

// FloatDigits is the number of decimal digits that survive being stored as a float64.
const FloatDigits = 15

func (c *cursor) Value(column int) dialect.Value {
	switch value := c.Values[column].(type) {
	case int64:
		return dialect.Int(value)
	case float32:
		return dialect.Float(float64(value))
	case float64:
		return dialect.Float(value)
	case string:
		return dialect.Text(value)
	case []byte:
		return dialect.Value{Kind: dialect.KindBlob, Data: append([]byte{}, value...)}
	case time.Time:
		return dialect.Text(value.Format(time.RFC3339Nano))
	default:
		return dialect.Value{}
	}
}
