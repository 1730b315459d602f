package file_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/culvert/culvert/runtime/connector"
)

const (
	fields   = "schema { fields { id = int, name = string, price = \"decimal(6, 2)\" } }\n"
	inOrder  = "path = in, file_format_type = csv\n" + fields
	byHeader = inOrder + "csv_use_header_line = true\n"
	allText  = "path = in, file_format_type = csv, csv_use_header_line = true\n"
	asJSON   = "path = in, file_format_type = json\n" + fields

	cleanCSV = "id,name,price\n1,Zoë,1234.5\n2,\"a, \"\"b\"\"\",0.25\n"
	zoe      = `{"id":1,"name":"Zoë","price":1234.50}`
	quoted   = `{"id":2,"name":"a, \"b\"","price":0.25}`
)

func saveAs(t *testing.T, charset encoding.Encoding, text string) string {
	saved, err := charset.NewEncoder().String(text)
	require.NoError(t, err)
	return saved
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	semicolons := "id;name;price\n1;Zoë;1234.5\n2;\"a, \"\"b\"\"\";0.25\n"
	for name, c := range map[string]struct{ options, content string }{
		"clean":           {byHeader, cleanCSV},
		"byte-order mark": {byHeader, "\ufeff" + cleanCSV},
		"UTF-16":          {byHeader, saveAs(t, utf16, cleanCSV)},
		"UTF-16 without mark": {byHeader + "encoding = UTF-16BE",
			saveAs(t, unicode.UTF16(unicode.BigEndian, 0), cleanCSV)},
		"windows-1252":        {byHeader + "encoding = cp1252", saveAs(t, charmap.Windows1252, cleanCSV)},
		"CRLF":                {byHeader, strings.ReplaceAll(cleanCSV, "\n", "\r\n")},
		"CR":                  {byHeader, strings.ReplaceAll(cleanCSV, "\n", "\r")},
		"empty rows":          {byHeader, "\n" + strings.ReplaceAll(cleanCSV, "\n", "\n\n  \n,,\n")},
		"no last line break":  {byHeader, strings.TrimSpace(cleanCSV)},
		"padded header":       {byHeader, strings.Replace(cleanCSV, "id,name,price", ` ID ,"Name", PRICE`, 1)},
		"other columns":       {byHeader, "price,x,name,id,\n1234.5,?,Zoë,1,\n0.25,?,\"a, \"\"b\"\"\",2,\n"},
		"spaces after commas": {byHeader, "id, \"name\", price\n1, Zoë, 1234.5\n2,  \"a, \"\"b\"\"\",0.25\n"},
		"semicolons":          {byHeader, semicolons},
		"tabs":                {byHeader, strings.ReplaceAll(semicolons, ";", "\t")},
		"title":               {byHeader, "\"Prices, 5 inch\n\nid list;;\n" + semicolons},
		"header also skipped": {byHeader + "skip_header_row_number = 1", cleanCSV},
		"skipped header":      {inOrder + "skip_header_row_number = 2", "\"two\nlines\"\n" + cleanCSV[14:]},
		"decimal commas": {byHeader + `decimal_separator = ",", thousands_separator = "."`,
			strings.NewReplacer("1234.5", "1.234,5", "0.25", "0,25").Replace(semicolons)},
		"backslashes": {inOrder + `escape_char = "\\"`, "1,Zoë,1234.5\n2,a\\, \\\"b\\\",0.25\n"},
		"text": {"path = in, file_format_type = text, delimiter = \"\\\\|\", row_delimiter = \"##\"\n" + fields,
			`1|Zoë|1234.5##2|a, "b"|0.25`},
		"JSON lines":    {asJSON, "\ufeff" + zoe + "\r\n\r\n" + quoted},
		"JSON UTF-16":   {asJSON, saveAs(t, utf16, zoe+"\n"+quoted)},
		"JSON array":    {asJSON, "[" + zoe + "," + quoted + "]"},
		"JSON indented": {asJSON, strings.NewReplacer("{", "{\n  ", "}", "\n}\n").Replace(zoe + quoted)},
	} {
		t.Run(name, func(t *testing.T) {
			fsys := disk(t, files{"in": c.content})
			j, err := readAll(t, fsys, c.options)
			require.NoError(t, err)
			assert.Empty(t, j.rejected)
			assert.Equal(t, []string{zoe, quoted}, j.rows)

			resumed := startRead(t, fsys, c.options, connector.SourceConfig{ChunkRows: 1, ChunkBytes: 3})
			for len(resumed.splits) > 0 {
				require.NoError(t, resumed.read(1))
			}
			assert.Equal(t, j.rows, resumed.rows, "resumed after every row")
			assert.Equal(t, j.lines, resumed.lines)
		})
	}
}

