package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	errZeroByte  = errors.New("the text holds a zero byte, which PostgreSQL cannot store")
	errDateRange = errors.New("the date is outside PostgreSQL's range")
)

type conversion struct {
	from row.TypeID
	to   uint32
}

// conversionOf takes BigInt for every integer type and Timestamp for both timestamps.
func conversionOf(from row.Type, to dialect.Column) conversion {
	switch {
	case from.ID.IsInteger():
		return conversion{row.BigInt, to.BaseCode}
	case from.ID == row.TimestampTZ:
		return conversion{row.Timestamp, to.BaseCode}
	default:
		return conversion{from.ID, to.BaseCode}
	}
}

var binaryEncoders = map[conversion]dialect.Encoder{
	{row.Boolean, pgtype.BoolOID}:          encodeBool,
	{row.BigInt, pgtype.Int2OID}:           encodeInt2,
	{row.BigInt, pgtype.Int4OID}:           encodeInt4,
	{row.BigInt, pgtype.Int8OID}:           encodeInt8,
	{row.BigInt, pgtype.NumericOID}:        encodeIntAsNumeric,
	{row.Float, pgtype.Float4OID}:          encodeFloat4,
	{row.Double, pgtype.Float8OID}:         encodeFloat8,
	{row.Decimal, pgtype.NumericOID}:       encodeNumeric,
	{row.String, pgtype.TextOID}:           encodeString,
	{row.String, pgtype.VarcharOID}:        encodeString,
	{row.String, pgtype.BPCharOID}:         encodeString,
	{row.String, pgtype.JSONOID}:           encodeString,
	{row.String, pgtype.JSONBOID}:          encodeJSONB,
	{row.String, pgtype.UUIDOID}:           encodeUUID,
	{row.String, pgtype.ByteaOID}:          encodeBytes,
	{row.Bytes, pgtype.ByteaOID}:           encodeBytes,
	{row.BinaryVector, pgtype.ByteaOID}:    encodeBytes,
	{row.Date, pgtype.DateOID}:             encodeDate,
	{row.Time, pgtype.TimeOID}:             encodeTime,
	{row.Timestamp, pgtype.TimestampOID}:   encodeTimestamp,
	{row.Timestamp, pgtype.TimestamptzOID}: encodeTimestamp,
}

// binaryEncoder returns nil if the server has to convert the value from text.
func binaryEncoder(from row.Type, to dialect.Column) dialect.Encoder {
	if from.ID == row.Array && to.Type.ID == row.Array {
		return arrayEncoder(binaryEncoder(from.Children[0].Type, elementOf(to)), elements[to.BaseCode])
	}
	plain := binaryEncoders[conversionOf(from, to)]
	if plain == nil {
		return nil
	}
	// Between these types a value keeps its own, so nothing can fail.
	encode, _ := fitted(from, to, func(row.Type) (dialect.Encoder, error) { return plain, nil })
	return encode
}

func elementOf(array dialect.Column) dialect.Column {
	element := *array.Element
	element.Intake = array.Intake
	return element
}

func arrayEncoder(encode dialect.Encoder, element uint32) dialect.Encoder {
	if encode == nil {
		return nil
	}
	return func(dst []byte, from *row.Vector, i int) (_ []byte, err error) {
		start, end := from.Range(i)
		// The server works out for itself whether there are nulls, and that an empty array has no dimension.
		for _, word := range [...]uint32{1, 0, element, uint32(end - start), 1} {
			dst = binary.BigEndian.AppendUint32(dst, word)
		}
		for e := start; e < end; e++ {
			if dst, err = dialect.AppendField(dst, encode, &from.Children[0], e); err != nil {
				return dst, err
			}
		}
		return dst, nil
	}
}

func encodeBool(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return append(dst, byte(from.Ints[i])), nil
}

func encodeInt2(dst []byte, from *row.Vector, i int) ([]byte, error) {
	n := from.Ints[i]
	if n != int64(int16(n)) {
		return dst, fmt.Errorf("%d is out of range for smallint", n)
	}
	return binary.BigEndian.AppendUint16(dst, uint16(n)), nil
}

func encodeInt4(dst []byte, from *row.Vector, i int) ([]byte, error) {
	n := from.Ints[i]
	if n != int64(int32(n)) {
		return dst, fmt.Errorf("%d is out of range for integer", n)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(n)), nil
}

func encodeInt8(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, uint64(from.Ints[i])), nil
}

func encodeIntAsNumeric(dst []byte, from *row.Vector, i int) ([]byte, error) {
	var buffer [20]byte
	return appendNumeric(dst, strconv.AppendInt(buffer[:0], from.Ints[i], 10))
}

func encodeFloat4(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(from.Floats[i]))), nil
}

func encodeFloat8(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(from.Floats[i])), nil
}

func encodeNumeric(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return appendNumeric(dst, from.Bytes[i])
}

func encodeString(dst []byte, from *row.Vector, i int) ([]byte, error) {
	text := from.Bytes[i]
	if bytes.IndexByte(text, 0) >= 0 {
		return dst, errZeroByte
	}
	return append(dst, text...), nil
}

func encodeJSONB(dst []byte, from *row.Vector, i int) ([]byte, error) {
	const version = 1
	return encodeString(append(dst, version), from, i)
}

func encodeUUID(dst []byte, from *row.Vector, i int) ([]byte, error) {
	digits := make([]byte, 0, 32)
	for _, b := range bytes.Trim(from.Bytes[i], "{}") {
		if b != '-' {
			digits = append(digits, b)
		}
	}
	dst, err := hex.AppendDecode(dst, digits)
	if err != nil || len(digits) != 32 {
		return dst, fmt.Errorf("%s is not a UUID", scalar.Quote(from.Bytes[i]))
	}
	return dst, nil
}

func encodeBytes(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return append(dst, from.Bytes[i]...), nil
}

func encodeDate(dst []byte, from *row.Vector, i int) ([]byte, error) {
	days := from.Ints[i] - epochDays
	if days <= math.MinInt32 || days >= math.MaxInt32 {
		return dst, errDateRange
	}
	return binary.BigEndian.AppendUint32(dst, uint32(days)), nil
}

func encodeTime(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, uint64(from.Ints[i]/1000)), nil
}

func encodeTimestamp(dst []byte, from *row.Vector, i int) ([]byte, error) {
	at := from.Instants[i]
	seconds := at.Seconds - epochSeconds
	if seconds <= math.MinInt64/1_000_000 || seconds >= math.MaxInt64/1_000_000 {
		return dst, errDateRange
	}
	return binary.BigEndian.AppendUint64(dst, uint64(microsOf(at))), nil
}

func microsOf(at row.Instant) int64 { return (at.Seconds-epochSeconds)*1e6 + int64(at.Nanos/1000) }
