package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

const yes = "t"

// enumMark divides the declaration of an enum column into the type's name and the labels that it is made from.
const enumMark = " AS ENUM "

// commentOf does without the server's functions for that, which are planned anew in every query.
const commentOf = "(SELECT description FROM pg_description WHERE classoid = 'pg_class'::regclass AND objoid = "

const relationQuery = `SELECT c.oid, ` + commentOf + `c.oid AND objsubid = 0),
	greatest(c.reltuples, CASE WHEN c.reltuples <= 0 THEN pg_relation_size(c.oid) / 100 END)::int8,
	c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity,
	c.relkind IN ('r', 'p', 'm') AND current_setting('server_version_num')::int >= 140000,
	c.relkind, c.relhassubclass AND c.relkind = 'r', c.relhasindex, c.relhastriggers OR c.relchecks > 0,
	c.relrowsecurity
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relname = $2 AND c.relkind IN ('r', 'p', 'm', 'v', 'f')`

// typeFacts selects what [typed] reads, for the type b.oid with the modifier b.mod.
const typeFacts = `b.oid,
	CASE WHEN b.oid IN ('money'::regtype, 'money[]'::regtype) THEN ` + moneyScale + ` ELSE b.mod END,
	format_type(b.oid, b.mod),
	(SELECT quote_ident(e.typname) || CASE WHEN e.oid = b.oid THEN '' ELSE '[]' END || '` + enumMark + `(' ||
		(SELECT coalesce(string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder), '')
		FROM pg_enum WHERE enumtypid = e.oid) || ')'
	FROM pg_type t JOIN pg_type e ON e.oid = coalesce(nullif(t.typelem, 0), t.oid)
	WHERE t.oid = b.oid AND e.typtype = 'e')`

