package mysql

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	lockTries = 5
	lockPause = 20 * time.Millisecond
)

func (c *conn) Checksum(ctx context.Context, name dialect.Name) (string, error) {
	rows, err := c.Texts(ctx, "CHECKSUM TABLE "+syntax.Table(name))
	if err != nil {
		return "", err
	}
	if rows[0][1] == "" {
		return "", dialect.Errorf(dialect.Refusal, "the server gives no checksum of %s", name)
	}
	return rows[0][1], nil
}

// Freeze cannot share a snapshot. Several coincide if they are all begun while no transaction can have changes in the
// tables, which takes a lock. Without the right to that, or if it would hold writers up, there are no companions.
func (c *conn) Freeze(ctx context.Context, freezing dialect.Freezing) (_ *dialect.Instant, err error) {
	instant := &dialect.Instant{Unreadable: map[int]error{}}
	if instant.Companions = c.beginTogether(ctx, freezing); instant.Companions == nil {
		err = c.beginSnapshot(ctx)
	}
	for i, read := range freezing.Reads {
		// The transaction keeps a table that it has touched from being renamed, or losing a partition.
		for _, name := range read.Lockable {
			if err != nil {
				break
			}
			if _, err = c.Texts(ctx, "SELECT 1 FROM "+syntax.Table(name)+" LIMIT 0"); classify(err).Refused() {
				instant.Unreadable[i], err = err, nil
			}
		}
	}
	if err == nil {
		_, err = c.Exec(ctx, dialect.Mark)
	}
	if err != nil {
		dialect.CloseAll(instant.Companions)
	}
	return instant, err
}

func (c *conn) beginSnapshot(ctx context.Context) error {
	idleLimits := "SET wait_timeout = 2147483"
	if c.maria {
		idleLimits += ", idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0"
	}
	return dialect.ExecAll(ctx, c, idleLimits, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
}

// beginTogether begins a snapshot on c and on the connections that it returns. Any obstacle leaves it with none.
func (c *conn) beginTogether(ctx context.Context, freezing dialect.Freezing) []dialect.Conn {
	var locks []string
	var tables []dialect.Name
	for _, read := range freezing.Reads {
		if read.Opaque {
			return nil
		}
		for _, name := range read.Lockable {
			locks = append(locks, syntax.Table(name)+" READ")
		}
		tables = append(tables, read.Tables...)
	}
	if freezing.Companions == 0 || len(locks) == 0 {
		return nil
	}
	// Changes reach a node of Galera, or a replica on shared storage, whatever is locked there.
	unheeded, err := c.Texts(ctx,
		"SHOW VARIABLES WHERE Variable_name IN ('wsrep_on', 'innodb_read_only') AND Value = 'ON'")
	if err != nil || len(unheeded) > 0 {
		return nil
	}
	var conns []dialect.Conn
	for range freezing.Companions + 1 {
		opened, err := freezing.Connect(ctx)
		if err != nil {
			break
		}
		// A balancer may spread connections over replicas.
		if opened.(*conn).identity == c.identity {
			conns = append(conns, opened)
		} else {
			opened.Close()
		}
	}
	if len(conns) < 2 {
		dialect.CloseAll(conns)
		return nil
	}
	locker, companions := conns[0].(*conn), conns[1:]
	defer locker.Close()
	err = locker.lock(ctx, slices.Compact(slices.Sorted(slices.Values(locks))), len(tables) > 1)
	if err == nil {
		err = c.beginSnapshot(ctx)
	}
	for _, companion := range companions {
		if err == nil {
			err = companion.(*conn).beginSnapshot(ctx)
		}
	}
	// An unlock that succeeds shows that the lock has lasted.
	if err == nil {
		err = dialect.ExecAll(ctx, locker, "UNLOCK TABLES", "ROLLBACK")
	}
	for _, companion := range companions {
		if err == nil {
			err = dialect.ExecAll(ctx, companion, "SET lock_wait_timeout = 1", dialect.Mark)
		}
	}
	if err != nil {
		dialect.CloseAll(companions)
		return nil
	}
	return companions
}

// lock takes read locks without making a writer lose a deadlock, as it would if the lock waited for one table while it
// held another. InnoDB takes its own lock, which waits for open transactions, only when autocommit is off.
func (c *conn) lock(ctx context.Context, locks []string, several bool) error {
	wait := "1"
	if c.maria {
		wait = "0"
	}
	err := dialect.ExecAll(ctx, c, "SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = "+wait+
		", innodb_lock_wait_timeout = "+wait)
	if err != nil {
		return err
	}
	lockAll := "LOCK TABLES " + strings.Join(locks, ", ")
	if !c.maria {
		// MySQL cannot be told not to wait.
		if several {
			if err := c.requireQuiet(ctx, locks); err != nil {
				return err
			}
		}
		return dialect.ExecAll(ctx, c, lockAll)
	}
	for try := 1; ; try++ {
		if err := dialect.ExecAll(ctx, c, lockAll); try == lockTries || classify(err) != dialect.Contention {
			return err
		}
		if err := dialect.ExecAll(ctx, c, "ROLLBACK"); err != nil {
			return err
		}
		time.Sleep(lockPause)
	}
}

// requireQuiet fails unless each table can be locked by itself, and no statement that writes runs meanwhile.
func (c *conn) requireQuiet(ctx context.Context, locks []string) error {
	const writesQuery = `SHOW GLOBAL STATUS WHERE Variable_name RLIKE '^Com_(insert|update|delete|replace|load)'`
	before, err := c.Texts(ctx, writesQuery)
	for _, lock := range locks {
		if err == nil {
			err = dialect.ExecAll(ctx, c, "LOCK TABLES "+lock, "UNLOCK TABLES")
		}
	}
	if err != nil {
		return err
	}
	time.Sleep(lockPause)
	after, err := c.Texts(ctx, writesQuery)
	if err == nil && !slices.EqualFunc(before, after, slices.Equal) {
		err = dialect.Errorf(dialect.Contention, "the server is being written to")
	}
	return err
}
