package sqldriver

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"math"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

const (
	// maxArguments is below the limits of MySQL, 65535, and of SQLite, 32766.
	maxArguments = 32000
	// maxStatementBytes keeps a statement of several rows well within any usual max_allowed_packet.
	maxStatementBytes = 512 << 10
)

// NewEncoder returns the usual encoder of a type. An encoded value is its [dialect.Kind], in one byte, and its data.
func NewEncoder(t row.Type) (dialect.Encoder, error) {
	switch {
	case t.ID == row.Boolean || t.ID.IsInteger():
		return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
			return binary.BigEndian.AppendUint64(append(dst, byte(dialect.KindInt)), uint64(from.Ints[i])), nil
		}, nil
	case t.ID.Layout() == row.InFloats:
		return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
			bits := math.Float64bits(from.Floats[i])
			return binary.BigEndian.AppendUint64(append(dst, byte(dialect.KindFloat)), bits), nil
		}, nil
	}
	kind := dialect.KindText
	if t.ID == row.Bytes || t.ID == row.BinaryVector {
		kind = dialect.KindBlob
	}
	format, err := dialect.Formatter(t)
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		return format(append(dst, byte(kind)), from, i), nil
	}, err
}

// Decode implements that of [dialect.Dialect].
func Decode(_ *dialect.Load, _ int, field []byte) row.Vector {
	switch value := driverValue(dialect.Kind(field[0]), field[1:]).(type) {
	case int64:
		return row.Vector{Type: row.Type{ID: row.BigInt}, Ints: []int64{value}}
	case float64:
		return row.Vector{Type: row.Type{ID: row.Double}, Floats: []float64{value}}
	case []byte:
		return row.Vector{Type: row.Type{ID: row.Bytes}, Bytes: [][]byte{value}}
	default:
		return row.Vector{Type: row.Type{ID: row.String}, Bytes: [][]byte{field[1:]}}
	}
}

// Encoders does the work of [dialect.Conn.Bind], calling newEncoder for each type and its target. The parameters of a
// statement count as columns of their own type.
func (c *Conn) Encoders(
	ctx context.Context, load *dialect.Load, types []row.Type, targets []dialect.Column,
	newEncoder func(row.Type, dialect.Column) (dialect.Encoder, error),
) ([]dialect.Encoder, error) {
	if load.Statement != "" {
		if err := c.Try(ctx, load.Statement); err != nil {
			return nil, err
		}
	}
	encoders := make([]dialect.Encoder, len(types))
	for i, from := range types {
		target := dialect.Column{Column: row.Column{Type: from}}
		if targets != nil {
			target = targets[i]
		}
		var err error
		if encoders[i], err = newEncoder(from, target); err != nil {
			return nil, dialect.Errorf(dialect.Refusal, "column %q: %w", target.Name, err)
		}
	}
	return encoders, nil
}

// Load implements [dialect.Conn].
func (c *Conn) Load(ctx context.Context, load *dialect.Load, operation dialect.Operation, rows dialect.Blocks,
) (int64, error) {
	s := sender{conn: c, load: load, operation: operation}
	defer s.closeStatement()
	most := c.RowsPerStatement
	if operation == dialect.Execute {
		most = 1
	}
	var fields [][]byte
	err := dialect.EachBlock(rows, func(block []byte) error {
		for len(block) > 0 {
			before := len(block)
			fields, block = dialect.SplitRow(fields[:0], block)
			size := before - len(block)
			if s.rows == most || len(s.arguments)+len(fields) > maxArguments || s.bytes+size > maxStatementBytes {
				if err := s.send(ctx); err != nil {
					return err
				}
			}
			s.add(fields, size)
		}
		return nil
	})
	if err == nil {
		err = s.send(ctx)
	}
	return s.changed, err
}

// sender gathers rows into statements.
type sender struct {
	conn      *Conn
	load      *dialect.Load
	operation dialect.Operation

	arguments   []driver.NamedValue
	rows, bytes int
	changed     int64

	statement     statement
	statementRows int
}

func (s *sender) add(fields [][]byte, size int) {
	for _, field := range fields {
		argument := driver.NamedValue{Ordinal: len(s.arguments) + 1}
		if field != nil {
			argument.Value = driverValue(dialect.Kind(field[0]), field[1:])
		}
		s.arguments = append(s.arguments, argument)
	}
	s.rows++
	s.bytes += size
}

func (s *sender) send(ctx context.Context) (err error) {
	if s.rows == 0 {
		return nil
	}
	if s.statementRows != s.rows {
		s.closeStatement()
		if s.statement, err = s.conn.prepare(ctx, s.conn.Syntax.Statement(s.load, s.operation, s.rows)); err != nil {
			return err
		}
		s.statementRows = s.rows
	}
	changed, err := affected(s.statement.ExecContext(ctx, s.arguments))
	s.changed += changed
	s.arguments, s.rows, s.bytes = s.arguments[:0], 0, 0
	return err
}

func (s *sender) closeStatement() {
	if s.statement != nil {
		_ = s.statement.Close() // It fails only with the connection, which the next statement finds out.
		s.statement = nil
	}
}