func TestWhatIsAmbiguousOrWrongIsNamed(t *testing.T) {
	dated := "path = in, file_format_type = csv, schema { fields { day = date } }"
	for _, c := range []struct{ options, content, want string }{
		{byHeader, cleanCSV + "3,x\n", "in:4: found 2 fields, expected 3"},
		{byHeader, cleanCSV + "3,x,1,2\n", "in:4: found 4 fields, expected 3"},
		{byHeader, cleanCSV + "3,x,\"1,234\"\n", `in:4: column "price": .*decimal_separator`},
		{byHeader, cleanCSV + "3,x,N/A\n", `in:4: column "price": .*null_format`},
		{dated, "03/04/2025\n", `in:1: column "day": .*date_format`},
		{byHeader, saveAs(t, charmap.Windows1252, cleanCSV), `in:2: column "name": .*not UTF-8; set encoding`},
		{asJSON, saveAs(t, charmap.Windows1252, zoe), `in:1: .*not UTF-8; set encoding`},
		{byHeader + "encoding = US-ASCII", cleanCSV, `in:2: the text is not US-ASCII`},
		{inOrder, "1;a;2\n", "in:1: .*set field_delimiter"},
		{byHeader, "Title\nid,names,price\n", `in:2: .*lacks the column "name"; is it "names"`},
		{byHeader, "1,a,2\n", "in:1: found no header"},
		{byHeader, "id,Name,NAME,price\n", `in:1: column "name": the header names it twice`},
		{allText, "a,b;c\n", "in:1: .*set field_delimiter"},
		{allText, "a,a\n", `in:1: the header has "a" twice`},
		{allText, "a\r1\r\n2\r\n", "in:3: the first line ends in a lone CR"},
		{byHeader, "id,name,price\r1,a,2\n2,b,3\n", "in:2: the first line ends in a lone CR"},
		{allText, "Title\na,b\n", "in:2: .*skip_header_row_number"},
		{allText, "Title,,\na,b,c\n", "in:2: .*skip_header_row_number"},
		{asJSON, zoe + "\n\n{\"id\":\"x\"}\n", `in:3: column "id"`},
		{asJSON, "[\n" + zoe + ",\n", `in:3: the file ends before its array does`},
		{asJSON, "[\n" + zoe + ",\n{\"id\":", `in:3: `},
	} {
		j, err := readAll(t, disk(t, files{"in": c.content}), c.options)
		if err == nil {
			require.NotEmpty(t, j.rejected, c.want)
			err = j.rejected[0]
		}
		assert.Regexp(t, c.want, err.Error())
		assert.ErrorIs(t, err, connector.ErrPermanent)
	}
}

func TestBrokenTextIsReplacedAfterAByteOrderMarkToo(t *testing.T) {
	for options, content := range map[string]string{
		"file_format_type = text": "a\xffb",
		"file_format_type = xml":  "<RECORD><content>a\xffb</content></RECORD>",
	} {
		rows := goodRows(t, disk(t, files{"in": "\ufeff" + content}), "path = in, encoding_errors = replace, "+options)
		assert.Equal(t, contents("a\ufffdb"), rows, options)
	}
}

func TestChoicesAreLoggedOnce(t *testing.T) {
	const content = "Title\nid;name;price;note\n"
	j, err := readAll(t, disk(t, files{"in/a": content, "in/b": content}), byHeader)
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(j.log.String(), "line=2 field_delimiter=; unused_columns=note"), j.log.String())
}

func TestWithoutSchema(t *testing.T) {
	for _, c := range []struct {
		options string
		content files
		want    []string
	}{
		{allText, files{"in/a": "sep=;\n;zip;x;\n1;007;;\n", "in/b": "x,ZIP,column_1\n,1,2\n"},
			[]string{`{"column_1":"1","zip":"007","x":""}`, `{"column_1":"2","zip":"1","x":""}`}},
		{allText + `null_format = ""`, files{"in": "a,b\n,\"\"\n"}, []string{`{"a":null,"b":""}`}},
		{allText, files{"in": "a, b, c\n1, 2,3\n"}, []string{`{"a":"1","b":" 2","c":"3"}`}},
		{allText, files{"in": "a\r\"1\n2\"\r"}, []string{`{"a":"1\n2"}`}},
		{allText + `row_delimiter = "\r"`, files{"in": "a\r1\n2\r"}, []string{`{"a":"1\n2"}`}},
		{allText + "keep_empty_rows = true", files{"in": "a,b\n,\n"}, []string{`{"a":"","b":""}`}},
		{"path = in, file_format_type = text", files{"in": "\"a\x01b\n\n c\n"},
			[]string{`{"content":"\"a\u0001b"}`, `{"content":" c"}`}},
		{"path = in, file_format_type = text, encoding_errors = replace", files{"in": "a\xffb"},
			[]string{"{\"content\":\"a\ufffdb\"}"}},
	} {
		j, err := readAll(t, disk(t, c.content), c.options)
		require.NoError(t, err)
		assert.Equal(t, c.want, j.rows)
	}
}

func TestLongRowsAreReadUpToTheLimit(t *testing.T) {
	long := strings.Repeat("x\n", 400_000)
	fsys := disk(t, files{"in": "1,a,1\n2,\"" + long + "\",2\n3,c,3\n"})
	j, err := readAll(t, fsys, inOrder)
	require.NoError(t, err)
	assert.Equal(t, []int64{1, 2, 400_003}, j.lines)
	assert.Contains(t, j.rows[1], strings.ReplaceAll(long, "\n", `\n`))

	_, err = readAll(t, fsys, inOrder+"max_row_bytes = 800000")
	assert.ErrorContains(t, err, "in:2: the row is longer than 800000 bytes")
	assert.ErrorIs(t, err, connector.ErrPermanent)
}
