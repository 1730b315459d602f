//go:build integration

package objects

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/seaweed"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

func reach(options s3.Options) error {
	fsys, _, err := s3.Connect("s3://"+seaweed.Bucket, options)
	if err != nil {
		return err
	}
	defer fsys.Close()
	_, err = fsys.List("/")
	return err
}

func TestCredentialsComeFromTheJobThenTheEnvironmentThenTheSharedFiles(t *testing.T) {
	assert.ErrorIs(t, reach(s3.Options{AccessKey: seaweed.AccessKey, SecretKey: "wrong"}), fs.ErrPermission)
	assert.ErrorIs(t, reach(s3.Options{Anonymous: true}), fs.ErrPermission)

	file := filepath.Join(t.TempDir(), "credentials")
	share := func(secretLine string) {
		require.NoError(t, os.WriteFile(file,
			fmt.Appendf(nil, "[work]\r\naws_access_key_id = %s\r\n%s\r\n", seaweed.AccessKey, secretLine), 0o600))
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_PROFILE", "work")
	share("aws_secret_access_key = wrong")
	assert.NoError(t, reach(s3.Options{}))
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	assert.ErrorIs(t, reach(s3.Options{}), fs.ErrPermission)
	share("aws_secret_access_key = " + seaweed.SecretKey)
	assert.NoError(t, reach(s3.Options{}))

	share("aws_secret_access_key " + seaweed.SecretKey)
	err := reach(s3.Options{})
	require.ErrorContains(t, err, "profile work")
	assert.NotContains(t, err.Error(), seaweed.SecretKey)
}
