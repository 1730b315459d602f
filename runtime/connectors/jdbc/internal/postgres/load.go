package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// Bind chooses the binary form if every column has one, since COPY cannot mix it with text.
func (c *conn) Bind(
	ctx context.Context, load *dialect.Load, types []row.Type, targets []dialect.Column,
) ([]dialect.Encoder, error) {
	if load.Statement != "" {
		description, err := c.pg.Prepare(ctx, "", load.Statement, nil)
		if err != nil {
			return nil, err
		}
		if len(description.ParamOIDs) != len(types) {
			return nil, dialect.Errorf(dialect.Refusal, "write the parameters of query as ? or :name")
		}
		for _, code := range description.ParamOIDs {
			targets = append(targets, columnOf(code, -1))
		}
	}
	encoders := make([]dialect.Encoder, len(types))
	for i, target := range targets {
		encoders[i] = binaryEncoder(types[i], target)
	}
	if !slices.ContainsFunc(encoders, func(encode dialect.Encoder) bool { return encode == nil }) {
		for _, target := range targets {
			load.Codes, load.BaseCodes = append(load.Codes, target.Code), append(load.BaseCodes, target.BaseCode)
		}
		return encoders, nil
	}
	for i, target := range targets {
		var err error
		if encoders[i], err = c.bindText(ctx, types[i], target); err != nil {
			return nil, dialect.Errorf(dialect.Refusal, "column %q: %w", target.Name, err)
		}
	}
	return encoders, nil
}

func (c *conn) Load(ctx context.Context, load *dialect.Load, operation dialect.Operation, rows dialect.Blocks,
) (changed int64, err error) {
	if operation == dialect.Insert && load.Bulk {
		changed, err = c.copyIn(ctx, load, rows)
	} else {
		changed, err = c.executeEach(ctx, load, operation, rows)
	}
	return changed, explain(err)
}

func (c *conn) copyIn(ctx context.Context, load *dialect.Load, rows dialect.Blocks) (int64, error) {
	sql := "COPY " + syntax.Table(load.Name) + " (" + syntax.QuoteAll(load.Columns) + ") FROM STDIN"
	if load.Codes == nil {
		tag, err := c.pg.CopyFrom(ctx, &copyData{rows: rows, text: true}, sql)
		return tag.RowsAffected(), err
	}
	data := io.MultiReader(strings.NewReader(copyHeader), &copyData{rows: rows}, strings.NewReader(copyTrailer))
	tag, err := c.pg.CopyFrom(ctx, data, sql+" (FORMAT binary)")
	if err != nil {
		return 0, err
	}
	// Binary COPY would take the bytes of a bigint for a timestamp. The table is locked by now, so this check holds.
	codes, err := c.columnCodes(ctx, load)
	if err == nil && !slices.Equal(codes, load.Codes) {
		return 0, dialect.Errorf(dialect.Refusal, "the type of a column has changed since the rows were staged")
	}
	return tag.RowsAffected(), err
}

// columnCodes returns the types that the columns of a load have now.
func (c *conn) columnCodes(ctx context.Context, load *dialect.Load) ([]uint32, error) {
	description, err := c.pg.Prepare(ctx, "", syntax.Statement(load, dialect.Insert, 1), nil)
	if err != nil {
		return nil, err
	}
	return description.ParamOIDs, nil
}

// executeEach sends a block's statements together, so that they cost one round trip.
func (c *conn) executeEach(
	ctx context.Context, load *dialect.Load, operation dialect.Operation, rows dialect.Blocks,
) (changed int64, err error) {
	sql, codes, formats := syntax.Statement(load, operation, 1), load.Codes, []int16(nil)
	if codes != nil {
		formats = []int16{pgtype.BinaryFormatCode}
		if operation == dialect.Delete {
			codes = dialect.Pick(codes, load.Keys)
		}
	}
	deferrable := false
	if operation == dialect.Upsert {
		if deferrable, err = c.holds(ctx, load.Name, hasDeferrableKey); err != nil {
			return 0, err
		}
	}
	if deferrable {
		// The server cannot infer one type for a parameter that is both compared and stored.
		if sql = updateOrInsert(load); codes == nil {
			if codes, err = c.columnCodes(ctx, load); err != nil {
				return 0, err
			}
		}
	}
	statement, err := c.pg.Prepare(ctx, "", sql, codes)
	if err != nil {
		return 0, err
	}
	var fields [][]byte
	err = dialect.EachBlock(rows, func(block []byte) error {
		var batch pgconn.Batch
		for len(block) > 0 {
			fields, block = dialect.SplitRow(fields[:0], block)
			batch.ExecStatement(statement, fields, formats, nil)
		}
		results := c.pg.ExecBatch(ctx, &batch)
		for results.NextResult() {
			tag, _ := results.ResultReader().Close() // Closing the results returns the error.
			changed += tag.RowsAffected()
		}
		return nameColumn(results.Close(), load.FieldNames(operation))
	})
	return changed, err
}

// badParameter finds the number of a parameter in the context that the server gives for an error.
var badParameter = regexp.MustCompile(`portal.*?\$(\d+)`)

func nameColumn(err error, columns []string) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		match := badParameter.FindStringSubmatch(server.Where)
		if match != nil && int(dialect.Number(match[1])) <= len(columns) {
			return fmt.Errorf("column %q: %w", columns[dialect.Number(match[1])-1], err)
		}
	}
	return err
}

func decodeField(load *dialect.Load, column int, field []byte) row.Vector {
	code := uint32(asText)
	if load.BaseCodes != nil {
		code = load.BaseCodes[column]
	}
	if code == pgtype.JSONBOID {
		field = field[1:]
	}
	if code == pgtype.JSONOID || code == pgtype.JSONBOID {
		code = asText
	}
	value := row.NewVector(columnOf(code, -1).Type)
	_ = decode(&value, code, field) // Nothing that it refuses is ever encoded.
	return value
}

// copyData reads blocks as the input of COPY.
type copyData struct {
	rows        dialect.Blocks
	text        bool
	lines, left []byte
}

func (d *copyData) Read(p []byte) (int, error) {
	if len(d.left) == 0 {
		var err error
		if d.left, err = d.rows.Next(); err != nil {
			return 0, err
		}
		if d.text {
			d.lines = appendCopyText(d.lines[:0], d.left)
			d.left = d.lines
		}
	}
	n := copy(p, d.left)
	d.left = d.left[n:]
	return n, nil
}
