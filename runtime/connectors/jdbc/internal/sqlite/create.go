package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/sqldriver"
	"github.com/culvert/culvert/runtime/row"
)

// textDecimal declares a decimal that SQLite keeps as text, because of the word in its name. It would keep a DECIMAL
// as a float.
const textDecimal = "DECIMAL_TEXT"

// bareDefault matches the defaults that parentheses would turn into the name of a column.
var bareDefault = regexp.MustCompile(`^(\w+|"([^"]|"")*")$`)

func (c *conn) Create(ctx context.Context, name dialect.Name, table *row.Table, _ map[string]string) error {
	var parts, afterwards []string
	for _, column := range table.Columns {
		parts = append(parts, syntax.Quote(column.Name)+" "+declare(table, column))
	}
	if len(table.PrimaryKey.Columns) > 0 {
		key := syntax.QuoteAll(table.PrimaryKey.Columns)
		if slices.ContainsFunc(table.Columns, func(column row.Column) bool {
			return column.AutoIncrement && column.Sequence != nil && counts(table, column)
		}) {
			key += " AUTOINCREMENT"
		}
		parts = append(parts, "PRIMARY KEY ("+key+")")
	}
	for i, index := range dialect.Indexes(table) {
		if index.Type == row.UniqueKey {
			parts = append(parts, "UNIQUE ("+syntax.SortedColumns(index)+")")
			continue
		}
		// The name of an index must differ from all others in the file.
		afterwards = append(afterwards, "CREATE INDEX "+syntax.Quote(fmt.Sprintf("%s_index_%d", name.Table, i+1))+
			" ON "+syntax.Quote(name.Table)+" ("+syntax.SortedColumns(index)+")")
	}
	create := "CREATE TABLE " + syntax.Table(name) + " (" + strings.Join(parts, ", ") + ")"
	_, err := c.Exec(ctx, strings.Join(append([]string{create}, afterwards...), "; "))
	return err
}

func declare(table *row.Table, column row.Column) string {
	sql := declaredType(table, column)
	if syntax.Repeats(table, column) && column.Default != nil {
		if bareDefault.MatchString(*column.Default) {
			sql += " DEFAULT " + *column.Default
		} else {
			sql += " DEFAULT (" + *column.Default + ")"
		}
	}
	if column.NotNull {
		sql += " NOT NULL"
	}
	return sql
}

// counts holds for a key that is the rowid under another name.
func counts(table *row.Table, column row.Column) bool {
	return strings.EqualFold(declaredType(table, column), "INTEGER") &&
		slices.Equal(table.PrimaryKey.Columns, []string{column.Name})
}

func declaredType(table *row.Table, column row.Column) string {
	if syntax.Repeats(table, column) {
		return column.Declared
	}
	return typeName(column.Type)
}

func typeName(t row.Type) string {
	switch t.ID {
	case row.TinyInt, row.SmallInt, row.Int, row.BigInt:
		return "INTEGER"
	case row.Float, row.Double:
		return "REAL"
	case row.Decimal:
		if t.Precision == 0 {
			return textDecimal
		}
		if t.Precision > sqldriver.FloatDigits {
			return fmt.Sprintf("%s(%d,%d)", textDecimal, t.Precision, t.Scale)
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case row.Bytes, row.BinaryVector:
		return "BLOB"
	case row.Boolean, row.Date, row.Time, row.Timestamp:
		return strings.ToUpper(t.ID.String())
	case row.TimestampTZ:
		return "TIMESTAMPTZ"
	default:
		return "TEXT"
	}
}
