package sqlite

import (
	"context"
	"math"
	"math/big"
	"regexp"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// keywords matches AUTOINCREMENT, and the comments and quotes in which it would be no keyword.
var keywords = regexp.MustCompile(`(?is)--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\[[^\]]*\]|` + "`[^`]*`" + `|\b(AUTOINCREMENT)\b`)

// sequenceOf returns nil unless a table's key is declared AUTOINCREMENT. Any other rowid just follows the greatest.
// The table's name is returned as the file spells it.
func (c *conn) sequenceOf(ctx context.Context, table string) (_ *row.Sequence, spelt string, err error) {
	rows, err := c.Texts(ctx, "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE",
		dialect.Text(table))
	if err != nil || len(rows) == 0 {
		return nil, "", err
	}
	spelt = rows[0][0]
	if !slices.ContainsFunc(keywords.FindAllStringSubmatch(rows[0][1], -1), func(m []string) bool { return m[1] != "" }) {
		return nil, spelt, nil
	}
	if rows, err = c.Texts(ctx, "SELECT max(seq) FROM sqlite_sequence WHERE name = ?", dialect.Text(spelt)); err != nil {
		return nil, "", err
	}
	next := big.NewInt(dialect.Number(rows[0][0]))
	return &row.Sequence{Next: next.Add(next, big.NewInt(1)), Start: 1, Increment: 1, Min: 1, Max: math.MaxInt64},
		spelt, nil
}

// Advance need not look at the rows, which the counter has followed by itself.
func (c *conn) Advance(ctx context.Context, name dialect.Name, _ string, from *row.Sequence) error {
	wanted := dialect.RisingNext(from)
	if wanted == nil {
		return nil
	}
	s, table, err := c.sequenceOf(ctx, name.Table)
	if err != nil || s == nil || s.Next.Cmp(wanted) >= 0 {
		return err
	}
	last := new(big.Int).Sub(wanted, big.NewInt(1))
	if !last.IsInt64() {
		return dialect.Errorf(dialect.Refusal, "the source's next value, %s, is beyond SQLite's integers", wanted)
	}
	_, err = c.Exec(ctx, `INSERT INTO sqlite_sequence SELECT ?1, 0
		WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = ?1)`, dialect.Text(table))
	if err == nil {
		_, err = c.Exec(ctx, "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?",
			dialect.Int(last.Int64()), dialect.Text(table))
	}
	return err
}
