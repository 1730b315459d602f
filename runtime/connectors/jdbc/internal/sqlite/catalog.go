package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

const (
	tableQuery  = "SELECT type, wr, strict FROM pragma_table_list(?1) WHERE schema = 'main'"
	columnQuery = `SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?1) WHERE hidden <> 1`
	indexQuery  = `SELECT l.name, x.name, x."desc", l.origin, l."unique",
		l.partial OR x.name IS NULL OR x.coll <> 'BINARY'
		FROM pragma_index_list(?1) l, pragma_index_xinfo(l.name) x WHERE x.key ORDER BY l.name, x.seqno`
	omittedQuery = `SELECT DISTINCT 'foreign key to ' || "table" FROM pragma_foreign_key_list(?1)
		UNION ALL SELECT 'trigger ' || name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE`
)

// sampledRows is the number of rows that decide the type of a column which declares none.
const sampledRows = 1000

// untyped declares a column that keeps values as they are. ANY does that only in a STRICT table.
const untyped = "/* any type */"

// The affinities that change a value.
const (
	// codeNumeric stores text that looks like a number as that number.
	codeNumeric = iota + 1
	// codeReal does the same, and stores every number as a float.
	codeReal
	// codeText stores a number as text.
	codeText
)

func (c *conn) DefaultSchema(context.Context) (string, error) { return Schema, nil }

func (c *conn) Describe(ctx context.Context, name dialect.Name) (*dialect.Relation, error) {
	var err error
	ask := c.Inquiry(ctx, &err, dialect.Text(name.Table))
	found := ask(tableQuery)
	columns, indexes, omitted := ask(columnQuery), ask(indexQuery), ask(omittedQuery)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, dialect.ErrNoTable
	}
	relation := &dialect.Relation{}
	keyed := -1
	for i, facts := range columns {
		addColumn(relation, facts, found[0][2] == "1")
		if facts[4] == "1" {
			keyed = i
		}
	}
	parts := make([]dialect.IndexPart, len(indexes))
	for i, r := range indexes {
		parts[i] = dialect.IndexPart{
			Index: r[0], Column: row.SortedColumn{Name: r[1], Descending: r[2] == "1"},
			Primary: r[3] == "pk", Unique: r[4] == "1", Special: r[5] == "1",
		}
	}
	relation.AddIndexes(parts)
	for _, r := range omitted {
		relation.Omitted = append(relation.Omitted, r[0])
	}
	if keyed >= 0 && len(relation.PrimaryKey.Columns) == 0 {
		// A key without an index is the rowid under another name.
		column := &relation.Columns[keyed]
		column.NotNull, column.AutoIncrement, relation.PrimaryKey.Columns = true, true, []string{column.Name}
		column.ReplacesNull = true
		if column.Sequence, _, err = c.sequenceOf(ctx, name.Table); err != nil {
			return nil, err
		}
	}
	if found[0][0] == "view" {
		relation.Omitted = append(relation.Omitted, "the view's query")
	}
	if found[0][0] == "table" && found[0][1] == "0" {
		if err := c.describeAddress(ctx, name, relation); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(relation.Columns, isUntyped) {
		sampled, err := c.DescribeQuery(ctx, "SELECT * FROM "+syntax.Table(name))
		if err != nil {
			return nil, err
		}
		for i, column := range sampled.Columns {
			relation.Columns[i].Type = column.Type
		}
	}
	return relation, nil
}

func (c *conn) describeAddress(ctx context.Context, name dialect.Name, relation *dialect.Relation) error {
	for _, alias := range []string{"rowid", "_rowid_", "oid"} {
		if relation.Index(alias) < 0 {
			relation.Address = &dialect.Column{Column: row.Column{Name: alias, Type: row.Type{ID: row.BigInt}}}
			break
		}
	}
	rows, err := c.Texts(ctx, "SELECT count(*) FROM "+syntax.Table(name))
	if err == nil {
		relation.Rows = dialect.Number(rows[0][0])
	}
	return err
}

