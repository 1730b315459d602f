package postgres

import (
	"bytes"
	"encoding/hex"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// textEncoder spells values as the input function of the target's type reads them. point is the decimal point of money.
func textEncoder(from row.Type, target dialect.Column, point string) (dialect.Encoder, error) {
	switch {
	case from.ID == row.Array && target.Element != nil:
		element, err := textEncoder(from.Children[0].Type, elementOf(target), point)
		return arrayLiteralEncoder(element), err
	case target.BaseCode == moneyOID:
		return moneyEncoder(from, target, point)
	case from.ID == row.Boolean && (target.Type.ID.IsNumeric() || target.BaseCode == pgtype.BitOID):
		from.ID = row.TinyInt
	}
	return fitted(from, target, func(from row.Type) (dialect.Encoder, error) {
		switch to := target.Type; {
		case from.ID.Layout() == row.InBytes && to.ID == row.Bytes:
			return encodeHex, nil
		case from.ID == row.String:
			return encodeString, nil
		case from.ID == row.Decimal && to.ID.IsInteger():
			return encodeWholePart, nil
		case dialect.IsDated(from) && dialect.IsDated(to):
			return encodeCalendar, nil
		default:
			return dialect.TextEncoder(from)
		}
	})
}

func encodeHex(dst []byte, from *row.Vector, i int) ([]byte, error) {
	return hex.AppendEncode(append(dst, `\x`...), from.Bytes[i]), nil
}

// encodeWholePart relies on a check to have found only zeros after the point.
func encodeWholePart(dst []byte, from *row.Vector, i int) ([]byte, error) {
	whole, _, _ := bytes.Cut(from.Bytes[i], []byte("."))
	return append(dst, whole...), nil
}

// encodeCalendar writes UTC. A type without a zone or a time of day ignores that part.
func encodeCalendar(dst []byte, from *row.Vector, i int) ([]byte, error) {
	const afterYear = "-01-02 15:04:05.999999+00"
	at := dialect.TimeAt(from, i)
	if at.Year() > 0 {
		return at.AppendFormat(dst, "2006"+afterYear), nil
	}
	return append(at.AppendFormat(fmt.Appendf(dst, "%04d", 1-at.Year()), afterYear), " BC"...), nil
}

func arrayLiteralEncoder(encode dialect.Encoder) dialect.Encoder {
	return func(dst []byte, from *row.Vector, i int) (_ []byte, err error) {
		dst = append(dst, '{')
		start, end := from.Range(i)
		for e := start; e < end; e++ {
			if e > start {
				dst = append(dst, ',')
			}
			if from.Children[0].IsNull(e) {
				dst = append(dst, "NULL"...)
				continue
			}
			// The element is written, quoted after itself, and then moved down over its plain form.
			mark := len(dst)
			if dst, err = encode(dst, &from.Children[0], e); err != nil {
				return dst, err
			}
			plain := dst[mark:]
			dst = append(dst, '"')
			for _, b := range plain {
				if b == '"' || b == '\\' {
					dst = append(dst, '\\')
				}
				dst = append(dst, b)
			}
			dst = append(append(dst[:mark], dst[mark+len(plain):]...), '"')
		}
		return append(dst, '}'), nil
	}
}

// appendCopyText turns rows whose fields are text into the lines that COPY reads.
func appendCopyText(dst, block []byte) []byte {
	var fields [][]byte
	for len(block) > 0 {
		fields, block = dialect.SplitRow(fields[:0], block)
		for _, field := range fields {
			if field == nil {
				dst = append(dst, `\N`...)
			}
			start := 0
			for i, b := range field {
				if escape := copyEscapes[b]; escape != 0 {
					dst, start = append(append(dst, field[start:i]...), '\\', escape), i+1
				}
			}
			dst = append(append(dst, field[start:]...), '\t')
		}
		dst[len(dst)-1] = '\n'
	}
	return dst
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}
