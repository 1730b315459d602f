package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"
	"regexp"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// sequenceCall matches the default of a column that draws from one of MariaDB's sequences.
var sequenceCall = regexp.MustCompile("^nextval\\(((?:`[^`]*`|\"[^\"]*\"|[\\w.])+)\\)$")

// counter returns the next value of a table's AUTO_INCREMENT column, or nil if that is not to be had.
func (c *conn) counter(ctx context.Context, name dialect.Name) (*big.Int, error) {
	if !c.maria {
		// MySQL would answer from a cache that may be a day old.
		_, err := c.Exec(ctx, "SET information_schema_stats_expiry = 0")
		if err != nil && errorNumber(err) != errUnknownVariable {
			return nil, err
		}
	}
	rows, err := c.Texts(ctx, "SELECT AUTO_INCREMENT FROM information_schema.TABLES"+ofTable,
		dialect.Text(name.Schema), dialect.Text(name.Table))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	next, _ := new(big.Int).SetString(rows[0][0], 10)
	return next, nil
}

// addSequence says how a column counts. It takes the column's default as the catalog lists it.
func (c *conn) addSequence(ctx context.Context, name dialect.Name, column *dialect.Column, listed string) (err error) {
	s := &row.Sequence{Start: 1, Increment: 1, Min: 1, Max: math.MaxInt64}
	column.Sequence = s
	call := sequenceCall.FindStringSubmatch(listed)
	if call == nil {
		s.Next, err = c.counter(ctx, name)
		return err
	}
	rows, err := c.Texts(ctx, "SELECT next_not_cached_value, start_value, increment, minimum_value, maximum_value, "+
		"cycle_option FROM "+call[1])
	if isDenial(err) {
		return nil
	}
	if err != nil {
		return err
	}
	facts := rows[0]
	*s = row.Sequence{
		Next: big.NewInt(dialect.Number(facts[0])), Start: dialect.Number(facts[1]),
		// An increment of 0 stands for the server's own.
		Increment: cmp.Or(dialect.Number(facts[2]), 1), Min: dialect.Number(facts[3]), Max: dialect.Number(facts[4]),
		Cycles: facts[5] == "1",
	}
	return nil
}

func (c *conn) Advance(ctx context.Context, name dialect.Name, column string, from *row.Sequence) error {
	rows, err := c.Texts(ctx, "SELECT COLUMN_DEFAULT FROM information_schema.COLUMNS"+ofTable+" AND COLUMN_NAME = ?",
		dialect.Text(name.Schema), dialect.Text(name.Table), dialect.Text(column))
	if err != nil || len(rows) == 0 {
		return err
	}
	if call := sequenceCall.FindStringSubmatch(rows[0][0]); call != nil {
		return c.advanceObject(ctx, call[1], name, column, from)
	}
	// The counter has followed the rows by itself.
	wanted := dialect.RisingNext(from)
	if wanted == nil {
		return nil
	}
	next, err := c.counter(ctx, name)
	if err != nil || next != nil && next.Cmp(wanted) >= 0 {
		return err
	}
	alter := "ALTER TABLE " + syntax.Table(name) + " AUTO_INCREMENT = " + wanted.String()
	// Every new user of the table waits behind it.
	return c.with(ctx, "lock_wait_timeout", "5", func() error {
		if _, err := c.Exec(ctx, alter); err != nil {
			return fmt.Errorf("%s: %w", alter, err)
		}
		return nil
	})
}

// advanceObject moves one of MariaDB's sequences, which ignores a value that it has passed.
func (c *conn) advanceObject(
	ctx context.Context, object string, name dialect.Name, column string, from *row.Sequence,
) error {
	rows, err := c.Texts(ctx, fmt.Sprintf("SELECT IF(s.increment < 0, min(t.%[1]s), max(t.%[1]s)), s.increment < 0 "+
		"FROM %[2]s s LEFT JOIN %[3]s t ON t.%[1]s BETWEEN s.minimum_value AND s.maximum_value GROUP BY s.increment",
		syntax.Quote(column), object, syntax.Table(name)))
	if err != nil {
		return err
	}
	var moves []string
	if furthest := rows[0][0]; furthest != "" {
		moves = append(moves, fmt.Sprintf("SETVAL(%s, %d)", object, dialect.Number(furthest)))
	}
	if from != nil && from.Next != nil && from.Next.IsInt64() && (from.Increment < 0) == (rows[0][1] == "1") {
		moves = append(moves, fmt.Sprintf("SETVAL(%s, %s, false)", object, from.Next))
	}
	for _, move := range moves {
		if _, err := c.Exec(ctx, "DO "+move); err != nil {
			return fmt.Errorf("%s: %w", move, err)
		}
	}
	return nil
}
