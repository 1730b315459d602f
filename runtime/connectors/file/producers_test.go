package file_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

// folder is a drop folder on the local disk, named in, and a job that reads it by a fake clock.
type folder struct {
	*readJob
	options string
}

var everyAction = []string{"none", "delete", "backup, backup_path = done"}

func inFolder(t *testing.T, options string, story func(f folder)) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("in", 0o700))
	synctest.Test(t, func(t *testing.T) {
		story(folder{startRead(t, vfs.Local(), options, streaming), options})
	})
}

func underEveryAction(t *testing.T, story func(f folder)) {
	for _, action := range everyAction {
		t.Run(action, func(t *testing.T) { inFolder(t, wholeLines+"post_sync_action = "+action, story) })
	}
}

func needsToSeeWriters(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
}

func (f folder) must(errs ...error) { require.NoError(f.t, errors.Join(errs...)) }

func (f folder) clears() bool { return !strings.HasSuffix(f.options, "none") }

func openToAppend(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func appendTo(name, text string) error {
	file, err := openToAppend(name)
	if err != nil {
		return errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// overwrite keeps the file and its time. It repeats the write until the kernel's coarse clock shows a change.
func overwrite(name, text string) error {
	before, err := os.Stat(name)
	for now := before; err == nil && vfs.IdentityOf(now).Revision == vfs.IdentityOf(before).Revision; {
		if err = os.WriteFile(name, []byte(text), 0o600); err == nil {
			err = os.Chtimes(name, time.Time{}, before.ModTime())
		}
		if err == nil {
			now, err = os.Stat(name)
		}
	}
	return err
}

// replace puts another file of the same time under a name.
func replace(name, text string) error {
	before, err := os.Stat(name)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile("next", []byte(text), 0o600), os.Chtimes("next", time.Time{}, before.ModTime()),
		os.Rename("next", name))
}

// pass lets the job run and commit for a while.
func (f folder) pass(seconds int) {
	for range seconds {
		time.Sleep(time.Second)
		f.poll()
		f.acknowledge()
		f.finished = nil
	}
}

// requireRows lets the job finish, and checks what it has read and what it has left.
func (f folder) requireRows(want ...string) {
	f.pass(45)
	require.ElementsMatch(f.t, contents(want...), f.rows)
	if f.clears() {
		require.Empty(f.t, tree(f.t, vfs.Local(), "in", true))
	}
}

func TestPauseWithinARow(t *testing.T) {
	underEveryAction(t, func(f folder) {
		f.must(appendTo("in/a", "1,aaa\n2,bb"))
		f.pass(20)
		require.Equal(f.t, contents("1,aaa"), f.rows)
		f.must(appendTo("in/a", "b\n3,c"))
		f.requireRows("1,aaa", "2,bbb", "3,c")
	})
}

func TestFileThatIsHeldOpenIsFollowedAndLeftInPlace(t *testing.T) {
	needsToSeeWriters(t)
	underEveryAction(t, func(f folder) {
		file, err := openToAppend("in/a")
		f.must(err)
		for _, piece := range []string{"one\n", "tw", "o\n"} {
			_, err = file.WriteString(piece)
			f.must(err)
			f.pass(60)
			require.FileExists(f.t, "in/a")
		}
		require.Equal(f.t, contents("one", "two"), f.rows)
		f.must(file.Close())
		f.requireRows("one", "two")
	})
}

func TestRowThatGoesOnAfterItWasTakenFailsTheJob(t *testing.T) {
	inFolder(t, wholeLines+"keep_empty_rows = true", func(f folder) {
		f.must(appendTo("in/a", "one"))
		f.pass(35)
		f.must(appendTo("in/a", "\r\ntwo"))
		f.pass(35)
		require.Equal(f.t, contents("one", "two"), f.rows)
		f.must(appendTo("in/a", "fold\n"))
		require.ErrorContains(f.t, f.discover(), "in/a: its last row was read as if it were whole")
	})
}

func TestFileReplacedByOneOfTheSameSizeAndTime(t *testing.T) {
	// The two differ where no sample of a file would look.
	before := strings.Repeat("x", 3000) + "old" + strings.Repeat("x", 20000)
	after := strings.Replace(before, "old", "new", 1)
	for _, change := range []func(name, text string) error{replace, overwrite} {
		underEveryAction(t, func(f folder) {
			f.must(appendTo("in/a", before+"\n"))
			f.poll()
			f.must(change("in/a", after+"\n"))
			f.acknowledge()
			f.requireRows(before, after)
		})
	}
}

func TestChangeBetweenReadingAndCommitting(t *testing.T) {
	for name, c := range map[string]struct {
		change func() error
		rows   []string
	}{
		"touch":  {func() error { return unix.Utimes("in/a", []unix.Timeval{{Sec: 1}, {Sec: 1}}) }, []string{"one"}},
		"append": {func() error { return appendTo("in/a", "two\n") }, []string{"one", "two"}},
		"rename": {func() error { return os.Rename("in/a", "in/a.done") }, []string{"one"}},
		"rsync":  {func() error { return replace("in/a", "one\ntwo\n") }, []string{"one", "two"}},
		"rename and append": {
			func() error { return errors.Join(os.Rename("in/a", "in/a.1"), appendTo("in/a.1", "two\n")) },
			[]string{"one", "two"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			underEveryAction(t, func(f folder) {
				f.must(appendTo("in/a", "one\n"))
				f.poll()
				f.must(c.change())
				f.acknowledge()
				f.requireRows(c.rows...)
			})
			for _, action := range everyAction[1:] {
				t.Chdir(t.TempDir())
				require.NoError(t, appendTo("in/a", "one\n"))
				var rows []string
				for run := range 3 {
					j, err := readAll(t, vfs.Local(), wholeLines+"post_sync_action = "+action)
					require.NoError(t, err)
					if rows = append(rows, j.rows...); run == 0 {
						require.NoError(t, c.change())
					}
					j.acknowledge()
				}
				assert.Equal(t, contents(c.rows...), rows, "in batch jobs")
				assert.Empty(t, tree(t, vfs.Local(), "in", true))
			}
		})
	}
}

func TestSubfolderThatIsAwayForAWhile(t *testing.T) {
	underEveryAction(t, func(f folder) {
		f.must(appendTo("in/sub/a", "one\n"))
		f.poll()
		f.must(os.Rename("in/sub", "away"))
		f.pass(100)
		f.must(os.Rename("away", "in/sub"), appendTo("in/sub/a", "two\n"))
		f.requireRows("one", "two")
	})
}

func TestRotation(t *testing.T) {
	for name, rotate := range map[string]func(t *testing.T) error{
		"by renaming": func(*testing.T) error { return os.Rename("in/a.log", "in/a.log.1") },
		"by copying": func(*testing.T) error {
			return errors.Join(appendTo("in/copy", "one\ntwo\n"), os.Truncate("in/a.log", 0))
		},
		"by compressing": func(t *testing.T) error {
			return errors.Join(appendTo("in/a.log.1.gz", compressed(t, "gzip", "one\ntwo\n")), os.Remove("in/a.log"))
		},
	} {
		for _, readFirst := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				underEveryAction(t, func(f folder) {
					f.must(appendTo("in/a.log", "one\n"), f.discover())
					if readFirst {
						f.must(f.read(-1))
					}
					f.must(appendTo("in/a.log", "two\n"), rotate(f.t), appendTo("in/a.log", "three\n"))
					f.requireRows("one", "two", "three")
				})
			})
		}
	}
}

