package hdfs

import (
	"errors"
	"io"
	"io/fs"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"github.com/culvert/culvert/runtime/vfs"
)

// Open implements [vfs.FS].
func (f *FS) Open(name string) (vfs.Reader, error) {
	name = f.resolve(name)
	file, err := f.client.Open(name)
	if err != nil {
		return nil, err
	}
	if err := checkReplicated(file.Stat()); err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	// An empty read locates the blocks now, before the name can pass to another file.
	if _, err := file.Read(nil); err != nil && !errors.Is(err, io.EOF) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: classify(err)}
	}
	r := &reader{name: name, idle: make(chan cursor, 1)}
	r.idle <- cursor{file: file}
	return r, nil
}

func classify(err error) error {
	if exception(err) == "java.io.FileNotFoundException" {
		return fs.ErrNotExist
	}
	return err
}

// exception returns the Java class of a server's error.
func exception(err error) string {
	var remote client.Error
	if errors.As(err, &remote) {
		return remote.Exception()
	}
	return ""
}

// reader is one stream from a DataNode, which callers take in turn.
type reader struct {
	name string
	idle chan cursor
}

type cursor struct {
	file   *client.FileReader
	offset int64
}

// ReadAt avoids the library's own, which reports a connection that broke as the end of the file.
func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	c := <-r.idle
	defer func() { r.idle <- c }()
	if offset != c.offset {
		// Going back to the start drops the stream. Given a live one, the library may skip within the wrong block.
		if c.offset, err = c.file.Seek(0, io.SeekStart); err == nil {
			c.offset, err = c.file.Seek(offset, io.SeekStart)
		}
		if err != nil && offset > c.file.Stat().Size() {
			return 0, io.EOF
		}
	}
	for n < len(p) && err == nil {
		var count int
		_ = c.file.SetDeadline(time.Now().Add(patience))
		count, err = c.file.Read(p[n:])
		n, c.offset = n+count, c.offset+int64(count)
	}
	if errors.Is(err, io.EOF) && c.offset < c.file.Stat().Size() {
		err = io.ErrUnexpectedEOF
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, &fs.PathError{Op: "read", Path: r.name, Err: err}
}

func (r *reader) Close() error {
	c := <-r.idle
	defer func() { r.idle <- c }()
	return c.file.Close()
}
