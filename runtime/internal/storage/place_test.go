package storage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func placeIn(t *testing.T, name string, fsys vfs.FS, path string) connector.Place {
	location, err := Within(name, fsys)(nil, path)
	require.NoError(t, err)
	place := location.Place()
	place.Name = ""
	return place
}

func TestEverySpellingOfALocalPathIsOnePlace(t *testing.T) {
	top := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(top, "data/deep"), 0o700))
	for link, target := range map[string]string{
		"near": "data", "far": top + "/data", "deep": "data/deep", "early": "data/new", "loop": "loop",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(top, link)))
	}
	t.Chdir(filepath.Join(top, "deep"))
	want := placeIn(t, "A", vfs.Local(), top+"/data/new")
	for _, path := range []string{
		"../new", "./../new/", "../../near/new", top + "/far//new", top + "/early", "file://" + top + "/near/new",
	} {
		assert.Equal(t, want, placeIn(t, "B", vfs.LocalPrivate(), path), path)
	}
	assert.True(t, placeIn(t, "A", vfs.Local(), "..").Holds(want))
	assert.True(t, placeIn(t, "A", vfs.Local(), "/").Holds(want))
	for _, path := range []string{".", "../newer", top + "/loop"} {
		assert.False(t, placeIn(t, "A", vfs.Local(), path).Overlaps(want), path)
	}
}

func TestAFileSystemIsKnownByItselfAndNotByItsName(t *testing.T) {
	one, other := memfs.New(), memfs.New()
	assert.Equal(t, placeIn(t, "A", one, "/a"), placeIn(t, "B", one, "a"))
	assert.False(t, placeIn(t, "A", one, "/a").Overlaps(placeIn(t, "A", other, "/a")))
}
