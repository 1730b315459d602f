package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// copyAccess gives a new directory the owner, mode and extended attributes of another, if that exists.
func copyAccess(from, to string) error {
	info, err := os.Lstat(from)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
		return nil
	}
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok {
		if err := os.Chown(to, int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	if err := copyAttributes(from, to); err != nil {
		return fmt.Errorf("copy the extended attributes of %s: %w", from, err)
	}
	return os.Chmod(to, info.Mode())
}

// copyAttributes carries access lists and security labels on Linux, and drops the lists that to has inherited.
func copyAttributes(from, to string) error {
	for _, inherited := range []string{"system.posix_acl_access", "system.posix_acl_default"} {
		_ = unix.Removexattr(to, inherited) // Mostly there is none.
	}
	buffer := make([]byte, 64<<10)
	n, err := unix.Listxattr(from, buffer)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return err
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:n]), func(r rune) bool { return r == 0 }) {
		if n, err = unix.Getxattr(from, name, buffer); err == nil {
			err = unix.Setxattr(to, name, buffer[:n], 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IsLink reports whether a name on the local disk is a symbolic link.
func IsLink(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode().Type() == fs.ModeSymlink
}

// CheckRemovable says why a directory on the local disk could not be emptied and removed.
func CheckRemovable(dir string) error {
	if isMountPoint(dir) {
		return fmt.Errorf("%s is a mount point", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) == 0 {
		return err
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return &fs.PathError{Op: "empty", Path: dir, Err: err}
	}
	return nil
}

func onOtherDevice(dir string) bool {
	var own, parent unix.Stat_t
	return unix.Stat(dir, &own) == nil && unix.Stat(dir+"/..", &parent) == nil && own.Dev != parent.Dev
}
