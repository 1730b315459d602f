package memfs

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/culvert/culvert/runtime/vfs"
)

func elements(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

func (d *disk) walk(elements []string) (*node, error) {
	n := d.root
	for _, element := range elements {
		if !n.isDir() {
			return nil, syscall.ENOTDIR
		}
		if n = n.entries[element]; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

func (d *disk) findDir(elements []string) (*node, error) {
	n, err := d.walk(elements)
	if err == nil && !n.isDir() {
		return nil, syscall.ENOTDIR
	}
	return n, err
}

func (d *disk) findFile(name string) (*node, error) {
	n, err := d.walk(elements(name))
	if err == nil && n.isDir() {
		return nil, syscall.EISDIR
	}
	return n, err
}

func (d *disk) findSlot(name string) (slot, error) {
	parts := elements(name)
	if len(parts) == 0 {
		return slot{}, syscall.EINVAL
	}
	dir, err := d.findDir(parts[:len(parts)-1])
	return slot{dir, parts[len(parts)-1]}, err
}

// Create implements [vfs.FS].
func (f *FS) Create(name string) (vfs.File, error) {
	n := newFile()
	err := f.do(OpCreate, name, func() error {
		s, err := f.disk.findSlot(name)
		if err != nil {
			return err
		}
		if s.node() != nil {
			return syscall.EEXIST
		}
		f.disk.set(s, n)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return newWriter(handle{fs: f, name: name, node: n}), nil
}

// Overwrite implements [vfs.Overwriter].
func (f *FS) Overwrite(name string) (vfs.InPlaceFile, error) {
	h, err := f.open(OpOverwrite, name)
	if err != nil {
		return nil, err
	}
	return newWriter(h), nil
}

// Open implements [vfs.FS].
func (f *FS) Open(name string) (vfs.Reader, error) {
	h, err := f.open(OpOpen, name)
	if err != nil {
		return nil, err
	}
	return &reader{h}, nil
}

func (f *FS) open(kind OpKind, name string) (handle, error) {
	h := handle{fs: f, name: name}
	err := f.do(kind, name, func() (err error) {
		h.node, err = f.disk.findFile(name)
		return err
	})
	return h, err
}

// Stat implements [vfs.FS].
func (f *FS) Stat(name string) (info fs.FileInfo, err error) {
	err = f.do(OpStat, name, func() error {
		n, err := f.disk.walk(elements(name))
		if err == nil {
			info = n.info(path.Base(name))
		}
		return err
	})
	return info, err
}

// List implements [vfs.FS].
func (f *FS) List(dir string) (infos []fs.FileInfo, err error) {
	err = f.do(OpList, dir, func() error {
		n, err := f.disk.findDir(elements(dir))
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(n.entries)) {
			infos = append(infos, n.entries[name].info(name))
		}
		return nil
	})
	return infos, err
}

// MkdirAll implements [vfs.FS].
func (f *FS) MkdirAll(dir string) error {
	return f.do(OpMkdir, dir, func() error {
		n := f.disk.root
		for _, element := range elements(dir) {
			s := slot{n, element}
			if s.node() == nil {
				f.disk.set(s, newDir())
			}
			if n = s.node(); !n.isDir() {
				return syscall.ENOTDIR
			}
			f.disk.save(func(c change) bool { return c.edits[s] != nil })
		}
		return nil
	})
}

// Rename implements [vfs.FS].
func (f *FS) Rename(from, to string) error {
	return f.move(OpRename, from, to, func(source, target slot) error {
		if target.node() != nil && target.node().isDir() {
			return syscall.EEXIST
		}
		if source != target {
			f.disk.record(change{edits: map[slot]*node{source: nil, target: source.node()}})
		}
		return nil
	})
}

// Publish implements [vfs.FS]. It takes the two steps of the weakest real file system, so a crash can keep both names.
func (f *FS) Publish(staged, final string) error {
	return f.move(OpPublish, staged, final, func(source, target slot) error {
		if target.node() != nil {
			return syscall.EEXIST
		}
		f.disk.set(target, source.node())
		f.disk.record(change{edits: map[slot]*node{source: nil}, after: target})
		return nil
	})
}

func (f *FS) move(kind OpKind, from, to string, run func(source, target slot) error) error {
	return f.do(kind, from, func() error {
		source, err := f.disk.findSlot(from)
		if err != nil {
			return err
		}
		target, err := f.disk.findSlot(to)
		switch {
		case err != nil:
			return err
		case source.node() == nil:
			return syscall.ENOENT
		case source.node().isDir():
			return syscall.EISDIR
		}
		moved := source.node()
		if err = run(source, target); err == nil {
			moved.revision, moved.renamed = moved.revision+1, true
		}
		return err
	})
}

// Remove implements [vfs.FS].
func (f *FS) Remove(name string) error {
	return f.do(OpRemove, name, func() error {
		s, err := f.disk.findSlot(name)
		switch {
		case err != nil:
			return err
		case s.node() == nil:
			return syscall.ENOENT
		case len(s.node().entries) > 0:
			return syscall.ENOTEMPTY
		}
		f.disk.set(s, nil)
		return nil
	})
}

// SyncDir implements [vfs.FS].
func (f *FS) SyncDir(dir string) error {
	return f.do(OpSyncDir, dir, func() error {
		n, err := f.disk.findDir(elements(dir))
		if err == nil {
			f.disk.syncDir(n)
		}
		return err
	})
}

// Lock implements [vfs.FS]. As on a local disk, it leaves a file of that name.
func (f *FS) Lock(name string) (io.Closer, error) {
	l := &lock{owner: f}
	err := f.do(OpLock, name, func() error {
		s, err := f.disk.findSlot(name)
		if err != nil {
			return err
		}
		if s.node() == nil {
			f.disk.set(s, newFile())
		}
		if l.file = s.node(); f.disk.locks[l.file] != nil {
			return fmt.Errorf("%w (a user of the same in-memory disk)", vfs.ErrLocked)
		}
		f.disk.locks[l.file] = l
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

type lock struct {
	owner *FS
	file  *node
}

func (l *lock) Close() error {
	d := l.owner.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.locks[l.file] == l {
		delete(d.locks, l.file)
	}
	return nil
}
