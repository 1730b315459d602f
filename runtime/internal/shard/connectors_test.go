package shard_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/assert"
	"github.com/culvert/culvert/runtime/connectors/fake"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a directory for jobs of the real connectors. DIR in a job stands for it.
type site struct {
	*testing.T
	dir string
}

func (s site) parse(shards int, text string) (*engine.Job, error) {
	text = fmt.Sprintf("env { shards = %d, checkpoint.interval = 5, job.retry.times = 0 }\n%s", shards, text)
	return engine.Parse(s.Context(), filepath.Join(s.dir, "job.conf"), []byte(strings.ReplaceAll(text, "DIR", s.dir)),
		engine.LoadOptions{Log: quiet, Plugins: []connector.Plugin{
			file.Local().Source(), file.Local().Sink(), jdbc.Source(), jdbc.Sink(), fake.Source(), assert.Sink(),
		}})
}

// run cuts the state directory's power after so many operations, or never for 0.
func (s site) run(shards int, text string, disk *memfs.FS, operations int64) (result engine.Result, crashed bool) {
	job, err := s.parse(shards, text)
	require.NoError(s, err)
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	fs := disk.Restart()
	var count atomic.Int64
	fs.SetHook(func(memfs.Op) error {
		if count.Add(1) == operations {
			go func() {
				fs.Crash(uint64(operations))
				cancel()
			}()
		}
		return nil
	})
	// Two jobs that write to one target need two ids.
	id := fmt.Sprint("job-", shards)
	run, err := job.Start(ctx, engine.RunOptions{
		State: engine.State{FS: fs, Dir: "/state"}, JobID: id, LocalDir: filepath.Join(s.dir, "local"),
	})
	if result.Err = err; err == nil {
		result = run.Wait()
	}
	if crashed = operations > 0 && count.Load() >= operations; crashed {
		<-ctx.Done()
	}
	return result, crashed
}

func (s site) finish(shards int, text string) engine.Result {
	result, _ := s.run(shards, text, memfs.New(), 0)
	require.NoError(s, result.Err)
	return result
}

// finishDespiteCrashes lets each life last a little longer than the one before.
func (s site) finishDespiteCrashes(shards int, text string) {
	disk := memfs.New()
	for life := int64(1); ; life++ {
		if result, crashed := s.run(shards, text, disk, 20+life*15); !crashed {
			require.NoError(s, result.Err)
			require.Greater(s, life, int64(4), "too few crashes to mean anything")
			return
		}
	}
}

// write makes files of numbers that count on from first, and returns all their lines.
func (s site) write(dir string, first, files, rows int) (all []string) {
	require.NoError(s, os.MkdirAll(filepath.Join(s.dir, dir), 0o700))
	for f := range files {
		for n := range rows {
			all = append(all, fmt.Sprint(first+f*rows+n))
		}
		content := strings.Join(all[f*rows:], "\n") + "\n"
		require.NoError(s, os.WriteFile(filepath.Join(s.dir, dir, fmt.Sprint(f, ".csv")), []byte(content), 0o600))
	}
	return all
}

func (s site) files(dir string) []string {
	names, err := filepath.Glob(filepath.Join(s.dir, dir, "*.csv"))
	require.NoError(s, err)
	return names
}

func (s site) lines(dir string) (all []string) {
	for _, name := range s.files(dir) {
		content, err := os.ReadFile(name)
		require.NoError(s, err)
		all = append(all, strings.Fields(string(content))...)
	}
	return all
}

func fromFiles(dir, options string) string {
	return fmt.Sprintf(`source { LocalFile {
		path = "DIR/%s", file_format_type = csv, schema { fields { n = bigint } }
		%s } }
	`, dir, options)
}

func toFiles(options string) string {
	return fmt.Sprintf(`sink { LocalFile { path = "DIR/out", file_format_type = csv, data_save_mode = DROP_DATA
		%s } }`, options)
}

func TestFilesAreCopiedAndClearedOnceDespiteCrashes(t *testing.T) {
	s := site{t, t.TempDir()}
	want := s.write("in", 0, 24, 20)
	s.write("out", -5, 1, 5)
	s.finishDespiteCrashes(3, fromFiles("in", "post_sync_action = delete")+toFiles(""))
	require.ElementsMatch(t, want, s.lines("out"))
	require.Empty(t, s.files("in"))
}

