//go:build integration

package databases_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
)

var padded = &row.Table{ID: row.TableID{Name: "t"}, Columns: []row.Column{
	{Name: "n", Type: row.Type{ID: row.BigInt}}, {Name: "padding", Type: row.Type{ID: row.String}},
}}

// rig drives a sink of two queues as the engine would.
type rig struct {
	t    *testing.T
	sink connector.Sink
	dir  string
}

func newRig(d *database, pairs ...string) rig {
	options := d.options(append(pairs, "generate_sink_sql", "true")...)
	sink, err := jdbc.Sink().New(d.t.Context(), connector.SinkConfig{
		Options: options, Targets: []connector.Target{{Table: padded, Options: options}}, Log: slog.Default(),
	})
	require.NoError(d.t, err)
	return rig{d.t, sink, d.t.TempDir()}
}

func (r rig) attempt(epoch uint64, scratch vfs.FS) connector.SinkAttempt {
	return connector.SinkAttempt{
		Attempt: connector.Attempt{Job: "job", Run: "run", Vertex: "sink", Epoch: epoch, Log: slog.Default()},
		Queues:  2, Scratch: scratch, ScratchDir: r.dir, RequestCheckpoint: func() {},
	}
}

func (r rig) committer(epoch uint64, scratch vfs.FS) connector.Committer {
	committer, err := r.sink.NewCommitter(r.t.Context(), r.attempt(epoch, scratch))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, committer.Close()) })
	return committer
}

func (r rig) writer(queue int) connector.Writer {
	session, err := r.sink.NewSession(r.t.Context(), r.attempt(1, vfs.Local()), queue)
	require.NoError(r.t, err)
	writer, err := session.NewWriter(r.t.Context(), 0)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, errors.Join(writer.Close(), session.Close())) })
	return writer
}

// paddedRows returns rows of about 1 kB, numbered from start.
func paddedRows(start, rows int) *row.Batch {
	batch := row.NewBatch(padded)
	for i := range rows {
		batch.Columns[0].Ints = append(batch.Columns[0].Ints, int64(start+i))
		batch.Columns[1].AppendString(strings.Repeat("x", 1000))
		batch.EndRow(row.Insert)
	}
	return batch
}

// prepare sets the table up, and stages for checkpoint 1 some rows in each queue, numbered from its start.
func (r rig) prepare(committer connector.Committer, rows int, starts ...int) connector.Commit {
	ctx, commit := r.t.Context(), connector.Commit{Checkpoint: 1}
	require.NoError(r.t, committer.SetUp(ctx, []int{0}))
	for queue, start := range starts {
		writer := r.writer(queue)
		require.NoError(r.t, writer.Write(ctx, paddedRows(start, rows)))
		data, err := writer.Prepare(ctx, 1)
		require.NoError(r.t, err)
		commit.Prepared = append(commit.Prepared, connector.Prepared{Epoch: 1, Queue: queue, Checkpoint: 1, Data: data})
	}
	return commit
}

func count(d *database) string { return d.rows("SELECT count(*), count(DISTINCT n) FROM t")[0] }

// pausingFS stops its users at Open, which a committer calls with its transaction under way, until resume is closed.
type pausingFS struct {
	vfs.FS
	paused, resume chan struct{}
	first          sync.Once
}

func newPausingFS() *pausingFS {
	return &pausingFS{FS: vfs.Local(), paused: make(chan struct{}), resume: make(chan struct{})}
}

func (p *pausingFS) Open(name string) (vfs.Reader, error) {
	p.first.Do(func() { close(p.paused) })
	<-p.resume
	return p.FS.Open(name)
}

// keepingFS never removes a file, like a committer that crashed before it could.
type keepingFS struct{ vfs.FS }

func (keepingFS) Remove(string) error { return nil }

