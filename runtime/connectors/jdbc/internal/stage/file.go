package stage

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/culvert/culvert/runtime/vfs"
)

// Extent is a stretch of whole blocks within a file, as its offset and its length.
type Extent [2]int64

// Segment is one table's share of a file. It can be stored as JSON.
type Segment struct {
	File    string   `json:"file"`
	Extents []Extent `json:"extents"`
	// Sharers is the number of segments in the file. It may be removed once that many are published.
	Sharers int `json:"sharers"`
}

// Size returns the length of the segment's blocks.
func (s Segment) Size() (size int64) {
	for _, extent := range s.Extents {
		size += extent[1]
	}
	return size
}

// File is a file being staged. After its first failure it fails for good, since it may have lost any table's rows.
type File struct {
	fsys      vfs.FS
	dir, name string
	file      vfs.File
	buffer    *bufio.Writer
	size      int64
	extents   map[int][]Extent
	err       error
}

// Create starts a file. It uses up spare, if that names a file of the directory that is no longer needed. Only a
// [vfs.Rewriter] may be given one.
func Create(fsys vfs.FS, dir, name, spare string) (*File, error) {
	file, err := open(fsys, dir, name, spare)
	if err != nil {
		return nil, err
	}
	f := &File{fsys: fsys, dir: dir, name: name, file: file, extents: map[int][]Extent{}, size: int64(len(fileHeader))}
	f.buffer = bufio.NewWriterSize(file, 32<<10)
	_, f.err = f.buffer.WriteString(fileHeader)
	return f, nil
}

// open makes the name durable at once. That keeps one sync out of the checkpoint, for which everything waits. And the
// stored checkpoint may still name the spare, so a crash must not leave other rows under that name.
func open(fsys vfs.FS, dir, name, spare string) (file vfs.File, err error) {
	name = path.Join(dir, name)
	// A later attempt may have swept the spare away. Any worse cause shows again in making a new file.
	if spare != "" && fsys.Rename(path.Join(dir, spare), name) == nil {
		file, err = fsys.(vfs.Rewriter).Rewrite(name)
	} else if err = fsys.MkdirAll(dir); err == nil {
		file, err = fsys.Create(name)
	}
	if err != nil {
		return nil, err
	}
	if err := fsys.SyncDir(dir); err != nil {
		return nil, errors.Join(err, file.Close(), fsys.Remove(name))
	}
	return file, nil
}

// Size returns the number of bytes appended so far.
func (f *File) Size() int64 { return f.size }

// Sealed reports whether the file takes no more blocks.
func (f *File) Sealed() bool { return f.file == nil }

// Append adds whole blocks to the share of a table.
func (f *File) Append(table int, blocks []byte) error {
	if f.err == nil {
		_, f.err = f.buffer.Write(blocks)
	}
	extents, length := f.extents[table], int64(len(blocks))
	if last := len(extents) - 1; last >= 0 && extents[last][0]+extents[last][1] == f.size {
		extents[last][1] += length
	} else {
		f.extents[table] = append(extents, Extent{f.size, length})
	}
	f.size += length
	return f.err
}

// Forget drops the share of a table that will never be published.
func (f *File) Forget(table int) {
	if !f.Sealed() {
		delete(f.extents, table)
	}
}

// Seal makes the whole file durable, if it is not yet, and returns the share of a table.
func (f *File) Seal(table int) (Segment, error) {
	if !f.Sealed() {
		if f.err == nil {
			f.err = f.buffer.Flush()
		}
		if f.err == nil {
			f.err = f.file.Sync()
		}
		f.err = errors.Join(f.err, f.file.Close())
		f.file, f.buffer = nil, nil
	}
	return Segment{File: f.name, Extents: f.extents[table], Sharers: len(f.extents)}, f.err
}

// Discard removes the file, unless it was sealed.
func (f *File) Discard() error {
	if f.Sealed() {
		return nil
	}
	err := errors.Join(f.file.Close(), f.fsys.Remove(path.Join(f.dir, f.name)))
	f.file = nil
	return err
}

// Open starts reading the blocks of a segment. The caller closes the result when done.
func (r *Reader) Open(fsys vfs.FS, dir string, segment Segment) (io.Closer, error) {
	file, err := fsys.Open(path.Join(dir, segment.File))
	if err != nil {
		return nil, err
	}
	header := make([]byte, len(fileHeader))
	if _, err := file.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, file.Close())
	}
	if string(header) != fileHeader {
		return nil, errors.Join(fmt.Errorf("%w, or of another version", ErrDamaged), file.Close())
	}
	sections := make([]io.Reader, len(segment.Extents))
	for i, extent := range segment.Extents {
		sections[i] = io.NewSectionReader(file, extent[0], extent[1])
	}
	r.reset(io.MultiReader(sections...), segment.Size())
	return file, nil
}
