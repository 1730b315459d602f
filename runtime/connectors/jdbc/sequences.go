package jdbc

import (
	"context"
	"errors"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// Finish has each sequence go on where the source's does, and past the values that were copied into its column.
func (c *committer) Finish(ctx context.Context, _ []int64) error {
	var failures []error
	for i, t := range c.sink.targets {
		if t.err != nil || t.statement != "" || !t.advances {
			continue
		}
		err := c.advance(ctx, t)
		if err == nil {
			continue
		}
		if !concernsOneTable(c.sink.dialect, err) {
			return t.failure("advance a sequence of", err)
		}
		err = fmt.Errorf("%w; the rows are committed, so mend that and run the job again, or set %s = false",
			err, advanceSequences.Name())
		failures = append(failures, &connector.TargetError{Target: i, Err: t.failure("advance a sequence of", err)})
	}
	return errors.Join(failures...)
}

func (c *committer) advance(ctx context.Context, t *target) error {
	// Another shard may have loaded the table, and then this one has no binding to ask.
	if b := t.binding.Load(); b != nil && !b.counted {
		return nil
	}
	err := c.do(ctx, t.place(), func(conn dialect.Conn) error {
		relation, err := conn.Describe(ctx, t.name)
		if err != nil {
			return err
		}
		for _, column := range t.definition.Columns {
			// The table may spell the name in another case.
			if i := relation.Index(column.Name); i >= 0 && relation.Columns[i].AutoIncrement {
				if err := conn.Advance(ctx, t.name, relation.Columns[i].Name, column.Sequence); err != nil {
					return fmt.Errorf("column %q: %w", column.Name, err)
				}
			}
		}
		return nil
	})
	// A table that was never set up has no sequence, and has been reported.
	if errors.Is(err, dialect.ErrNoTable) || c.sink.dialect.Class(err) == dialect.NoDatabase {
		return nil
	}
	return err
}

// omittedOf says, in words, what a new table lacks of the column at position i.
func (t *target) omittedOf(i int) (omitted []string) {
	d, column := t.database.dialect, t.upstream.Columns[i]
	omit := func(what string) { omitted = append(omitted, what+" of column "+column.Name) }
	switch s := column.Sequence; {
	case !column.AutoIncrement:
		if column.Default != nil && !d.Repeats(t.upstream, column) {
			omit("the default")
		}
	case !d.Counts(t.definition, t.definition.Columns[i]):
		omit("the sequence")
	case s != nil && s.Next == nil:
		omit("the next value, which the source's user may not read,")
	case s != nil && (s.Increment != 1 || s.Cycles) && d.Catalog != dialect.Postgres:
		omit("the increment")
	}
	if column.OnUpdate != "" && !d.Repeats(t.upstream, column) {
		omit("ON UPDATE")
	}
	return omitted
}
