package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// with runs work under a setting of the session.
func (c *conn) with(ctx context.Context, setting, value string, work func() error) error {
	if _, err := c.Exec(ctx, fmt.Sprintf("SET @culvert_%[1]s = @@%[1]s, %[1]s = %s", setting, value)); err != nil {
		return err
	}
	err := work()
	if _, lost := c.Exec(ctx, fmt.Sprintf("SET %[1]s = @culvert_%[1]s", setting)); lost != nil {
		// The connection must not be used again as it is.
		return dialect.Errorf(dialect.Outage, "%w", cmp.Or(err, lost))
	}
	return err
}

// rename does not wait long, since every new reader of the tables waits behind it.
func (c *conn) rename(ctx context.Context, moves ...[2]dialect.Name) error {
	clauses := make([]string, len(moves))
	for i, move := range moves {
		clauses[i] = syntax.Table(move[0]) + " TO " + syntax.Table(move[1])
	}
	return c.with(ctx, "lock_wait_timeout", "1", func() error {
		_, err := c.Exec(ctx, "RENAME TABLE "+strings.Join(clauses, ", "))
		return err
	})
}

// Swap ends the fenced transaction, as any DDL does. A former owner that gets that far finds its staging table gone.
func (c *conn) Swap(ctx context.Context, replacement dialect.Replacement) error {
	var moves [][2]dialect.Name
	staged := map[dialect.Name]dialect.Name{}
	for _, r := range replacement.Refreshes {
		moves = append(moves, [2]dialect.Name{r.Name, r.Retired()}, [2]dialect.Name{r.Staging, r.Name})
		staged[r.Name] = r.Staging
		if r.Recreated != nil {
			continue
		}
		copyable, err := c.copyable(ctx, r.Name)
		if err != nil {
			return err
		}
		definition, err := c.Definition(ctx, r.Name)
		if err != nil {
			return err
		}
		// MySQL gives the checks of a copy names of its own.
		renamesChecks := !c.maria && strings.Contains(definition, " CHECK (")
		if !copyable || r.Triggered || renamesChecks || len(replacement.ForeignKeys) > 0 {
			return dialect.ErrCannotSwap
		}
	}
	for _, key := range replacement.ForeignKeys {
		// A table that is made anew leaves its own foreign keys behind.
		if _, recreated := staged[key.Child]; !recreated {
			if err := c.checkForeignKey(ctx, key, staged[key.Parent]); err != nil {
				return err
			}
		}
	}
	return replacement.Transact(func() error { return c.rename(ctx, moves...) })
}

func (c *conn) Retire(ctx context.Context, refresh dialect.Refresh) error {
	retired := refresh.Retired()
	_, err := c.Exec(ctx, "DROP TABLE "+syntax.Table(retired))
	if err == nil || !classify(err).Refused() && errorNumber(err) != errDropsReferenced {
		return err
	}
	// Foreign keys have followed the old table to its new name. They keep that name when it is dropped, and follow
	// whichever table next leaves it.
	err = c.with(ctx, "foreign_key_checks", "0", func() error {
		_, err := c.Exec(ctx, "DROP TABLE IF EXISTS "+syntax.Table(retired))
		return err
	})
	if err != nil {
		return err
	}
	return c.rename(ctx, [2]dialect.Name{refresh.Name, retired}, [2]dialect.Name{retired, refresh.Name})
}

// Rewrite checks foreign keys once, against the new rows. Deleting the old rows would otherwise fail or cascade.
func (c *conn) Rewrite(ctx context.Context, replacement dialect.Replacement) error {
	return c.with(ctx, "foreign_key_checks", "0", func() error {
		return replacement.Transact(func() error {
			err := syntax.RewriteAll(ctx, c, replacement.Refreshes,
				func(refresh dialect.Refresh) error { return c.empty(ctx, refresh, replacement.ForeignKeys) },
				func(refresh dialect.Refresh) error { return c.fill(ctx, refresh) })
			if err != nil {
				return err
			}
			for _, key := range replacement.ForeignKeys {
				if err := c.checkForeignKey(ctx, key, key.Parent); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (c *conn) empty(ctx context.Context, refresh dialect.Refresh, shown []dialect.ForeignKey) error {
	if err := c.requireTransactions(ctx, refresh.Name); err != nil {
		return err
	}
	relation, err := c.Describe(ctx, refresh.Name)
	if err == nil && !slices.ContainsFunc(shown, func(key dialect.ForeignKey) bool { return key.Parent == refresh.Name }) {
		err = c.deleteVanished(ctx, refresh, relation.PrimaryKey.Columns)
	}
	if err != nil {
		return err
	}
	return dialect.ExecAll(ctx, c, "DELETE FROM "+syntax.Table(refresh.Name))
}

func (c *conn) fill(ctx context.Context, refresh dialect.Refresh) error {
	relation, err := c.Describe(ctx, refresh.Name)
	if err != nil {
		return err
	}
	// MariaDB refuses to leave out a column that has no default, even if a trigger would fill it.
	names, values := syntax.QuoteAll(refresh.Columns), syntax.QuoteAll(refresh.Columns)
	for _, column := range relation.Columns {
		unfilled := column.NotNull && column.Default == nil && !column.AutoIncrement && !column.Computed
		if unfilled && !slices.Contains(refresh.Columns, column.Name) && !strings.HasPrefix(column.Declared, "enum") {
			names, values = names+", "+syntax.Quote(column.Name), values+", NULL"
		}
	}
	return dialect.ExecAll(ctx, c,
		"INSERT INTO "+syntax.Table(refresh.Name)+" ("+names+") SELECT "+values+" FROM "+syntax.Table(refresh.Staging))
}

// requireTransactions fails for a table in which readers would watch a rewrite.
func (c *conn) requireTransactions(ctx context.Context, name dialect.Name) error {
	engines, err := dialect.FirstColumn(ctx, c, `SELECT t.ENGINE FROM information_schema.TABLES t
		JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE`+ofTable+" AND e.TRANSACTIONS = 'NO'",
		dialect.Text(name.Schema), dialect.Text(name.Table))
	if len(engines) > 0 {
		return dialect.Errorf(dialect.Refusal, "the %s engine cannot rewrite a table in one step", engines[0])
	}
	return err
}

// checkForeignKey fails if a row of the child has no parent in the given table. It reads the latest rows, and keeps
// them as they are until the transaction ends.
func (c *conn) checkForeignKey(ctx context.Context, key dialect.ForeignKey, parent dialect.Name) error {
	var values, matches, conditions []string
	for i, column := range key.Columns {
		value := "c." + syntax.Quote(column)
		values, conditions = append(values, value), append(conditions, value+" IS NOT NULL")
		matches = append(matches, "p."+syntax.Quote(key.Referenced[i])+" = "+value)
	}
	conditions = slices.Insert(conditions, 0, "p."+syntax.Quote(key.Referenced[0])+" IS NULL")
	orphans, err := c.Texts(ctx, "SELECT "+strings.Join(values, ", ")+" FROM "+syntax.Table(key.Child)+" c LEFT JOIN "+
		syntax.Table(parent)+" p ON "+strings.Join(matches, " AND ")+" WHERE "+strings.Join(conditions, " AND ")+
		" LIMIT 1"+syntax.ShareLock)
	if err == nil && len(orphans) > 0 {
		return dialect.Errorf(dialect.Misfit, "the foreign key %s of %s would be broken: %s has no row for (%s) = (%s)",
			key.Name, key.Child, key.Parent, strings.Join(key.Referenced, ", "), strings.Join(orphans[0], ", "))
	}
	return err
}
