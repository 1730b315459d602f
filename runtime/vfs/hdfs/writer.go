package hdfs

import (
	"cmp"
	"io/fs"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"github.com/culvert/culvert/runtime/vfs"
)

// Create implements [vfs.FS].
func (f *FS) Create(name string) (vfs.File, error) {
	name = f.resolve(name)
	w, err := f.create(name)
	if err != nil {
		return nil, err
	}
	return &writer{file: w, name: name, blockBytes: f.blockBytes}, nil
}

// writer never abandons a block after a failure, since that would drop the synced bytes in it too.
type writer struct {
	file       *client.FileWriter
	name       string
	blockBytes int64

	offset   int64
	unsynced bool
	err      error // the first failure, after which nothing is written
}

// do clears the deadline afterwards, because the library keeps an idle pipeline alive with heartbeats.
func (w *writer) do(op string, run func() error) error {
	if w.err != nil {
		return w.err
	}
	_ = w.file.SetDeadline(time.Now().Add(patience))
	if err := run(); err != nil {
		w.err = &fs.PathError{Op: op, Path: w.name, Err: err}
	}
	_ = w.file.SetDeadline(time.Time{})
	return w.err
}

// Write syncs each block as it fills, because a later sync reaches only the block that is then open.
func (w *writer) Write(p []byte) (written int, err error) {
	const stepBytes = 4 << 20 // each step has its own deadline
	for written < len(p) && err == nil {
		step := min(int64(len(p)-written), w.blockBytes-w.offset%w.blockBytes, stepBytes)
		err = w.do("write", func() error {
			n, err := w.file.Write(p[written:][:step])
			written, w.offset, w.unsynced = written+n, w.offset+int64(n), true
			if err == nil && w.offset%w.blockBytes == 0 {
				return w.file.Sync()
			}
			return err
		})
	}
	return written, err
}

// Sync has the DataNodes flush to their disks and the NameNode record the length, which also proves the lease.
func (w *writer) Sync() error {
	w.unsynced = false
	return w.do("sync", w.file.Hsync)
}

// Close syncs first. Otherwise a replica could come out of a power cut shorter than the NameNode has recorded, and be
// discarded as corrupt along with the bytes that had been synced.
func (w *writer) Close() error {
	if w.unsynced {
		_ = w.Sync()
	}
	earlier := w.err
	w.err = nil
	err := w.do("close", func() error { return complete(w.file) })
	w.err = fs.ErrClosed
	return cmp.Or(earlier, err)
}

// complete closes a file, which the NameNode allows only once the DataNodes have reported its last block.
func complete(file *client.FileWriter) error {
	return retry(time.Millisecond, func() (bool, error) {
		err := file.Close()
		return !client.IsErrReplicating(err), err
	})
}

// retry asks a server again, ever less often, until it is done. It gives up with the last error.
func retry(pause time.Duration, try func() (done bool, err error)) error {
	const longestPause = 4 * time.Second
	for deadline := time.Now().Add(patience); ; pause = min(2*pause, longestPause) {
		if done, err := try(); done || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