func TestOneLargeFileIsSharedByAll(t *testing.T) {
	s := site{t, t.TempDir()}
	want := s.write("in", 0, 1, 900)
	s.finish(3, fromFiles("in", "file_split_size = 500")+toFiles(""))
	require.ElementsMatch(t, want, s.lines("out"))
	markers, err := filepath.Glob(filepath.Join(s.dir, "out", ".culvert-staging", "*.v1.*"))
	require.NoError(t, err)
	require.Len(t, markers, 3)
	require.GreaterOrEqual(t, len(s.files("out")), 3)
}

func TestAKeyedTransformSeesEachFileWhole(t *testing.T) {
	s := site{t, t.TempDir()}
	want := s.write("in", 0, 6, 100)
	for _, name := range s.files("in") {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(name, append(content, content...), 0o600))
	}
	s.finish(3, fromFiles("in", "file_split_size = 250")+
		"transform { Deduplicate { keys = [n], partitioned_by_key = true } }\n"+toFiles(""))
	require.ElementsMatch(t, want, s.lines("out"))
}

func TestADatabaseIsEmptiedOnceAndReadInRangesDespiteCrashes(t *testing.T) {
	s := site{t, t.TempDir()}
	const into = `sink { Jdbc { url = "jdbc:sqlite:DIR/a.db", generate_sink_sql = true, table = numbers
		data_save_mode = DROP_DATA } }`
	s.write("old", -5, 1, 5)
	s.finish(2, fromFiles("old", "")+into)
	want := s.write("in", 0, 12, 30)
	s.finishDespiteCrashes(3, fromFiles("in", "")+into)
	s.finishDespiteCrashes(4, `source { Jdbc { url = "jdbc:sqlite:DIR/a.db", table_path = numbers
		partition_column = n, partition_num = 9, snapshot = false } }
	`+toFiles(""))
	require.ElementsMatch(t, want, s.lines("out"))

	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "out")))
	s.finishDespiteCrashes(5, `source { Jdbc { url = "jdbc:sqlite:DIR/a.db", table_path = numbers } }
	`+toFiles(""))
	require.ElementsMatch(t, want, s.lines("out"), "as a snapshot")
}

func TestAssertCountsTheRowsOfAllShards(t *testing.T) {
	s := site{t, t.TempDir()}
	const text = `source { FakeSource { row.num = 10, schema { fields { n = int } } } }
	sink { Assert { rules { row_rules = [
		{ rule_type = MIN_ROW, rule_value = 40 }, { rule_type = MAX_ROW, rule_value = 40 }] } } }`
	s.finishDespiteCrashes(4, text)
	result, _ := s.run(3, text, memfs.New(), 0)
	require.ErrorContains(t, result.Err, "it has 30 rows")
}

func TestAJobWithoutRowsMakesOneEmptyFile(t *testing.T) {
	s := site{t, t.TempDir()}
	s.write("in", 0, 0, 0)
	s.finish(4, fromFiles("in", "fail_on_empty_directory = false")+toFiles("create_empty_file_when_no_data = true"))
	require.Len(t, s.files("out"), 1)
}

func TestSinksThatShardsCannotShare(t *testing.T) {
	s := site{t, t.TempDir()}
	s.write("in", 0, 1, 1)
	single := fromFiles("in", "") + toFiles("single_file_mode = true")
	_, err := s.parse(2, single)
	require.ErrorContains(t, err, "job.conf:5")
	require.ErrorContains(t, err, "2 shards cannot share it")
	s.finish(1, single)

	upsert := fromFiles("in", "") +
		`sink { Jdbc { url = "jdbc:sqlite:DIR/a.db", generate_sink_sql = true, table = numbers, primary_keys = [n] } }`
	_, err = s.parse(1, upsert)
	require.NoError(t, err)
	_, err = s.parse(2, upsert)
	require.ErrorContains(t, err, "partitioned_by_key")
}

func TestADirectoryThatTablesShareWaitsForOneThatIsMissing(t *testing.T) {
	s := site{t, t.TempDir()}
	old := s.write("out", 0, 1, 1)
	fill := func(table string) {
		s.finish(1, `source { FakeSource { row.num = 2, schema { fields { n = int } } } }
			sink { Jdbc { url = "jdbc:sqlite:DIR/a.db", generate_sink_sql = true, table = `+table+" } }")
	}
	fill("a")
	const merged = `env { multi_table.failure_policy = CONTINUE_OTHER_TABLES }
		source { Jdbc { url = "jdbc:sqlite:DIR/a.db", table_list = [{ table_path = a }, { table_path = b }] } }
`
	result, _ := s.run(1, merged+toFiles(""), memfs.New(), 0)
	require.Len(t, result.Isolated, 1)
	require.Equal(t, old, s.lines("out"))
}
