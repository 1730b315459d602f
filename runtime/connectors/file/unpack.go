package file

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/vfs"
)

// packing says how the content of a table's files is wrapped.
type packing struct {
	// archive is zip, tar or empty.
	archive string
	codec   *codec
	// byName is set when the job leaves it to each file's name whether it is compressed.
	byName   bool
	members  *regexp.Regexp
	maxRatio int64
}

func packingOf(options *option.Set, f format.Format) packing {
	p := packing{
		codec: codecOf(options, f), members: memberPattern.Get(options), maxRatio: format.MaxExpansion.Get(options),
	}
	switch kind := archiveOption.Get(options); kind {
	case "zip", "tar":
		p.archive = kind
	case "tar_gz":
		p.archive, p.codec = "tar", gzipCodec
	case "gz":
		p.codec = gzipCodec
	}
	if p.archive == "zip" && p.codec != nil {
		format.Codec.Errorf(options, "a zip archive has a compression of its own")
	}
	p.byName = p.archive != "zip" && p.codec == nil && !f.OwnCodecs && !format.Codec.IsSet(options)
	return p
}

func (p packing) codecFor(name fileName) *codec {
	if p.byName {
		return codecByName(string(name))
	}
	return p.codec
}

// openFile is a file being read. It yields its own content, or that of each member if it is an archive.
type openFile struct {
	version
	placed  bool
	content *storedContent
	closers []io.Closer
	// next returns the next content, or nil after the last.
	next func() (*format.File, error)
	// codec expands the file, unless it is an archive. Expansion is how many bytes unpacking may yield.
	codec     *codec
	expansion int64
	// limit, if above 0, is where the content counts as ending.
	limit int64

	table     *sourceTable
	fsys      vfs.FS
	inspector vfs.Inspector
	inspected *vfs.Inspection
}

// open opens a file as it is now.
func (t *sourceTable) open(fsys vfs.FS, listed version) (*openFile, error) {
	name := string(listed.Name)
	reader, err := fsys.Open(name)
	if err != nil {
		return nil, classify(err)
	}
	f := &openFile{
		version: listed, closers: []io.Closer{reader}, table: t, fsys: fsys, inspector: vfs.InspectorOf(reader),
	}
	info, err := f.info()
	if err != nil {
		f.close()
		return nil, classify(err)
	}
	f.version, f.placed = versionOf(name, info), vfs.IdentityOf(info).Placed
	f.content, f.expansion = &storedContent{reader: reader, size: f.Size}, format.Expansion(f.Size, t.packing.maxRatio)
	if t.packing.archive == "" {
		f.codec = t.packing.codecFor(f.Name)
	}
	f.next = f.first
	return f, nil
}

// first returns the file's first content, also if some has been read before.
func (f *openFile) first() (*format.File, error) {
	next, err := f.unpack(f.table.packing, f.table.relative(string(f.Name)))
	if err != nil {
		return nil, err
	}
	f.next = next
	return next()
}

func (f *openFile) info() (fs.FileInfo, error) {
	if f.inspector != nil {
		return f.inspector.Stat()
	}
	return f.fsys.Stat(string(f.Name))
}

// stat describes the file as it is by now. One that has lost its name has not changed.
func (f *openFile) stat() (version, error) {
	info, err := f.info()
	if err != nil {
		if err = unlessMissing(err); err != nil {
			f.content.failure.Store(&err)
		}
		return f.version, err
	}
	return versionOf(string(f.Name), info), nil
}

// inspection asks once, so that all decisions about an open file rest on one answer.
func (f *openFile) inspection() vfs.Inspection {
	if f.inspected == nil {
		if f.inspected = new(vfs.Inspection); f.inspector != nil {
			*f.inspected = f.inspector.Inspect()
		}
		// A writer that has come and gone since the file was opened counts too.
		if now, err := f.stat(); err == nil && !now.looksLike(f.version) {
			f.inspected.Writers = vfs.WritersPresent
		}
	}
	return *f.inspected
}

