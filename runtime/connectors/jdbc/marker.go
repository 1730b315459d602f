package jdbc

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	// markerTable ends in the version of its layout.
	markerTable = "culvert_commits_v1"
	// ownerStream names the row that holds the epoch of the attempt which owns a place.
	ownerStream = "owner"
)

// marker is one attempt's view of the marker table of a place. docs/database-commits.md sets out the protocol.
type marker struct {
	dialect *dialect.Dialect
	schema  string
	attempt connector.Attempt
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// sinkID tells one sink in one run from all others.
func sinkID(attempt connector.Attempt) string { return digest(attempt.Run + "/" + attempt.Vertex) }

func filePrefix(attempt connector.Attempt) string { return sinkID(attempt) + "-" }

func connectionTag(attempt connector.Attempt, epoch uint64) string {
	return fmt.Sprintf("culvert-%s-%d", sinkID(attempt), epoch)
}

func (m marker) name() dialect.Name { return dialect.Name{Schema: m.schema, Table: markerTable} }

func (m marker) createStatement() string {
	return "CREATE TABLE IF NOT EXISTS " + m.dialect.Table(m.name()) + ` (
	sink varchar(32) NOT NULL, stream varchar(48) NOT NULL, epoch bigint NOT NULL, checkpoint bigint NOT NULL,
	description text NOT NULL, created timestamp NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (sink, stream)
)` + m.dialect.TransactionalTable
}

// sql puts the table in place of @, and numbers the placeholders.
func (m marker) sql(template string) string {
	for n := 1; m.dialect.Numbered && strings.Contains(template, "?"); n++ {
		template = strings.Replace(template, "?", m.dialect.Placeholder(n), 1)
	}
	return strings.Replace(template, "@", m.dialect.Table(m.name()), 1)
}

func (m marker) exists(ctx context.Context, conn dialect.Conn) (bool, error) {
	_, err := conn.Describe(ctx, m.name())
	if errors.Is(err, dialect.ErrNoTable) {
		return false, nil
	}
	return err == nil, err
}

// unlessMissing drops the error of a query that failed because there is no marker table.
func (m marker) unlessMissing(ctx context.Context, conn dialect.Conn, err error) error {
	if err != nil && m.dialect.Class(err).Refused() {
		if exists, unknown := m.exists(ctx, conn); unknown == nil && !exists {
			return nil
		}
	}
	return err
}

func (m marker) create(ctx context.Context, conn dialect.Conn) error {
	_, err := conn.Exec(ctx, m.createStatement())
	if m.dialect.Class(err) == dialect.Duplicate {
		return nil // Another job was making it at the same moment.
	}
	return err
}

// greatest returns the greatest of the numbers that a query finds for this sink, or 0.
func (m marker) greatest(ctx context.Context, conn dialect.Conn, template string, more ...dialect.Value) (uint64, error) {
	rows, err := conn.Texts(ctx, m.sql(template), append([]dialect.Value{dialect.Text(sinkID(m.attempt))}, more...)...)
	if err != nil || len(rows) == 0 || rows[0][0] == "" {
		return 0, err
	}
	return strconv.ParseUint(rows[0][0], 10, 64)
}

const ownerQuery = "SELECT epoch FROM @ WHERE sink = ? AND stream = '" + ownerStream + "'"

// takeOver makes the attempt the owner. Once it returns, no transaction of a lower epoch can commit any more.
func (m marker) takeOver(ctx context.Context, conn dialect.Conn) error {
	owner, err := m.greatest(ctx, conn, ownerQuery)
	if err != nil {
		return err
	}
	if owner > m.attempt.Epoch {
		return connector.Mark(m.fenced(owner), connector.ErrTargetAhead)
	}
	// An owner that is paused within a transaction would otherwise hold up the swap for as long as it likes.
	if server, ok := conn.(dialect.Server); ok && owner > 0 && owner < m.attempt.Epoch {
		if err := server.Evict(ctx, connectionTag(m.attempt, owner)); err != nil {
			m.attempt.Log.Warn("cannot end the connections of an earlier attempt, and waits for them", "error", err)
		}
	}
	if _, err := m.raise(ctx, conn, ownerStream, "", "epoch", m.attempt.Epoch, 0); err != nil {
		return err
	}
	return m.fence(ctx, conn)
}

// fence fails unless the attempt is the owner, and keeps it so until the open transaction ends.
func (m marker) fence(ctx context.Context, conn dialect.Conn) error {
	owner, err := m.greatest(ctx, conn, ownerQuery+m.dialect.ShareLock)
	switch {
	case err != nil || owner == m.attempt.Epoch:
		return err
	case owner > m.attempt.Epoch:
		return connector.Mark(m.fenced(owner), connector.ErrFenced)
	default:
		return behindf("%s shows epoch %d as the owner of this run, and epoch %d had taken it over",
			m.name(), owner, m.attempt.Epoch)
	}
}

func (m marker) fenced(owner uint64) error {
	return dialect.Errorf(dialect.Fatal, "%s shows epoch %d as the owner of this run, and this is epoch %d: another "+
		"process has taken the job over, or the state directory is not the one that began it",
		m.name(), owner, m.attempt.Epoch)
}

func streamOf(source string, queue int) string { return fmt.Sprintf("%s-%d", digest(source), queue) }

// claim moves the stream of a part up to it, within the open transaction. It reports false if the part is published.
func (m marker) claim(ctx context.Context, conn dialect.Conn, p part) (bool, error) {
	stream := streamOf(p.Source, p.Queue)
	if p.Follows == 0 {
		detail := fmt.Sprintf(", table %s, queue %d", p.Source, p.Queue)
		return m.raise(ctx, conn, stream, detail, "checkpoint", p.Epoch, p.Checkpoint)
	}
	// The check belongs to this transaction, since a standby may have taken over since the last audit.
	sink, checkpoint := dialect.Text(sinkID(m.attempt)), dialect.Int(int64(p.Checkpoint))
	changed, err := conn.Exec(ctx, m.sql("UPDATE @ SET epoch = ?, checkpoint = ? "+
		"WHERE sink = ? AND stream = ? AND checkpoint < ? AND checkpoint >= ?"),
		dialect.Int(int64(p.Epoch)), checkpoint, sink, dialect.Text(stream), checkpoint, dialect.Int(int64(p.Follows)))
	if err != nil || changed > 0 {
		return changed > 0, err
	}
	shown, err := m.greatest(ctx, conn, "SELECT checkpoint FROM @ WHERE sink = ? AND stream = ?"+m.dialect.ShareLock,
		dialect.Text(stream))
	if err == nil && shown < p.Checkpoint {
		err = m.lacks(p.Load.Name, shown, p.Follows)
	}
	return false, err
}

func (m marker) lacks(table dialect.Name, shown, committed uint64) error {
	return behindf("%s shows checkpoint %d for %s, and checkpoint %d was committed",
		m.name(), shown, describeDestination(table), committed)
}

// streams returns the checkpoint that each stream of the sink has reached.
func (m marker) streams(ctx context.Context, conn dialect.Conn) (map[string]uint64, error) {
	rows, err := conn.Texts(ctx, m.sql("SELECT stream, checkpoint FROM @ WHERE sink = ?"), dialect.Text(sinkID(m.attempt)))
	reached := make(map[string]uint64, len(rows))
	for _, r := range rows {
		reached[r[0]] = uint64(dialect.Number(r[1]))
	}
	return reached, err
}

// raise sets the row of a stream if it has none, or if the compared column is lower. Both statements wait for any open
// transaction that has set the row, so the answer holds even while an earlier commit's outcome is unknown.
func (m marker) raise(
	ctx context.Context, conn dialect.Conn, stream, detail, compared string, epoch, checkpoint uint64,
) (bool, error) {
	values := map[string]dialect.Value{"epoch": dialect.Int(int64(epoch)), "checkpoint": dialect.Int(int64(checkpoint))}
	row := []dialect.Value{values["epoch"], values["checkpoint"], dialect.Text(sinkID(m.attempt)), dialect.Text(stream)}
	// The description is ASCII, which a database of any character set takes.
	description := strings.Trim(strconv.QuoteToASCII("job "+m.attempt.Job+", run "+m.attempt.Run+detail), `"`)
	changed, err := conn.Exec(ctx,
		m.sql("INSERT INTO @ (epoch, checkpoint, sink, stream, description) VALUES (?, ?, ?, ?, ?)")+
			m.dialect.OnConflict([]string{"sink", "stream"}, nil), append(row, dialect.Text(description))...)
	if err == nil && changed == 0 {
		changed, err = conn.Exec(ctx,
			m.sql("UPDATE @ SET epoch = ?, checkpoint = ? WHERE sink = ? AND stream = ? AND "+compared+" < ?"),
			append(row, values[compared])...)
	}
	return changed > 0, err
}

func (m marker) lastCheckpoint(ctx context.Context, conn dialect.Conn) (uint64, error) {
	return m.greatest(ctx, conn, "SELECT max(checkpoint) FROM @ WHERE sink = ?")
}
