package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// copyable holds for a table that has nothing which both LIKE and [conn.swap] would leave behind. Whatever else depends
// on it keeps it from being dropped, which fails the swap.
const copyable = `relkind = 'r' AND relpersistence = 'p' AND relreplident = 'd' AND reloftype = 0 AND reltablespace = 0
	AND NOT relhasrules AND pg_has_role(relowner, 'USAGE') AND NOT ` + hasTriggers + " AND NOT " + published + `
	AND relam = (SELECT oid FROM pg_am WHERE amname = current_setting('default_table_access_method'))
	AND NOT ` + related + `
	AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype <> 'f' AND NOT convalidated)
	AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid AND obj_description(oid, 'pg_policy') IS NOT NULL)
	AND NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = c.oid)
	AND NOT EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = c.oid)
	AND NOT EXISTS (SELECT FROM pg_seclabel WHERE objoid = c.oid)
	AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisclustered OR NOT indisvalid))
	AND NOT EXISTS (SELECT FROM pg_class t WHERE t.oid = c.reltoastrelid AND t.reloptions IS NOT NULL)
	AND NOT EXISTS (SELECT FROM pg_attribute
		WHERE attrelid = c.oid AND attnum > 0 AND (attstattarget > 0 OR attoptions IS NOT NULL))`

const related = "(relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)))"

// viewsQuery lists views that read the table. One that reads another comes first, unless it was made to do so later.
const viewsQuery = `SELECT 'view ' || v.oid::regclass, format('CREATE OR REPLACE VIEW %s%s AS %s', v.oid::regclass,
	' WITH (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid))
FROM pg_class v WHERE relkind = 'v' AND oid IN (SELECT ev_class FROM pg_rewrite r JOIN pg_depend ON objid = r.oid
	WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = $1::regclass)
ORDER BY v.oid DESC`

// heirs pairs the table $1 and the sequences of its columns with their counterparts in the staging table $2.
const heirs = `WITH sequences AS (
	SELECT o.attname, pg_get_serial_sequence($1::text, o.attname)::regclass AS old,
		pg_get_serial_sequence($2::text, o.attname)::regclass AS new
	FROM pg_attribute o JOIN pg_attribute n USING (attname) WHERE o.attrelid = $1::text::regclass
		AND n.attrelid = $2::text::regclass AND o.attnum > 0 AND NOT o.attisdropped
), heirs AS (
	SELECT $1::text::regclass AS old, $2::text::regclass AS new, 'TABLE' AS kind
	UNION ALL SELECT old, new, 'SEQUENCE' FROM sequences WHERE old IS NOT NULL AND new IS NOT NULL
) `

// inheritanceQuery gives the staging table the owner, the rights and the sequences of the table. With $3 it gets its
// options and its comment too.
const inheritanceQuery = heirs + `SELECT statement FROM (
	SELECT 1 AS step, format('ALTER TABLE %s OWNER TO %s', $2::text, relowner::regrole) AS statement
		FROM pg_class WHERE oid = $1::text::regclass
	UNION ALL SELECT 2, format('REVOKE ALL ON %s %s FROM %s', kind, new, relowner::regrole)
		FROM heirs JOIN pg_class c ON c.oid = old WHERE relacl IS NOT NULL
	UNION ALL SELECT 3, format('GRANT %s ON %s %s TO %s', privilege_type, kind, new, ` + grantee + " || " + grantOption + `)
		FROM heirs JOIN pg_class c ON c.oid = old, aclexplode(relacl)
	UNION ALL SELECT 3, format('GRANT %s (%I) ON %s TO %s', privilege_type, o.attname, $2::text, ` +
	grantee + " || " + grantOption + `)
		FROM pg_attribute o JOIN sequences USING (attname), aclexplode(o.attacl) WHERE o.attrelid = $1::text::regclass
	UNION ALL SELECT 4, format('ALTER SEQUENCE %s OWNED BY %s.%I', old, $2::text, attname)
		FROM sequences WHERE old IS NOT NULL AND new IS NULL AND $3
	UNION ALL SELECT 4, format('ALTER TABLE %s %s', $2::text, change) FROM pg_class, LATERAL (VALUES
			(relrowsecurity, 'ENABLE ROW LEVEL SECURITY'), (relforcerowsecurity, 'FORCE ROW LEVEL SECURITY'),
			($3 AND reloptions IS NOT NULL, 'SET (' || array_to_string(reloptions, ', ') || ')')) changes (due, change)
		WHERE oid = $1::text::regclass AND due
	UNION ALL SELECT 4, format('COMMENT ON TABLE %s IS %L', $2::text, obj_description($1::text::regclass, 'pg_class'))
		WHERE $3
) statements ORDER BY step`

