package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Local returns the operating system's file system. Relative names are relative to the working directory, and the
// umask decides who may read what it creates. It is an [Overwriter] and a [Rewriter].
func Local() FS { return local{fileMode: 0o666, dirMode: 0o777} }

// LocalPrivate is like [Local], but only the owner may use the files and directories that it creates.
func LocalPrivate() FS { return local{fileMode: 0o600, dirMode: 0o700} }

type local struct{ fileMode, dirMode fs.FileMode }

type localFile struct{ *os.File }

func (f localFile) Sync() error { return syncData(f.File) }

// writeBackBytes is how much is written before the system is asked to start saving it. After each checkpoint the disk
// stands idle until then.
const writeBackBytes = 1 << 20

// growingFile is saved while it is still being written, so that its sync has little left to wait for.
type growingFile struct {
	localFile
	written, started int64
}

func (f *growingFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.written += int64(n)
	// Whole steps only: a page that is on its way to the disk would hold up the next write to it.
	if whole := f.written - f.written%writeBackBytes; whole > f.started {
		startWriteBack(f.File, f.started, whole-f.started)
		f.started = whole
	}
	return n, err
}

func (l local) Create(name string) (File, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, l.fileMode)
	if err != nil {
		return nil, err
	}
	return &growingFile{localFile: localFile{f}}, nil
}

func (local) Rewrite(name string) (File, error) {
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return &growingFile{localFile: localFile{f}}, nil
}

func (local) Overwrite(name string) (InPlaceFile, error) {
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return inPlace(f), nil
}

func (local) Open(name string) (Reader, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (local) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// List describes a symbolic link as Stat does, by its target, unless it has none.
func (local) List(dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	infos := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(dir, entry.Name()))
		if err != nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since the directory was read
		}
		if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func (l local) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	info, err := os.Stat(dir)
	switch {
	case err == nil && !info.IsDir():
		return &fs.PathError{Op: "mkdir", Path: dir, Err: syscall.ENOTDIR}
	case err == nil:
		// Whoever made it may have died before syncing. A parent that we may not read is not our doing.
		if err := l.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	case !errors.Is(err, fs.ErrNotExist) || parent == dir:
		return err
	}
	if err := l.MkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, l.dirMode); err != nil {
		if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() {
			return err
		}
	}
	return l.SyncDir(parent)
}

func (local) Rename(from, to string) error { return os.Rename(from, to) }

func (local) Publish(staged, final string) error {
	err := renameExclusive(staged, final)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return publishByLink(staged, final)
	}
	if err != nil {
		return &os.LinkError{Op: "publish", Old: staged, New: final, Err: err}
	}
	return nil
}

// publishByLink serves file systems, such as NFS, whose rename cannot refuse to replace.
func publishByLink(staged, final string) error {
	if err := os.Link(staged, final); err != nil {
		return err
	}
	return os.Remove(staged)
}

func (local) Remove(name string) error { return os.Remove(name) }

func (local) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	// Read-only and some network file systems have no directory sync, and say so with EINVAL.
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
