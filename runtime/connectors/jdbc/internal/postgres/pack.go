package postgres

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/columnar"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// usualSeconds, to either side of 1970, is so few that their microseconds cannot overflow.
const usualSeconds = 1 << 40

// ColumnEncoder implements [dialect.Packer].
func (*conn) ColumnEncoder(from row.Type, to dialect.Column, encode dialect.Encoder) dialect.ColumnEncoder {
	switch conversionOf(from, to) {
	case conversion{row.Boolean, pgtype.BoolOID}:
		return packIntegers(1)
	case conversion{row.BigInt, pgtype.Int2OID}:
		return packIntegers(2)
	case conversion{row.BigInt, pgtype.Int4OID}:
		return packIntegers(4)
	case conversion{row.BigInt, pgtype.Int8OID}:
		return packIntegers(8)
	case conversion{row.Timestamp, pgtype.TimestampOID}, conversion{row.Timestamp, pgtype.TimestamptzOID}:
		return packTimestamps(int32(to.Tick()))
	case conversion{row.String, pgtype.TextOID}, conversion{row.String, pgtype.VarcharOID}:
		if to.Length <= 0 {
			return packTexts(math.MaxInt)
		}
		return packTexts(int(to.Length))
	default:
		return packEach(encode)
	}
}

// fixedSizes returns the sizes of a column whose values all have the same.
func fixedSizes(room *dialect.Room, from *row.Vector, size int64) []int64 {
	rows := from.Len()
	sizes := slices.Grow(room.Sizes[:0], rows)[:rows]
	for i := range sizes {
		sizes[i] = size
	}
	for i, null := range from.Nulls {
		if null {
			sizes[i] = columnar.Null
		}
	}
	room.Sizes = sizes
	return sizes
}

func packIntegers(size int) dialect.ColumnEncoder {
	return func(dst []byte, from *row.Vector, room *dialect.Room) ([]byte, bool) {
		return appendIntegers(dst, size, from.Ints, from, room)
	}
}

func appendIntegers(dst []byte, size int, values []int64, from *row.Vector, room *dialect.Room) ([]byte, bool) {
	if len(from.Nulls) == 0 {
		return columnar.AppendIntegers(dst, size, nil, values)
	}
	return columnar.AppendIntegers(dst, size, fixedSizes(room, from, int64(size)), values)
}

func packTimestamps(tick int32) dialect.ColumnEncoder {
	return func(dst []byte, from *row.Vector, room *dialect.Room) ([]byte, bool) {
		micros := room.Numbers[:0]
		for _, at := range from.Instants {
			// A constant divisor, which serves the usual column, is much faster.
			tooFine := at.Nanos%1000 != 0 || tick > 1000 && at.Nanos%tick != 0
			if tooFine || at.Seconds < -usualSeconds || at.Seconds > usualSeconds {
				return dst, false
			}
			micros = append(micros, microsOf(at))
		}
		room.Numbers = micros
		return appendIntegers(dst, 8, micros, from, room)
	}
}

func packTexts(mostCharacters int) dialect.ColumnEncoder {
	return func(dst []byte, from *row.Vector, room *dialect.Room) ([]byte, bool) {
		sizes := fixedSizes(room, from, 0)
		for i, text := range from.Bytes {
			if len(text) > mostCharacters && utf8.RuneCount(text) > mostCharacters {
				return dst, false
			}
			if sizes[i] != columnar.Null {
				sizes[i] = int64(len(text))
			}
		}
		dst = columnar.AppendSizes(dst, sizes)
		start := len(dst)
		for i, text := range from.Bytes {
			if sizes[i] != columnar.Null {
				dst = append(dst, text...)
			}
		}
		return dst, bytes.IndexByte(dst[start:], 0) < 0
	}
}

func packEach(encode dialect.Encoder) dialect.ColumnEncoder {
	return func(dst []byte, from *row.Vector, room *dialect.Room) ([]byte, bool) {
		sizes, values := fixedSizes(room, from, 0), room.Values[:0]
		for i, size := range sizes {
			if size == columnar.Null {
				continue
			}
			grown, err := encode(values, from, i)
			if err != nil {
				return dst, false
			}
			sizes[i], values = int64(len(grown)-len(values)), grown
		}
		room.Values = values
		return append(columnar.AppendSizes(dst, sizes), values...), true
	}
}
