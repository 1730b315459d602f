package jdbc

import (
	"context"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// mostBaselineRows bounds the time that a job spends on counting the rows that a table had before it.
const mostBaselineRows = 1_000_000

func (m marker) baselineKey(table string) []dialect.Value {
	return []dialect.Value{dialect.Text(runID(m.attempt)), dialect.Text("found-" + digest(table))}
}

// noteBaseline records how many rows a table has before the run adds any, if the user may count them.
func (c *committer) noteBaseline(ctx context.Context, t *target) error {
	err := c.do(ctx, t.place(), func(conn dialect.Conn) error {
		return c.marker(t.place()).noteBaseline(ctx, conn, t.name)
	})
	if concernsOneTable(c.sink.dialect, err) {
		return nil
	}
	return err
}

func (m marker) noteBaseline(ctx context.Context, conn dialect.Conn, name dialect.Name) error {
	found, err := countUpTo(ctx, conn, m.dialect, name, mostBaselineRows)
	if err != nil || found == 0 || found == mostBaselineRows {
		return err
	}
	_, err = conn.Exec(ctx,
		m.sql("INSERT INTO @ (sink, stream, epoch, checkpoint, description) VALUES (?, ?, 0, ?, 'rows found')")+
			m.dialect.OnConflict([]string{"sink", "stream"}, []string{"checkpoint"}),
		append(m.baselineKey(name.Table), dialect.Int(found))...)
	return err
}

// checkBaseline fails if a table that the run has added to is just as large as before, as when it alone was restored.
// Any other size can be the work of its users.
func (m marker) checkBaseline(ctx context.Context, conn dialect.Conn, name dialect.Name, added int64) error {
	noted, err := dialect.FirstColumn(ctx, conn, m.sql("SELECT checkpoint FROM @ WHERE sink = ? AND stream = ?"),
		m.baselineKey(name.Table)...)
	if err != nil || len(noted) == 0 || added <= 0 {
		return err
	}
	before := dialect.Number(noted[0])
	found, err := countUpTo(ctx, conn, m.dialect, name, before+1)
	if err == nil && found == before {
		return behindf("%s has the %d rows that it had before the run, and %d were added", name, before, added)
	}
	return err
}
