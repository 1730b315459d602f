package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

func (c *committer) SetUp(ctx context.Context, indexes []int) error {
	known, occupied, err := c.readReceipts(dialect.Pick(c.sink.targets, indexes))
	if err != nil {
		return err
	}
	if err := c.refuseReferenced(ctx, dialect.Pick(c.sink.targets, indexes)); err != nil {
		return err
	}
	var staged []*target
	outcomes := map[destination]error{}
	var failures []error
	for _, i := range indexes {
		t := c.sink.targets[i]
		err, done := outcomes[t.destination()]
		if t.err != nil {
			err = t.err
		} else if !done && !occupied[destinationDigest(t)] {
			err = c.setUp(ctx, t, known[destinationDigest(t)])
			outcomes[t.destination()], staged = err, append(staged, t)
		}
		if err == nil {
			t.binding.Store(nil)
			_, err = t.bind(ctx, &c.lanes[0].link, c.attempt.Attempt)
		}
		// A receipt is left out where the save modes are harmless to repeat.
		if err == nil && (t.schemaMode == recreateSchema || t.dataMode != appendData) {
			err = c.writeReceipt(c.tableReceipt(t))
		}
		if err == nil {
			continue
		}
		if errors.Is(err, connector.ErrUnsafe) {
			return errors.Join(t.failure("set up", err), c.dropStagings(ctx, staged, c.ownStagingsOf))
		}
		if !concernsOneTable(c.sink.dialect, err) {
			return t.failure("set up", err)
		}
		failures = append(failures, &connector.TargetError{Target: i, Err: t.failure("set up", err)})
	}
	if err := c.syncReceipts(); err != nil {
		return err
	}
	return errors.Join(failures...)
}

// refuseReferenced fails before any table is emptied in place if a foreign key would keep one of them from it.
func (c *committer) refuseReferenced(ctx context.Context, targets []*target) error {
	targets = slices.DeleteFunc(targets, func(t *target) bool {
		return t.err != nil || !t.erases() || t.isStaged() || t.atomic && t.schemaMode == recreateSchema ||
			c.sink.dialect.Embedded
	})
	for _, together := range groupBy(targets, (*target).reach) {
		var keys []dialect.ForeignKey
		err := c.do(ctx, together[0].place(), func(conn dialect.Conn) (err error) {
			keys, err = conn.ForeignKeys(ctx)
			return err
		})
		if err != nil && !concernsOneTable(c.sink.dialect, err) {
			return judge(c.sink.dialect, err)
		}
		for _, key := range keys {
			if key.Child != key.Parent && slices.ContainsFunc(together, func(t *target) bool { return t.name == key.Parent }) {
				return connector.Mark(fmt.Errorf("%s cannot be emptied before it is loaded, since a foreign key of %s leads "+
					"to it; no row has changed; drop that key, or refresh the table in a batch job with %s left on",
					key.Parent, key.Child, atomicRefresh.Name()), connector.ErrUnsafe)
			}
		}
	}
	return nil
}

// setUp applies the save modes. Again says that the run has done so before, and failed before its first checkpoint.
func (c *committer) setUp(ctx context.Context, t *target, again bool) error {
	at := t.place()
	if t.schemaMode.creates() && !c.owned[at] {
		if err := c.createPlace(ctx, t); err != nil {
			return err
		}
	}
	if c.sink.marked {
		if err := c.own(ctx, at, true); err != nil {
			return err
		}
	}
	switch {
	case t.statement != "":
		return nil
	case t.isStaged():
		if err := c.stage(ctx, t, discardRows); err != nil {
			return err
		}
		return c.writeReceipt(c.destinationReceipt(stagedReceipt, t))
	case t.schemaMode == recreateSchema && t.atomic:
		// A stream has no end to wait for. The empty table takes the old one's place now, with its grants and views.
		if err := c.stage(ctx, t, discardRows); err != nil {
			return err
		}
		if err := c.replace(ctx, []*target{t}); err != nil {
			return err
		}
		return c.writeReceipt(c.destinationReceipt(emptiedReceipt, t))
	default:
		return c.setUpInPlace(ctx, t, again)
	}
}

