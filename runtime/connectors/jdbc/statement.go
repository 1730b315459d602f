package jdbc

import (
	"context"
	"fmt"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// statement builds a SELECT from a selection.
type statement struct {
	*selection
	conditions []string
	arguments  []dialect.Value
}

// within starts a statement for the rows whose key is above after and at most upTo. Either may be nil.
func (s *selection) within(after, upTo []dialect.Value) *statement {
	q := &statement{selection: s}
	q.compare(">=", s.lower)
	q.compare("<=", s.upper)
	q.compare(">", after)
	q.compare("<=", upTo)
	return q
}

func (q *statement) bind(value dialect.Value, castTo string) string {
	q.arguments = append(q.arguments, value)
	placeholder := q.database.dialect.Placeholder(len(q.arguments))
	if castTo != "" {
		return "CAST(" + placeholder + " AS " + castTo + ")"
	}
	return placeholder
}

// compare adds a condition on as many columns of the key as there are values. The database does all the comparing, so
// that its collation decides.
func (q *statement) compare(operator string, values []dialect.Value) {
	if len(values) == 0 {
		return
	}
	d, columns := q.database.dialect, q.keyColumns()[:len(values)]
	if d.RowComparison || len(values) == 1 {
		placeholders := make([]string, len(values))
		for i, value := range values {
			placeholders[i] = q.bind(value, columns[i].CastTo) + q.collate(i)
		}
		names := d.QuoteAll(q.keyNames()[:len(values)])
		q.where("(" + names + ") " + operator + " (" + strings.Join(placeholders, ", ") + ")")
		return
	}
	term := func(i int, operator string) string {
		return d.Quote(columns[i].Name) + " " + operator + " " + q.bind(values[i], columns[i].CastTo)
	}
	condition, last := "", len(values)-1
	for i := range last {
		condition += "(" + term(i, operator[:1]) + " OR " + term(i, "=") + " AND "
	}
	q.where(condition + term(last, operator) + strings.Repeat(")", last))
}

// collate follows a column of the key, or a value that is compared with it.
func (q *statement) collate(i int) string {
	if q.collations == nil {
		return ""
	}
	return " COLLATE " + q.database.dialect.Quote(q.collations[i])
}

func (q *statement) where(condition string) { q.conditions = append(q.conditions, condition) }

// whereKey adds a test such as IS NULL on the first column of the key.
func (q *statement) whereKey(test string) {
	q.where(q.database.dialect.Quote(q.columns[q.key[0]].Name) + " " + test)
}

func (q *statement) selecting(list string) string {
	sql := "SELECT " + list + " FROM " + q.from
	if len(q.conditions) > 0 {
		sql += " WHERE " + strings.Join(q.conditions, " AND ")
	}
	return sql
}

func (q *statement) selectingColumns(columns []dialect.Column) string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = column.Prefix + q.database.dialect.Quote(column.Name)
	}
	return q.selecting(strings.Join(list, ", "))
}

// ordered selects at most limit rows in the order of the key.
func (q *statement) ordered(columns []dialect.Column, limit int) string {
	order := q.keyNames()
	for i, name := range order {
		order[i] = q.database.dialect.Quote(name) + q.collate(i)
	}
	return fmt.Sprintf("%s ORDER BY %s LIMIT %d", q.selectingColumns(columns), strings.Join(order, ", "), limit)
}

// selectSpan starts the query for the rows that lie ahead of a position. With a limit they come in key order.
func (s *selection) selectSpan(ctx context.Context, conn dialect.Conn, span position, limit int,
) (dialect.Cursor, error) {
	q := s.within(span.After, span.UpTo)
	if span.Nulls {
		q.whereKey("IS NULL")
	}
	if span.Method == byPage {
		pager, address := conn.(dialect.Pager), s.database.dialect.Quote(s.address)
		if q.where(address + " >= " + q.bind(pager.PageStart(span.Page), "")); !span.Last {
			q.where(address + " < " + q.bind(pager.PageStart(span.EndPage), ""))
		}
	}
	sql := s.verbatim
	if limit > 0 {
		sql = q.ordered(s.columns, limit)
	} else if sql == "" {
		sql = q.selectingColumns(s.columns)
	}
	return conn.Select(ctx, sql, q.arguments, s.columns)
}
