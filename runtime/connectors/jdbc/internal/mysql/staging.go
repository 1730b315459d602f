package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	foreignKeysQuery = `SELECT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME,
		COLUMN_NAME, REFERENCED_COLUMN_NAME, ORDINAL_POSITION FROM information_schema.KEY_COLUMN_USAGE
		WHERE %s ORDER BY TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME, ORDINAL_POSITION`

	// The server writes every table of a view with its database, and in quotes.
	viewsQuery = `SELECT concat(TABLE_SCHEMA, '.', TABLE_NAME), VIEW_DEFINITION FROM information_schema.VIEWS
		WHERE locate(?, VIEW_DEFINITION) > 0`
)

var nextNumber = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

func (c *conn) Definition(ctx context.Context, name dialect.Name) (string, error) {
	rows, err := c.Texts(ctx, "SHOW CREATE TABLE "+syntax.Table(name))
	if err != nil {
		return "", err
	}
	triggered, err := c.hasTriggers(ctx, name)
	return fmt.Sprint(nextNumber.ReplaceAllString(rows[0][1], ""), triggered), err
}

func (c *conn) hasTriggers(ctx context.Context, name dialect.Name) (bool, error) {
	triggers, err := c.Texts(ctx, triggerQuery, dialect.Text(name.Schema), dialect.Text(name.Table))
	return len(triggers) > 0, err
}

// copyable reports whether CREATE TABLE LIKE makes a table's equal, apart from its foreign keys.
func (c *conn) copyable(ctx context.Context, name dialect.Name) (bool, error) {
	kinds, err := dialect.FirstColumn(ctx, c, "SELECT TABLE_TYPE FROM information_schema.TABLES"+ofTable,
		dialect.Text(name.Schema), dialect.Text(name.Table))
	if err != nil || !slices.Contains(kinds, "BASE TABLE") {
		return false, err
	}
	triggered, err := c.hasTriggers(ctx, name)
	return !triggered, err
}

func (c *conn) Stage(ctx context.Context, refresh dialect.Refresh) error {
	if refresh.Recreated != nil {
		return c.Create(ctx, refresh.Staging, refresh.Recreated, refresh.Options)
	}
	copyable, err := c.copyable(ctx, refresh.Name)
	if err != nil {
		return err
	}
	if copyable {
		return c.createLike(ctx, refresh.Staging, refresh.Name)
	}
	// A trigger may fill what the job does not load, so only the table itself can judge that.
	relation, err := c.Describe(ctx, refresh.Name)
	if err != nil {
		return err
	}
	return c.Create(ctx, refresh.Staging, relation.Narrowed(dialect.MySQL, refresh.Columns), nil)
}

// Rehearse looks at what a new definition could break. Grants and views go by the table's name, and so need no care.
func (c *conn) Rehearse(ctx context.Context, refresh dialect.Refresh) error {
	keys, err := c.keysTo(ctx, refresh.Name)
	if err == nil {
		err = c.refuseHiddenChildren(ctx, refresh.Name, len(keys))
	}
	if err != nil {
		return err
	}
	if refresh.Recreated == nil {
		return c.refuseStrayDeletes(ctx, refresh)
	}
	table := syntax.Table(refresh.Name)
	views, err := c.Texts(ctx, viewsQuery, dialect.Text(table))
	if err != nil {
		return err
	}
	for _, view := range views {
		if c.Try(ctx, view[1]) != nil {
			continue // It is broken already.
		}
		if err := c.Try(ctx, strings.ReplaceAll(view[1], table, syntax.Table(refresh.Staging))); err != nil {
			return dialect.Errorf(classify(err), "the view %s cannot be kept: %s",
				view[0], strings.ReplaceAll(err.Error(), refresh.Staging.Table, refresh.Name.Table))
		}
	}
	return c.rehearseForeignKeys(ctx, refresh, keys)
}

func (c *conn) keysTo(ctx context.Context, parent dialect.Name) ([]dialect.ForeignKey, error) {
	return c.foreignKeys(ctx, "REFERENCED_TABLE_SCHEMA = ? AND REFERENCED_TABLE_NAME = ?",
		dialect.Text(parent.Schema), dialect.Text(parent.Table))
}

func (c *conn) rehearseForeignKeys(ctx context.Context, refresh dialect.Refresh, keys []dialect.ForeignKey) error {
	if len(keys) == 0 {
		return nil
	}
	old, err := c.Describe(ctx, refresh.Name)
	if err != nil {
		return err
	}
	recreated, err := c.Describe(ctx, refresh.Staging)
	if err != nil {
		return err
	}
	changed := func(column string) bool {
		i := recreated.Index(column)
		return i < 0 || recreated.Columns[i].Declared != old.Columns[old.Index(column)].Declared
	}
	for _, key := range keys {
		if !recreated.IsUnique(key.Referenced) || slices.ContainsFunc(key.Referenced, changed) {
			return dialect.Errorf(dialect.Refusal,
				"the foreign key %s of %s cannot be kept: the new table has no unique key of the same types on %s",
				key.Name, key.Child, strings.Join(key.Referenced, ", "))
		}
	}
	return nil
}

func (c *conn) Stagings(ctx context.Context, schema, prefix string) ([]string, error) {
	return dialect.FirstColumn(ctx, c, `SELECT TABLE_NAME FROM information_schema.TABLES
		WHERE TABLE_SCHEMA = ? AND locate(?, TABLE_NAME) = 1`, dialect.Text(schema), dialect.Text(prefix))
}

func (c *conn) ForeignKeys(ctx context.Context) ([]dialect.ForeignKey, error) {
	return c.foreignKeys(ctx, "REFERENCED_TABLE_NAME IS NOT NULL")
}

func (c *conn) foreignKeys(ctx context.Context, condition string, arguments ...dialect.Value,
) (keys []dialect.ForeignKey, err error) {
	rows, err := c.Texts(ctx, fmt.Sprintf(foreignKeysQuery, condition), arguments...)
	for _, r := range rows {
		if r[7] == "1" {
			keys = append(keys, dialect.ForeignKey{
				Name: r[0], Child: dialect.Name{Schema: r[1], Table: r[2]}, Parent: dialect.Name{Schema: r[3], Table: r[4]},
			})
		}
		key := &keys[len(keys)-1]
		key.Columns, key.Referenced = append(key.Columns, r[5]), append(key.Referenced, r[6])
	}
	return keys, err
}
