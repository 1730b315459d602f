package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// Naming the schema and the table by equality lets the server open that one table only.
const (
	ofTable    = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	tableQuery = "SELECT TABLE_TYPE, TABLE_ROWS, TABLE_COMMENT, CREATE_OPTIONS FROM information_schema.TABLES" + ofTable

	columnQuery = `SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION,
		coalesce(NUMERIC_SCALE, DATETIME_PRECISION), COLLATION_NAME, COLUMN_DEFAULT IS NOT NULL, COLUMN_DEFAULT, EXTRA,
		COLUMN_COMMENT, GENERATION_EXPRESSION FROM information_schema.COLUMNS` + ofTable + " ORDER BY ORDINAL_POSITION"

	indexQuery = `SELECT INDEX_NAME, COLUMN_NAME, COLLATION, NON_UNIQUE,
		SUB_PART IS NOT NULL OR COLUMN_NAME IS NULL OR INDEX_TYPE IN ('FULLTEXT', 'SPATIAL')
		FROM information_schema.STATISTICS` + ofTable + " ORDER BY INDEX_NAME, SEQ_IN_INDEX"

	omittedQuery = `SELECT concat(lower(CONSTRAINT_TYPE), ' ', CONSTRAINT_NAME)
		FROM information_schema.TABLE_CONSTRAINTS` + ofTable +
		" AND CONSTRAINT_TYPE IN ('FOREIGN KEY', 'CHECK') ORDER BY 1"

	triggerQuery = `SELECT concat('trigger ', TRIGGER_NAME) FROM information_schema.TRIGGERS
		WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ? ORDER BY 1`

	// MariaDB keeps a JSON column as LONGTEXT with a check that is named after it.
	jsonQuery = `SELECT CONSTRAINT_NAME FROM information_schema.CHECK_CONSTRAINTS
		WHERE CONSTRAINT_SCHEMA = ? AND TABLE_NAME = ? AND CHECK_CLAUSE LIKE 'json_valid(%)'`
)

const collateMark = " COLLATE "

// Codes of columns whose values need more than their type says.
const (
	codeBit = iota + 1
	codeTinyBoolean
)

func (c *conn) DefaultSchema(context.Context) (string, error) { return c.database, nil }

func (c *conn) Describe(ctx context.Context, name dialect.Name) (*dialect.Relation, error) {
	var err error
	ask := c.Inquiry(ctx, &err, dialect.Text(name.Schema), dialect.Text(name.Table))
	found := ask(tableQuery)
	if len(found) == 0 {
		if err == nil {
			err = dialect.ErrNoTable
		}
		return nil, err
	}
	relation := &dialect.Relation{Rows: dialect.Number(found[0][1]), Comment: found[0][2]}
	if found[0][0] == "VIEW" {
		relation.Comment, relation.Omitted = "", []string{"the view's query"}
	}
	if strings.Contains(found[0][3], "partitioned") {
		relation.Omitted = append(relation.Omitted, "partitioning")
	}
	for _, facts := range ask(columnQuery) {
		c.addColumn(relation, facts)
		if column := &relation.Columns[len(relation.Columns)-1]; column.AutoIncrement && err == nil {
			err = c.addSequence(ctx, name, column, facts[9])
		}
	}
	var parts []dialect.IndexPart
	for _, r := range ask(indexQuery) {
		parts = append(parts, dialect.IndexPart{
			Index: r[0], Column: row.SortedColumn{Name: r[1], Descending: r[2] == "D"},
			Primary: r[0] == "PRIMARY", Unique: r[3] == "0", Special: r[4] == "1",
		})
	}
	relation.AddIndexes(parts)
	for _, r := range append(ask(omittedQuery), ask(triggerQuery)...) {
		relation.Omitted = append(relation.Omitted, r[0])
	}
	isLongText := func(column dialect.Column) bool { return strings.HasPrefix(column.Declared, "longtext") }
	if c.maria && slices.ContainsFunc(relation.Columns, isLongText) {
		for _, r := range ask(jsonQuery) {
			if i := relation.Index(r[0]); i >= 0 && isLongText(relation.Columns[i]) {
				relation.Columns[i].Declared = "json"
				relation.Omitted = slices.DeleteFunc(relation.Omitted, func(what string) bool {
					return what == "check "+r[0]
				})
			}
		}
	}
	if err == nil {
		err = c.restore(ctx, name, relation)
	}
	return relation, err
}

