package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// The catalog shows a user only what they have a right to. This file is about what a refresh could harm unseen.

const triggerRightQuery = `SELECT 1 FROM (
	SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES
	UNION ALL SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES WHERE ? LIKE TABLE_SCHEMA
) rights WHERE PRIVILEGE_TYPE = 'TRIGGER' AND replace(GRANTEE, '''', '') = current_user()`

// seesTriggers is false for a user who has the right only through a role, which costs no more than a rewrite.
func (c *conn) seesTriggers(ctx context.Context, schema string) (bool, error) {
	rights, err := c.Texts(ctx, triggerRightQuery, dialect.Text(schema))
	return len(rights) > 0, err
}

func (c *conn) MayHaveTriggers(ctx context.Context, name dialect.Name) (bool, error) {
	if sees, err := c.seesTriggers(ctx, name.Schema); err != nil || !sees {
		return true, err
	}
	return c.hasTriggers(ctx, name)
}

// refuseHiddenChildren asks InnoDB for the foreign keys to a table, which in MariaDB takes the right PROCESS, and fails
// if the catalog shows fewer.
func (c *conn) refuseHiddenChildren(ctx context.Context, name dialect.Name, shown int) error {
	dictionary := "INNODB_FOREIGN"
	if c.maria {
		dictionary = "INNODB_SYS_FOREIGN"
	}
	children, err := dialect.FirstColumn(ctx, c, "SELECT FOR_NAME FROM information_schema."+dictionary+
		" WHERE CAST(REF_NAME AS BINARY) = CAST(? AS BINARY)", dialect.Text(name.Schema+"/"+name.Table))
	switch {
	case err != nil && classify(err).Refused():
		return nil
	case len(children) > shown:
		return dialect.Errorf(dialect.Refusal, "a foreign key to the table cannot be checked: the user needs the right "+
			"SELECT on each of %s", strings.Join(children, ", "))
	}
	return err
}

// deleteVanished deletes the rows that the refresh does not bring back, with foreign keys in force. So a key that the
// user cannot see still has its say.
func (c *conn) deleteVanished(ctx context.Context, refresh dialect.Refresh, key []string) error {
	if len(key) == 0 || slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(refresh.Columns, name) }) {
		return nil
	}
	table := syntax.Table(refresh.Name)
	return c.with(ctx, "foreign_key_checks", "1", func() error {
		_, err := c.Exec(ctx, "DELETE "+table+" FROM "+table+" LEFT JOIN "+syntax.Table(refresh.Staging)+" s USING ("+
			syntax.QuoteAll(key)+") WHERE s."+syntax.Quote(key[0])+" IS NULL")
		return err
	})
}

var word = regexp.MustCompile("`[^`]+`|[\\pL\\pN_$]+")

// refuseStrayDeletes fails if deleting the old rows would fire a trigger that reaches a table which keeps its rows.
func (c *conn) refuseStrayDeletes(ctx context.Context, refresh dialect.Refresh) error {
	triggers, err := c.Texts(ctx, `SELECT TRIGGER_NAME, ACTION_STATEMENT FROM information_schema.TRIGGERS
		WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ? AND EVENT_MANIPULATION = 'DELETE'`,
		dialect.Text(refresh.Name.Schema), dialect.Text(refresh.Name.Table))
	if err != nil || len(triggers) == 0 {
		return err
	}
	reachable, err := dialect.FirstColumn(ctx, c, `SELECT TABLE_NAME FROM information_schema.TABLES
		WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
		UNION SELECT 'call'`)
	for _, trigger := range triggers {
		for _, mention := range word.FindAllString(trigger[1], -1) {
			is := func(name string) bool { return strings.EqualFold(name, strings.Trim(mention, "`")) }
			if slices.ContainsFunc(reachable, is) && !slices.ContainsFunc(refresh.Fellows, is) {
				return dialect.Errorf(dialect.Refusal, "deleting the old rows would fire the trigger %s, which goes "+
					"beyond the tables that the job refreshes (%s)", trigger[0], mention)
			}
		}
	}
	return err
}