func TestAPausedOwnerNeitherBlocksItsSuccessorNorCommits(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server)
		r := newRig(d)
		pausing := newPausingFS()
		zombie := r.committer(1, pausing)
		commit := r.prepare(zombie, 10, 0)
		outcome := make(chan error)
		go func() { outcome <- zombie.Commit(t.Context(), commit) }()
		<-pausing.paused

		successor := r.committer(2, keepingFS{vfs.Local()})
		close(pausing.resume)
		err := <-outcome
		require.ErrorContains(t, err, "taken the job over")
		require.NotErrorIs(t, err, connector.ErrRefused)
		require.Equal(t, "0|0", count(d))

		for range 2 {
			require.NoError(t, successor.Commit(t.Context(), commit))
			require.Equal(t, "10|10", count(d))
		}
	})
}

// watchedContext calls waiting when its user is about to wait.
type watchedContext struct {
	context.Context
	waiting func()
}

func (c watchedContext) Done() <-chan struct{} {
	c.waiting()
	return c.Context.Done()
}

func TestAWriterThatIsNearlyFullWaitsUntilALoadEnds(t *testing.T) {
	for constraint, want := range map[string]error{"": nil, "CHECK (n < 0)": connector.ErrRefused} {
		r := newRig(newDatabase(t, postgres, "CREATE TABLE t (n bigint "+constraint+", padding text)"))
		pausing := newPausingFS()
		committer := r.committer(1, pausing)
		commit := r.prepare(committer, 2000, 0, 2000)
		outcome := make(chan error)
		go func() { outcome <- committer.Commit(t.Context(), commit) }()
		<-pausing.paused

		// A queue's first limit is 2 MiB. Only a write that waits can notice the cancellation.
		writer := r.writer(0)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		assert.NoError(t, writer.Write(cancelled, paddedRows(0, 1400)))
		assert.NoError(t, writer.Write(cancelled, paddedRows(0, 200)))
		assert.ErrorIs(t, writer.Write(cancelled, paddedRows(0, 1)), context.Canceled)

		resume := sync.OnceFunc(func() { close(pausing.resume) })
		patient, stop := context.WithTimeout(t.Context(), time.Minute)
		assert.NoError(t, writer.Write(watchedContext{patient, resume}, paddedRows(0, 1)))
		stop()
		resume()
		require.ErrorIs(t, <-outcome, want)
	}
}

// loseCommitReply relays connections to a database, and cuts one in place of each of the next replies to a COMMIT.
func loseCommitReply(d *database, replies *atomic.Int32) (url string) {
	t, server := d.t, d.server
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, listener.Close()) })
	relay := func(from, to net.Conn, pass func([]byte) bool) {
		defer from.Close()
		defer to.Close()
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil || !pass(buffer[:n]) {
				return
			}
			if _, err := io.Copy(to, bytes.NewReader(buffer[:n])); err != nil {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", server.Port))
			if !assert.NoError(t, err) {
				return
			}
			var doomed atomic.Bool
			go relay(upstream, client, func([]byte) bool { return !doomed.Load() })
			go relay(client, upstream, func(request []byte) bool {
				commits := bytes.HasSuffix(bytes.TrimSuffix(request, []byte{0}), []byte("COMMIT"))
				doomed.Store(commits && replies.Add(-1) >= 0)
				return true
			})
		}
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	// The relay must be able to read the requests.
	return strings.Replace(server.URL(d.name), fmt.Sprint(server.Port), fmt.Sprint(port), 1) + d.pick("", "?useSSL=false")
}

func TestACommitWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		for _, rows := range []int{10, 2000} { // The larger share is loaded over both connections.
			d := newDatabase(t, server)
			var replies atomic.Int32
			r := newRig(d, "url", loseCommitReply(d, &replies))
			committer := r.committer(1, vfs.Local())
			commit := r.prepare(committer, rows, 0, rows)
			replies.Store(1)
			require.NoError(t, committer.Commit(t.Context(), commit))
			require.LessOrEqual(t, replies.Load(), int32(0))
			require.Equal(t, fmt.Sprintf("%d|%[1]d", 2*rows), count(d))
		}
	})
}

