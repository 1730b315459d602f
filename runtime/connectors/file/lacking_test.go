package file_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// namedFormats has the options that write and read each format whose files name their columns.
var namedFormats = []string{
	"csv, enable_header_write = true, csv_use_header_line = true", "excel, excel_use_header_line = true",
	"parquet", "xml", "json",
}

func contentAs(t *testing.T, format, fields string, rows ...string) string {
	return onlyFile(t, exported(t, "file_format_type = "+format, fields, rows...))
}

func TestAColumnThatAFileLacksComesFromItsDirectory(t *testing.T) {
	for _, format := range namedFormats {
		options := "path = in, file_format_type = " + format + "\n"
		bare := contentAs(t, format, "id = int", `{"id":1}`, `{"id":2}`)
		fsys := disk(t, files{
			"in/y=2024/a": bare, "in/y=2025/a": contentAs(t, format, "id = int, y = int", `{"id":3,"y":7}`),
			"in/y=__HIVE_DEFAULT_PARTITION__/a": contentAs(t, format, "id = int", `{"id":4}`),
		})
		assert.Equal(t, []string{`{"y":2024,"id":1}`, `{"y":2024,"id":2}`, `{"y":7,"id":3}`, `{"y":null,"id":4}`},
			goodRows(t, fsys, options+schemaOf("y = int, id = int")), format)
		assert.Equal(t, `{"y":2024}`,
			goodRows(t, fsys, options+"read_columns = [y]"+schemaOf("y = int, id = int"))[0], format)
		if format != "json" {
			assert.Regexp(t, `^{"id":"?1"?,"y":"?2024"?}$`, goodRows(t, fsys, options)[0], format)
		}

		dated := schemaOf("id = int, day = date")
		fsys = disk(t, files{"in/Day=20240229/a": bare})
		assert.Contains(t, goodRows(t, fsys, options+"date_format = yyyyMMdd"+dated)[0], `"day":"2024-02-29"`, format)
		_, err := readAll(t, disk(t, files{"in/day=soon/a": bare}), options+dated)
		assert.ErrorContains(t, err, `the directory day=soon does not fit the column "day"`, format)
	}
}

func TestAFilesOwnNullStaysBelowAPartition(t *testing.T) {
	for _, format := range namedFormats[:3] {
		fsys := disk(t, files{"in/y=1/a": contentAs(t, format, "id = int, y = int", `{"id":1}`)})
		assert.Equal(t, []string{`{"id":1,"y":null}`},
			goodRows(t, fsys, "path = in, file_format_type = "+format+schemaOf("id = int, y = int")), format)
	}
}

func TestFieldsInOrderMayLeaveOutThePartition(t *testing.T) {
	options := "path = in, file_format_type = csv" + schemaOf("id = int, y = int, x = string")
	assert.Equal(t, []string{`{"id":1,"y":5,"x":"a"}`, `{"id":2,"y":7,"x":"b"}`},
		goodRows(t, disk(t, files{"in/y=5/a": "1,a\n", "in/y=6/a": "2,7,b\n"}), options))

	j, err := readAll(t, disk(t, files{"in/y=5/a": "1,2\n2,7,b\n"}), options)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"id":2,"y":7,"x":"b"}`}, j.rows)
	assert.Len(t, j.rejected, 1)
}

func TestAMissingColumnIsNullOnlyIfTheJobAllowsIt(t *testing.T) {
	for _, format := range namedFormats[:3] {
		fsys := disk(t, files{
			"in/a": contentAs(t, format, "id = int", `{"id":1}`),
			"in/b": contentAs(t, format, "id = int, y = int", `{"id":2,"y":3}`),
		})
		options := "path = in, file_format_type = " + format + schemaOf("id = int, y = int")
		_, err := readAll(t, fsys, options)
		assert.ErrorContains(t, err, "set allow_missing_columns = true", format)
		options += "allow_missing_columns = true"
		assert.Equal(t, []string{`{"id":1,"y":null}`, `{"id":2,"y":3}`}, goodRows(t, fsys, options), format)

		put(t, fsys, files{"in/c": contentAs(t, format, "other = int", `{"other":1}`)})
		_, err = readAll(t, fsys, options)
		assert.ErrorContains(t, err, "in/c", format)
	}
}
