package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	definitionQuery = "SELECT type, sql FROM sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND sql IS NOT NULL ORDER BY name"

	foreignKeysQuery = `SELECT DISTINCT t.name, k."table" FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
		WHERE t.type = 'table'`
)

// head matches a CREATE statement up to its first parenthesis that is not within a name or a comment.
var head = regexp.MustCompile("^(?s:--[^\\n]*|/\\*.*?\\*/|\"[^\"]*\"|'[^']*'|`[^`]*`|\\[[^]]*]|[^(])*")

func body(create string) string { return create[len(head.FindString(create)):] }

func (c *conn) Definition(ctx context.Context, name dialect.Name) (string, error) {
	rows, err := c.Texts(ctx, definitionQuery, dialect.Text(name.Table))
	return fmt.Sprint(rows), err
}

func (c *conn) MayHaveTriggers(ctx context.Context, name dialect.Name) (bool, error) {
	kinds, err := dialect.FirstColumn(ctx, c, definitionQuery, dialect.Text(name.Table))
	return slices.Contains(kinds, "trigger"), err
}

func (c *conn) Stage(ctx context.Context, refresh dialect.Refresh) error {
	if refresh.Recreated != nil {
		return c.Create(ctx, refresh.Staging, refresh.Recreated, refresh.Options)
	}
	objects, err := c.Texts(ctx, definitionQuery, dialect.Text(refresh.Name.Table))
	if err != nil {
		return err
	}
	staging := syntax.Quote(refresh.Staging.Table)
	var statements []string
	for i, object := range objects {
		switch sql := object[1]; {
		case strings.HasPrefix(sql, "CREATE TABLE"):
			statements = slices.Insert(statements, 0, "CREATE TABLE "+staging+" "+body(sql))
		case strings.HasPrefix(sql, "CREATE UNIQUE INDEX"):
			index := syntax.Quote(fmt.Sprint(refresh.Staging.Table, "_", i))
			statements = append(statements, "CREATE UNIQUE INDEX "+index+" ON "+staging+" "+body(sql))
		case object[0] != "index":
			return c.stageColumns(ctx, refresh)
		}
	}
	return dialect.ExecAll(ctx, c, statements...)
}

// stageColumns is for a view, a virtual table or a table with triggers, where only the table itself can judge a row.
func (c *conn) stageColumns(ctx context.Context, refresh dialect.Refresh) error {
	relation, err := c.Describe(ctx, refresh.Name)
	if err != nil {
		return err
	}
	return c.Create(ctx, refresh.Staging, relation.Narrowed(dialect.SQLite, refresh.Columns), nil)
}

func (c *conn) Rehearse(ctx context.Context, refresh dialect.Refresh) error {
	if refresh.Recreated == nil {
		return nil
	}
	return c.withoutForeignKeys(ctx, func() error {
		if err := c.Begin(ctx, false); err != nil {
			return err
		}
		err := c.recreate(ctx, refresh)
		_, undone := c.Exec(ctx, "ROLLBACK")
		return cmp.Or(undone, err)
	})
}

// recreate fails if that breaks a view or a foreign key, which both find their table by its name.
func (c *conn) recreate(ctx context.Context, refresh dialect.Refresh) error {
	dependents, err := c.Texts(ctx, `SELECT 'view ' || name, 'SELECT * FROM ' || quote(name) FROM sqlite_schema
			WHERE type = 'view' UNION
		SELECT 'foreign key of ' || t.name, 'PRAGMA foreign_key_check(' || quote(t.name) || ')'
			FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'
			AND k."table" = ?1 COLLATE NOCASE AND t.name <> ?1 COLLATE NOCASE`, dialect.Text(refresh.Name.Table))
	if err != nil {
		return err
	}
	works := func(query string) error {
		_, err := c.Texts(ctx, "EXPLAIN "+query)
		return err
	}
	dependents = slices.DeleteFunc(dependents, func(d []string) bool { return works(d[1]) != nil })
	if _, err := c.Exec(ctx, "DROP TABLE "+syntax.Table(refresh.Name)); err != nil {
		return err
	}
	if err := c.Create(ctx, refresh.Name, refresh.Recreated, refresh.Options); err != nil {
		return err
	}
	for _, d := range dependents {
		if err := works(d[1]); err != nil {
			return fmt.Errorf("the %s cannot be kept: %w", d[0], err)
		}
	}
	return nil
}

func (c *conn) Stagings(ctx context.Context, _, prefix string) ([]string, error) {
	return dialect.FirstColumn(ctx, c, "SELECT name FROM sqlite_schema WHERE type = 'table' AND instr(name, ?) = 1",
		dialect.Text(prefix))
}

