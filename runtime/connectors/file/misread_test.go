package file_test

import (
	"encoding/base64"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
)

const belowHeader = "path = in, file_format_type = csv, csv_use_header_line = true\n"

func TestRowsAboveAHeaderAreNoTitle(t *testing.T) {
	fields := schemaOf("id = int, x = string")
	for _, above := range []string{"1,a\n2,b\n", "Stock\n1,\n"} {
		fsys := disk(t, files{"in/a": above + "id,x\n3,c\n"})
		_, err := readAll(t, fsys, belowHeader+fields)
		assert.ErrorContains(t, err, "set skip_header_row_number = 2")
		assert.Equal(t, []string{`{"id":3,"x":"c"}`}, goodRows(t, fsys, belowHeader+"skip_header_row_number = 2"+fields))
	}
	for _, title := range []string{"Stock\n", "Made by,Ann\n", ",Stock\n", ",\n"} {
		assert.Len(t, goodRows(t, disk(t, files{"in/a": title + "id,x\n3,c\n"}), belowHeader+fields), 1)
	}

	fsys := disk(t, files{"in/a": contentAs(t, "excel", "a = string, b = string",
		`{"a":"1","b":"a"}`, `{"a":"id","b":"x"}`, `{"a":"3","b":"c"}`)})
	options := "path = in, file_format_type = excel, excel_use_header_line = true" + fields
	_, err := readAll(t, fsys, options)
	assert.ErrorContains(t, err, "in/a:2: the row fits the columns, but lies above the header")
	assert.Equal(t, []string{`{"id":3,"x":"c"}`}, goodRows(t, fsys, options+"skip_header_row_number = 2"))
}

func TestASecondHeaderIsABadRow(t *testing.T) {
	for _, content := range []string{
		"id,x\n1,a\nid,x\n2,b\n", "id,x\r\n1,a\r\nx,id\r\n2,b", "\ufeff\"id\",x\n1,a\n\ufeff\"id\",x\n2,b\n",
	} {
		for _, fields := range []string{"", schemaOf("id = string, x = string")} {
			j, err := readAll(t, disk(t, files{"in/a": content}), belowHeader+fields)
			require.NoError(t, err)
			assert.Equal(t, []string{`{"id":"1","x":"a"}`, `{"id":"2","x":"b"}`}, j.rows)
			require.Len(t, j.rejected, 1)
			assert.ErrorContains(t, j.rejected[0], "in/a:3: the row repeats the header")
		}
	}
}

func TestAnArrayOfRowsMayBeginWithNull(t *testing.T) {
	j := readEveryWay(t, `[null, null,{"id":"1"},{"id":"2"}]`,
		fromJSON+schemaOf("id = string, v = string, w = string, x = string"))
	assert.Equal(t,
		[]string{`{"id":"1","v":null,"w":null,"x":null}`, `{"id":"2","v":null,"w":null,"x":null}`}, j.rows)
	assert.Len(t, j.rejected, 2)

	j = readEveryWay(t, "[null,{\"a\":1}]\n[null,null]", fromJSON+schemaOf("id = int, n = { a = int }"))
	assert.Equal(t, []string{`{"id":null,"n":{"a":1}}`, `{"id":null,"n":null}`}, j.rows)
}

func TestDurationsInTwoUnitsAreNotMixed(t *testing.T) {
	counted := func(unit arrow.TimeUnit, count int64) string {
		origin := arrow.NewSchema([]arrow.Field{{Name: "t", Type: &arrow.DurationType{Unit: unit}}}, nil)
		note := base64.StdEncoding.EncodeToString(flight.SerializeSchema(origin, memory.DefaultAllocator))
		return rawParquet(t, schema.NewInt64Node("t", required, -1), []string{"ARROW:schema=" + note},
			leaf{values: []int64{count}})
	}
	for _, fields := range []string{"", schemaOf("t = bigint")} {
		fsys := disk(t, files{"out/a": counted(arrow.Second, 5), "out/b": counted(arrow.Second, 6)})
		assert.Equal(t, []string{`{"t":5}`, `{"t":6}`}, goodRows(t, fsys, fromParquet+fields))

		put(t, fsys, files{"out/c": counted(arrow.Millisecond, 5000)})
		const want = `"t" is duration[ms] here and duration[s] in out/a`
		j, err := readAll(t, fsys, fromParquet+fields)
		require.ErrorContains(t, err, want)

		resumed := startRead(t, fsys, fromParquet+fields, connector.SourceConfig{})
		resumed.splits = j.splits
		assert.ErrorContains(t, resumed.read(-1), want)
	}
}

