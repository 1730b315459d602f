package jdbc

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// sieve loads rows of which the table refuses some, and sets those aside as dead letters.
type sieve struct {
	setAside func([]*connector.BadRow) error
	origin   string
	refused  []*connector.BadRow
	// reported is the number of rows that were set aside when that was last done.
	reported int
}

func newSieve(attempt connector.SinkAttempt, target int, name, origin string) *sieve {
	return &sieve{origin: origin, setAside: func(rows []*connector.BadRow) error {
		err := attempt.SetAside(target, name, rows)
		if errors.Is(err, connector.ErrPermanent) {
			// The cause is not wrapped, because only the markers can tell whether it amounts to connector.ErrRefused.
			return refusef("%s", err.Error())
		}
		return err
	}}
}

// load is a [loader].
func (s *sieve) load(ctx context.Context, l *lane, load *dialect.Load) error {
	// A check that waited for the commit could not say which row failed it.
	if deferrer, ok := l.conn.(dialect.Deferrer); ok {
		if err := deferrer.CheckNow(ctx); err != nil {
			return err
		}
	}
	for operation, more := l.blocks.NextRun(); more; operation, more = l.blocks.NextRun() {
		err := dialect.EachBlock(&l.blocks, func(block []byte) error {
			if err := s.sift(ctx, l, load, operation, block); err != nil || len(s.refused) <= 2*s.reported {
				return err
			}
			return s.report() // A job that allows few dead letters need not wait for a search through every row.
		})
		if err != nil {
			return err
		}
	}
	if err := l.blocks.Err(); err != nil || len(s.refused) == s.reported {
		return err
	}
	return s.report()
}

func (s *sieve) report() error {
	s.reported = len(s.refused)
	return s.setAside(s.refused)
}

// sift halves rows until each part is taken, or is one row that is refused.
func (s *sieve) sift(ctx context.Context, l *lane, load *dialect.Load, operation dialect.Operation, rows []byte) error {
	if _, err := l.conn.Exec(ctx, "SAVEPOINT sieve"); err != nil {
		return err
	}
	refusal := l.apply(ctx, load, operation, &oneBlock{rows})
	if refusal != nil {
		if !l.to.dialect.Class(refusal).BlamesRow() {
			return refusal
		}
		if _, err := l.conn.Exec(ctx, "ROLLBACK TO SAVEPOINT sieve"); err != nil {
			return err
		}
	}
	if _, err := l.conn.Exec(ctx, "RELEASE SAVEPOINT sieve"); err != nil || refusal == nil {
		return err
	}
	fields, rest := dialect.SplitRow(nil, rows)
	if len(rest) == 0 {
		single := decodeRow(l.to.dialect, load, operation, fields)
		single.Origin = s.origin
		l.refused++
		s.refused = append(s.refused, badRow(single, 0, "", refusal))
		return nil
	}
	for len(rest) > len(rows)/2 {
		var shorter []byte
		if fields, shorter = dialect.SplitRow(fields[:0], rest); len(shorter) == 0 {
			break
		}
		rest = shorter
	}
	if err := s.sift(ctx, l, load, operation, rows[:len(rows)-len(rest)]); err != nil {
		return err
	}
	return s.sift(ctx, l, load, operation, rest)
}

// decodeRow returns a row as it was sent. The parameters of a statement are named by their numbers.
func decodeRow(d *dialect.Dialect, load *dialect.Load, operation dialect.Operation, fields [][]byte) *row.Batch {
	batch := &row.Batch{Table: &row.Table{}, Len: 1}
	for i, field := range fields {
		column, name := i, strconv.Itoa(i+1)
		if operation == dialect.Delete {
			column = load.Keys[i]
		}
		if operation != dialect.Execute {
			name = load.Columns[column]
		}
		value := row.Vector{Nulls: []bool{true}}
		if field != nil {
			value = d.Decode(load, column, field)
		}
		batch.Columns = append(batch.Columns, value)
		batch.Table.Columns = append(batch.Table.Columns, row.Column{Name: name, Type: value.Type})
	}
	return batch
}

type oneBlock struct{ rows []byte }

func (b *oneBlock) Next() (rows []byte, err error) {
	if rows, b.rows = b.rows, nil; rows == nil {
		return nil, io.EOF
	}
	return rows, nil
}
