package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/culvert/culvert/runtime/vfs"
)

// A request asks for at least firstWindow bytes. Each that carries on from the last asks for more, up to widestWindow.
const (
	firstWindow  = 256 << 10
	widestWindow = 64 << 20
)

var errReplaced = errors.New("the object was replaced while it was being read")

// Open implements [vfs.FS]. Reads fail once the object has been replaced or deleted.
func (f *FS) Open(name string) (vfs.Reader, error) {
	r, _, err := f.OpenKey(keyOf(name))
	return r, err
}

func (f *FS) newReader(object minio.ObjectInfo) *reader {
	return &reader{
		fs: f, key: object.Key, etag: object.ETag, size: object.Size, info: fileEntry(object),
		idle: make(chan *stream, 1),
	}
}

// reader keeps the latest response open, for the read that carries on from it.
type reader struct {
	fs        *FS
	key, etag string
	size      int64
	info      entry
	idle      chan *stream
}

// stream is the response to a request for window bytes. Those from offset to end are still to come.
type stream struct {
	body                io.ReadCloser
	cancel              context.CancelFunc
	offset, end, window int64
}

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	wanted := p[:min(int64(len(p)), max(0, r.size-offset))]
	s := r.take()
	for failures := 0; n < len(wanted); {
		at := offset + int64(n)
		if s == nil || s.offset != at || at == s.end {
			if s, err = r.reopen(s, at, int64(len(wanted)-n)); err != nil {
				return n, r.fs.pathError("read", r.key, err)
			}
		}
		count, err := s.read(wanted[n:])
		if n += count; err != nil {
			// Servers drop a response that waits too long for its reader, so this need not be an outage.
			s.close()
			if s, failures = nil, failures+1; failures == tries {
				return n, r.fs.pathError("read", r.key, err)
			}
		}
	}
	select {
	case r.idle <- s:
	default:
		s.close()
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (r *reader) take() *stream {
	select {
	case s := <-r.idle:
		return s
	default:
		return nil
	}
}

func (r *reader) reopen(last *stream, offset, length int64) (*stream, error) {
	s := &stream{offset: offset, window: firstWindow}
	if last != nil && last.offset == offset {
		s.window = min(4*last.window, widestWindow)
	}
	last.close()
	s.end = min(offset+max(length, s.window), r.size)
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, s.end-1); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(r.fs.open)
	body, object, header, err := r.fs.client.GetObject(ctx, r.fs.bucket, r.key, options)
	if err != nil {
		cancel()
		if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
			return nil, errReplaced
		}
		return nil, classify(err)
	}
	s.body, s.cancel = body, cancel
	// Servers disagree on how If-Match is spelt, and some ignore it.
	if object.ETag != r.etag {
		s.close()
		return nil, errReplaced
	}
	if offset > 0 && header.Get("Content-Range") == "" {
		s.close()
		return nil, errors.New("the server, or a proxy before it, ignores ranges")
	}
	return s, nil
}

func (s *stream) read(p []byte) (int, error) {
	defer time.AfterFunc(patience, s.cancel).Stop()
	n, err := s.body.Read(p[:min(int64(len(p)), s.end-s.offset)])
	if s.offset += int64(n); err == nil || s.offset == s.end {
		return n, nil
	}
	// Not wrapped: a caller would take io.EOF for the end of the file.
	return n, fmt.Errorf("the response broke off: %s", err.Error())
}

func (s *stream) close() {
	if s != nil {
		_ = s.body.Close()
		s.cancel()
	}
}

func (r *reader) Close() error {
	r.take().close()
	return nil
}