func TestFileIsFollowedOutOfTheFilter(t *testing.T) {
	inFolder(t, wholeLines+"filename_extension = log, post_sync_action = none", func(f folder) {
		f.must(appendTo("in/a.log", "one\n"), appendTo("in/other", "never\n"))
		for _, options := range []string{f.options, "path = in/a.log, file_format_type = text"} {
			f.readJob = startRead(f.t, vfs.Local(), options, streaming)
			f.poll()
			f.must(appendTo("in/a.log", "two\n"), os.Rename("in/a.log", "in/a.log.1"))
			f.pass(20)
			f.must(appendTo("in/a.log", "one\n"))
			f.requireRows("one", "two", "one")
		}
	})
}

func TestTheSameRowsDeliveredAgainAfterClearingAreRead(t *testing.T) {
	inFolder(t, wholeLines+"post_sync_action = delete", func(f folder) {
		for range 3 {
			f.must(appendTo("in/a", "alive\n"))
			f.pass(1)
		}
		f.requireRows("alive", "alive", "alive")
	})
}

func TestFolderRestoredFromACopyIsNotReadAgain(t *testing.T) {
	underEveryAction(t, func(f folder) {
		f.must(appendTo("in/a", "one\n"))
		f.poll()
		before, err := os.Stat("in/a")
		f.must(err, os.Rename("in", "old"), os.CopyFS("in", os.DirFS("old")),
			os.Chtimes("in/a", time.Time{}, before.ModTime()))
		f.requireRows("one")
	})
}

