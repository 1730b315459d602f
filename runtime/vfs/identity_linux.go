package vfs

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

func (f localInspector) Inspect() Inspection {
	found := Inspection{Writers: writersOf(f.Fd())}
	var stat unix.Statx_t
	err := unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat)
	if err == nil && stat.Mask&unix.STATX_BTIME != 0 {
		found.Birth = time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
	}
	return found
}

// writersOf asks for a read lease, which the kernel grants only while nobody has the file open for writing, and gives
// it back at once. Only the file's owner, or a process with CAP_LEASE, may ask.
func writersOf(fd uintptr) Writers {
	_, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_UNLCK) // Closing the file ends the lease too.
	}
	var system unix.Statfs_t
	if unix.Fstatfs(int(fd), &system) != nil {
		return WritersUnknown
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		// These refuse a lease whenever the server has not delegated the file to this machine.
		return WritersUnknown
	case unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC:
		if err == nil {
			// The kernel knows only of the writers on this machine.
			return WritersUnknown
		}
	}
	switch {
	case err == nil:
		return WritersNone
	case errors.Is(err, unix.EAGAIN):
		return WritersPresent
	}
	return WritersUnknown
}
