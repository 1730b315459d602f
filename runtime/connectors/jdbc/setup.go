package jdbc

import (
	"context"
	"errors"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

func (c *committer) SetUp(ctx context.Context, indexes []int) error {
	known, occupied, err := c.readReceipts(dialect.Pick(c.sink.targets, indexes))
	if err != nil {
		return err
	}
	outcomes := map[destination]error{}
	var failures []error
	for _, i := range indexes {
		t := c.sink.targets[i]
		err, done := outcomes[t.destination()]
		if t.err != nil {
			err = t.err
		} else if !done && !occupied[destinationDigest(t)] {
			err = c.setUp(ctx, t, known[destinationDigest(t)])
			outcomes[t.destination()] = err
		}
		if err == nil {
			t.binding.Store(nil)
			_, err = t.bind(ctx, &c.lanes[0].link, c.attempt.Log)
		}
		if err == nil {
			if err := c.writeReceipt(t); err != nil {
				return fmt.Errorf("record that table %s is set up: %w", t, err)
			}
			continue
		}
		if !concernsOneTable(c.sink.dialect, err) {
			return t.failure("set up", err)
		}
		failures = append(failures, &connector.TargetError{Target: i, Err: t.failure("set up", err)})
	}
	return errors.Join(failures...)
}

// setUp applies the save modes. Again says that the run has done so before, and failed before its first checkpoint.
func (c *committer) setUp(ctx context.Context, t *target, again bool) error {
	at := t.place()
	if t.schemaMode.creates() && !c.owned[at] {
		if err := c.createPlace(ctx, t); err != nil {
			return err
		}
	}
	if c.sink.staged() {
		if err := c.own(ctx, at, true); err != nil {
			return err
		}
	}
	if t.statement != "" {
		return nil
	}
	return c.do(ctx, at, func(conn dialect.Conn) error {
		return c.lanes[0].transact(ctx, func() error {
			// An attempt that has been replaced must not empty what its successor has written.
			if c.sink.staged() {
				if err := c.marker(at).fence(ctx, conn); err != nil {
					return err
				}
			}
			created, err := t.applySchemaMode(ctx, conn)
			// The rows in the table may be the run's own by now, and custom_sql may not be safe to repeat.
			if err != nil || again && !created && t.dataMode != dropData {
				return err
			}
			return t.applyDataMode(ctx, conn)
		})
	})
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
	_, err = conn.Describe(ctx, t.name)
	switch missing := errors.Is(err, dialect.ErrNoTable); {
	case missing && t.schemaMode == requireSchema:
		return false, fmt.Errorf("%w, and schema_save_mode is %s", err, requireSchema)
	case missing:
	case err != nil || t.schemaMode != recreateSchema:
		return false, err
	default:
		if _, err := conn.Exec(ctx, "DROP TABLE "+t.database.dialect.Table(t.name)); err != nil {
			return false, err
		}
	}
	return true, conn.Create(ctx, t.name, t.definition, t.tableOptions)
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
