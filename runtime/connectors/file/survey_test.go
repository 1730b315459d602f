package file_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
)

// parquetOf returns a file of rows with the given fields.
func parquetOf(t *testing.T, fields string, rows ...string) string {
	return onlyFile(t, exported(t, asParquet, fields, rows...))
}

func TestColumnsCoverEveryFile(t *testing.T) {
	for _, c := range []struct{ write, read string }{
		{"csv, enable_header_write = true", "csv, csv_use_header_line = true"},
		{"excel", "excel"}, {"xml", "xml"}, {"parquet", "parquet"},
	} {
		content := func(fields, text string) string {
			return onlyFile(t, exported(t, "file_format_type = "+c.write, fields, text))
		}
		fsys := disk(t, files{
			"in/a": content("id = string, old = string", `{"id":"1","old":"x"}`),
			"in/b": content("new = string, ID = string", `{"ID":"2","new":"y"}`),
		})
		options := "path = in, file_format_type = " + c.read + "\n"
		assert.Equal(t, []string{`{"id":"1","old":"x","new":null}`, `{"id":"2","old":null,"new":"y"}`},
			goodRows(t, fsys, options), c.read)
		assert.Equal(t, []string{`{"new":null}`, `{"new":"y"}`}, goodRows(t, fsys, options+"read_columns = [new]"))

		put(t, fsys, files{"in/c": content("other = string", `{"other":"z"}`)})
		_, err := planRead(t, fsys, options, connector.SourceConfig{})
		assert.ErrorContains(t, err, "in/c: it has no column in common with in/a", c.read)
	}
}

func TestNamesThatDifferInCaseStayApartIfOneFileHasBoth(t *testing.T) {
	assert.Equal(t, []string{`{"e":"1","E":"2"}`, `{"e":null,"E":"3"}`},
		goodRows(t, disk(t, files{"in/a": "e,E\n1,2\n", "in/b": "E\n3\n"}), allText))
}

func TestTypesWidenExactly(t *testing.T) {
	for _, c := range []struct{ typeA, a, typeB, b, want, wantA, wantB string }{
		{`"null"`, "null", "string", `"x"`, "string", "null", `"x"`},
		{"int", "1", "bigint", "9007199254740993", "bigint", "1", "9007199254740993"},
		{"int", "16777217", "float", "0.5", "double", "1.6777217E7", "0.5"},
		{"float", "0.5", "double", "0.1", "double", "0.5", "0.1"},
		{`"decimal(5, 1)"`, "1234.5", `"decimal(4, 3)"`, "1.234", "decimal(7, 3)", "1234.500", "1.234"},
		{"int", "2147483647", `"decimal(2, 1)"`, "0.5", "decimal(11, 1)", "2147483647.0", "0.5"},
		{"date", `"2025-03-04"`, "timestamp", `"2025-03-04T09:15:00"`, "timestamp",
			`"2025-03-04T00:00:00"`, `"2025-03-04T09:15:00"`},
		{`"array<null>"`, "[null]", `"array<int>"`, "[1]", "array<int>", "[null]", "[1]"},
		{`"map<string, {a = int}>"`, `{"k":{"a":1}}`, `"map<string, {a = bigint, b = string}>"`, `{"k":{"b":"x"}}`,
			"map<string, {a = bigint, b = string}>", `{"k":{"a":1,"b":null}}`, `{"k":{"a":null,"b":"x"}}`},
	} {
		a, b := parquetOf(t, "v = "+c.typeA, `{"v":`+c.a+"}"), parquetOf(t, "v = "+c.typeB, `{"v":`+c.b+"}")
		for _, content := range []files{{"out/1": a, "out/2": b}, {"out/1": b, "out/2": a}} {
			j, err := readAll(t, disk(t, content), fromParquet)
			require.NoError(t, err)
			assert.Equal(t, c.want, j.source.Describe().Tables[0].Columns[0].Type.String())
			assert.ElementsMatch(t, []string{`{"v":` + c.wantA + "}", `{"v":` + c.wantB + "}"}, j.rows)
		}
	}
}

func TestTypesThatNothingCoversNameBothFiles(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{"bigint", "double", `"v" is double here and bigint in out/1`},
		{"string", "int", `"v" is int here and string in out/1`},
		{"timestamp", "timestamp_tz", `"v" is timestamp_tz here and timestamp in out/1`},
		{"{ x = date }", "{ x = boolean }", `"v.x" is boolean here and date in out/1`},
	} {
		fsys := disk(t, files{
			"out/0": parquetOf(t, `id = int, v = "null"`, `{"id":0}`),
			"out/1": parquetOf(t, "id = int, v = "+c.a, `{"id":1}`),
			"out/2": parquetOf(t, "id = int, v = "+c.b, `{"id":2}`),
		})
		_, err := planRead(t, fsys, fromParquet, connector.SourceConfig{})
		assert.ErrorContains(t, err, "out/2: the column "+c.want)
		assert.Len(t, goodRows(t, fsys, fromParquet+", read_columns = [id]"), 3)
	}
}

func TestAFileThatComesAfterPlanningIsNotForcedToFit(t *testing.T) {
	first := parquetOf(t, `id = int, v = "null", n = { a = int }`, "{}")
	for _, c := range []struct{ options, first, late, want string }{
		{"csv, csv_use_header_line = true", "x\n1\n", "x,y\n1,2\n", `column "y", which in/a`},
		{"parquet", first, parquetOf(t, "v = string", "{}"), "began with null, from in/a"},
		{"parquet", first, parquetOf(t, "n = { a = int, b = int }", "{}"), "with {a = int}, from in/a"},
	} {
		fsys := disk(t, files{"in/a": c.first})
		j, err := planRead(t, fsys, "path = in, file_format_type = "+c.options, connector.SourceConfig{})
		require.NoError(t, err)
		put(t, fsys, files{"in/b": c.late})
		require.NoError(t, j.discover())
		err = j.read(-1)
		assert.ErrorContains(t, err, "in/b")
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAHeaderThatTheJobDoesNotMentionIsABadRow(t *testing.T) {
	for _, c := range []struct{ write, option string }{
		{"csv, enable_header_write = true", "csv_use_header_line"}, {"excel", "excel_use_header_line"},
	} {
		const fields, data = "a = string, b = string", `{"a":"1","b":"2"}`
		fsys := exported(t, "file_format_type = "+c.write, fields, data)
		options := "path = out, file_format_type = " + c.write + schemaOf(fields)
		j, err := readAll(t, fsys, options)
		require.NoError(t, err)
		assert.Equal(t, []string{data}, j.rows)
		require.Len(t, j.rejected, 1)
		assert.ErrorContains(t, j.rejected[0], ":1: the first row holds the names of the columns; set "+c.option)
		assert.Equal(t, []string{`{"a":"a","b":"b"}`, data}, goodRows(t, fsys, options+c.option+" = false"))
	}
}
