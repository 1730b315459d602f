package storage

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestACopyOfAccessHasTheOwnerModeAndAttributes(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	owner := os.Getuid()
	if owner == 0 {
		owner = 12345
	}
	require.NoError(t, os.Chown(from, owner, -1))
	require.NoError(t, os.Chmod(from, 0o710|os.ModeSticky))
	hasAttributes := unix.Setxattr(from, "user.team", []byte("data"), 0) == nil
	require.NoError(t, copyAccess(from, to))

	info, err := os.Stat(to)
	require.NoError(t, err)
	assert.Equal(t, 0o710|os.ModeSticky|os.ModeDir, info.Mode())
	assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid)
	if value := make([]byte, 4); hasAttributes {
		_, err := unix.Getxattr(to, "user.team", value)
		require.NoError(t, err)
		assert.Equal(t, "data", string(value))
	}
}

func TestAMountPointIsNotRemovable(t *testing.T) {
	assert.EqualError(t, CheckRemovable("/dev"), "/dev is a mount point")
	assert.NoError(t, CheckRemovable(t.TempDir()))
}