func TestRowsThatLeaveUnreadFailTheJob(t *testing.T) {
	inFolder(t, wholeLines, func(f folder) {
		f.must(appendTo("in/a", "one\ntw"))
		f.poll()
		f.must(os.Remove("in/a"), f.discover())
		time.Sleep(time.Minute)
		require.ErrorContains(f.t, f.discover(), "in/a was removed or replaced before all of it was read")
	})
}

func TestFileRewrittenUnderTheReaderGivesNoRowOfTheWrongContent(t *testing.T) {
	inFolder(t, wholeLines, func(f folder) {
		old := strings.Repeat("old\n", 50_000)
		f.must(appendTo("in/a", old), f.discover())
		reader, err := f.source.NewReader(f.t.Context(), f.attempt(), 0)
		f.must(err, reader.Assign(f.t.Context(), f.splits[0]))
		defer reader.Close()
		for chunks := 0; ; chunks++ {
			if chunks == 1 {
				f.must(appendTo("in/a.1", old), overwrite("in/a", strings.Repeat("newer\n", 50_000)))
			}
			chunk, err := reader.Read(f.t.Context())
			f.must(err)
			if f.take(chunk); chunk.Progress[0].Finished {
				break
			}
		}
		assert.Equal(f.t, strings.Repeat(contents("old")[0], 50_000), strings.Join(f.rows, ""))
	})
}

// Each file is written a byte at a time, and looked at after each.
func TestEveryTextFormatIsContinuedAtAnyByte(t *testing.T) {
	array := "[\n" + zoe + ",\n" + quoted + "\n]\n"
	for name, c := range map[string]struct{ options, content string }{
		"csv":        {byHeader, "\ufeffA title\n" + cleanCSV},
		"CRLF":       {byHeader, strings.ReplaceAll(cleanCSV, "\n", "\r\n")},
		"line break": {inOrder, "1,\"a\nb\",1\n2,\"\n\n\",2\n"},
		"skipped":    {inOrder + "skip_header_row_number = 2", "two\n" + cleanCSV},
		"delimiter":  {inOrder + `row_delimiter = "##"`, "1,a#b,1##2,c,2##"},
		"UTF-16":     {byHeader, saveAs(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), cleanCSV)},
		"gzip": {
			byHeader + "compress_codec = gzip", compressed(t, "gzip", cleanCSV) + compressed(t, "gzip", "3,c,3\n"),
		},
		"json lines":         {asJSON, zoe + "\n" + quoted},
		"json array":         {asJSON, array},
		"json in any layout": {asJSON, strings.ReplaceAll(zoe+quoted, `,"`, ",\n\"") + " " + array + zoe},
	} {
		t.Run(name, func(t *testing.T) {
			whole, err := readAll(t, disk(t, files{"in": c.content}), c.options)
			require.NoError(t, err)
			require.GreaterOrEqual(t, len(whole.rows), 2)
			inFolder(t, c.options, func(f folder) {
				for i := range len(c.content) {
					f.must(appendTo("in/a", c.content[i:i+1]))
					f.pass(1)
				}
				assert.Equal(f.t, whole.rows, f.rows)
				assert.Equal(f.t, whole.lines, f.lines)
				assert.Empty(f.t, f.rejected)
			})
		})
	}
}