const columnQuery = `SELECT ` + typeFacts + `, a.attname, a.atttypid, a.attnotnull, a.attndims,
	a.attidentity, a.attgenerated, pg_get_expr(d.adbin, d.adrelid), ` + commentOf + `a.attrelid AND objsubid = a.attnum),
	EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND deptype = 'n'
		-- A default depends on its column's domain even where it does not name it.
		AND (refobjid <> a.atttypid OR strpos(pg_get_expr(d.adbin, d.adrelid), format_type(a.atttypid, NULL)) > 0)),
	(SELECT quote_ident(collname) FROM pg_collation WHERE oid = a.attcollation AND collname <> 'default'),
	(SELECT collnamespace = 'pg_catalog'::regnamespace FROM pg_collation WHERE oid = a.attcollation)
FROM pg_attribute a
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
CROSS JOIN LATERAL (
	WITH RECURSIVE chain (oid, mod, depth) AS (
		SELECT a.atttypid, a.atttypmod, 0
		UNION ALL
		SELECT typbasetype, typtypmod, depth + 1 FROM chain JOIN pg_type t ON t.oid = chain.oid AND typtype = 'd'
	) SELECT oid, mod FROM chain ORDER BY depth DESC LIMIT 1
) b
WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

const indexQuery = `SELECT c.relname, a.attname, i.indoption[k] & 1 = 1, i.indisprimary, i.indisunique,
	a.attname IS NULL OR i.indpred IS NOT NULL OR NOT i.indisvalid OR NOT i.indimmediate OR i.indisexclusion
		OR c.relam <> (SELECT oid FROM pg_am WHERE amname = 'btree')
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]
WHERE i.indrelid = $1 ORDER BY c.relname, k`

const omittedQuery = `SELECT CASE contype WHEN 'f' THEN 'foreign key ' ELSE 'check ' END || conname
FROM pg_constraint WHERE conrelid = $1 AND contype IN ('f', 'c')
UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal ORDER BY 1`

// lookUp is Texts for a query of the catalog that runs again and again. Planning one takes longer than running it, so
// it is prepared once for each connection.
func (c *conn) lookUp(ctx context.Context, sql string, arguments ...string) ([][]string, error) {
	name, prepared := c.statements[sql]
	if !prepared {
		name = fmt.Sprint("culvert_", len(c.statements))
		if _, err := c.pg.Prepare(ctx, name, sql, nil); err != nil {
			return nil, err
		}
		c.statements[sql] = name
	}
	values := make([][]byte, len(arguments))
	for i, argument := range arguments {
		values[i] = []byte(argument)
	}
	return readTexts(c.pg.ExecPrepared(ctx, name, values, nil, nil))
}

func (c *conn) DefaultSchema(ctx context.Context) (string, error) {
	rows, err := c.Texts(ctx, `SELECT coalesce(current_schema(),
		nullif(trim(both '" ' from split_part(current_setting('search_path'), ',', 1)), '$user'), 'public')`)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

func (c *conn) Describe(ctx context.Context, name dialect.Name) (*dialect.Relation, error) {
	found, err := c.lookUp(ctx, relationQuery, name.Schema, name.Table)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, dialect.ErrNoTable
	}
	facts := found[0]
	id := facts[0]
	kind := facts[5]
	inherited, indexed, ruled, secured := facts[6] == yes, facts[7] == yes, facts[8] == yes, facts[9] == yes
	relation := &dialect.Relation{Comment: facts[1], Rows: dialect.Number(facts[2]), Bulk: facts[3] == yes}
	if facts[4] == yes {
		relation.Address = &dialect.Column{Column: row.Column{Name: "ctid"}}
	}
	omissions := map[string]string{"p": "partitioning", "v": "the view's query", "m": "the view's query"}
	if what := omissions[kind]; what != "" {
		relation.Omitted = append(relation.Omitted, what)
	}
	if secured {
		relation.Omitted = append(relation.Omitted, "row security")
	}

	columns, err := c.lookUp(ctx, columnQuery, id)
	if err != nil {
		return nil, err
	}
	for _, facts := range columns {
		addColumn(relation, facts)
	}
	if err := c.addSequences(ctx, name, relation); err != nil {
		return nil, err
	}
	if indexed {
		if err := c.addIndexes(ctx, relation, id, inherited); err != nil {
			return nil, err
		}
	}
	if ruled {
		omitted, err := c.lookUp(ctx, omittedQuery, id)
		if err != nil {
			return nil, err
		}
		for _, r := range omitted {
			relation.Omitted = append(relation.Omitted, r[0])
		}
	}
	return relation, nil
}

func (c *conn) addIndexes(ctx context.Context, relation *dialect.Relation, id string, inherited bool) error {
	rows, err := c.lookUp(ctx, indexQuery, id)
	parts := make([]dialect.IndexPart, len(rows))
	for i, r := range rows {
		// The keys of a table do not hold across the tables that inherit from it, whose rows it shows.
		parts[i] = dialect.IndexPart{
			Index: r[0], Column: row.SortedColumn{Name: r[1], Descending: r[2] == yes},
			Primary: r[3] == yes && !inherited, Unique: r[4] == yes, Special: r[5] == yes || inherited,
		}
	}
	relation.AddIndexes(parts)
	return err
}

// addColumn reads a row of columnQuery.
func addColumn(relation *dialect.Relation, facts []string) {
	column := typed(facts)
	column.Name, column.Code, column.NotNull = facts[4], uint32(dialect.Number(facts[5])), facts[6] == yes
	column.Comment, column.Computed = facts[11], facts[9] != ""
	dimensions, identity, expression, dependent := int(dialect.Number(facts[7])), facts[8], facts[10], facts[12] == yes
	collation, builtinCollation := facts[13], facts[14] == yes
	omit := func(what string) { relation.Omitted = append(relation.Omitted, what+" of column "+column.Name) }

	if dimensions > 1 && column.Type.ID == row.Array {
		column.Type = row.Type{ID: row.String}
		column.Declared += strings.Repeat("[]", dimensions-1)
	}
	if column.Code != column.BaseCode {
		omit("the domain")
	}
	if collation != "" && builtinCollation {
		column.Declared += " COLLATE " + collation
	} else if collation != "" {
		omit("the collation")
	}
	if identity == "a" {
		omit("GENERATED ALWAYS")
	}
	serial := strings.HasPrefix(expression, "nextval(") && column.Type.ID.IsInteger()
	column.AutoIncrement = serial || identity != ""
	if label, _, cast := strings.Cut(expression, "'::"); cast && facts[3] != "" && isLiteral(label+"'") {
		expression, dependent = label+"'", false
	}
	switch {
	case column.Computed:
		omit("the expression")
	case dependent && !serial:
		omit("the default")
	case expression != "":
		column.Default = &expression
	}
	relation.Columns = append(relation.Columns, column)
}

func isLiteral(sql string) bool { return strings.HasPrefix(sql, "'") && strings.Count(sql, "'")%2 == 0 }

// typed reads the columns of typeFacts.
func typed(facts []string) dialect.Column {
	column := columnOf(uint32(dialect.Number(facts[0])), int32(dialect.Number(facts[1])))
	if column.Declared = facts[2]; facts[3] != "" {
		column.Declared = facts[3]
	}
	return column
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) (*dialect.Relation, error) {
	description, err := c.pg.Prepare(ctx, "", sql, nil)
	if err != nil {
		return nil, explainRowSecurity(err)
	}
	var codes, modifiers []string
	for _, field := range description.Fields {
		codes = append(codes, fmt.Sprint(field.DataTypeOID))
		modifiers = append(modifiers, fmt.Sprint(field.TypeModifier))
	}
	rows, err := c.Texts(ctx, `SELECT `+typeFacts+
		` FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY AS b (oid, mod, place) ORDER BY place`,
		dialect.Text("{"+strings.Join(codes, ",")+"}"), dialect.Text("{"+strings.Join(modifiers, ",")+"}"))
	relation := &dialect.Relation{}
	for i, facts := range rows {
		column := typed(facts)
		column.Name = description.Fields[i].Name
		relation.Columns = append(relation.Columns, column)
	}
	return relation, err
}

func (c *conn) Obstacle(ctx context.Context, marker dialect.Name, _ string, _ []string) (string, error) {
	rows, err := c.Texts(ctx, `SELECT CASE WHEN c.oid IS NULL THEN has_schema_privilege(n.oid, 'CREATE')
			ELSE has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT')
				AND has_table_privilege(c.oid, 'UPDATE') END
		FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2 WHERE n.nspname = $1`,
		dialect.Text(marker.Schema), dialect.Text(marker.Table))
	if err != nil || len(rows) == 0 || rows[0][0] == yes {
		return "", err
	}
	return "the user may not create or update the marker table " + marker.String(), nil
}
