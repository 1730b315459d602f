package jdbc

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// refreshRecord is the row of the marker table that says where a run's rows for one table go. All shards share it.
type refreshRecord struct {
	Staging string `json:"staging"`
	// Definition is a digest of the table's definition when the staging table was made.
	Definition string `json:"definition"`
	// Replaced is set once the staged rows have taken the place of the old. Later rows go to the table itself.
	Replaced bool `json:"replaced"`
}

// loading reports whether rows go to the staging table. It may be called on nil.
func (r *refreshRecord) loading() bool { return r != nil && !r.Replaced }

// runID stands for the sink in the rows of the marker table that a run's shards share.
func runID(attempt connector.Attempt) string { return digest(attempt.Run) }

func (m marker) refreshKey(table string) []dialect.Value {
	return []dialect.Value{dialect.Text(runID(m.attempt)), dialect.Text("refresh-" + digest(table))}
}

// readRefresh returns nil if the run has not begun to refresh the table. Within a transaction the record stays as read.
func (m marker) readRefresh(ctx context.Context, conn dialect.Conn, table string) (*refreshRecord, error) {
	found, err := dialect.FirstColumn(ctx, conn,
		m.sql("SELECT description FROM @ WHERE sink = ? AND stream = ?"+m.dialect.ShareLock), m.refreshKey(table)...)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	var record refreshRecord
	if err := json.Unmarshal([]byte(found[0]), &record); err != nil {
		return nil, refusef("the record of its refresh in %s is damaged: %w", m.name(), err)
	}
	return &record, nil
}

// findRefresh is [marker.readRefresh] outside a transaction, where there may be no marker table.
func (m marker) findRefresh(ctx context.Context, conn dialect.Conn, table string) (*refreshRecord, error) {
	record, err := m.readRefresh(ctx, conn, table)
	return record, m.unlessMissing(ctx, conn, err)
}

func (m marker) writeRefresh(ctx context.Context, conn dialect.Conn, table string, record refreshRecord) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx,
		m.sql("INSERT INTO @ (sink, stream, epoch, checkpoint, description) VALUES (?, ?, ?, 0, ?)")+
			m.dialect.OnConflict([]string{"sink", "stream"}, []string{"epoch", "description"}),
		append(m.refreshKey(table), dialect.Int(int64(m.attempt.Epoch)), dialect.Text(string(text)))...)
	return err
}

// redirect returns a load that leads to wherever the rows of a refresh now go. It is called within the transaction that
// loads them, so they cannot reach a staging table that has been given up.
func (m marker) redirect(ctx context.Context, conn dialect.Conn, load dialect.Load) (*dialect.Load, error) {
	record, err := m.readRefresh(ctx, conn, load.Name.Table)
	switch {
	case err != nil:
		return nil, err
	case record == nil:
		return nil, m.forgot(load.Name)
	case record.loading():
		load.Name.Table = record.Staging
	}
	return &load, nil
}

func (m marker) forgot(table dialect.Name) error {
	return behindf("%s has no record of the refresh of %s", m.name(), table)
}

// behindf makes the error for a target that has gone back in time. It concerns every table.
func behindf(format string, args ...any) error {
	return connector.Mark(dialect.Errorf(dialect.Fatal, "the target has lost rows that this run had committed: %s; "+
		"it may have been restored from a backup or replaced by a standby that lagged; "+
		"start over with --fresh, and with DROP_DATA or an empty target so that no row arrives twice",
		fmt.Sprintf(format, args...)), connector.ErrTargetBehind)
}
