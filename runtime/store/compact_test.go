package store_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/store"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func allBytes(t *testing.T, fsys vfs.FS) string {
	t.Helper()
	entries, err := fsys.List("s")
	require.NoError(t, err)
	var all []byte
	for _, entry := range entries {
		content, err := vfs.ReadFile(fsys, "s/"+entry.Name())
		require.NoError(t, err)
		all = append(all, content...)
	}
	return string(all)
}

// Each number of writes finds the log at another point in its round of segments, some of which are recycled.
func TestCompactLeavesNoTraceOfADeletedValue(t *testing.T) {
	for writes := 1; writes < 60; writes++ {
		fsys := memfs.New()
		s := open(t, fsys, "s")
		for range writes {
			require.NoError(t, s.Put(t.Context(), "secret", []byte(strings.Repeat("hunter2", 10))))
		}
		require.NoError(t, s.Put(t.Context(), "kept", []byte("before")))
		require.NoError(t, s.Delete(t.Context(), "secret"))
		require.NoError(t, s.Compact(t.Context()))
		content := allBytes(t, fsys)
		require.False(t, strings.Contains(content, "hunter2"), "after %d writes", writes)
		require.Contains(t, content, "before")
		require.NoError(t, s.Close())
		assert.ErrorIs(t, s.Compact(t.Context()), store.ErrClosed)
	}
}

func TestACrashAtAnyStepOfCompactLosesNothing(t *testing.T) {
	for step, finished := int64(1), false; !finished; step++ {
		fsys := memfs.New()
		s := open(t, fsys, "s")
		var acknowledged []string
		put := func(key string) {
			if s.Put(t.Context(), key, make([]byte, 70)) == nil {
				acknowledged = append(acknowledged, key)
			}
		}
		for i := range 6 {
			put(fmt.Sprint(i))
		}
		var steps atomic.Int64
		fsys.SetHook(func(memfs.Op) error {
			if steps.Add(1) == step {
				fsys.Crash(uint64(step))
			}
			return nil
		})
		finished = s.Compact(t.Context()) == nil
		put("after")
		fsys.Crash(uint64(step))
		s = open(t, fsys.Restart(), "s")
		for _, key := range acknowledged {
			_, found, err := s.Get(key)
			require.NoError(t, err)
			require.True(t, found, "%s, after a crash at step %d", key, step)
		}
	}
}
