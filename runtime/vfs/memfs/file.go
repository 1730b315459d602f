package memfs

import (
	"io"
	"io/fs"
)

// handle is an open file. The disk's lock guards closed.
type handle struct {
	fs     *FS
	name   string
	node   *node
	closed bool
}

func (h *handle) do(kind OpKind, run, fail func()) error {
	return h.fs.doOrFail(kind, h.name, func() error {
		if h.closed {
			return fs.ErrClosed
		}
		run()
		return nil
	}, fail)
}

type reader struct{ handle }

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	err = r.do(OpRead, func() { n = copy(p, r.node.data[min(offset, int64(len(r.node.data))):]) }, func() {})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (r *reader) Close() error {
	r.fs.disk.mu.Lock()
	defer r.fs.disk.mu.Unlock()
	r.closed = true
	return nil
}

type writer struct{ handle }

func (w *writer) Write(p []byte) (int, error) {
	return w.write(p, func() int { return len(w.node.data) })
}

func (w *writer) WriteAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	return w.write(p, func() int { return int(offset) })
}

func (w *writer) write(p []byte, offset func() int) (n int, err error) {
	store := func(count int) func() {
		return func() {
			w.node.write(p[:count], offset())
			n = count
		}
	}
	err = w.do(OpWrite, store(len(p)), store(len(p)/2))
	return n, err
}

func (w *writer) Sync() error { return w.do(OpSync, w.node.sync, func() { clear(w.node.dirty) }) }

func (w *writer) Close() error {
	release := func() {
		w.closed = true
		delete(w.node.writers, w)
	}
	return w.do(OpClose, release, release)
}
