package file_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

const (
	fixedName   = "is_enable_transaction = false, file_name_expression = f\n"
	peopleInOut = toOut + "schema { fields { id = int, name = string } }\n"
)

func TestWrittenFiles(t *testing.T) {
	for options, want := range map[string]files{
		"":                        {"f_0.csv": "1,n1\n2,n0\n3,n1\n"},
		"file_format_type = text": {"f_0.txt": "1\x01n1\n2\x01n0\n3\x01n1\n"},
		`file_format_type = json, sink_columns = [id], row_delimiter = "\r\n"`: {
			"f_0.json": "{\"id\":1}\r\n{\"id\":2}\r\n{\"id\":3}\r\n"},
		`batch_size = 2, enable_header_write = true, sink_columns = [name, id], field_delimiter = ";"`: {
			"f_0.csv": "name;id\nn1;1\nn0;2\n", "f_1.csv": "name;id\nn1;3\n"},
		"batch_size = 2, single_file_mode = true, filename_extension = dat": {"f.dat": "1,n1\n2,n0\n3,n1\n"},
		"partition_by = [name], max_open_files = 1": {
			"name=n0/f_0.csv": "2\n", "name=n1/f_0.csv": "1\n3\n"},
		`partition_by = [name], partition_dir_expression = "by/${v0}/", is_partition_field_write_in_file = true`: {
			"by/n0/f_0.csv": "2,n0\n", "by/n1/f_0.csv": "1,n1\n3,n1\n"},
	} {
		fsys := memfs.New()
		require.NoError(t, writeAll(t, fsys, "run", toOut+fixedName+options, person(1), person(2), person(3)))
		assert.Equal(t, want, tree(t, fsys, "out", false), options)
	}
}

func TestWrittenFilesReadBack(t *testing.T) {
	rows := []string{`{"id":1,"name":"中,\"x\"\r\ny"}`, `{"id":null,"name":""}`, `{"id":3,"name":null}`}
	for _, options := range []string{
		"file_format_type = csv, encoding = GBK", "file_format_type = csv, encoding = UTF-16, compress_codec = gzip",
		"file_format_type = json, compress_codec = zstd",
		`file_format_type = text, escape_char = "\\", null_format = "\\N"`,
	} {
		fsys := memfs.New()
		require.NoError(t, writeAll(t, fsys, "run", toOut+options, rows...))
		j, err := readAll(t, fsys, peopleInOut+options)
		require.NoError(t, err)
		assert.Equal(t, rows, j.rows, options)
	}
	err := writeAll(t, memfs.New(), "run", toOut+"encoding = ISO-8859-1", rows...)
	assert.ErrorContains(t, err, "a character that ISO-8859-1 lacks")
}

func TestRowsThatDoNotFitAreLeftOut(t *testing.T) {
	fsys := memfs.New()
	j := startWrite(t, fsys, "run", 1, toOut+fixedName+`file_format_type = text, field_delimiter = "|", batch_size = 2
		encoding = ISO-8859-1, partition_by = [id], is_partition_field_write_in_file = true`)
	session, err := j.sink.NewSession(t.Context(), j.attempt, 0)
	require.NoError(t, err)
	writer, err := session.NewWriter(t.Context(), 0)
	require.NoError(t, err)
	bad := []string{`{"id":2,"name":"a|b"}`, `{"id":1,"name":"x中"}`}
	batch := batchOf(t, people, person(1), bad[0], bad[1], person(2), `{"id":1,"name":"é"}`)
	batch.Lines = []int64{11, 12, 13, 14, 15}

	var rejected connector.RejectedRows
	require.ErrorAs(t, writer.Write(t.Context(), batch), &rejected)
	require.Len(t, rejected, 2)
	assert.Equal(t, bad, []string{rejected[0].Content, rejected[1].Content})
	assert.ErrorContains(t, rejected[0], `:12: column "name": the value holds a field or row delimiter`)
	assert.ErrorContains(t, rejected[1], ":13: the row has a character")

	data, err := writer.Prepare(t.Context(), 1)
	require.NoError(t, err)
	commit := connector.Commit{Checkpoint: 1, Prepared: []connector.Prepared{{Checkpoint: 1, Data: data}}}
	require.NoError(t, j.committer.Commit(t.Context(), commit))
	assert.Equal(t, files{"id=1/f_0.txt": "1|n1\n1|\xe9\n", "id=2/f_0.txt": "2|n0\n"}, tree(t, fsys, "out", false))
}