const grantOption = "CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END"

// Grants without the policies that narrow them would show rows to those who may not see them.
const policiesQuery = `SELECT 'policy ' || quote_ident(policyname), format('CREATE POLICY %I ON %I.%I AS %s FOR %s TO %s%s%s',
	policyname, schemaname, tablename, permissive, cmd,
	(SELECT string_agg(CASE role WHEN 'public' THEN 'PUBLIC' ELSE quote_ident(role) END, ', ') FROM unnest(roles) role),
	' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')
FROM pg_policies WHERE schemaname = $1 AND tablename = $2`

// namesQuery pairs each index and sequence of the staging table $2 with the name of its like in the table $1, or else
// with the one that the server would have chosen for a table called $3.
const namesQuery = heirs + `, indexes AS (
	SELECT indrelid, indexrelid, shape, row_number() OVER (PARTITION BY indrelid, shape ORDER BY indexrelid) AS twin,
		CASE WHEN indisprimary THEN 'pkey' ELSE (SELECT string_agg(attname, '_' ORDER BY attnum) FROM pg_attribute
			WHERE attrelid = indexrelid) || CASE WHEN indisunique THEN '_key' ELSE '_idx' END END AS suffix
	FROM pg_index, concat(indisprimary, indisunique, substring(pg_get_indexdef(indexrelid) FROM ' USING .*')) shape
	WHERE indrelid IN ($1::text::regclass, $2::text::regclass)
)
SELECT n.indexrelid::regclass::text, coalesce(c.relname, ($3 || '_' || n.suffix)::name) FROM indexes n
LEFT JOIN indexes o ON o.indrelid = $1::text::regclass AND (o.shape, o.twin) = (n.shape, n.twin)
LEFT JOIN pg_class c ON c.oid = o.indexrelid WHERE n.indrelid = $2::text::regclass
UNION ALL SELECT new, coalesce(c.relname, ($3 || '_' || attname || '_seq')::name) FROM (
	SELECT attname, pg_get_serial_sequence($2::text, attname)::regclass::text AS new FROM pg_attribute
	WHERE attrelid = $2::text::regclass AND attnum > 0 AND NOT attisdropped
) own LEFT JOIN (SELECT attname, old FROM sequences) s USING (attname) LEFT JOIN pg_class c ON c.oid = s.old
WHERE new IS NOT NULL`

// readerPatience is well below the server's default deadlock_timeout, so that a reader who holds a view and waits for
// its table is never the one to be ended.
const readerPatience = "300ms"

func (c *conn) Swap(ctx context.Context, replacement dialect.Replacement) error {
	return replacement.Transact(func() error { return c.swap(ctx, replacement.Refreshes, checked) })
}

// dependent is something that follows the table under its new identity once it has been made again.
type dependent struct{ name, statement string }

// succession is what must be read of a table before it is renamed.
type succession struct {
	dialect.Refresh
	dependents []dependent
	// names pairs the indexes and sequences of the staging table with their new names.
	names [][]string
}

func (c *conn) swap(ctx context.Context, refreshes []dialect.Refresh, check validation) error {
	if err := c.lockForSwap(ctx, refreshes); err != nil {
		return err
	}
	successions := make([]succession, len(refreshes))
	for i, refresh := range refreshes {
		var err error
		if successions[i], err = c.prepareSuccession(ctx, refresh); err != nil {
			return err
		}
	}
	foreignKeys, err := c.dropForeignKeys(ctx, allKeysQuery, refreshes, check)
	if err != nil {
		return err
	}
	// A view may read several of the tables, so all have their new names before any view is made again.
	for _, r := range refreshes {
		_, err := c.Exec(ctx, "ALTER TABLE "+syntax.Table(r.Name)+" RENAME TO "+syntax.Quote(r.Retired().Table)+
			"; ALTER TABLE "+syntax.Table(r.Staging)+" RENAME TO "+syntax.Quote(r.Name.Table))
		if err != nil {
			return err
		}
	}
	for _, s := range successions {
		if err := c.makeAgain(ctx, s.dependents); err != nil {
			return err
		}
	}
	for _, s := range successions {
		if err := c.retire(ctx, s); err != nil {
			return err
		}
	}
	for _, add := range foreignKeys {
		if _, err := c.Exec(ctx, add); err != nil {
			return fmt.Errorf("a foreign key cannot be kept (%s): %w", strings.TrimSuffix(add, "; "), err)
		}
	}
	return nil
}

