package vfs

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }

// Inspect cannot tell of writers, since macOS has no leases for ordinary programs.
func (f localInspector) Inspect() Inspection {
	var stat unix.Stat_t
	if unix.Fstat(int(f.Fd()), &stat) != nil {
		return Inspection{}
	}
	// APFS gives no inode number twice, whereas it moves a file's time of birth back along with that of modification.
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) == nil && unix.ByteSliceToString(system.Fstypename[:]) == "apfs" {
		return Inspection{Birth: int64(stat.Ino)}
	}
	return Inspection{}
}
