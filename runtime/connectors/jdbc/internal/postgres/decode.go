package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/row"
)

// PostgreSQL counts from 2000-01-01.
const (
	epochDays    = 10957
	epochSeconds = epochDays * 86400
)

const castHint = "; to carry it, select the column as text in a query"

var (
	errInfinite  = errors.New("an infinite date or timestamp has no equal among the row types" + castHint)
	errRawText   = errors.New("the text is not valid UTF-8; to carry it, select it with convert_to as bytes in a query")
	errArrayForm = errors.New("the array has several dimensions, or does not start at 1" + castHint)
)

// These stand in for the type code of a column that is read as text.
const (
	asText = 0
	// A numeric's text costs the server less than its binary form, and is what a row holds.
	numericAsText = 1
	// The server does not vouch for the text of a database in SQL_ASCII.
	asRawText = 2
)

// hasRawText reports whether the database keeps whatever bytes it was given as text.
func (c *conn) hasRawText() bool { return c.pg.ParameterStatus("server_encoding") == "SQL_ASCII" }

// encodingSetting has raw text sent as it is. The server would otherwise end a whole query at one bad byte.
func (c *conn) encodingSetting() string {
	if c.hasRawText() {
		return "SET client_encoding = 'SQL_ASCII'; "
	}
	return ""
}

func decode(to *row.Vector, code uint32, data []byte) error {
	if data == nil {
		to.AppendNull()
		return nil
	}
	switch code {
	case asText, pgtype.ByteaOID:
		to.AppendBytes(data)
	case asRawText, pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
		if !utf8.Valid(data) {
			return errRawText
		}
		to.AppendBytes(data)
	case moneyOID:
		decodeMoney(to, intOf(data))
	case pgtype.BoolOID, pgtype.Int4OID, pgtype.Int8OID:
		to.Ints = append(to.Ints, intOf(data))
	case pgtype.Int2OID:
		to.Ints = append(to.Ints, int64(int16(binary.BigEndian.Uint16(data))))
	case pgtype.Float4OID:
		to.Floats = append(to.Floats, float64(math.Float32frombits(binary.BigEndian.Uint32(data))))
	case pgtype.Float8OID:
		to.Floats = append(to.Floats, math.Float64frombits(binary.BigEndian.Uint64(data)))
	case numericAsText:
		if !isFinite(data) {
			return errNotFinite
		}
		to.AppendBytes(data)
	case pgtype.NumericOID:
		var buffer [64]byte
		text, err := appendNumericText(buffer[:0], data)
		to.AppendBytes(text)
		return err
	case pgtype.DateOID:
		days := int32At(data)
		if days == math.MaxInt32 || days == math.MinInt32 {
			return errInfinite
		}
		to.Ints = append(to.Ints, int64(days)+epochDays)
	case pgtype.TimeOID:
		to.Ints = append(to.Ints, int64(binary.BigEndian.Uint64(data))*1000)
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		micros := intOf(data)
		if isInfinite(micros) {
			return errInfinite
		}
		to.Instants = append(to.Instants, instantOf(micros))
	case pgtype.UUIDOID:
		text := to.AppendSpace(36)[:0]
		for i := range data {
			if i == 4 || i == 6 || i == 8 || i == 10 {
				text = append(text, '-')
			}
			text = hex.AppendEncode(text, data[i:i+1])
		}
	default:
		return decodeArray(to, data)
	}
	return nil
}

// intOf reads a boolean, or an integer of 4 or 8 bytes.
func intOf(data []byte) int64 {
	switch len(data) {
	case 1:
		return int64(data[0])
	case 4:
		return int64(int32At(data))
	default:
		return int64(binary.BigEndian.Uint64(data))
	}
}

func isInfinite(micros int64) bool { return micros == math.MaxInt64 || micros == math.MinInt64 }

func instantOf(micros int64) row.Instant {
	seconds, rest := micros/1e6, micros%1e6
	if rest < 0 {
		seconds, rest = seconds-1, rest+1e6
	}
	return row.Instant{Seconds: seconds + epochSeconds, Nanos: int32(rest) * 1000}
}

// isFinite tells the text of a number from NaN, Infinity and -Infinity.
func isFinite(numeric []byte) bool { return numeric[len(numeric)-1] <= '9' }

// decodeArray reads the number of dimensions, a flag, the type of the elements, the length and the first index of each
// dimension, and then the elements, framed like the fields of a row.
func decodeArray(to *row.Vector, data []byte) error {
	dimensions, element := int32At(data), binary.BigEndian.Uint32(data[8:])
	if dimensions > 1 || dimensions == 1 && int32At(data[16:]) != 1 {
		return errArrayForm
	}
	for data = data[12+8*dimensions:]; len(data) > 0; {
		var value []byte
		length := int32At(data)
		if data = data[4:]; length >= 0 {
			value, data = data[:length], data[length:]
		}
		if err := decode(&to.Children[0], element, value); err != nil {
			return err
		}
	}
	to.EndList()
	return nil
}

func int32At(data []byte) int32 { return int32(binary.BigEndian.Uint32(data)) }
