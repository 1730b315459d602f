package stage_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/columnar"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stage"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func block(operation dialect.Operation, rows string) []byte {
	return stage.EndBlock(append(stage.BeginBlock(nil, operation), rows...), 0)
}

// read returns each run as its operation and its blocks.
func read(fsys vfs.FS, dir string, segment stage.Segment) (runs []string, err error) {
	var reader stage.Reader
	file, err := reader.Open(fsys, dir, segment)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for operation, more := reader.NextRun(); more; operation, more = reader.NextRun() {
		run := fmt.Sprint(operation)
		err := dialect.EachBlock(&reader, func(rows []byte) error { run += " " + string(rows); return nil })
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, reader.Err()
}

func TestSealedRowsSurviveAPowerCutAndKeepTheirOrder(t *testing.T) {
	fsys := memfs.New()
	file, err := stage.Create(fsys, "/state", "f", "")
	require.NoError(t, err)
	for i, table := range []int{0, 1, 0, 0, 2} {
		require.NoError(t, file.Append(table, block(dialect.Insert+dialect.Operation(i/3), fmt.Sprint("rows", i))))
	}
	file.Forget(2)
	segment, err := file.Seal(0)
	require.NoError(t, err)
	assert.Equal(t, 2, segment.Sharers)

	fsys.Crash(0)
	runs, err := read(fsys.Restart(), "/state", segment)
	require.NoError(t, err)
	assert.Equal(t, []string{"1 rows0 rows2", "2 rows3"}, runs)
}

func TestAnyDamageIsNoticed(t *testing.T) {
	fsys := memfs.New()
	file, err := stage.Create(fsys, "/state", "f", "")
	require.NoError(t, err)
	require.NoError(t, file.Append(0, append(block(dialect.Insert, "some"), block(dialect.Delete, "more")...)))
	segment, err := file.Seal(0)
	require.NoError(t, err)
	whole, err := vfs.ReadFile(fsys, "/state/f")
	require.NoError(t, err)
	for i := range whole {
		flipped := append([]byte{}, whole...)
		flipped[i] ^= 0x80
		for _, content := range [][]byte{flipped, whole[:i]} {
			require.NoError(t, vfs.WriteFile(fsys, "/state/f", content))
			_, err := read(fsys, "/state", segment)
			require.ErrorIs(t, err, stage.ErrDamaged, "byte %d", i)
		}
	}
}

func TestASpareIsWrittenOverAndItsOldRowsAreNotRead(t *testing.T) {
	fsys, dir := vfs.Local(), t.TempDir()
	fill := func(name, spare, rows string) os.FileInfo {
		file, err := stage.Create(fsys, dir, name, spare)
		require.NoError(t, err)
		for _, each := range rows {
			require.NoError(t, file.Append(0, block(dialect.Insert, string(each))))
		}
		segment, err := file.Seal(0)
		require.NoError(t, err)
		runs, err := read(fsys, dir, segment)
		require.NoError(t, err)
		assert.Equal(t, []string{"1 " + strings.Join(strings.Split(rows, ""), " ")}, runs)
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		return info
	}
	first := fill("first", "", "abc")
	assert.Equal(t, first.Size(), fill("shorter", "first", "d").Size())
	assert.NoFileExists(t, filepath.Join(dir, "first"))
	fill("longer", "shorter", "efghi")
	fill("new", "swept away", "j")
}

func TestBlocksOfColumnsAreReadAsRows(t *testing.T) {
	columns := append(columnar.AppendSizes(stage.BeginColumns(nil, dialect.Upsert, 1, 1), []int64{2}), "hi"...)
	var reader stage.Reader
	reader.ResetBytes(slices.Concat(stage.EndBlock(columns, 0), block(dialect.Upsert, "rows"),
		stage.EndBlock(stage.BeginColumns(nil, dialect.Upsert, 1, 1), 0)))
	operation, _ := reader.NextRun()
	assert.Equal(t, dialect.Upsert, operation)
	var got []string
	err := dialect.EachBlock(&reader, func(rows []byte) error { got = append(got, string(rows)); return nil })
	assert.Equal(t, []string{"\x00\x01\x00\x00\x00\x02hi", "rows"}, got)
	assert.ErrorIs(t, err, stage.ErrDamaged, "the last block lacks its column")
}
