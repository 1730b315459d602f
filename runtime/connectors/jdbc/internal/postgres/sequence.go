package postgres

import (
	"context"
	"fmt"
	"math/big"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// sequenceQuery finds the sequence that a column's default draws from, or else that of its identity.
const sequenceQuery = `SELECT s.seqrelid::regclass, s.seqstart, s.seqincrement, s.seqmin, s.seqmax, s.seqcycle,
	has_sequence_privilege(s.seqrelid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE'),
	CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(s.seqrelid) END
FROM pg_attribute a
JOIN pg_sequence s ON s.seqrelid = CASE WHEN a.attidentity = '' THEN (
	SELECT min(p.refobjid::int8)::oid FROM pg_attrdef d
	JOIN pg_depend p ON p.classid = 'pg_attrdef'::regclass AND p.objid = d.oid AND p.refclassid = 'pg_class'::regclass
	WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum AND p.refobjid <> a.attrelid
) ELSE pg_get_serial_sequence(a.attrelid::regclass::text, a.attname)::regclass::oid END
JOIN pg_class c ON c.oid = s.seqrelid
WHERE a.attrelid = to_regclass($1) AND a.attname = $2`

// sequence is one of the server's.
type sequence struct {
	row.Sequence
	// name is quoted.
	name string
}

// sequenceOf returns nil for a column that has none. Next is nil if the user may not read it.
func (c *conn) sequenceOf(ctx context.Context, table dialect.Name, column string) (*sequence, error) {
	found, err := c.lookUp(ctx, sequenceQuery, syntax.Table(table), column)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	facts := found[0]
	s := &sequence{name: facts[0], Sequence: row.Sequence{
		Start: dialect.Number(facts[1]), Increment: dialect.Number(facts[2]),
		Min: dialect.Number(facts[3]), Max: dialect.Number(facts[4]), Cycles: facts[5] == yes,
	}}
	if last := facts[7]; last != "" {
		s.Next = big.NewInt(dialect.Number(last))
		s.Next.Add(s.Next, big.NewInt(s.Increment))
	} else if facts[6] == yes {
		// Only the sequence itself tells where it stands before its first use, or after a restart.
		rows, err := c.Texts(ctx, "SELECT last_value FROM "+s.name)
		if err != nil {
			return nil, err
		}
		s.Next = big.NewInt(dialect.Number(rows[0][0]))
	}
	return s, nil
}

func (c *conn) addSequences(ctx context.Context, name dialect.Name, relation *dialect.Relation) error {
	for i, column := range relation.Columns {
		if !column.AutoIncrement {
			continue
		}
		s, err := c.sequenceOf(ctx, name, column.Name)
		if err != nil {
			return err
		}
		if s != nil {
			relation.Columns[i].Sequence = &s.Sequence
		}
	}
	return nil
}

// shapeSequences makes the sequences of a new table count as the source's do.
func (c *conn) shapeSequences(ctx context.Context, name dialect.Name, table *row.Table) error {
	for _, column := range table.Columns {
		from := column.Sequence
		if from == nil || !counts(table, column) {
			continue
		}
		s, err := c.sequenceOf(ctx, name, column.Name)
		if err != nil {
			return err
		}
		most := scalar.MaxInteger(max(column.Type.ID, row.SmallInt))
		s.Increment, s.Min, s.Max = from.Increment, max(from.Min, -most-1), min(from.Max, most)
		s.Start = min(max(from.Start, s.Min), s.Max)
		alter := fmt.Sprintf("ALTER SEQUENCE %s INCREMENT %d MINVALUE %d MAXVALUE %d START %d RESTART",
			s.name, s.Increment, s.Min, s.Max, s.Start)
		if from.Cycles {
			alter += " CYCLE"
		}
		if from.Next != nil {
			alter += "; " + s.moveTo(from.Next)
		}
		if _, err := c.Exec(ctx, alter); err != nil {
			return fmt.Errorf("the sequence of column %q: %w", column.Name, err)
		}
	}
	return nil
}

func (s *sequence) holds(n *big.Int) bool {
	return n.IsInt64() && n.Int64() >= s.Min && n.Int64() <= s.Max
}

// isPast reports whether the sequence comes to a after b.
func (s *sequence) isPast(a, b *big.Int) bool {
	return int64(a.Cmp(b))*max(min(s.Increment, 1), -1) > 0
}

// moveTo returns the statement after which next is the next value. One step past the end is that of a used-up sequence.
func (s *sequence) moveTo(next *big.Int) string {
	last, used := new(big.Int).Sub(next, big.NewInt(s.Increment)), true
	if !s.holds(last) {
		last, used = next, false
	}
	return fmt.Sprintf("SELECT setval(%s, %s, %t)", dialect.Enclose(s.name, "'"), last, used)
}

func (c *conn) Advance(ctx context.Context, name dialect.Name, column string, from *row.Sequence) error {
	s, err := c.sequenceOf(ctx, name, column)
	if err != nil || s == nil {
		return err
	}
	if s.Next == nil {
		return dialect.Errorf(dialect.Refusal, "the user may not read it; run GRANT SELECT, UPDATE ON SEQUENCE %s", s.name)
	}
	next := s.Next
	if from != nil && from.Next != nil && (from.Increment > 0) == (s.Increment > 0) && s.isPast(from.Next, next) {
		next = from.Next
	}
	// The values of a sequence that cycles say nothing about where it stands.
	if !s.Cycles {
		if next, err = c.passValues(ctx, name, column, s, next); err != nil {
			return err
		}
	}
	if next.Cmp(s.Next) == 0 {
		return nil
	}
	move := s.moveTo(next)
	// Another client may have taken it further meanwhile.
	ahead := map[bool]string{true: "<=", false: ">="}[s.Increment > 0]
	guard := fmt.Sprintf(" WHERE coalesce(pg_sequence_last_value(%s)::numeric + %d %s %s, true)",
		dialect.Enclose(s.name, "'"), s.Increment, ahead, next)
	if _, err = c.Exec(ctx, move+guard); err != nil {
		return fmt.Errorf("%s: %w", move, err)
	}
	return nil
}

// passValues steps on from next until it is past every value of the column that the sequence could give.
func (c *conn) passValues(
	ctx context.Context, name dialect.Name, column string, s *sequence, next *big.Int,
) (*big.Int, error) {
	furthest := map[bool]string{true: "max", false: "min"}[s.Increment > 0]
	rows, err := c.Texts(ctx, fmt.Sprintf("SELECT %[1]s(%[2]s)::int8 FROM %[3]s WHERE %[2]s BETWEEN %[4]d AND %[5]d",
		furthest, syntax.Quote(column), syntax.Table(name), s.Min, s.Max))
	if err != nil || rows[0][0] == "" {
		return next, err
	}
	top, step := big.NewInt(dialect.Number(rows[0][0])), big.NewInt(s.Increment)
	if s.isPast(next, top) {
		return next, nil
	}
	steps := top.Quo(top.Sub(top, next), step)
	return steps.Add(next, steps.Mul(steps.Add(steps, big.NewInt(1)), step)), nil
}