func (c *conn) lockForSwap(ctx context.Context, refreshes []dialect.Refresh) error {
	var tables, stagings []string
	for _, refresh := range refreshes {
		tables, stagings = append(tables, syntax.Table(refresh.Name)), append(stagings, syntax.Table(refresh.Staging))
		if err := c.checkSwappable(ctx, refresh); err != nil {
			return err
		}
	}
	// The first lock holds up no reader, and waits long enough for the server to call off an autovacuum.
	both := strings.Join(append(stagings, tables...), ", ")
	_, err := c.Exec(ctx, "SET LOCAL lock_timeout = '5s'; LOCK TABLE "+both+" IN SHARE UPDATE EXCLUSIVE MODE; "+
		"SET LOCAL lock_timeout = '"+readerPatience+"'")
	// Views come before their tables, as they do for a reader. Making one again as it is locks it, and nothing beneath.
	for _, refresh := range refreshes {
		var views []dependent
		if err == nil {
			views, err = c.dependents(ctx, viewsQuery, syntax.Table(refresh.Name))
		}
		if err == nil {
			err = c.makeAgain(ctx, views)
		}
	}
	if err == nil {
		_, err = c.Exec(ctx, "LOCK TABLE "+both+" IN ACCESS EXCLUSIVE MODE")
	}
	return err
}

func (c *conn) checkSwappable(ctx context.Context, refresh dialect.Refresh) error {
	condition, obstacle := copyable, dialect.ErrCannotSwap
	if refresh.Recreated != nil {
		condition, obstacle = "NOT "+related, dialect.Errorf(dialect.Refusal,
			"it is part of a partitioned table or of an inheritance, and a table that is made anew would not be")
	}
	if fit, err := c.holds(ctx, refresh.Name, condition); err != nil || fit {
		return err
	}
	return obstacle
}

func (c *conn) dependents(ctx context.Context, query string, arguments ...string) ([]dependent, error) {
	rows, err := c.lookUp(ctx, query, arguments...)
	dependents := make([]dependent, len(rows))
	for i, r := range rows {
		dependents[i] = dependent{name: r[0], statement: r[1]}
	}
	return dependents, err
}

func (c *conn) makeAgain(ctx context.Context, dependents []dependent) error {
	for _, d := range dependents {
		if _, err := c.Exec(ctx, d.statement); err != nil {
			return fmt.Errorf("the %s cannot be kept: %w", d.name, err)
		}
	}
	return nil
}

func (c *conn) prepareSuccession(ctx context.Context, refresh dialect.Refresh) (s succession, err error) {
	s.Refresh = refresh
	table, staging := syntax.Table(refresh.Name), syntax.Table(refresh.Staging)
	views, err := c.dependents(ctx, viewsQuery, table)
	if err != nil {
		return s, err
	}
	policies, err := c.dependents(ctx, policiesQuery, refresh.Name.Schema, refresh.Name.Table)
	if err != nil {
		return s, err
	}
	s.dependents = append(views, policies...)
	if s.names, err = c.lookUp(ctx, namesQuery, table, staging, refresh.Name.Table); err != nil {
		return s, err
	}
	inheritance, err := c.lookUp(ctx, inheritanceQuery, table, staging, fmt.Sprint(refresh.Recreated == nil))
	for _, statement := range inheritance {
		if err == nil {
			_, err = c.Exec(ctx, statement[0])
		}
	}
	return s, err
}

// retire drops the old table, and gives the names that this frees to the new one's indexes and sequences.
func (c *conn) retire(ctx context.Context, s succession) error {
	if _, err := c.Exec(ctx, "DROP TABLE "+syntax.Table(s.Retired())); err != nil {
		class := classify(err)
		return dialect.Errorf(class, "%s", strings.ReplaceAll(err.Error(), s.Retired().Table, s.Name.Table))
	}
	for _, pair := range s.names {
		wanted := dialect.Name{Schema: s.Name.Schema, Table: pair[1]}
		taken, err := c.lookUp(ctx, "SELECT to_regclass($1) IS NOT NULL", syntax.Table(wanted))
		if err == nil && taken[0][0] != yes {
			_, err = c.Exec(ctx, "ALTER TABLE "+pair[0]+" RENAME TO "+syntax.Quote(wanted.Table))
		}
		if err != nil {
			return err
		}
	}
	if s.Recreated == nil {
		return nil
	}
	return c.execGenerated(ctx, notNullNamesQuery, regclass(s.Name), dialect.Text(s.Name.Table))
}

// PostgreSQL 18 names each NOT NULL after the table that it was made in.
const notNullNamesQuery = `SELECT DISTINCT ON (wanted) format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I',
	conrelid::regclass, conname, wanted)
FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1],
	CAST($2 || '_' || attname || '_not_null' AS name) wanted
WHERE conrelid = $1::regclass AND contype = 'n'`
