package s3

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/culvert/culvert/runtime/vfs"
)

// bufferBytes is all the memory that a file takes. A sink may have hundreds open, so the rest of a part waits in a
// temporary file. It divides the size of a part.
const bufferBytes = 256 << 10

// Create implements [vfs.FS]. The file appears at its first Sync or its Close, which fail if the name is taken by then.
func (f *FS) Create(name string) (vfs.File, error) {
	w := &writer{upload: upload{fs: f, key: keyOf(name), origin: rand.Text()}, partBytes: f.parts.sendBytes}
	err := f.checkDir(parentOf(w.key))
	if err == nil {
		_, err = w.done()
	}
	if err == nil {
		err = w.checkGuard()
	}
	if err != nil {
		return nil, f.pathError("create", w.key, err)
	}
	return w, nil
}

// writer sends one part in the background while it fills the next.
type writer struct {
	upload
	partBytes int64
	// The part being filled is the spilled bytes of spill, and then buffer.
	buffer  []byte
	spill   *os.File
	spilled int64
	// sending yields the outcome of the part that is on its way, which has the upload to itself until then.
	sending chan error
	sent    int
	// stored is set while the object holds all that was written.
	stored bool
	// err is the first failure, after which nothing is written.
	err error
}

func (w *writer) Write(p []byte) (written int, err error) {
	for written < len(p) && w.err == nil {
		if w.stored || w.sent == w.fs.parts.most {
			w.err = w.reopen()
			continue
		}
		n := min(len(p)-written, bufferBytes-len(w.buffer))
		w.buffer, written = append(w.buffer, p[written:][:n]...), written+n
		if len(w.buffer) == bufferBytes {
			if w.err = w.spillBuffer(); w.err == nil && w.spilled == w.partBytes {
				w.err = w.send()
			}
		}
	}
	return written, w.fs.pathError("write", w.key, w.err)
}

// reopen stores the object, and begins the one that will replace it with the same content. That is also how a file
// that has run out of parts gets larger ones.
func (w *writer) reopen() error {
	if w.store(); w.err != nil {
		return w.err
	}
	object, err := w.fs.head(w.key)
	if err != nil {
		return err
	}
	if object.UserMetadata[originKey] != w.origin {
		return fs.ErrExist
	}
	*w = writer{upload: upload{fs: w.fs, key: w.key, origin: rand.Text(), replace: true}}
	w.partBytes = w.fs.parts.sizeFor(object.Size, w.fs.parts.sendBytes)
	rest := object.Size % w.partBytes
	if rest < object.Size {
		if err := w.copyParts(object, object.Size-rest, w.partBytes); err != nil {
			return err
		}
		w.sent = len(w.parts)
	}
	r := w.fs.newReader(object)
	defer r.Close()
	_, err = io.Copy(w, io.NewSectionReader(r, object.Size-rest, rest))
	return err
}

func (w *writer) spillBuffer() (err error) {
	if w.spill == nil {
		if w.spill, err = os.CreateTemp("", "culvert-s3-"); err != nil {
			return err
		}
		// Without a name, it goes with the process however that ends.
		if err := os.Remove(w.spill.Name()); err != nil {
			return err
		}
	}
	n, err := w.spill.Write(w.buffer)
	w.buffer, w.spilled = w.buffer[:0], w.spilled+int64(n)
	return err
}

func (w *writer) send() error {
	if err := w.await(); err != nil {
		return err
	}
	part, size, outcome := w.spill, w.spilled, make(chan error, 1)
	w.spill, w.spilled, w.sending, w.sent = nil, 0, outcome, w.sent+1
	go func() { outcome <- errors.Join(w.sendPart(io.NewSectionReader(part, 0, size)), part.Close()) }()
	return nil
}

func (w *writer) await() (err error) {
	if w.sending != nil {
		err, w.sending = <-w.sending, nil
	}
	return err
}

// Sync completes the object.
func (w *writer) Sync() error {
	w.store()
	return w.fs.pathError("write", w.key, w.err)
}

func (w *writer) store() {
	if w.err == nil && !w.stored {
		w.err = errors.Join(w.seal(), w.release())
		w.stored = w.err == nil
	}
}

func (w *writer) seal() error {
	rest := inMemory(w.buffer)
	if w.spill != nil {
		if err := w.spillBuffer(); err != nil {
			return err
		}
		rest = io.NewSectionReader(w.spill, 0, w.spilled)
	}
	if w.sent == 0 {
		return w.whole(rest)
	}
	err := w.await()
	if err == nil && rest.Size() > 0 {
		err = w.sendPart(rest)
	}
	if err != nil {
		return err
	}
	return w.complete()
}

func (w *writer) release() error {
	err := w.await()
	w.abort()
	if w.spill != nil {
		err = errors.Join(err, w.spill.Close())
	}
	w.buffer, w.spill = nil, nil
	return err
}

func (w *writer) Close() error {
	err := errors.Join(w.Sync(), w.release())
	w.err = fs.ErrClosed
	return err
}