func TestNames(t *testing.T) {
	for options, want := range map[string]string{
		"compress_codec = gzip": `^T_run_0001\w{8}_0_000001_0\.csv\.gz$`,
		`file_name_expression = "x-${now}", filename_time_format = yyyy`:  `^T_run_\w+_x-\d{4}_0\.csv$`,
		`file_name_expression = "${uuid}", is_enable_transaction = false`: `^[-0-9a-f]{36}_0\.csv$`,
	} {
		fsys := memfs.New()
		require.NoError(t, writeAll(t, fsys, "run", toOut+options, person(1)))
		assert.Regexp(t, want, slices.Collect(maps.Keys(tree(t, fsys, "out", false)))[0])
	}
}

func TestFixedNameReplacesNothing(t *testing.T) {
	fsys := disk(t, files{"out/f_0.csv": "mine\n"})
	require.NoError(t, writeAll(t, fsys, "run", toOut+fixedName, person(1)))
	assert.Equal(t, files{"f_0.csv": "mine\n", "f_1.csv": "1,n1\n"}, tree(t, fsys, "out", false))
	assert.Equal(t, connector.AtLeastOnce, startWrite(t, fsys, "run", 1, toOut+fixedName).sink.Describe().Guarantee)
}

func TestDataNeverBecomesAPath(t *testing.T) {
	rows := []string{`{"id":0,"name":null}`}
	for i, name := range []string{"..", "../../up", "/etc", ".hidden", `a\\b`, `\u0000`, "100%2F", "k=v", "é +", ""} {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"name":"%s"}`, i+1, name))
	}
	for _, expression := range []string{"${k0}=${v0}", "${v0}"} {
		fsys := memfs.New()
		options := toOut + fmt.Sprintf("partition_by = [name], partition_dir_expression = %q", expression)
		require.NoError(t, writeAll(t, fsys, "run", options, rows...))
		assert.Len(t, linesOf(tree(t, fsys, "/", false)), len(rows))
		for name := range tree(t, fsys, "/", false) {
			assert.Regexp(t, `^out/[^/]+/T_[^/]+$`, name)
		}
		if expression != "${v0}" {
			j, err := readAll(t, fsys, toOut+"file_format_type = csv, schema { fields { id = int } }")
			require.NoError(t, err)
			assert.ElementsMatch(t, rows, j.rows)
		}
	}
	err := writeAll(t, memfs.New(), "run", toOut+"partition_by = [name]", `{"name":"`+strings.Repeat("x", 300)+`"}`)
	assert.ErrorContains(t, err, "cannot name a directory")
}

func TestSaveModes(t *testing.T) {
	before := files{"out/old": "old\n", "out/p=1/old": "older\n", "out/.keep": "x"}
	for options, want := range map[string][]string{
		"":                                   {"old", "older", "1,n1"},
		"data_save_mode = DROP_DATA":         {"1,n1"},
		"schema_save_mode = RECREATE_SCHEMA": {"1,n1"},
	} {
		fsys := disk(t, before)
		require.NoError(t, writeAll(t, fsys, "run", toOut+options, person(1)))
		assert.ElementsMatch(t, want, consume(t, fsys))
		assert.Contains(t, tree(t, fsys, "out", true), ".keep")
	}
	const cautious = toOut + "data_save_mode = ERROR_WHEN_DATA_EXISTS, schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST"
	assert.ErrorContains(t, writeAll(t, disk(t, before), "run", cautious), "out/old exists")
	assert.ErrorContains(t, writeAll(t, memfs.New(), "run", cautious), "out does not exist")
	assert.NoError(t, writeAll(t, disk(t, files{"out/.keep": "x"}), "run", cautious, person(1)))
	assert.ErrorContains(t, writeAll(t, disk(t, files{"out": "x"}), "run", toOut), "out is a file")
}

func TestAddedTableDoesNotEmptyASharedDirectory(t *testing.T) {
	const drop = "data_save_mode = DROP_DATA\n"
	fsys := memfs.New()
	require.NoError(t, writeAll(t, fsys, "run", drop+"path = out/a", person(1)))
	j := startWrite(t, fsys, "run", 2, drop+"path = out/a", drop+"path = out/a/", drop+toOut)
	require.NoError(t, j.committer.SetUp(t.Context(), []int{1, 2}))
	require.NoError(t, j.replace(0, 1, 2))
	assert.Equal(t, []string{"1,n1"}, consume(t, fsys))
}

func TestEmptyFileIsWrittenOnce(t *testing.T) {
	fsys := memfs.New()
	const options = "create_empty_file_when_no_data = true, enable_header_write = true\n"
	for epoch := range uint64(2) {
		j := startWrite(t, fsys, "run", epoch+1, toOut+options, "path = out/b", options+"path = out/c")
		require.NoError(t, j.committer.(connector.Finisher).Finish(t.Context(), []int64{0, 0, 1}))
	}
	assert.Equal(t, []string{"id,name"}, consume(t, fsys))
}

func TestSinkMistakes(t *testing.T) {
	for options, want := range map[string]string{
		`file_name_expression = "../x"`:                                "holds a slash",
		`file_name_expression = "${today}"`:                            "${today} is not known",
		`partition_by = [name], partition_dir_expression = "../${v0}"`: "cannot name a directory",
		`partition_by = [name], partition_dir_expression = "${v1}"`:    "${v1} is not known",
		`partition_by = [name], partition_dir_expression = "x"`:        "written nowhere",
		"data_save_mode = REPLACE_PARTITIONS":                          "set partition_by",
		byPartition + "schema_save_mode = RECREATE_SCHEMA":             "would erase them",
		"partition_by = [name, id]":                                    "no column is left",
		"sink_columns = [age]":                                         `there is no column "age"`,
	} {
		_, err := planWrite(t, memfs.New(), toOut+options)
		assert.ErrorContains(t, err, want)
	}
}

func TestARowThatDeletesIsRefused(t *testing.T) {
	j := startWrite(t, memfs.New(), "run", 1, toOut)
	session, err := j.sink.NewSession(t.Context(), j.attempt, 0)
	require.NoError(t, err)
	writer, err := session.NewWriter(t.Context(), 0)
	require.NoError(t, err)
	batch := batchOf(t, people, person(1), person(1))
	batch.Kinds = []row.Kind{row.Insert, row.UpdateAfter}
	require.NoError(t, writer.Write(t.Context(), batch))
	for _, batch.Kinds[1] = range []row.Kind{row.Delete, row.UpdateBefore} {
		err := writer.Write(t.Context(), batch)
		assert.ErrorContains(t, err, "RowKindExtractor")
		assert.ErrorIs(t, err, connector.ErrPermanent)
		assert.NotErrorAs(t, err, new(connector.RejectedRows))
	}
}

func TestASinkSaysWhatItWrites(t *testing.T) {
	sink, err := planWrite(t, memfs.New(), "path = a/../out/\n"+byPartition+fixedName, `path = "file:///b"`)
	require.NoError(t, err)
	writes := sink.Describe().Writes
	assert.Equal(t, []string{"out"}, writes[0].Path)
	assert.Equal(t, []string{"out", "name=0", "f_0.csv"}, writes[0].Example.Path)
	assert.True(t, writes[0].Erases)
	assert.Equal(t, []string{"b"}, writes[1].Path)
	assert.False(t, writes[1].Erases)
}
