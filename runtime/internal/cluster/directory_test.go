package cluster

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
)

func TestWorkersThatStartAtOnceAgreeOnOneDirectory(t *testing.T) {
	c := connect(t, embeddedEtcd(t))
	claim := func(dir string) error { return c.ClaimDirectory(t.Context(), engine.State{FS: vfs.Local(), Dir: dir}) }
	dirs := [2]string{t.TempDir(), t.TempDir()}
	var outcomes [8]error
	var starting sync.WaitGroup
	for i := range outcomes {
		starting.Go(func() { outcomes[i] = claim(dirs[i%2]) })
	}
	starting.Wait()

	chosen := 0
	if outcomes[0] != nil {
		chosen = 1
	}
	for i, err := range outcomes {
		if i%2 == chosen {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, ErrOtherDirectory)
		}
	}
	for i, want := range map[int]int{chosen: 1, 1 - chosen: 0} {
		marks, err := filepath.Glob(filepath.Join(dirs[i], "clusters", "*"))
		require.NoError(t, err)
		assert.Len(t, marks, want)
	}

	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(dirs[chosen], moved))
	assert.NoError(t, claim(moved))
	assert.ErrorIs(t, claim(dirs[chosen]), ErrOtherDirectory)
}
