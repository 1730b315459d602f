package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// familyQuery lists a table and those beneath it, and whether each is stored here and can be locked by name.
const familyQuery = `WITH RECURSIVE family (oid) AS (
	SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2
	UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
) SELECT n.nspname, c.relname,
	c.relkind IN ('r', 'p') AND NOT c.relrowsecurity AND has_table_privilege(c.oid, 'SELECT')
FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace`

const ownLocks = `pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation >= 16384`

// lockedQuery lists what the transaction has planned to read, apart from the catalog.
const lockedQuery = "SELECT DISTINCT n.nspname, c.relname, c.relkind = 'f' FROM " + ownLocks +
	" AND c.relkind IN ('r', 'p', 'm', 'v', 'f')"

// replacedQuery finds a locked table that was made or rewritten after the snapshot, to which it would look empty.
// The catalog is read as of the snapshot, whereas the function tells what is now.
const replacedQuery = "SELECT l.relation::regclass FROM " + ownLocks +
	" AND (c.oid IS NULL OR c.relfilenode <> 0 AND c.relfilenode <> pg_relation_filenode(c.oid)) LIMIT 1"

const freezeTries = 5

func (c *conn) Survey(ctx context.Context, read dialect.Read) (dialect.Footprint, error) {
	found := dialect.Footprint{Read: read}
	if read.Plain {
		family, err := c.lookUp(ctx, familyQuery, read.Table.Schema, read.Table.Table)
		lockable := len(family) > 0
		for _, r := range family {
			found.Tables = append(found.Tables, dialect.Name{Schema: r[0], Table: r[1]})
			lockable = lockable && r[2] == yes
		}
		if err != nil || lockable {
			found.Lockable = []dialect.Name{read.Table}
			return found, err
		}
	}
	if _, err := c.Exec(ctx, "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
		return found, err
	}
	var locked [][]string
	err := c.plan(ctx, read.SQL)
	if err == nil {
		locked, err = c.lookUp(ctx, lockedQuery)
	}
	for _, r := range locked {
		name := dialect.Name{Schema: r[0], Table: r[1]}
		if found.Tables = append(found.Tables, name); r[2] == yes {
			found.Unversioned = append(found.Unversioned, name)
		}
	}
	if _, failure := c.Exec(ctx, "ROLLBACK"); failure != nil {
		return found, failure
	}
	return found, err
}

// plan has the server check the user's rights to all that a query reads, and lock it until the transaction ends.
func (c *conn) plan(ctx context.Context, sql string) error {
	_, err := c.Texts(ctx, "EXPLAIN "+sql)
	return explainRowSecurity(err)
}

// explainRowSecurity goes by the place in the server's source, since messages are translated.
func explainRowSecurity(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Routine == "check_enable_rls" {
		return fmt.Errorf("row-level security may hide rows from this user (%w); read as the table's owner or as a "+
			"role with BYPASSRLS, or set enable_row_security = true to copy only the rows that it shows", err)
	}
	return err
}

func (c *conn) Checksum(ctx context.Context, name dialect.Name) (string, error) {
	rows, err := c.Texts(ctx, "SELECT count(*), sum(hashtextextended((t.*)::text, 0)) FROM "+syntax.Table(name)+" t")
	if err != nil {
		return "", err
	}
	return strings.Join(rows[0], " "), nil
}

func (c *conn) Freeze(ctx context.Context, freezing dialect.Freezing) (*dialect.Instant, error) {
	if err := c.lift(ctx, idleLimits); err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		instant, replaced, err := c.freeze(ctx, freezing)
		if err != nil || replaced == "" {
			return instant, err
		}
		if try == freezeTries {
			return nil, fmt.Errorf("%s is truncated or replaced each time that a snapshot is taken", replaced)
		}
		if _, err := c.Exec(ctx, "ROLLBACK"); err != nil {
			return nil, err
		}
	}
}

func (c *conn) freeze(ctx context.Context, freezing dialect.Freezing) (_ *dialect.Instant, replaced string, err error) {
	if _, err := c.Exec(ctx, beginSnapshot); err != nil {
		return nil, "", err
	}
	instant := &dialect.Instant{Unreadable: map[int]error{}}
	// LOCK takes no snapshot yet, so no change can come between the two. Planning a query does.
	planned := false
	for _, byName := range []bool{true, false} {
		for i, read := range freezing.Reads {
			if byName != (len(read.Lockable) > 0) {
				continue
			}
			planned = !byName
			if instant.Unreadable[i], err = c.hold(ctx, read); err != nil {
				return nil, "", err
			}
		}
	}
	if planned {
		rows, err := c.Texts(ctx, replacedQuery)
		if err != nil {
			return nil, "", err
		}
		if len(rows) > 0 {
			return nil, rows[0][0], nil
		}
	}
	export := "''"
	if freezing.Companions > 0 {
		export = "pg_export_snapshot()"
	}
	rows, err := c.Texts(ctx, "SELECT txid_current_snapshot(), "+export)
	if err != nil {
		return nil, "", err
	}
	if instant.Moment = rows[0][0]; freezing.Companions > 0 {
		instant.Join = func(ctx context.Context, other dialect.Conn) error {
			return other.(*conn).join(ctx, rows[0][1])
		}
	}
	_, err = c.Exec(ctx, dialect.Mark)
	return instant, "", err
}

// hold locks what one read needs. Its refusal leaves the transaction usable.
func (c *conn) hold(ctx context.Context, read dialect.Footprint) (refusal, err error) {
	const begin, end = "SAVEPOINT culvert_hold", "RELEASE culvert_hold"
	if len(read.Lockable) > 0 {
		_, refusal = c.Exec(ctx, begin+"; LOCK "+syntax.Table(read.Lockable[0])+" IN ACCESS SHARE MODE; "+end)
	} else if _, refusal = c.Exec(ctx, begin); refusal == nil {
		if refusal = c.plan(ctx, read.SQL); refusal == nil {
			_, refusal = c.Exec(ctx, end)
		}
	}
	if refusal == nil || !classify(refusal).Refused() {
		return nil, refusal
	}
	_, err = c.Exec(ctx, "ROLLBACK TO "+begin+"; "+end)
	return refusal, err
}

func (c *conn) join(ctx context.Context, snapshot string) error {
	if err := c.lift(ctx, idleLimits); err != nil {
		return err
	}
	_, err := c.Exec(ctx, beginSnapshot+"; SET TRANSACTION SNAPSHOT "+dialect.Enclose(snapshot, "'")+
		"; SET LOCAL lock_timeout = '1s'; "+dialect.Mark)
	return err
}