func (c *committer) setUpInPlace(ctx context.Context, t *target, again bool) error {
	var created bool
	err := c.do(ctx, t.place(), func(conn dialect.Conn) error {
		// An attempt that has been replaced must not empty what its successor has written.
		return c.fenced(ctx, []place{t.place()}, func() (err error) {
			if err := c.forget(ctx, conn, t); err != nil {
				return err
			}
			created, err = t.applySchemaMode(ctx, conn)
			// The rows in the table may be the run's own by now, and custom_sql may not be safe to repeat.
			if err != nil || again && !created && t.dataMode != dropData {
				return err
			}
			return t.applyDataMode(ctx, conn)
		})
	})
	switch {
	case err != nil:
		return err
	case (created || t.erases()) && t.dataMode != processData:
		return c.writeReceipt(c.destinationReceipt(emptiedReceipt, t))
	case c.sink.staged() && !c.sink.streaming:
		return c.noteBaseline(ctx, t)
	default:
		return nil
	}
}

// forget clears what earlier attempts have recorded of a table that is about to be loaded from its start.
func (c *committer) forget(ctx context.Context, conn dialect.Conn, t *target) error {
	if !c.sink.marked || c.attempt.Epoch == 1 {
		return nil
	}
	m := c.marker(t.place())
	if t.refreshes {
		if err := m.writeRefresh(ctx, conn, t.name.Table, refreshRecord{Replaced: true}); err != nil {
			return err
		}
	}
	return m.resetTally(ctx, conn, t.name.Table)
}

func (c *committer) createPlace(ctx context.Context, t *target) error {
	d := c.sink.dialect
	createSchema := func(conn dialect.Conn) error {
		if schemer, ok := conn.(dialect.Schemer); ok {
			if err := schemer.CreateSchema(ctx, t.name.Schema); d.Class(err) != dialect.Duplicate {
				return err
			}
		}
		return nil
	}
	err := c.do(ctx, t.place(), createSchema)
	if d.Class(err) != dialect.NoDatabase {
		return err
	}
	if err := d.CreateDatabase(ctx, t.database.Endpoint, t.home); err != nil {
		return fmt.Errorf("create database %s: %w", t.database, err)
	}
	return c.do(ctx, t.place(), createSchema)
}

func (t *target) applySchemaMode(ctx context.Context, conn dialect.Conn) (created bool, err error) {
	if t.schemaMode == ignoreSchema {
		return false, nil
	}
	if t.schemaMode == recreateSchema {
		if _, err := conn.Exec(ctx, "DROP TABLE IF EXISTS "+t.database.dialect.Table(t.name)); err != nil {
			return false, err
		}
	}
	_, created, err = t.ensureTable(ctx, conn)
	return created, err
}

// ensureTable makes the table if it is missing and the job allows that. It then returns no description.
func (t *target) ensureTable(ctx context.Context, conn dialect.Conn) (_ *dialect.Relation, created bool, err error) {
	relation, err := conn.Describe(ctx, t.name)
	switch {
	case !errors.Is(err, dialect.ErrNoTable):
		return relation, false, err
	case t.schemaMode.creates():
		return nil, true, conn.Create(ctx, t.name, t.definition, t.tableOptions)
	default:
		return nil, false, fmt.Errorf("%w, and schema_save_mode is %s", err, t.schemaMode)
	}
}

func (t *target) applyDataMode(ctx context.Context, conn dialect.Conn) (err error) {
	d := t.database.dialect
	switch t.dataMode {
	case dropData:
		_, err = conn.Exec(ctx, d.Truncate+d.Table(t.name))
	case processData:
		if _, err = conn.Exec(ctx, t.customSQL); err != nil {
			err = fmt.Errorf("custom_sql: %w", err)
		}
	case refuseData:
		var rows [][]string
		if rows, err = conn.Texts(ctx, "SELECT 1 FROM "+d.Table(t.name)+" LIMIT 1"); len(rows) > 0 {
			err = refusef("the table has rows, and data_save_mode is %s", refuseData)
		}
	case appendData:
	}
	return err
}
