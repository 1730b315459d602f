package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// A refresh loads a staging table, and puts that in the table's place when the run ends. docs/database-commits.md sets
// out the protocol.

// stagingPrefix is followed by digests of the table and of the run, by the epoch, and by a serial number.
const stagingPrefix = "culvert_refresh_"

func stagingsOf(table string) string { return stagingPrefix + digest(table)[:12] + "_" }

func (c *committer) ownStagingsOf(table string) string {
	return stagingsOf(table) + runID(c.attempt.Attempt)[:8] + "_"
}

// isStaged reports whether a set-up gives the target a staging table for the length of the run.
func (t *target) isStaged() bool { return t.refreshes && t.atomic }

// holder returns the table that now takes the rows of the target.
func (t *target) holder(ctx context.Context, conn dialect.Conn, m marker) (dialect.Name, error) {
	if !t.refreshes {
		return t.name, nil
	}
	record, err := m.findRefresh(ctx, conn, t.name.Table)
	if record.loading() {
		return t.refresh(record.Staging).Staging, nil
	}
	return t.name, err
}

// refresh describes the refresh of a destination through a staging table. It has no columns yet.
func (t *target) refresh(staging string) dialect.Refresh {
	refresh := dialect.Refresh{Name: t.name, Staging: dialect.Name{Schema: t.name.Schema, Table: staging}}
	if t.schemaMode == recreateSchema {
		refresh.Recreated, refresh.Options = t.definition, t.tableOptions
	}
	return refresh
}

// loadedColumns returns the columns that any table writes to the destination of t, as the relation names them.
func (t *target) loadedColumns(relation *dialect.Relation) (names []string) {
	loaded := map[int]bool{}
	for _, sharer := range t.sharers {
		for _, column := range sharer.definition.Columns {
			loaded[relation.Index(column.Name)] = true
		}
	}
	for i, column := range relation.Columns {
		if loaded[i] && !column.Computed {
			names = append(names, column.Name)
		}
	}
	return names
}

// inspect makes the table if it is missing and may be made, and returns the digest of its definition.
func (c *committer) inspect(ctx context.Context, conn dialect.Conn, t *target) (*dialect.Relation, string, error) {
	relation, created, err := t.ensureTable(ctx, conn)
	if created && err == nil {
		relation, err = conn.Describe(ctx, t.name)
	}
	if err != nil {
		return nil, "", err
	}
	definition, err := conn.Definition(ctx, t.name)
	return relation, digest(definition), err
}

// rowsFate says what becomes of the rows in a staging table when another takes its place.
type rowsFate bool

const (
	keepRows    rowsFate = true
	discardRows rowsFate = false
)

// stage has the rows of a destination go to a new staging table from now on.
func (c *committer) stage(ctx context.Context, t *target, fate rowsFate) error {
	at := t.place()
	return c.do(ctx, at, func(conn dialect.Conn) error {
		// Each try has a name of its own, since the one before may have succeeded.
		refresh := t.refresh(fmt.Sprintf("%s%d_%d", c.ownStagingsOf(t.name.Table), c.attempt.Epoch, c.sink.serial.Add(1)))
		record := refreshRecord{Staging: refresh.Staging.Table}
		err := c.fenced(ctx, []place{at}, func() error {
			relation, definition, err := c.inspect(ctx, conn, t)
			if err != nil {
				return err
			}
			record.Definition, refresh.Columns, refresh.Fellows = definition, t.loadedColumns(relation), t.fellows
			return conn.Stage(ctx, refresh)
		})
		if err != nil {
			return err
		}
		if err := c.rehearse(ctx, conn, refresh); err != nil {
			c.drop(ctx, conn, refresh.Staging)
			return err
		}
		var former *refreshRecord
		// In MySQL the DDL has ended the first transaction, and with it the fence.
		err = c.fenced(ctx, []place{at}, func() (err error) {
			m := c.marker(at)
			if former, err = m.readRefresh(ctx, conn, t.name.Table); err != nil {
				return err
			}
			// This waits for the transactions that are loading the former staging table.
			if err := m.writeRefresh(ctx, conn, t.name.Table, record); err != nil {
				return err
			}
			if fate == discardRows {
				return m.resetTally(ctx, conn, t.name.Table)
			}
			return t.moveRows(ctx, conn, former.Staging, refresh.Staging)
		})
		if err == nil && former.loading() {
			c.drop(ctx, conn, t.refresh(former.Staging).Staging)
		}
		return err
	})
}

func (c *committer) rehearse(ctx context.Context, conn dialect.Conn, refresh dialect.Refresh) error {
	err := conn.Rehearse(ctx, refresh)
	switch class := c.sink.dialect.Class(err); {
	case err == nil, class == dialect.Contention:
		// A table that is busy now is judged by the replacement itself, whose failure leaves it as it is.
		return nil
	case class.Refused():
		otherwise := "set " + atomicRefresh.Name() + " = false to empty the table before it is loaded"
		if refresh.Recreated != nil {
			otherwise = "use " + string(dropData) + ", which keeps the table's definition"
		}
		return connector.Mark(fmt.Errorf("%w; no row has changed; remove that obstacle, or %s", err, otherwise),
			connector.ErrUnsafe)
	default:
		return err
	}
}

