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

// Audit implements [connector.Auditor]. The marker table tells of a database that has gone back in time. Since it may
// have been left alone while a table was emptied or restored, the first audit of an attempt counts rows too.
func (c *committer) Audit(ctx context.Context, published []connector.Published) error {
	placeOf := func(p connector.Published) place { return c.sink.targets[p.Target].place() }
	for _, together := range groupBy(published, placeOf) {
		if err := c.auditStreams(ctx, placeOf(together[0]), together); err != nil {
			return judge(c.sink.dialect, err)
		}
	}
	if c.audited {
		return nil
	}
	c.audited = true
	destinationOf := func(p connector.Published) destination { return c.sink.targets[p.Target].destination() }
	for _, together := range groupBy(published, destinationOf) {
		t := c.sink.targets[together[0].Target]
		if err := c.auditRows(ctx, t); err != nil && !concernsOneTable(c.sink.dialect, err) {
			return judge(c.sink.dialect, err)
		}
	}
	if err := c.auditRetractions(ctx); err != nil {
		return err
	}
	return c.followRepairs(ctx)
}

func (c *committer) auditStreams(ctx context.Context, at place, published []connector.Published) error {
	m := c.marker(at)
	var reached map[string]uint64
	err := c.do(ctx, at, func(conn dialect.Conn) (err error) {
		reached, err = m.streams(ctx, conn)
		return m.unlessMissing(ctx, conn, err)
	})
	if c.sink.dialect.Class(err) == dialect.NoDatabase {
		return behindf("%v", err)
	}
	if err != nil {
		return err
	}
	for _, p := range published {
		t := c.sink.targets[p.Target]
		if shown := reached[streamOf(t.upstream.ID.String(), p.Queue)]; shown < p.Checkpoint {
			return m.lacks(t.name, shown, p.Checkpoint)
		}
	}
	return nil
}

func (c *committer) auditRows(ctx context.Context, t *target) error {
	if t.statement != "" {
		return nil
	}
	m := c.marker(t.place())
	return c.do(ctx, t.place(), func(conn dialect.Conn) error {
		holder, err := t.holder(ctx, conn, m)
		if err != nil {
			return err
		}
		return m.checkTally(ctx, conn, t.name, holder)
	})
}

// auditRefreshes fails if the marker table has forgotten a refresh, whose rows would then be added to the old ones.
func (c *committer) auditRefreshes(ctx context.Context) error {
	staged, err := c.filesAfter(c.receiptPrefix(stagedReceipt))
	if err != nil {
		return err
	}
	for _, t := range c.sink.destinations() {
		if _, ours := staged[c.destinationReceipt(stagedReceipt, t)]; !ours {
			continue
		}
		err := c.do(ctx, t.place(), func(conn dialect.Conn) error {
			m := c.marker(t.place())
			record, err := m.findRefresh(ctx, conn, t.name.Table)
			if record == nil && err == nil {
				return m.forgot(t.name)
			}
			return err
		})
		if err != nil && !concernsOneTable(c.sink.dialect, err) {
			return judge(c.sink.dialect, err)
		}
	}
	return nil
}

// A tally is a row of the marker table for one stream of a batch job. Its checkpoint holds the least number of rows
// that the stream has added to its table, and its epoch the least number that it has added or replaced.

func tallyPrefix(table string) string { return "rows-" + digest(table)[:20] + "-" }

func (m marker) tally(ctx context.Context, conn dialect.Conn, p part, added, present int64) error {
	stream := tallyPrefix(p.Load.Name.Table) + digest(m.attempt.Vertex + streamOf(p.Source, p.Queue))[:20]
	clause := fmt.Sprintf("ON CONFLICT (sink, stream) DO UPDATE SET epoch = %[1]s.epoch + excluded.epoch, "+
		"checkpoint = %[1]s.checkpoint + excluded.checkpoint", markerTable)
	if m.dialect.DuplicateKeyClause {
		clause = "ON DUPLICATE KEY UPDATE epoch = epoch + VALUES(epoch), checkpoint = checkpoint + VALUES(checkpoint)"
	}
	_, err := conn.Exec(ctx,
		m.sql("INSERT INTO @ (sink, stream, epoch, checkpoint, description) VALUES (?, ?, ?, ?, 'rows written') "+clause),
		dialect.Text(runID(m.attempt)), dialect.Text(stream), dialect.Int(present), dialect.Int(added))
	return err
}

const ofTallies = " WHERE sink = ? AND stream > ? AND stream < ?"

// talliesOf returns the arguments for ofTallies. The bounds hold under any collation, since hexadecimal digits follow.
func (m marker) talliesOf(table string) []dialect.Value {
	prefix := tallyPrefix(table)
	return []dialect.Value{dialect.Text(runID(m.attempt)), dialect.Text(prefix), dialect.Text(prefix + "g")}
}

func (m marker) resetTally(ctx context.Context, conn dialect.Conn, table string) error {
	_, err := conn.Exec(ctx, m.sql("UPDATE @ SET epoch = 0, checkpoint = 0"+ofTallies), m.talliesOf(table)...)
	return err
}

// checkTally fails if the table that holds a destination's rows has fewer than the run has written.
func (m marker) checkTally(ctx context.Context, conn dialect.Conn, name, holder dialect.Name) error {
	sums, err := conn.Texts(ctx, m.sql("SELECT sum(epoch), sum(checkpoint) FROM @"+ofTallies), m.talliesOf(name.Table)...)
	if err != nil || dialect.Number(sums[0][0]) <= 0 {
		return err
	}
	present, added := dialect.Number(sums[0][0]), dialect.Number(sums[0][1])
	relation, err := conn.Describe(ctx, holder)
	if errors.Is(err, dialect.ErrNoTable) && holder == name {
		return behindf("%s is missing", name)
	}
	if err != nil || slices.ContainsFunc(relation.Omitted, mayHideRows) {
		return err
	}
	found, err := countUpTo(ctx, conn, m.dialect, holder, present)
	switch {
	case err != nil:
		return err
	case found < present:
		return behindf("%s has %d rows, and %d were written", holder, found, present)
	case holder == name:
		return m.checkBaseline(ctx, conn, name, added)
	default:
		return nil
	}
}

// mayHideRows holds for what can keep an inserted row from showing in its table.
func mayHideRows(feature string) bool {
	return strings.HasPrefix(feature, "trigger") || strings.HasPrefix(feature, "row security") ||
		strings.HasPrefix(feature, "the view")
}

func countUpTo(ctx context.Context, conn dialect.Conn, d *dialect.Dialect, name dialect.Name, most int64) (int64, error) {
	count, err := dialect.FirstColumn(ctx, conn,
		fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM %s LIMIT %d) counted", d.Table(name), most))
	if err != nil {
		return 0, err
	}
	return dialect.Number(count[0]), nil
}
