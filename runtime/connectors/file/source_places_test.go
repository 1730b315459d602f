package file_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func loadOn(t *testing.T, fsys vfs.FS, env, source, sink string) (*engine.Job, error) {
	storage := file.On("Files", fsys)
	text := fmt.Sprintf("env { %s }\nsource { Files { %s } }\nsink { Files { %s } }", env, source, sink)
	return engine.Parse(t.Context(), "job.conf", []byte(text), engine.LoadOptions{
		Plugins: []connector.Plugin{storage.Source(), storage.Sink()}, Log: slog.New(slog.DiscardHandler),
	})
}

func TestSinkIsRefusedUnlessTheFiltersKeepItApart(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(appendTo("d/in/a.csv", "1\n"), appendTo("d/in/sub/b.csv", "2\n"),
		os.Mkdir("far", 0o700), os.Symlink("../../far", "d/in/link")))
	const in, onlyCSV, drop = "path = d/in", "path = d/in, filename_extension = csv", ", data_save_mode = DROP_DATA"
	for _, c := range []struct {
		source, sink string
		refused      bool
	}{
		{in, "path = d/in", true},
		{in, "path = d/in/out", true},
		{in, "path = far", true},
		{in, "path = d/out" + drop, false},
		{in, "path = d", false},
		{in, "path = d, partition_by = [content], is_partition_field_write_in_file = true", false},
		{in, `path = d, partition_by = [content], partition_dir_expression = "${v0}"
			is_partition_field_write_in_file = true`, true},
		{in, "path = d" + drop, true},
		{in, "path = d/in/.out" + drop, false},
		{in + ", recursive_file_scan = false", "path = d/in/sub" + drop, false},
		{onlyCSV, "path = d/in", false},
		{onlyCSV, "path = d/in, filename_extension = csv", true},
		{onlyCSV, "path = d/in" + drop, true},
		{onlyCSV, "path = d/in/out" + drop, false},
		{onlyCSV, "path = d/in/sub" + drop, true},
		{in + `, file_filter_pattern = "a.*csv"`, "path = d/in", false},
		{in + `, file_filter_pattern = "a.csv|.*7.json"`, "path = d/in", true},
		{"path = d/in/a.csv", "path = d/in", false},
		{"path = d/in/a.csv", "path = d/in" + drop, true},
		{in + ", post_sync_action = backup, backup_path = done", "path = done", false},
		{in + ", post_sync_action = backup, backup_path = done/old", "path = done" + drop, true},
	} {
		_, err := loadOn(t, vfs.Local(), "", c.source+", file_format_type = text", c.sink+", file_format_type = json")
		if c.refused {
			assert.ErrorIs(t, err, engine.ErrBadJob, c)
			assert.ErrorContains(t, err, "no source of the job reads", c)
		} else {
			assert.NoError(t, err, c)
		}
	}
}

// refresh loads the folder in into out, in place of the row "old".
type refresh struct {
	*testing.T
	fsys        *memfs.FS
	env, source string
}

func newRefresh(t *testing.T, env, source string, input files) *refresh {
	fsys := disk(t, input)
	put(t, fsys, files{"in/.keep": "", "out/old.txt": "old\n"})
	return &refresh{t, fsys, "job.retry.times = 0, checkpoint.interval = 100\n" + env,
		"path = in, file_format_type = csv, csv_use_header_line = true, schema { fields { id = int } }\n" + source}
}

func (r *refresh) load() *engine.Job {
	job, err := loadOn(r.T, r.fsys, r.env, r.source, "path = out, file_format_type = text, data_save_mode = DROP_DATA")
	require.NoError(r, err)
	return job
}

func (r *refresh) run(job *engine.Job, fresh bool) error {
	run, err := job.Start(r.Context(), engine.RunOptions{State: engine.State{FS: r.fsys, Dir: "state"}, Fresh: fresh})
	if err != nil {
		return err
	}
	return run.Wait().Err
}

func (r *refresh) target() []string { return linesOf(tree(r.T, r.fsys, "out", false)) }

