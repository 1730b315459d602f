package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const definitionQuery = `SELECT concat_ws('; ',
	(SELECT string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod), attcollation, attnotnull, attidentity,
			attgenerated, pg_get_expr(adbin, adrelid)), ', ' ORDER BY attnum)
		FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	(SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY conname) FROM pg_constraint
		WHERE conrelid = c.oid AND contype <> 'f'),
	(SELECT string_agg(pg_get_indexdef(indexrelid), ', ' ORDER BY indexrelid) FROM pg_index WHERE indrelid = c.oid),
	` + hasTriggers + `)
FROM pg_class c WHERE oid = $1::regclass`

const hasTriggers = "EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)"

// A staging table would otherwise get the schema's default privileges, which the table may have been stripped of.
const concealQuery = `SELECT DISTINCT format('REVOKE ALL ON TABLE %s FROM %s', c.oid::regclass, ` + grantee + `)
FROM pg_class c, aclexplode(relacl) WHERE c.oid = $1::regclass AND grantee <> relowner`

const grantee = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"

// A copy's identity columns start anew, where a table that is emptied counts on.
const continueIdentitiesQuery = `SELECT setval(pg_get_serial_sequence($2, attname), last)
FROM pg_attribute, pg_sequence_last_value(pg_get_serial_sequence($1::text, attname)::regclass) last
WHERE attrelid = $1::text::regclass AND attidentity <> '' AND NOT attisdropped AND last IS NOT NULL`

const foreignKeysQuery = `SELECT cn.nspname, c.relname, pn.nspname, p.relname FROM pg_constraint k
JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace WHERE k.contype = 'f'`

func regclass(name dialect.Name) dialect.Value { return dialect.Text(syntax.Table(name)) }

// execGenerated runs the statements that a query returns.
func (c *conn) execGenerated(ctx context.Context, sql string, arguments ...dialect.Value) error {
	statements, err := dialect.FirstColumn(ctx, c, sql, arguments...)
	if err != nil {
		return err
	}
	return dialect.ExecAll(ctx, c, statements...)
}

// holds returns the value of a condition on the row c of pg_class.
func (c *conn) holds(ctx context.Context, name dialect.Name, condition string) (bool, error) {
	rows, err := c.lookUp(ctx, "SELECT "+condition+" FROM pg_class c WHERE oid = $1::regclass", syntax.Table(name))
	return err == nil && rows[0][0] == yes, err
}

func (c *conn) Definition(ctx context.Context, name dialect.Name) (string, error) {
	rows, err := c.lookUp(ctx, definitionQuery, syntax.Table(name))
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

func (c *conn) MayHaveTriggers(ctx context.Context, name dialect.Name) (bool, error) {
	found, err := c.lookUp(ctx, family+"SELECT 1 FROM pg_class c JOIN family USING (oid) "+
		"WHERE relhasrules AND relkind <> 'v' OR "+hasTriggers, syntax.Table(name))
	return len(found) > 0, err
}

func (c *conn) Stage(ctx context.Context, refresh dialect.Refresh) (err error) {
	if refresh.Recreated != nil {
		err = c.Create(ctx, refresh.Staging, refresh.Recreated, refresh.Options)
	} else {
		err = c.stageLike(ctx, refresh)
	}
	if err != nil {
		return err
	}
	return c.execGenerated(ctx, concealQuery, regclass(refresh.Staging))
}

func (c *conn) stageLike(ctx context.Context, refresh dialect.Refresh) error {
	triggered, err := c.holds(ctx, refresh.Name, hasTriggers)
	if err != nil {
		return err
	}
	staging := syntax.Table(refresh.Staging)
	create := "CREATE TABLE " + staging + " (LIKE " + syntax.Table(refresh.Name) + " INCLUDING ALL"
	if !triggered {
		if _, err = c.Exec(ctx, create+")"); err == nil {
			_, err = c.Exec(ctx, continueIdentitiesQuery, regclass(refresh.Name), regclass(refresh.Staging))
		}
		return err
	}
	// A trigger may fill or mend what the job does not load, so only the table itself can judge that.
	relation, err := c.Describe(ctx, refresh.Name)
	if err != nil {
		return err
	}
	statements := []string{create + " EXCLUDING CONSTRAINTS EXCLUDING GENERATED)"}
	for _, column := range relation.Columns {
		if !slices.Contains(refresh.Columns, column.Name) {
			statements = append(statements, "ALTER TABLE "+staging+" DROP COLUMN "+syntax.Quote(column.Name))
		}
	}
	return dialect.ExecAll(ctx, c, statements...)
}

func (c *conn) Rehearse(ctx context.Context, refresh dialect.Refresh) error {
	publications, err := dialect.FirstColumn(ctx, c, `SELECT pubname FROM pg_publication JOIN pg_publication_tables
		USING (pubname) WHERE pubinsert AND schemaname = $1 AND tablename = $2`,
		dialect.Text(refresh.Staging.Schema), dialect.Text(refresh.Staging.Table))
	if err != nil {
		return err
	}
	if len(publications) > 0 {
		return dialect.Errorf(dialect.Refusal,
			"the publication %s takes every new table, and its subscribers would stop at the staging table",
			strings.Join(publications, ", "))
	}
	if refresh.Recreated == nil {
		return c.checkRewriteRights(ctx, refresh.Name)
	}
	if err := c.Begin(ctx, false); err != nil {
		return err
	}
	err = c.swap(ctx, []dialect.Refresh{refresh}, unchecked)
	if _, undone := c.Exec(ctx, "ROLLBACK"); undone != nil {
		return fmt.Errorf("roll the rehearsal back: %w", undone)
	}
	return err
}

func (c *conn) Stagings(ctx context.Context, schema, prefix string) ([]string, error) {
	return dialect.FirstColumn(ctx, c, `SELECT tablename FROM pg_tables
		WHERE schemaname = $1 AND starts_with(tablename, $2)`, dialect.Text(schema), dialect.Text(prefix))
}

// ForeignKeys gives only their tables, which is all that this dialect needs of them.
func (c *conn) ForeignKeys(ctx context.Context) ([]dialect.ForeignKey, error) {
	rows, err := c.Texts(ctx, foreignKeysQuery)
	keys := make([]dialect.ForeignKey, len(rows))
	for i, r := range rows {
		keys[i].Child, keys[i].Parent = dialect.Name{Schema: r[0], Table: r[1]}, dialect.Name{Schema: r[2], Table: r[3]}
	}
	return keys, err
}