func (t *target) moveRows(ctx context.Context, conn dialect.Conn, former string, to dialect.Name) error {
	move := dialect.Refresh{Name: to, Staging: t.refresh(former).Staging}
	if err := t.findColumns(ctx, conn, &move); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, t.database.dialect.CopyStaged(move))
	return err
}

// findColumns gives a refresh the loaded columns of its staging table.
func (t *target) findColumns(ctx context.Context, conn dialect.Conn, refresh *dialect.Refresh) error {
	relation, err := conn.Describe(ctx, refresh.Staging)
	if errors.Is(err, dialect.ErrNoTable) {
		return t.lostStaging(refresh.Staging.Table)
	}
	if err == nil {
		refresh.Columns = t.loadedColumns(relation)
	}
	return err
}

func (t *target) lostStaging(staging string) error {
	return connector.Mark(dialect.Errorf(dialect.Fatal, "the new rows of %s were in the table %s, which is gone: "+
		"it was dropped, or another run has refreshed %[1]s since; start over with --fresh", t, staging),
		connector.ErrTargetBehind)
}

// drop removes a table that nothing needs any more. One that stays is removed when a refresh of its table next ends.
func (c *committer) drop(ctx context.Context, conn dialect.Conn, name dialect.Name) {
	l := c.lanes[0]
	err := l.begin(ctx, true, func() error {
		_, err := conn.Exec(ctx, "DROP TABLE IF EXISTS "+c.sink.dialect.Table(name))
		return err
	})
	if err == nil {
		err = l.commit(ctx)
	}
	if err != nil {
		c.attempt.Log.Warn("cannot drop a staging table that is no longer needed", "table", name.String(), "error", err)
	}
}

// followRepairs stages each refresh again whose table was altered while the job was down. The staging table would
// otherwise go on refusing the rows that the table now takes. The receipts leave this to the shard that set it up.
func (c *committer) followRepairs(ctx context.Context) error {
	staged, err := c.filesAfter(c.receiptPrefix(stagedReceipt))
	if err != nil {
		return err
	}
	for _, t := range c.sink.destinations() {
		if _, ours := staged[c.destinationReceipt(stagedReceipt, t)]; !ours || t.schemaMode == recreateSchema {
			continue
		}
		altered := false
		err := c.do(ctx, t.place(), func(conn dialect.Conn) error {
			record, err := c.marker(t.place()).readRefresh(ctx, conn, t.name.Table)
			if err != nil || !record.loading() {
				return err
			}
			if _, err = conn.Describe(ctx, t.refresh(record.Staging).Staging); err != nil {
				return err
			}
			_, definition, err := c.inspect(ctx, conn, t)
			altered = definition != record.Definition
			return err
		})
		if err == nil && altered {
			err = c.stage(ctx, t, keepRows)
		}
		// What concerns one table is reported for it when it is next written or replaced.
		if err != nil && !concernsOneTable(c.sink.dialect, err) {
			return t.failure("resume the refresh of", err)
		}
	}
	return nil
}

// Discard implements [connector.Replacer].
func (c *committer) Discard(ctx context.Context) error {
	return c.dropStagings(ctx, c.sink.destinations(), c.ownStagingsOf)
}

// dropStagings drops, for each destination that is refreshed, the tables whose names begin as prefix says.
func (c *committer) dropStagings(ctx context.Context, destinations []*target, prefix func(table string) string) error {
	destinations = slices.DeleteFunc(slices.Clone(destinations), func(t *target) bool { return !t.erases() })
	for _, together := range groupBy(destinations, (*target).place) {
		err := c.do(ctx, together[0].place(), func(conn dialect.Conn) error {
			found, err := conn.Stagings(ctx, together[0].name.Schema, stagingPrefix)
			for _, t := range together {
				ours := prefix(t.name.Table)
				for _, name := range found {
					if err == nil && strings.HasPrefix(name, ours) {
						err = c.dropStaging(ctx, conn, t, name)
					}
				}
			}
			return err
		})
		if err != nil && c.sink.dialect.Class(err) != dialect.NoDatabase {
			return fmt.Errorf("drop the staging tables: %w", judge(c.sink.dialect, err))
		}
	}
	return nil
}

func (c *committer) dropStaging(ctx context.Context, conn dialect.Conn, t *target, name string) error {
	staging, retired := strings.CutSuffix(name, dialect.RetiredSuffix)
	if retirer, ok := conn.(dialect.Retirer); ok && retired {
		return retirer.Retire(ctx, t.refresh(staging))
	}
	c.drop(ctx, conn, t.refresh(name).Staging)
	return nil
}