func TestADamagedArrowNoteDoesNotSpoilItsFile(t *testing.T) {
	nested := arrow.StructOf(arrow.Field{Name: "d", Type: arrow.ListOf(&arrow.DurationType{})})
	remarks := arrow.MetadataFrom(map[string]string{"k": "v"})
	origin := arrow.NewSchema([]arrow.Field{{Name: "t", Type: nested}}, &remarks)
	note := flight.SerializeSchema(origin, memory.DefaultAllocator)
	for i := range note {
		note[i] ^= 0x7f
		content := rawParquet(t, schema.NewInt64Node("t", required, -1),
			[]string{"ARROW:schema=" + base64.StdEncoding.EncodeToString(note)}, leaf{values: []int64{5}})
		assert.Equal(t, []string{`{"t":5}`}, goodRows(t, disk(t, files{"out/a": content}), fromParquet))
		note[i] ^= 0x7f
	}
}

func TestXMLWithContentAndNoRowFails(t *testing.T) {
	for _, text := range []string{
		`<Error><Code>AccessDenied</Code></Error>`, `<Error>denied</Error>`, `<R id="1"/>`,
		`<a id="1"><made/><rows/></a>`,
	} {
		_, err := readAll(t, disk(t, files{"in.xml": text}), fromXML+schemaOf("id = int"))
		assert.ErrorContains(t, err, "but no row <r>; set xml_row_tag", text)
	}
	assert.Empty(t, goodRows(t, disk(t, files{"in.xml": "<a id='1'>\n<!-- none -->\n</a>"}), fromXML+schemaOf("id = int")))
}

func TestXMLAttributesAndElementsOfOneName(t *testing.T) {
	fsys := disk(t, files{"in/a": `<a><RECORD><id>1</id></RECORD></a>`, "in/b": `<a><RECORD id="2"/></a>`})
	assert.Equal(t, []string{`{"id":"1"}`, `{"id":"2"}`}, goodRows(t, fsys, "path = in, file_format_type = xml"))

	fsys = disk(t, files{"in.xml": `<a><r id="1"><id>2</id><n k="3"><k>4</k></n></r><r id="5"/></a>`})
	assert.Equal(t, []string{`{"@id":"1","id":"2","n":{"@k":"3","k":"4"}}`, `{"@id":"5","id":null,"n":null}`},
		goodRows(t, fsys, fromXML))
	assert.Equal(t, `{"id":2,"@id":1}`, goodRows(t, fsys, fromXML+schemaOf(`id = int, "@id" = int`))[0])
}

func TestAWildcardIsMetWithTheRegularExpression(t *testing.T) {
	for _, options := range []string{`path = "in/*.csv"`, `path = in, file_filter_pattern = "*.csv"`} {
		_, err := readAll(t, disk(t, files{"in/a.csv": "1"}), "file_format_type = csv, "+options)
		assert.ErrorContains(t, err, `file_filter_pattern = ".*\\.csv"`)
		assert.ErrorContains(t, err, "regular expression")
	}
}

func TestExcelsLockFileIsPassedOver(t *testing.T) {
	fsys := disk(t, files{"in/a.xlsx": contentAs(t, "excel", "v = string", `{"v":"a"}`), "in/~$a.xlsx": "\x03Ann"})
	assert.Equal(t, []string{`{"v":"a"}`}, goodRows(t, fsys, "path = in, file_format_type = excel"))
}
