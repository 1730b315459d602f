package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/printable"
)

const eraseLine = "\r\x1b[K"

// terminal is standard error. On a real terminal it keeps a status line below whatever is written.
type terminal struct {
	out  io.Writer
	live bool

	mu    sync.Mutex
	shown bool
}

func newTerminal(out io.Writer) *terminal {
	return &terminal{out: out, live: width(out) > 0 && os.Getenv("TERM") != "dumb"}
}

// width returns the columns of a terminal, and 0 for anything else.
func width(out io.Writer) int {
	file, ok := printable.Raw(out).(*os.File)
	if !ok {
		return 0
	}
	columns, _, _ := term.GetSize(int(file.Fd()))
	return columns
}

func (t *terminal) Write(text []byte) (int, error) { return t.writeTo(t.out, text) }

func (t *terminal) writeTo(out io.Writer, text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shown {
		t.shown = false
		_, _ = io.WriteString(printable.Raw(t.out), eraseLine)
	}
	return out.Write(text)
}

// show replaces the status line. An empty one removes it.
func (t *terminal) show(status string) {
	if !t.live {
		return
	}
	// A line that wraps could not be erased.
	status = status[:min(len(status), max(width(t.out)-1, 0))]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shown = status != ""
	_, _ = io.WriteString(printable.Raw(t.out), eraseLine+status)
}

// share returns a writer to out that does not run into the status line, in case both go to one screen.
func (t *terminal) share(out io.Writer) io.Writer {
	if !t.live || width(out) == 0 {
		return out
	}
	return sharedScreen{t, out}
}

type sharedScreen struct {
	terminal *terminal
	out      io.Writer
}

func (s sharedScreen) Write(text []byte) (int, error) { return s.terminal.writeTo(s.out, text) }

// rateWindow is how many status lines the rate is averaged over.
const rateWindow = 10

// rateMeter makes status lines, and remembers enough of them to give a recent rate.
type rateMeter struct{ recent []engine.Progress }

func (m *rateMeter) line(now engine.Progress) string {
	var then engine.Progress
	if len(m.recent) == rateWindow {
		then, m.recent = m.recent[0], m.recent[1:]
	}
	m.recent = append(m.recent, now)

	rate := float64(now.RowsRead-then.RowsRead) / (now.Elapsed - then.Elapsed).Seconds()
	parts := []string{rowCount(now.RowsRead), humanize.Comma(int64(rate)) + " rows/s"}
	if now.Share >= 0 {
		parts = append(parts, fmt.Sprintf("%d%% done", int(100*now.Share)))
	}
	if now.LastCheckpoint == 0 {
		parts = append(parts, "no checkpoint yet")
	} else {
		age := time.Since(now.LastCheckpointAt).Truncate(time.Second)
		parts = append(parts, fmt.Sprintf("checkpoint %d, %s ago", now.LastCheckpoint, age))
	}
	return strings.Join(parts, " | ")
}

func rowCount(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return humanize.Comma(n) + " rows"
}