func TestFormatThatCannotBeContinued(t *testing.T) {
	fsys := disk(t, nil)
	require.NoError(t, writeAll(t, fsys, "run", "path = out, file_format_type = parquet", `{"id":1,"name":"a"}`))
	for _, content := range tree(t, fsys, "out", false) {
		inFolder(t, "path = in, file_format_type = parquet, schema { fields { id = int } }", func(f folder) {
			f.must(appendTo("in/a", content[:50]))
			f.pass(5)
			f.must(appendTo("in/a", content[50:]))
			f.pass(2)
			require.Equal(f.t, []string{`{"id":1}`}, f.rows)
			f.must(appendTo("in/a", content))
			require.ErrorContains(f.t, f.discover(), "in/a: it has grown since it was read")
		})
	}
}

func TestFileThatIsNeverQuietIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := disk(t, files{"in/.keep": ""})
		j, patient := startRead(t, fsys, wholeLines, streaming), startRead(t, fsys, wholeLines+"file_min_age = 1s", streaming)
		log, err := fsys.Create("in/a")
		require.NoError(t, err)
		for range 20 {
			_, err := log.Write([]byte("row\n"))
			require.NoError(t, err)
			time.Sleep(time.Second / 2)
			j.poll()
			patient.poll()
		}
		assert.Greater(t, len(j.rows), 5)
		assert.Empty(t, patient.rows)
	})
}

func TestLargeGrowingFileIsSharedAmongReaders(t *testing.T) {
	inFolder(t, wholeLines+"file_split_size = 20, post_sync_action = none", func(f folder) {
		f.replan(vfs.Local(), f.options, connector.SourceConfig{Streaming: true, Parallelism: 2})
		var want []string
		for round := range 2 {
			for i := range 30 {
				want = append(want, fmt.Sprint("row", round, "-", i))
				f.must(appendTo("in/a", want[len(want)-1]+"\n"))
			}
			f.must(f.discover())
		}
		require.Greater(f.t, len(f.splits), 10)
		f.requireRows(want...)
	})
}

func TestFromLatestTakesTheRowThatWasBeingWritten(t *testing.T) {
	inFolder(t, wholeLines+"start_mode = latest, post_sync_action = none", func(f folder) {
		f.must(appendTo("in/a", "old\nha"), appendTo("in/b", "old"))
		f.readJob = startRead(f.t, vfs.Local(), f.options, streaming)
		f.must(appendTo("in/a", "lf\n"), os.Rename("in/b", "in/c"), appendTo("in/c", "\nnew\n"))
		f.requireRows("half", "new")
	})
}

func TestBatchJobAndAFileThatIsHeldOpen(t *testing.T) {
	needsToSeeWriters(t)
	t.Chdir(t.TempDir())
	require.NoError(t, appendTo("in/a", "one\n"))
	file, err := openToAppend("in/a")
	require.NoError(t, err)
	defer file.Close()
	assert.Equal(t, contents("one"), goodRowsOn(t, wholeLines))

	require.NoError(t, appendTo("in/a", "tw"))
	_, err = readAll(t, vfs.Local(), wholeLines)
	assert.ErrorContains(t, err, "in/a: it is still being written")

	assert.Empty(t, goodRowsOn(t, wholeLines+"post_sync_action = delete"), "it is left for the next run")
	require.NoError(t, errors.Join(appendTo("in/a", "o\n"), file.Close()))
	assert.Equal(t, contents("one", "two"), goodRowsOn(t, wholeLines+"post_sync_action = delete"))
	assert.NoFileExists(t, "in/a")
}

// goodRowsOn runs and commits a batch job on the local disk.
func goodRowsOn(t *testing.T, options string) []string {
	j, err := readAll(t, vfs.Local(), options)
	require.NoError(t, err)
	j.acknowledge()
	return j.rows
}

func TestBatchJobFollowsARotation(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, appendTo("in/a", "one\n"))
	j := startRead(t, vfs.Local(), wholeLines, connector.SourceConfig{})
	require.NoError(t, errors.Join(os.Rename("in/a", "in/a.1"), appendTo("in/a", "later\n"), j.read(-1)))
	assert.Equal(t, contents("one"), j.rows)
}
