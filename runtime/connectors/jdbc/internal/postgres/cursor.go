package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

type cursor struct {
	result *pgconn.ResultReader
	codes  []uint32
	values [][]byte
	tally  dialect.Tally
	// sent is the current row in the form in which it arrived.
	sent []byte

	wire *wire
	// fields holds, for each row that is being taken from the wire, where its next field starts.
	fields []int
}

func (c *conn) Select(
	ctx context.Context, sql string, arguments []dialect.Value, columns []dialect.Column,
) (dialect.Cursor, error) {
	codes, formats := make([]uint32, len(columns)), make([]int16, len(columns))
	for i, column := range columns {
		switch {
		case column.Type.ID == row.String && c.hasRawText():
			codes[i] = asRawText
		case column.Type.ID == row.String:
			codes[i] = asText
		case column.BaseCode == pgtype.NumericOID:
			codes[i] = numericAsText
		default:
			codes[i], formats[i] = column.BaseCode, pgtype.BinaryFormatCode
		}
	}
	result := c.query(ctx, sql, arguments, formats)
	fields := result.FieldDescriptions()
	if len(fields) == 0 {
		if _, err := result.Close(); err != nil {
			return nil, explainRowSecurity(err)
		}
	}
	for i, field := range fields {
		if len(fields) != len(columns) || columns[i].Type.ID != row.String && field.DataTypeOID != columns[i].BaseCode {
			_, _ = result.Close() // The change is what matters.
			return nil, dialect.Errorf(dialect.Refusal, "column %q has changed since the job was planned", field.Name)
		}
	}
	return &cursor{result: result, codes: codes, wire: c.wire}, nil
}

func (c *cursor) Next() (int, error) {
	if !c.result.NextRow() {
		if err := c.Close(); err != nil {
			return 0, err
		}
		return 0, io.EOF
	}
	c.values = c.result.Values()
	c.sent = c.sent[:0]
	for _, value := range c.values {
		length := int32(len(value))
		if value == nil {
			length = -1
		}
		c.sent = append(binary.BigEndian.AppendUint32(c.sent, uint32(length)), value...)
	}
	c.tally.Add(c.sent)
	return len(c.sent) - lengthSize*len(c.values), nil
}

func (c *cursor) TakeTally() (tally dialect.Tally) {
	tally, c.tally = c.tally, tally
	return tally
}

func (c *cursor) Value(column int) dialect.Value {
	value := dialect.Value{Kind: dialect.KindNative, Code: c.codes[column], Data: bytes.Clone(c.values[column])}
	if value.Data == nil {
		value.Kind = dialect.KindNull
	} else if value.Code <= asRawText {
		value.Kind, value.Code = dialect.KindText, 0
	}
	return value
}

func (c *cursor) Close() error {
	_, err := c.result.Close()
	return err
}

func (c *cursor) Append(column int, to *row.Vector) error {
	return decode(to, c.codes[column], c.values[column])
}