func TestRefreshNeedsAFile(t *testing.T) {
	r := newRefresh(t, "", "", files{"in/empty.csv": ""})
	require.ErrorIs(t, r.load().CheckInput(), engine.ErrBadJob)
	err := r.run(r.load(), false)
	require.ErrorIs(t, err, engine.ErrBadJob)
	require.ErrorContains(t, err, "in has no file to read")
	require.Equal(t, []string{"old"}, r.target())

	put(t, r.fsys, files{"in/a.csv": "id\n"})
	job := r.load()
	require.NoError(t, r.fsys.Remove("in/a.csv"))
	require.ErrorIs(t, r.run(job, false), engine.ErrBadJob, "the file went after the job was planned")
	require.Equal(t, []string{"old"}, r.target())

	put(t, r.fsys, files{"in/a.csv": "id\n"})
	require.NoError(t, r.run(r.load(), false))
	require.Empty(t, r.target(), "a header says that there are no rows")

	r = newRefresh(t, "", "fail_on_empty_directory = false", nil)
	require.NoError(t, r.run(r.load(), false))
	require.Empty(t, r.target())
}

func TestRefreshClearsItsInputOnlyOnceTheNewRowsAreInPlace(t *testing.T) {
	for _, env := range []string{"", "shards = 2"} {
		synctest.Test(t, func(t *testing.T) {
			input := files{"in/a": "id\n1\n", "in/b": "id\n2\n3\n4\n", "in/c": "id\n5\n6\n7\nbad\n"}
			r := newRefresh(t, "read_limit.rows_per_second = 1\n"+env, "post_sync_action = delete", input)
			require.ErrorContains(t, r.run(r.load(), false), "bad")
			require.Len(t, tree(t, r.fsys, "in", false), 3)

			put(t, r.fsys, files{"in/c": "id\n5\n"})
			require.NoError(t, r.run(r.load(), true))
			require.ElementsMatch(t, []string{"1", "2", "3", "4", "5"}, r.target())
			require.Empty(t, tree(t, r.fsys, "in", false))
		})
	}
}

func TestRefreshThatFailsWhileClearingCanOnlyBeResumed(t *testing.T) {
	for _, env := range []string{"", "shards = 2"} {
		for _, failing := range []int32{2, 3} {
			r := newRefresh(t, env, "post_sync_action = delete", files{"in/a": "id\n1\n", "in/b": "id\n2\n"})
			var steps atomic.Int32
			r.fsys.SetHook(func(op memfs.Op) error {
				clears := op.Kind == memfs.OpRemove && strings.HasPrefix(op.Name, "in/") ||
					op.Kind == memfs.OpSyncDir && op.Name == "in"
				if clears && steps.Add(1) == failing {
					return errors.New("outage")
				}
				return nil
			})
			require.ErrorContains(t, r.run(r.load(), false), "outage")
			require.Len(t, tree(t, r.fsys, "in", false), int(3-failing))
			require.ErrorContains(t, r.run(r.load(), true), "run the job once without --fresh")
			require.NoError(t, r.run(r.load(), false))
			require.ElementsMatch(t, []string{"1", "2"}, r.target())
			require.Empty(t, tree(t, r.fsys, "in", false))
		}
	}
}

func TestRefreshThatLosesItsTargetWhileClearingStartsOver(t *testing.T) {
	for _, env := range []string{"", "shards = 2"} {
		input := files{"in/a": "id\n1\n", "in/b": "id\n2\n"}
		r := newRefresh(t, env, "post_sync_action = delete", input)
		var removals atomic.Int32
		r.fsys.SetHook(func(op memfs.Op) error {
			if op.Kind == memfs.OpRemove && strings.HasPrefix(op.Name, "in/") && removals.Add(1) == 2 {
				return errors.New("outage")
			}
			return nil
		})
		require.ErrorContains(t, r.run(r.load(), false), "outage")
		for name := range tree(t, r.fsys, "out", true) {
			require.NoError(t, r.fsys.Remove("out/"+name))
		}
		require.ErrorContains(t, r.run(r.load(), true), "run the job once without --fresh")
		for range 2 {
			require.ErrorContains(t, r.run(r.load(), false), "put all of that back before you start over")
		}
		require.Len(t, tree(t, r.fsys, "in", false), 1)

		put(t, r.fsys, input)
		require.NoError(t, r.run(r.load(), true))
		require.ElementsMatch(t, []string{"1", "2"}, r.target())
		require.Empty(t, tree(t, r.fsys, "in", false))
	}
}