// relative returns the name of a file within the table's directory.
func (t *sourceTable) relative(name string) string {
	switch root := t.location.Path; root {
	case name:
		return path.Base(name)
	case ".":
		return name
	default:
		if !isWithin(name, root) {
			// The table is one file, and this is its new name.
			return path.Base(name)
		}
		return strings.TrimPrefix(name[len(root):], "/")
	}
}

// expand returns the stored bytes from their start, through a codec unless that is nil.
func (f *openFile) expand(c *codec) (io.Reader, error) {
	stored := io.NewSectionReader(f.content, 0, f.Size)
	if c == nil {
		return stored, nil
	}
	expanded, err := c.expand(bufio.NewReaderSize(stored, 64<<10))
	if err != nil {
		return nil, fmt.Errorf("not a %s file: %w", c.name, err)
	}
	f.closers = append(f.closers, expanded)
	return &limited{expanded, f.expansion}, nil
}

func (f *openFile) unpack(p packing, relative string) (next func() (*format.File, error), err error) {
	stored := io.NewSectionReader(f.content, 0, min(f.Size, cmp.Or(f.limit, f.Size)))
	file := &format.File{Name: string(f.Name), Path: relative, Reader: stored, Stored: stored}
	file.Partitions = f.table.partitionsOf(f.Name)
	if c := p.codecFor(f.Name); c != nil {
		file.Stored = nil
		if file.Reader, err = f.expand(c); err != nil {
			return nil, err
		}
		if f.codec != nil && f.limit > 0 {
			file.Reader = io.LimitReader(file.Reader, f.limit)
		}
	}
	var nextMember memberFunc
	switch p.archive {
	case "zip":
		nextMember, err = zipMembers(stored)
	case "tar":
		nextMember = tarMembers(file.Reader)
	default:
		return func() (once *format.File, _ error) {
			once, file = file, nil
			return once, nil
		}, nil
	}
	// One allowance covers all members, for they may overlap or be sparse.
	content := &limited{left: f.expansion}
	return func() (*format.File, error) {
		for {
			member, err := nextMember()
			if member == nil {
				return nil, err
			}
			name := path.Clean("/" + member.name)[1:]
			if !slices.ContainsFunc(strings.Split(name, "/"), isPassedOver) && matches(p.members, name) {
				if content.reader, err = member.open(); err != nil {
					return nil, err
				}
				return &format.File{
					Name: file.Name + "!" + name, Path: name, Reader: content, Partitions: file.Partitions,
				}, nil
			}
		}
	}, err
}

// explain names the file in an error from reading it. Unless the file system failed, the content is at fault, and
// trying again will not help.
func (f *openFile) explain(err error) error {
	if f == nil || err == nil {
		return err
	}
	if failure := f.content.failure.Load(); failure != nil {
		return fmt.Errorf("%s: %w", f.Name, *failure)
	}
	if errors.Is(err, connector.ErrPermanent) || errors.Is(err, context.Canceled) {
		return err
	}
	return connector.Permanent(fmt.Errorf("%s: %w", f.Name, err))
}

// isOutage reports whether the file system has failed, rather than the content.
func (f *openFile) isOutage() bool {
	failure := f.content.failure.Load()
	return failure != nil && !errors.Is(*failure, connector.ErrPermanent)
}

// close ignores errors, since nothing was written.
func (f *openFile) close() {
	if f == nil {
		return
	}
	for _, closer := range slices.Backward(f.closers) {
		_ = closer.Close()
	}
}

// storedContent reads a file of known size, and remembers how much it read and whether the file system failed.
type storedContent struct {
	reader  vfs.Reader
	size    int64
	read    atomic.Int64
	failure atomic.Pointer[error]
}

func (c *storedContent) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.reader.ReadAt(p, offset)
	c.read.Add(int64(n))
	if errors.Is(err, io.EOF) {
		if n == len(p) || offset+int64(n) >= c.size {
			return n, err
		}
		err = connector.Permanent(errors.New("the file has shrunk while it was being read"))
	}
	if err != nil {
		failure := err
		c.failure.Store(&failure)
	}
	return n, err
}

// limited fails once it has yielded more than it may.
type limited struct {
	reader io.Reader
	left   int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.reader.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, format.ErrExpansion
	}
	return n, err
}