// addColumn reads a row of columnQuery.
func addColumn(relation *dialect.Relation, facts []string, strict bool) {
	column := columnOf(facts[0], facts[1])
	if isUntyped(column) {
		column.Declared = untyped
	}
	if strict && strings.EqualFold(facts[1], "ANY") {
		column.Code = 0
	}
	column.NotNull, column.Computed = facts[2] == "1", facts[5] != "0"
	column.ReplacesNull = column.NotNull // It does under ON CONFLICT REPLACE, and otherwise refuses it too.
	if facts[3] != "" {
		column.Default = &facts[3]
	}
	if column.Computed {
		relation.Omitted = append(relation.Omitted, "the expression of column "+column.Name)
	}
	relation.Columns = append(relation.Columns, column)
}

// declaration matches a type that can be repeated as it is. SQLite takes any quoted text for one.
var declaration = regexp.MustCompile(`^(\w[\w ]*?) *(?:\( *(\d{1,9}) *(?:, *(\d{1,4}) *)?\))?$`)

var namedTypes = map[string]row.TypeID{
	"BOOLEAN": row.Boolean, "BOOL": row.Boolean,
	"DECIMAL": row.Decimal, "NUMERIC": row.Decimal, textDecimal: row.Decimal,
	"DATE": row.Date, "TIME": row.Time, "DATETIME": row.Timestamp, "TIMESTAMP": row.Timestamp,
	"TIMESTAMPTZ": row.TimestampTZ, "TIMESTAMP WITH TIME ZONE": row.TimestampTZ,
}

// columnOf goes by the usual names of types, and then by SQLite's rules of affinity.
func columnOf(name, declared string) dialect.Column {
	// The plus keeps the driver from reading the text of a date in its own way.
	column := dialect.Column{Column: row.Column{Name: name}, Prefix: "+"}
	family, size, scale := strings.ToUpper(declared), int64(0), 0
	if parts := declaration.FindStringSubmatch(family); parts != nil {
		column.Declared = declared
		family, size, scale = parts[1], dialect.Number(parts[2]), int(dialect.Number(parts[3]))
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(family, word) })
	}
	switch {
	case has("INT"):
		column.Type.ID, column.Code = row.BigInt, codeNumeric
	case has("CHAR", "CLOB", "TEXT"):
		column.Type.ID, column.Code = row.String, codeText
	case has("BLOB"):
		column.Type.ID = row.Bytes
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // These are the letters that SQLite looks for.
		column.Type.ID, column.Code = row.Double, codeReal
	case family == "ANY":
		column.Code = codeNumeric // Unless the table is STRICT.
	case family == "":
	default:
		column.Type.ID, column.Code = row.String, codeNumeric
	}
	if id, named := namedTypes[family]; named {
		column.Type.ID = id
	}
	if column.Type.ID == row.Decimal && int64(scale) <= size {
		column.Type = row.DecimalOf(int(size), scale)
	}
	return column
}

func isUntyped(column dialect.Column) bool { return column.Type.ID == row.Null }

func (c *conn) DescribeQuery(ctx context.Context, sql string) (*dialect.Relation, error) {
	result, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	types := result.Rows.(driver.RowsColumnTypeDatabaseTypeName)
	relation := &dialect.Relation{}
	for i, name := range types.Columns() {
		relation.Columns = append(relation.Columns, columnOf(name, types.ColumnTypeDatabaseTypeName(i)))
	}
	if !slices.ContainsFunc(relation.Columns, isUntyped) {
		return relation, nil
	}
	sampled := make([]row.TypeID, len(relation.Columns))
	for range sampledRows {
		if err := result.Rows.Next(result.Values); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for i, value := range result.Values {
			sampled[i] = max(sampled[i], typeOf(value)) // Each of these types holds the values of those before it.
		}
	}
	for i, id := range sampled {
		if id == row.Null {
			id = row.String
		}
		if isUntyped(relation.Columns[i]) {
			relation.Columns[i].Type.ID = id
		}
	}
	return relation, nil
}

func typeOf(value driver.Value) row.TypeID {
	switch value.(type) {
	case nil:
		return row.Null
	case int64:
		return row.BigInt
	case float64:
		return row.Double
	case []byte:
		return row.Bytes
	default:
		return row.String
	}
}
