package postgres

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// A money is an integer of 64 bits. The server's lc_monetary says where its point is, and how its text is spelt.
const (
	moneyOID, moneyArrayOID = 790, 791
	moneyDigits             = 19
	moneyScale              = "scale(0::money::numeric)"
)

func decodeMoney(to *row.Vector, units int64) {
	var buffer [2 * moneyDigits]byte
	text, sign, scale := strconv.AppendInt(buffer[:0], units, 10), 0, to.Type.Scale
	if units < 0 {
		sign = 1
	}
	for len(text)-sign <= scale {
		text = slices.Insert(text, sign, '0')
	}
	if scale > 0 {
		text = slices.Insert(text, len(text)-scale, '.')
	}
	to.AppendBytes(text)
}

// bindText returns the text encoder for a column, after asking how money is spelt if the column holds that.
func (c *conn) bindText(ctx context.Context, from row.Type, to dialect.Column) (dialect.Encoder, error) {
	if to.BaseCode != moneyOID && to.BaseCode != moneyArrayOID {
		return textEncoder(from, to, "")
	}
	rows, err := c.Texts(ctx, "SELECT "+moneyScale+`, substring(0::money::text FROM '0(\D+)0')`)
	if err != nil {
		return nil, err
	}
	// The parameter of a statement comes without its scale.
	return textEncoder(from, columnOf(to.BaseCode, int32(dialect.Number(rows[0][0]))), rows[0][1])
}

// moneyEncoder writes a number with the locale's point, since the server would pass over any other. Text that is no
// plain number is taken to be in the locale's spelling.
func moneyEncoder(from row.Type, to dialect.Column, point string) (dialect.Encoder, error) {
	amount, err := textEncoder(from, dialect.Column{Column: to.Column}, "")
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		if from.Type.ID == row.String {
			if _, plain := dialect.ParseNumeral(from.Bytes[i]); !plain {
				return encodeSpeltMoney(dst, from, i, to.Type.Scale, point)
			}
		}
		longer, err := amount(dst, from, i)
		if at := bytes.IndexByte(longer[len(dst):], '.'); at >= 0 && point != "." {
			if at += len(dst); point == "" {
				return longer[:at], err // Only zeros follow.
			}
			longer = slices.Replace(longer, at, at+1, []byte(point)...)
		}
		return longer, err
	}, err
}

func encodeSpeltMoney(dst []byte, from *row.Vector, i, scale int, point string) ([]byte, error) {
	text := string(from.Bytes[i])
	if !strings.ContainsAny(text, "0123456789") {
		return dst, dialect.NotNumber(from.Bytes[i]) // The server would make it 0.
	}
	if _, rest, found := strings.Cut(text, cmp.Or(point, ".")); found {
		digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		if err := dialect.FitPlaces([]byte("0."+digits), scale); err != nil {
			return dst, err
		}
	}
	return encodeString(dst, from, i)
}
