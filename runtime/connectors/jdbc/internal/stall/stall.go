// Package stall ends a wait for a database server that nothing will answer, as when a proxy stops forwarding and keeps
// the connection open. Silence alone proves nothing, since a query may take hours, so the server is asked over another
// connection what the silent one's session is doing.
package stall

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// A stall is noticed within restTime + 2*tick + 2*probeTime.
const (
	tick = 5 * time.Second
	// restTime is the pause after a session was found at work.
	restTime  = 15 * time.Second
	probeTime = 12 * time.Second
	// doubts is how often in a row a session must seem idle. Once could be an answer on its way.
	doubts = 2
	// unansweredTime bounds the silence of a session about which the server cannot be asked.
	unansweredTime = time.Hour
	// writeSize keeps a large write on a slow link from looking like silence.
	writeSize = 256 << 10
)

// ErrStalled is the error of a connection that was given up.
var ErrStalled = errors.New("the connection has stalled: nothing arrives, and the server is not at work for it; " +
	"check any proxy or firewall on the way")

// Verdict is what a probe finds of a session.
type Verdict int

// The verdicts.
const (
	// Idle is also that on a session that is gone, or whose server cannot be reached.
	Idle Verdict = iota
	Working
	// Unknown is that of a server which answers and cannot say, as for want of a free connection.
	Unknown
)

// Probe asks a server about a session. With last set, it ends one that is idle, so that its locks go.
type Probe func(ctx context.Context, last bool) Verdict

// Watch follows the reads and writes of one connection. Its zero value only counts them.
type Watch struct {
	// waiting is the number of calls under way, and moves the number that have begun or ended.
	waiting, moves atomic.Int64
	stalled        atomic.Bool
	stop           func()
}

// Start has the watch close socket when the connection stalls.
func (w *Watch) Start(socket io.Closer, probe Probe) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	w.stop = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		if w.awaitStall(ctx, probe) {
			w.stalled.Store(true)
			_ = socket.Close() // The call that waits reports it.
		}
	}()
}

func (w *Watch) awaitStall(ctx context.Context, probe Probe) bool {
	seen, doubted, pause := w.moves.Load(), 0, tick
	vouched := time.Now()
	silent := func() bool { return w.waiting.Load() > 0 && w.moves.Load() == seen }
	for doubted < doubts || !silent() {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
		if pause = tick; !silent() {
			seen, doubted, vouched = w.moves.Load(), 0, time.Now()
			continue
		}
		doubted++
		probing, cancel := context.WithTimeout(ctx, probeTime)
		verdict := probe(probing, doubted == doubts)
		if verdict == Working {
			vouched = time.Now()
		}
		if verdict != Idle && time.Since(vouched) < unansweredTime {
			doubted, pause = 0, restTime
		}
		cancel()
	}
	return true
}

// Stop may be called whether or not the watch has started.
func (w *Watch) Stop() {
	if w.stop != nil {
		w.stop()
	}
}

// Stalled reports whether the connection was given up.
func (w *Watch) Stalled() bool { return w.stalled.Load() }

func (w *Watch) during(call func([]byte) (int, error), p []byte) (int, error) {
	w.moves.Add(1)
	w.waiting.Add(1)
	n, err := call(p)
	w.waiting.Add(-1)
	w.moves.Add(1)
	if err != nil && w.Stalled() {
		err = ErrStalled
	}
	return n, err
}

// Stream is a watched way to and from a server.
type Stream struct {
	Watch *Watch
	From  io.Reader
	To    io.Writer
}

func (s Stream) Read(p []byte) (int, error) { return s.Watch.during(s.From.Read, p) }

func (s Stream) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = s.Watch.during(s.To.Write, p[written:min(written+writeSize, len(p))])
		written += n
	}
	return written, err
}

// Socket returns a connection whose reads and writes are watched.
func (w *Watch) Socket(conn net.Conn) net.Conn { return socket{conn, Stream{w, conn, conn}} }

type socket struct {
	net.Conn
	stream Stream
}

func (s socket) Read(p []byte) (int, error)  { return s.stream.Read(p) }
func (s socket) Write(p []byte) (int, error) { return s.stream.Write(p) }
