package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/vfs"
)

// standInFlag is an empty file that tells a stand-in from the directory that it stands in for.
const standInFlag = ".culvert-stand-in"

// StandIn shows readers the future content of a directory on the local disk, while that is changed out of their sight.
//
// It is a directory of hard links to the new files and of symbolic links to the hidden entries, which trades names with
// the real one and later trades back. Keeping it instead would strand whoever holds the real one: a shell, a watch, or
// a container that has it mounted. Only one caller at a time may use a directory's stand-in.
type StandIn struct {
	fsys vfs.FS
	// name is the directory's own. Whichever of the two is out of sight is at spare.
	name, spare string
}

// NewStandIn changes nothing. Spare is a hidden name in the same file system, and the same after a crash.
func NewStandIn(fsys vfs.FS, dir, spare string) StandIn {
	return StandIn{fsys, Resolve(dir), filepath.Join(Resolve(filepath.Dir(spare)), filepath.Base(spare))}
}

func isStandIn(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, standInFlag))
	return err == nil
}

// Showing reports whether the stand-in has the directory's name.
func (s StandIn) Showing() bool {
	info, err := os.Lstat(s.spare)
	return err == nil && info.IsDir() && isStandIn(s.name) && !isStandIn(s.spare)
}

// Spare is where the real directory is while the stand-in shows.
func (s StandIn) Spare() string { return s.spare }

// Build makes the stand-in, out of sight. Files gives the present path of each file, by its name in the directory.
// An error means that the directory has to be changed in plain view.
func (s StandIn) Build(files map[string]string) error {
	if rest, err := filepath.Rel(s.name, Resolve(".")); err == nil && filepath.IsLocal(rest) {
		return errors.New("it holds the working directory, which would move with it")
	}
	if _, err := os.Lstat(s.spare); err == nil {
		return &fs.PathError{Op: "mkdir", Path: s.spare, Err: fs.ErrExist}
	}
	made := map[string]bool{}
	if err := s.mirror(".", made); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.spare, standInFlag), nil, 0o600); err != nil {
		return err
	}
	if err := s.linkHidden(); err != nil {
		return err
	}
	for name, present := range files {
		if err := s.mirror(filepath.Dir(name), made); err != nil {
			return err
		}
		if err := os.Link(present, filepath.Join(s.spare, name)); err != nil {
			return err
		}
	}
	for dir := range made {
		if err := s.fsys.SyncDir(filepath.Join(s.spare, dir)); err != nil {
			return err
		}
	}
	return nil
}

// mirror makes a directory of the stand-in, open to the same users as the real one.
func (s StandIn) mirror(dir string, made map[string]bool) error {
	if made[dir] {
		return nil
	}
	if made[dir] = true; dir != "." {
		if err := s.mirror(filepath.Dir(dir), made); err != nil {
			return err
		}
	}
	own := filepath.Join(s.spare, dir)
	if err := s.fsys.MkdirAll(own); err != nil {
		return err
	}
	return copyAccess(filepath.Join(s.name, dir), own)
}

func (s StandIn) linkHidden() error {
	entries, err := os.ReadDir(s.name)
	if err != nil {
		return err
	}
	way, err := filepath.Rel(s.name, s.spare)
	for _, entry := range entries {
		if name := entry.Name(); err == nil && strings.HasPrefix(name, ".") {
			err = os.Symlink(filepath.Join(way, name), filepath.Join(s.spare, name))
		}
	}
	return err
}

// Exchange has the stand-in and the directory trade names, in one step. Call [Settle] before changing either.
func (s StandIn) Exchange() error {
	if err := exchange(s.name, s.spare); err != nil {
		return &os.LinkError{Op: "exchange", Old: s.name, New: s.spare, Err: err}
	}
	return nil
}

// listingTime is left to a reader who had opened a directory just before it went out of sight.
const listingTime = 10 * time.Millisecond

// Settle makes exchanges durable.
func Settle(exchanged []StandIn) error {
	if len(exchanged) == 0 {
		return nil
	}
	synced := map[string]bool{}
	for _, s := range exchanged {
		for _, dir := range []string{filepath.Dir(s.name), filepath.Dir(s.spare)} {
			if !synced[dir] {
				if err := s.fsys.SyncDir(dir); err != nil {
					return err
				}
			}
			synced[dir] = true
		}
	}
	time.Sleep(listingTime)
	return nil
}

// Remove deletes a stand-in that is out of sight, and hands over the hidden entries that others made in it. If the
// stand-in was deleted while it showed, that was meant for the real directory, whose files go now; own names the one
// hidden entry that goes with them.
func (s StandIn) Remove(own string) error {
	if info, err := os.Lstat(s.spare); err != nil || !info.IsDir() || s.Showing() {
		return nil //nolint:nilerr // What cannot be seen is not ours to remove, and Build will not use it.
	}
	entries, err := os.ReadDir(s.spare)
	standIn := isStandIn(s.spare)
	for _, entry := range entries {
		name := filepath.Join(s.spare, entry.Name())
		switch {
		case err != nil || entry.Name() == standInFlag:
		case !strings.HasPrefix(entry.Name(), ".") || entry.Name() == own || standIn && entry.Type() == fs.ModeSymlink:
			err = vfs.RemoveAll(s.fsys, name)
		case standIn:
			err = s.fsys.Rename(name, filepath.Join(s.name, entry.Name()))
		}
	}
	if err == nil {
		err = vfs.RemoveAll(s.fsys, filepath.Join(s.spare, standInFlag))
	}
	if err == nil {
		err = s.fsys.Remove(s.spare)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
