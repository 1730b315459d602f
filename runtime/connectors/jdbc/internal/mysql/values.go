package mysql

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/sqldriver"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var errZeroDate = errors.New(
	"0000-00-00 is not a date; to read it as a null, add zeroDateTimeBehavior=convertToNull to url")

// lossyModes are those of sql_mode under which a value is read or written as another.
var lossyModes = []string{"EMPTY_STRING_IS_NULL", "PAD_CHAR_TO_FULL_LENGTH"}

func (c *conn) dropLossyModes(ctx context.Context, modes string) error {
	kept := strings.Join(slices.DeleteFunc(strings.Split(modes, ","), func(mode string) bool {
		return slices.Contains(lossyModes, mode)
	}), ",")
	if kept == modes {
		return nil
	}
	_, err := c.Exec(ctx, "SET sql_mode = '"+kept+"'")
	return err
}

func (c *conn) Select(
	ctx context.Context, sql string, arguments []dialect.Value, columns []dialect.Column,
) (dialect.Cursor, error) {
	return c.Cursor(ctx, sql, arguments, columns, c.newDecoder)
}

func (c *conn) newDecoder(column dialect.Column) (sqldriver.Decoder, error) {
	decode, err := sqldriver.NewDecoder(column.Type)
	switch {
	case column.Code == codeBit && column.Type.ID == row.Boolean:
		return func(to *row.Vector, bits []byte) error {
			to.Ints = append(to.Ints, int64(len(bytes.Trim(bits, "\x000"))))
			return nil
		}, nil
	case column.Code == codeTinyBoolean:
		return func(to *row.Vector, text []byte) error {
			if decode(to, text) != nil {
				return fmt.Errorf(
					"%s is not a boolean; to read TINYINT(1) as a number, set int_type_narrowing = false", text)
			}
			return nil
		}, err
	case dialect.IsDated(column.Type):
		return func(to *row.Vector, text []byte) error {
			if !bytes.HasPrefix(text, []byte("0000-00-00")) {
				return decode(to, text)
			}
			if !c.zeroIsNull {
				return errZeroDate
			}
			to.AppendNull()
			return nil
		}, err
	default:
		return decode, err
	}
}

func (c *conn) Bind(
	ctx context.Context, load *dialect.Load, types []row.Type, targets []dialect.Column,
) ([]dialect.Encoder, error) {
	return c.Encoders(ctx, load, types, targets, func(from row.Type, to dialect.Column) (dialect.Encoder, error) {
		return c.newEncoder(ctx, from, to)
	})
}

func (c *conn) newEncoder(ctx context.Context, from row.Type, to dialect.Column) (dialect.Encoder, error) {
	if to.Name == "" {
		return c.plainEncoder(ctx, from, to) // Nothing is known of where a statement's parameter goes.
	}
	name := family(to.Column)
	switch {
	case name == "bit" && from.ID == row.Bytes:
		to.Type.ID = row.Bytes
	case name == "bit" && from.ID == row.String && to.Type.ID != row.Boolean:
		return nil, errors.New("text could mean its digits, its bits or its bytes in a BIT column; convert it in the job")
	case name == "bit" || to.Type.ID == row.Boolean:
		to.Type.ID = row.BigInt
	}
	if from.ID == row.Boolean && name != "json" {
		from.ID = row.TinyInt
	}
	return dialect.Fitter{To: to, OwnTimes: ownTimes, Plain: func(from row.Type) (dialect.Encoder, error) {
		return c.plainEncoder(ctx, from, to)
	}}.Encoder(from)
}

func (c *conn) plainEncoder(ctx context.Context, from row.Type, to dialect.Column) (dialect.Encoder, error) {
	encode, err := sqldriver.NewEncoder(from)
	if err != nil {
		return nil, err
	}
	layout := from.ID.Layout()
	switch name := family(to.Column); {
	case dialect.IsDated(from) && dialect.IsDated(to.Type):
		encode = encodeCalendar
	case layout == row.InBytes && (name == "year" || name == "bit") && to.Type.ID != row.Bytes:
		encode = encodeWhole
	case from.ID == row.String && name == "json" && !c.maria:
		if encode, err = c.jsonEncoder(ctx, to); err != nil {
			return nil, err
		}
	}
	if layout == row.InBytes || layout == row.InEnds || layout == row.InChildren {
		encode = withinPacket(encode, c.maxPacket)
	}
	checks, err := c.checks(ctx, from, to)
	return dialect.Checked(encode, checks...), err
}

// withinPacket refuses a value to which the server would answer by closing the connection, as in an outage.
func withinPacket(encode dialect.Encoder, maxPacket int) dialect.Encoder {
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		longer, err := encode(dst, from, i)
		if size := len(longer) - len(dst) - 1; size > maxPacket {
			return dst, fmt.Errorf("the value has %d bytes, and the server's max_allowed_packet is %d", size, maxPacket)
		}
		return longer, err
	}
}

// encodeWhole is for the columns in which text means something else than the number that it spells.
func encodeWhole(dst []byte, from *row.Vector, i int) ([]byte, error) {
	n, isNumber := dialect.ParseNumeral(from.Bytes[i])
	whole, fits := n.Int()
	if !isNumber || !fits {
		return dst, fmt.Errorf("%s is not an integer of 64 bits", scalar.Quote(from.Bytes[i]))
	}
	return binary.BigEndian.AppendUint64(append(dst, byte(dialect.KindInt)), uint64(whole)), nil
}

// encodeCalendar writes UTC, which is the zone of the connection.
func encodeCalendar(dst []byte, from *row.Vector, i int) ([]byte, error) {
	at := dialect.TimeAt(from, i)
	if at.Year() < 0 || at.Year() > 9999 {
		return dst, fmt.Errorf("the year %d is outside MySQL's range", at.Year())
	}
	layout := "2006-01-02 15:04:05.999999"
	if from.Type.ID == row.Date {
		layout = "2006-01-02"
	}
	return at.AppendFormat(append(dst, byte(dialect.KindText)), layout), nil
}