// ForeignKeys gives only their tables, which is all that this dialect needs of them.
func (c *conn) ForeignKeys(ctx context.Context) ([]dialect.ForeignKey, error) {
	rows, err := c.Texts(ctx, foreignKeysQuery)
	keys := make([]dialect.ForeignKey, len(rows))
	for i, r := range rows {
		keys[i].Child.Table, keys[i].Parent.Table = r[0], r[1]
	}
	return keys, err
}

// HasOlderReaders finds none that matter, since a reader's snapshot covers the schema too.
func (c *conn) HasOlderReaders(context.Context) (bool, error) { return false, nil }

func (c *conn) Seal(context.Context, dialect.Name) error { return nil }

// Swap copies the rows too. Renaming a table would rewrite the views and the foreign keys that name it.
func (c *conn) Swap(ctx context.Context, replacement dialect.Replacement) error {
	return c.Rewrite(ctx, replacement)
}

// Rewrite tolerates as many rows without a parent as there were, since SQLite enforces foreign keys only if asked.
func (c *conn) Rewrite(ctx context.Context, replacement dialect.Replacement) error {
	return c.withoutForeignKeys(ctx, func() error {
		return replacement.Transact(func() error {
			before, err := c.countOrphans(ctx, replacement.ForeignKeys)
			if err != nil {
				return err
			}
			err = syntax.RewriteAll(ctx, c, replacement.Refreshes,
				func(refresh dialect.Refresh) error { return c.empty(ctx, refresh) },
				func(refresh dialect.Refresh) error { return c.fill(ctx, refresh) })
			if err != nil {
				return err
			}
			after, err := c.countOrphans(ctx, replacement.ForeignKeys)
			for i, key := range replacement.ForeignKeys {
				if err == nil && after[i] > before[i] {
					return dialect.Errorf(dialect.Misfit, "the foreign key of %s would be broken: a row has no parent in %s",
						key.Child.Table, key.Parent.Table)
				}
			}
			return err
		})
	})
}

func (c *conn) empty(ctx context.Context, refresh dialect.Refresh) error {
	if refresh.Recreated != nil {
		return c.recreate(ctx, refresh)
	}
	return dialect.ExecAll(ctx, c, syntax.Truncate+syntax.Table(refresh.Name))
}

func (c *conn) fill(ctx context.Context, refresh dialect.Refresh) error {
	relation, err := c.Describe(ctx, refresh.Name)
	if err != nil {
		return err
	}
	staged, err := c.Describe(ctx, refresh.Staging)
	if err != nil {
		return err
	}
	copyRows := syntax.CopyStaged(refresh)
	named := func(column dialect.Column, name string) bool { return column.Name == name }
	if slices.EqualFunc(relation.Columns, refresh.Columns, named) &&
		slices.EqualFunc(staged.Columns, refresh.Columns, named) {
		// In this form SQLite copies records and index entries as they are.
		copyRows = "INSERT INTO " + syntax.Table(refresh.Name) + " SELECT * FROM " + syntax.Table(refresh.Staging)
	}
	_, err = c.Exec(ctx, copyRows)
	return err
}

// withoutForeignKeys keeps the deletion of the old rows from failing or cascading.
func (c *conn) withoutForeignKeys(ctx context.Context, work func() error) error {
	setting, err := dialect.FirstColumn(ctx, c, "PRAGMA foreign_keys")
	if err != nil {
		return err
	}
	if _, err := c.Exec(ctx, "PRAGMA foreign_keys = 0"); err != nil {
		return err
	}
	err = work()
	if _, lost := c.Exec(ctx, "PRAGMA foreign_keys = "+setting[0]); lost != nil {
		// The connection must not be used again as it is.
		return dialect.Errorf(dialect.Outage, "%w", cmp.Or(err, lost))
	}
	return err
}

// countOrphans gives none for a foreign key that SQLite cannot check, as when the parent has no unique key for it.
func (c *conn) countOrphans(ctx context.Context, keys []dialect.ForeignKey) ([]int64, error) {
	counts := make([]int64, len(keys))
	for i, key := range keys {
		found, err := dialect.FirstColumn(ctx, c,
			"SELECT count(*) FROM pragma_foreign_key_check(?) WHERE parent = ? COLLATE NOCASE",
			dialect.Text(key.Child.Table), dialect.Text(key.Parent.Table))
		if err == nil {
			counts[i] = dialect.Number(found[0])
		} else if !classify(err).Refused() {
			return nil, err
		}
	}
	return counts, nil
}
