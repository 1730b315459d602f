package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs"
)

// mounts holds the file systems that one goroutine has connected to, by their [storage.Location.System].
type mounts map[string]vfs.FS

func (m mounts) get(ctx context.Context, location storage.Location) (vfs.FS, error) {
	if fsys := m[location.System]; fsys != nil {
		return fsys, nil
	}
	fsys, err := location.Connect(ctx)
	if err == nil {
		m[location.System] = fsys
	}
	return fsys, err
}

func (m mounts) Close() (err error) {
	for _, fsys := range m {
		if closer, ok := fsys.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	clear(m)
	return err
}

// dirtyDirs collects directories whose entries have changed, so that each is synced once.
type dirtyDirs map[string]vfs.FS

// sync passes over a directory that a consumer has taken away.
func (d dirtyDirs) sync() error {
	for dir, fsys := range d {
		if err := unlessAbsent(fsys.SyncDir(dir)); err != nil {
			return err
		}
	}
	return nil
}

// createIn creates a file, and its directory if need be.
func createIn(fsys vfs.FS, dir, name string) (vfs.File, error) {
	file, err := fsys.Create(path.Join(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		if err = fsys.MkdirAll(dir); err == nil {
			return fsys.Create(path.Join(dir, name))
		}
	}
	return file, err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// unlessAbsent also passes over a name that leads through a file.
func unlessAbsent(err error) error {
	if errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return unlessMissing(err)
}

// classify marks the errors of a file system that waiting will not cure.
func classify(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return connector.Permanent(err)
	}
	return err
}

// isHidden reports whether readers pass over a file or a directory of this name.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

// isWithin reports whether name is dir or lies below it. Both are clean.
func isWithin(name, dir string) bool {
	if dir == "." {
		return !path.IsAbs(name) && name != ".." && !strings.HasPrefix(name, "../")
	}
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// liesWithin is [isWithin] for two locations of one file system. On the local disk, which has no system's name, one may
// be relative and the other absolute.
func liesWithin(inner, outer storage.Location) bool {
	name, errName := filepath.Abs(inner.Path)
	dir, errDir := filepath.Abs(outer.Path)
	return isWithin(inner.Path, outer.Path) ||
		outer.System == "" && errName == nil && errDir == nil && isWithin(name, dir)
}
