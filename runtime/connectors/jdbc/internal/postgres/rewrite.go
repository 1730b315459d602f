package postgres

import (
	"context"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// family selects the table $1 with those whose rows it shows, and those that show its rows.
const family = `WITH RECURSIVE below (oid) AS (
	SELECT $1::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid
), family AS (SELECT oid FROM below UNION SELECT relid FROM pg_partition_ancestors($1::regclass)) `

// foreignKeyStatements selects, from pg_constraint k, the statements that drop and add a foreign key, and its name.
const foreignKeyStatements = `SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
	format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(k.oid)),
	convalidated AND (SELECT relkind = 'r' FROM pg_class WHERE oid = conrelid),
	CASE WHEN obj_description(k.oid, 'pg_constraint') IS NOT NULL THEN format('COMMENT ON CONSTRAINT %I ON %s IS %L',
		conname, conrelid::regclass, obj_description(k.oid, 'pg_constraint')) END
FROM pg_constraint k WHERE contype = 'f' AND conparentid = 0 AND `

const (
	incomingKeysQuery = family + foreignKeyStatements + "confrelid IN (SELECT oid FROM family)"
	allKeysQuery      = family + foreignKeyStatements + "(confrelid IN (SELECT oid FROM family) OR conrelid = $1::regclass)"
)

const foreignOwnersQuery = family + `SELECT DISTINCT conrelid::regclass FROM pg_constraint
JOIN pg_class c ON c.oid = conrelid
WHERE contype = 'f' AND confrelid IN (SELECT oid FROM family) AND NOT pg_has_role(relowner, 'USAGE')`

// deletesAll holds where DELETE removes every row and sets nothing else off. Unlike TRUNCATE it neither blocks readers
// nor shows an older snapshot an empty table.
const deletesAll = `relkind = 'v' OR has_table_privilege(oid, 'DELETE') AND NOT row_security_active(oid) AND NOT relhasrules
	AND NOT EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgtype & 8 <> 0
		AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid))))
	AND (relreplident = 'f' OR relreplident <> 'n' AND EXISTS (SELECT FROM pg_index
			WHERE indrelid = c.oid AND (indisprimary AND relreplident = 'd' OR indisreplident))
		OR NOT ` + published + ")"

const published = `EXISTS (SELECT FROM pg_publication_tables WHERE tablename = c.relname
	AND schemaname = (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace))`

// validation says whether foreign keys that are added again are checked against the rows.
type validation bool

const (
	checked   validation = true
	unchecked validation = false
)

// dropForeignKeys returns the statements that add them again. That checks them once, against the new rows, whereas
// deleting the old rows would fail or cascade.
func (c *conn) dropForeignKeys(ctx context.Context, query string, refreshes []dialect.Refresh, check validation,
) (restore []string, err error) {
	for _, refresh := range refreshes {
		keys, err := c.lookUp(ctx, query, syntax.Table(refresh.Name))
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			drop, add, mayPutOff, comment := key[0], key[1], key[2] == yes, key[3]
			if _, err := c.Exec(ctx, drop); err != nil {
				return nil, err
			}
			if check == unchecked && !mayPutOff {
				continue
			}
			if check == unchecked {
				add += " NOT VALID"
			}
			restore = append(restore, add+"; "+comment)
		}
	}
	return restore, nil
}

func (c *conn) checkRewriteRights(ctx context.Context, name dialect.Name) error {
	allowed, err := c.holds(ctx, name,
		"has_table_privilege(oid, 'INSERT') AND (has_table_privilege(oid, 'TRUNCATE') OR "+deletesAll+")")
	if err != nil {
		return err
	}
	if !allowed {
		return dialect.Errorf(dialect.Refusal, "the user may not empty and fill the table")
	}
	children, err := dialect.FirstColumn(ctx, c, foreignOwnersQuery, regclass(name))
	if err == nil && len(children) > 0 {
		return dialect.Errorf(dialect.Refusal, "only its owner can keep the foreign key from %s through a refresh",
			strings.Join(children, ", "))
	}
	return err
}

func (c *conn) Rewrite(ctx context.Context, replacement dialect.Replacement) error {
	return replacement.Transact(func() error {
		restore, err := c.dropForeignKeys(ctx, incomingKeysQuery, replacement.Refreshes, checked)
		if err != nil {
			return err
		}
		err = syntax.RewriteAll(ctx, c, replacement.Refreshes,
			func(refresh dialect.Refresh) error { return c.empty(ctx, refresh.Name) },
			func(refresh dialect.Refresh) error { return dialect.ExecAll(ctx, c, syntax.CopyStaged(refresh)) })
		if err != nil {
			return err
		}
		// A table with checks pending cannot be altered.
		if err := c.CheckNow(ctx); err != nil {
			return err
		}
		return dialect.ExecAll(ctx, c, restore...)
	})
}

func (c *conn) empty(ctx context.Context, name dialect.Name) error {
	deletes, err := c.holds(ctx, name, deletesAll)
	if err != nil {
		return err
	}
	table := syntax.Table(name)
	if !deletes {
		return dialect.ExecAll(ctx, c, syntax.Truncate+table)
	}
	// Rows that others added meanwhile would outlive the delete.
	return dialect.ExecAll(ctx, c, "LOCK TABLE "+table+" IN EXCLUSIVE MODE", "DELETE FROM "+table)
}
