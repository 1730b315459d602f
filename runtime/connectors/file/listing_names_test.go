package file_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
)

func TestUploadIsLeftAloneUntilItHasItsName(t *testing.T) {
	underEveryAction(t, func(f folder) {
		f.must(appendTo("in/a.csv.part", "one\n"))
		f.pass(60)
		require.Empty(f.t, f.rows)
		f.must(appendTo("in/a.csv.part", "two\n"), os.Rename("in/a.csv.part", "in/a.csv"))
		f.requireRows("one", "two")
	})
}

func TestUnfinishedNamesAreReadOnlyIfTheJobNamesThem(t *testing.T) {
	fsys := disk(t, files{"in/part-0": "whole\n", "in/part-1.part": "part\n", "in/part-2.TMP": "tmp\n"})
	for options, want := range map[string][]string{
		"":                                 {"whole"},
		`file_filter_pattern = "part.*"`:   {"whole"},
		`file_filter_pattern = ".*(0|rt)"`: {"whole", "part"},
		"filename_extension = tmp":         {"tmp"},
		"path = in/part-1.part":            {"part"},
	} {
		j := startRead(t, fsys, atOnce+options, streaming)
		j.poll()
		assert.Equal(t, contents(want...), j.rows, options)
	}
	assert.Equal(t, contents("whole"), goodRows(t, fsys, wholeLines+"post_sync_action = delete"))
	assert.Equal(t, contents("whole", "part", "tmp"), goodRows(t, fsys, wholeLines))
}

func TestRestOfAClearedFileNamesTheCause(t *testing.T) {
	const csv = "path = in, file_format_type = csv, csv_use_header_line = true, post_sync_action = delete\n" +
		"schema { fields { a = string, n = int } }\n"
	inFolder(t, csv, func(f folder) {
		f.must(appendTo("in/a.csv", "a,n\nx,1\n"))
		f.pass(2)
		f.must(appendTo("in/a.csv", "x,2\n"), f.discover())
		time.Sleep(time.Minute)
		err := f.discover()
		require.ErrorContains(t, err, "in/a.csv:1")
		require.ErrorContains(t, err, "post_sync_action has cleared its first part away")
		require.ErrorIs(t, err, connector.ErrPermanent)

		f.must(replace("in/a.csv", "a,n\nx,2\n"))
		f.pass(5)
		assert.Equal(t, []string{`{"a":"x","n":1}`, `{"a":"x","n":2}`}, f.rows)
	})
	_, err := readAll(t, disk(t, files{"in/a.csv": "x,2\n"}), csv)
	assert.ErrorContains(t, err, "post_sync_action has cleared its first part away", "in a batch job")
}

func TestExtensionIsThatOfTheExpandedFile(t *testing.T) {
	fsys := disk(t, files{
		"in/a.csv": "a", "in/b.csv.gz": compressed(t, "gzip", "b"), "in/c.CSV.zst": compressed(t, "zstd", "c"),
		"in/d.json.gz": compressed(t, "gzip", "d"),
	})
	for options, want := range map[string][]string{
		"filename_extension = csv":                         {"a", "b", "c"},
		"filename_extension = gz":                          {"b", "d"},
		"filename_extension = csv.gz":                      {"b"},
		"filename_extension = csv, compress_codec = none":  {"a"},
		"filename_extension = json, compress_codec = gzip": {"d"},
	} {
		assert.Equal(t, contents(want...), goodRows(t, fsys, wholeLines+options), options)
	}
}

func TestBatchJobSaysThatItsFilterLeftEveryFileOut(t *testing.T) {
	fsys := disk(t, files{"in/a.txt": "a", "in/empty.csv": ""})
	const said = "1 left out by the job's filters, such as in/a.txt"
	j, err := readAll(t, fsys, wholeLines+"filename_extension = csv")
	require.NoError(t, err)
	assert.Contains(t, j.log.String(), said)

	_, err = readAll(t, fsys, wholeLines+"filename_extension = csv, fail_on_empty_directory = true")
	assert.ErrorContains(t, err, said)
}
