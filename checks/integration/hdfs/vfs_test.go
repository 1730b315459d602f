//go:build integration

package hdfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/culvert/culvert/checks/internal/minidfs"
	"github.com/culvert/culvert/checks/internal/vfscontract"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/hdfs"
)

var cluster *minidfs.Cluster

func TestMain(m *testing.M) {
	if url := os.Getenv(writerVariable); url != "" {
		log.Fatal(incrementUntilFailure(url))
	}
	var err error
	if cluster, err = minidfs.Start(); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := cluster.Stop(); err != nil {
		log.Fatal(err)
	}
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// connect returns a new client and the test's own directory.
func connect(t *testing.T, options hdfs.Options) (*hdfs.FS, string) {
	fsys, dir, err := hdfs.Connect(cluster.URL+"/"+t.Name(), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, fsys.Close()) })
	require.NoError(t, fsys.MkdirAll(dir))
	return fsys, dir
}

func dataNodeSyncs(t *testing.T, during func()) int64 {
	before, err := cluster.Syncs()
	require.NoError(t, err)
	during()
	after, err := cluster.Syncs()
	require.NoError(t, err)
	return after - before
}

func TestFileSystemContract(t *testing.T) {
	fsys, dir := connect(t, hdfs.Options{})
	vfscontract.Run(t, fsys, dir)
}

func TestEveryBlockIsSyncedAndReadsCrossBlocks(t *testing.T) {
	const block = 1 << 20
	fsys, dir := connect(t, hdfs.Options{BlockBytes: block})
	for size, blocks := range map[int]int64{2*block + 1000: 3, 2 * block: 2} {
		data, name := make([]byte, size), fmt.Sprint(dir, "/", size)
		rand.Read(data)
		assert.Equal(t, blocks, dataNodeSyncs(t, func() { require.NoError(t, vfs.WriteFile(fsys, name, data)) }))

		r, err := fsys.Open(name)
		require.NoError(t, err)
		for _, offset := range []int{block + 10, 500, block - 50, block + 50, 2*block - 100, 0} {
			got := make([]byte, 100)
			_, err := r.ReadAt(got, int64(offset))
			require.NoError(t, err)
			require.Equal(t, data[offset:][:100], got, "offset %d", offset)
		}
		require.NoError(t, r.Close())
	}
}

func TestErasureCodingIsRefusedByName(t *testing.T) {
	const dir = minidfs.ErasureCoded
	fsys, _ := connect(t, hdfs.Options{})
	require.NoError(t, fsys.MkdirAll(dir+"/below"))
	_, reading := fsys.Open(dir + "/file")
	_, writing := fsys.Create(dir + "/below/new")
	_, locking := fsys.Lock(dir + "/lock")
	for _, err := range []error{reading, writing, locking} {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "erasure coding")
	}
	_, err := fsys.Stat(dir + "/below/new")
	assert.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, vfs.WriteFile(fsys, dir+"/replicated/f", []byte("rows")))
	content, err := vfs.ReadFile(fsys, dir+"/replicated/f")
	require.NoError(t, err)
	assert.Equal(t, "rows", string(content))
}

func TestPrivateFilesAreClosedToOtherUsers(t *testing.T) {
	owner, dir := connect(t, hdfs.Options{Private: true})
	require.NoError(t, vfs.WriteFile(owner, dir+"/f", []byte("secret")))
	other, _, err := hdfs.Connect(cluster.URL, hdfs.Options{User: "other"})
	require.NoError(t, err)
	defer other.Close()
	_, err = vfs.ReadFile(other, dir+"/f")
	assert.ErrorIs(t, err, fs.ErrPermission)
}