// addColumn reads a row of columnQuery.
func (c *conn) addColumn(relation *dialect.Relation, facts []string) {
	family, declared, extra := facts[1], facts[2], strings.ToLower(facts[10])
	precision, scale := int(dialect.Number(facts[5])), int(dialect.Number(facts[6]))
	column := columnOf(family, strings.Contains(declared, " unsigned"), precision, scale)
	switch {
	case declared == "tinyint(1)" && c.narrow:
		column.Type.ID, column.Code = row.Boolean, codeTinyBoolean
	case declared == "bit(1)":
		column.Type.ID = row.Boolean
	case family == "char" || family == "varchar":
		column.Length, column.Padded = dialect.Number(facts[4]), family == "char"
	}
	column.Name, column.Declared, column.NotNull, column.Comment = facts[0], declared, facts[3] == "NO", facts[11]
	if collation := facts[7]; collation != "" {
		column.Declared += collateMark + collation
	}
	column.AutoIncrement, column.Computed = strings.Contains(extra, "auto_increment"), facts[12] != ""
	// For a null, either server takes the next number, and some take the present time.
	column.ReplacesNull = column.AutoIncrement || column.NotNull && family == "timestamp"
	if update := onUpdate.FindStringSubmatch(extra); update != nil {
		column.OnUpdate = update[1]
	}
	switch listed := facts[9]; {
	case column.Computed:
		relation.Omitted = append(relation.Omitted, "the expression of column "+column.Name)
	case facts[8] != "1" || c.maria && listed == "NULL":
	case c.maria && sequenceCall.MatchString(listed) && column.Type.ID.IsNumeric():
		column.AutoIncrement = true
	case c.maria && strings.Contains(quotedText.ReplaceAllString(listed, ""), "nextval("):
		relation.Omitted = append(relation.Omitted, "the default of column "+column.Name)
	default:
		column.Default = new(c.defaultClause(column.Column, listed, extra))
	}
	relation.Columns = append(relation.Columns, column)
}

var families = map[string]row.TypeID{
	"tinyint": row.TinyInt, "smallint": row.SmallInt, "mediumint": row.Int, "int": row.Int, "bigint": row.BigInt,
	"year": row.Int, "float": row.Float, "double": row.Double, "decimal": row.Decimal,
	"date": row.Date, "time": row.Time, "datetime": row.Timestamp, "timestamp": row.TimestampTZ,
	"char": row.String, "varchar": row.String, "tinytext": row.String, "text": row.String, "mediumtext": row.String,
	"longtext": row.String, "enum": row.String, "set": row.String, "json": row.String, "null": row.String,
	"uuid": row.String, "inet4": row.String, "inet6": row.String,
}

// columnOf reads any other family, such as blobs and geometries, as bytes.
func columnOf(family string, unsigned bool, precision, scale int) dialect.Column {
	id, known := families[family]
	if !known {
		id = row.Bytes
	}
	column := dialect.Column{Column: row.Column{Type: row.Type{ID: id}}}
	switch {
	case family == "bit":
		column.Code = codeBit
	case id == row.Decimal:
		column.Type, column.Scale = row.DecimalOf(precision, scale), &scale
	case unsigned && id == row.BigInt:
		column.Type = row.DecimalOf(20, 0)
	case unsigned && id.IsInteger() && family != "mediumint" && family != "year":
		column.Type.ID++
	case id == row.Time || id == row.Timestamp || id == row.TimestampTZ:
		column.Scale = &scale
	}
	if t := column.Type; t.ID == row.Decimal {
		// Compared with text, a decimal would go through a float.
		column.CastTo = fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	}
	// An enum sorts by its place in the list but compares as text, and long values sort by their first bytes alone.
	short := []string{"char", "varchar", "binary", "varbinary", "uuid"}
	column.Unordered = family == "year" || id == row.Float ||
		(id == row.String || id == row.Bytes) && !slices.Contains(short, family)
	return column
}

// resultTypes is what the driver tells of the columns of a result.
type resultTypes interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypePrecisionScale
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) (*dialect.Relation, error) {
	result, err := c.Query(ctx, "SELECT * FROM (\n"+sql+"\n) AS tmp LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer result.Close()
	types := result.Rows.(resultTypes)
	relation := &dialect.Relation{}
	for i, name := range types.Columns() {
		family, unsigned := strings.CutPrefix(strings.ToLower(types.ColumnTypeDatabaseTypeName(i)), "unsigned ")
		precision, scale, _ := types.ColumnTypePrecisionScale(i)
		column := columnOf(family, unsigned, int(precision), int(scale))
		if column.Name = name; family == "json" {
			column.Declared = family
		}
		relation.Columns = append(relation.Columns, column)
	}
	return relation, nil
}

func (c *conn) Obstacle(ctx context.Context, marker dialect.Name, create string, tables []string) (string, error) {
	rows, err := c.Texts(ctx, `SELECT t.TABLE_NAME, t.ENGINE FROM information_schema.TABLES t
		JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE WHERE t.TABLE_SCHEMA = ? AND e.TRANSACTIONS = 'NO'`,
		dialect.Text(marker.Schema))
	if err != nil {
		return "", err
	}
	for _, r := range rows {
		if r[0] == marker.Table || slices.Contains(tables, r[0]) {
			return fmt.Sprintf("table %s.%s uses the %s engine, which has no transactions",
				marker.Schema, r[0], r[1]), nil
		}
	}
	// The server checks the user's rights when it prepares a statement.
	table := syntax.Table(marker)
	err = c.Try(ctx, "INSERT INTO "+table+" (epoch) VALUES (0) ON DUPLICATE KEY UPDATE epoch = epoch")
	if errorNumber(err) == errNoTable {
		err = c.Try(ctx, create)
	}
	if isDenial(err) {
		return "the user may not create or update the marker table " + marker.String(), nil
	}
	return "", err
}