func TestMaxCommitAttemptsBoundsTheTriesOfACommit(t *testing.T) {
	for attempts, succeeds := range map[string]bool{"1": false, "2": true} {
		d := newDatabase(t, postgres)
		var replies atomic.Int32
		r := newRig(d, "url", loseCommitReply(d, &replies), "max_commit_attempts", attempts)
		committer := r.committer(1, vfs.Local())
		commit := r.prepare(committer, 10, 0)
		replies.Store(2) // A failure on a connection that was already open does not count.
		err := committer.Commit(t.Context(), commit)
		assert.Equal(t, succeeds, err == nil, "%s attempts: %v", attempts, err)
		assert.Equal(t, "10|10", count(d))
	}
}

func TestMaxRetriesRepeatsAFlushWhoseReplyIsLost(t *testing.T) {
	for retries, want := range []string{"10|10", "20|10"} {
		d := newDatabase(t, postgres)
		var replies atomic.Int32
		url := loseCommitReply(d, &replies)
		r := newRig(d, "url", url, "is_exactly_once", "false", "max_retries", fmt.Sprint(retries))
		require.NoError(t, r.committer(1, vfs.Local()).SetUp(t.Context(), []int{0}))
		writer := r.writer(0)
		require.NoError(t, writer.Write(t.Context(), paddedRows(0, 10)))
		replies.Store(1)
		err := writer.(connector.Flusher).Flush(t.Context())
		assert.Equal(t, retries == 0, err != nil, err)
		assert.Equal(t, want, count(d))
	}
}

func TestARefusalOnOneConnectionPublishesNothingOnAny(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		constraints := []string{"CHECK (n < 3500)", "UNIQUE"}
		if server == postgres {
			constraints = append(constraints, "REFERENCES allowed DEFERRABLE INITIALLY DEFERRED")
		}
		for _, constraint := range constraints {
			d := newDatabase(t, server)
			d.exec("CREATE TABLE allowed (n bigint PRIMARY KEY)", "INSERT INTO allowed SELECT n FROM "+d.series(3500),
				"CREATE TABLE t (n bigint "+constraint+", padding text)")
			r := newRig(d)
			committer := r.committer(1, vfs.Local())
			err := committer.Commit(t.Context(), r.prepare(committer, 2000, 1, 2000)) // Both queues have row 2000.
			require.ErrorIs(t, err, connector.ErrRefused, constraint)
			require.ErrorAs(t, err, new(*connector.TargetError))
			require.Equal(t, "0|0", count(d))
		}
	})
}

func TestARefusalAfterPartOfAShareIsPublishedIsNotCalledOne(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server, "CREATE TABLE t (n bigint CHECK (n < 15), padding text)")
		r := newRig(d)
		committer := r.committer(1, vfs.Local())
		commit := r.prepare(committer, 10, 0, 10)
		firstQueue := connector.Commit{Checkpoint: 1, Prepared: commit.Prepared[:1]}
		require.NoError(t, committer.Commit(t.Context(), firstQueue))
		err := committer.Commit(t.Context(), commit)
		require.ErrorIs(t, err, connector.ErrPermanent)
		require.NotErrorIs(t, err, connector.ErrRefused)
	})
}

func TestAnOutageIsNeitherARefusalNorPermanent(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server)
		r := newRig(d)
		committer := r.committer(1, vfs.Local())
		commit := r.prepare(committer, 10, 0)
		server.Crash()
		err := committer.Commit(t.Context(), commit)
		require.NoError(t, server.Restart())
		require.Error(t, err)
		require.NotErrorIs(t, err, connector.ErrPermanent)
		require.NoError(t, committer.Commit(t.Context(), commit))
		require.Equal(t, "10|10", count(d))
	})
}

func TestStagedBytesAreNotTakenForAnotherType(t *testing.T) {
	d := newDatabase(t, postgres)
	r := newRig(d)
	committer := r.committer(1, vfs.Local())
	commit := r.prepare(committer, 10, 0)
	d.exec("ALTER TABLE t ALTER n TYPE double precision")
	require.ErrorIs(t, committer.Commit(t.Context(), commit), connector.ErrRefused)
	require.Equal(t, "0|0", count(d))
}
