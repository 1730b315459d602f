package file_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

func workbookWithCover(t *testing.T) string {
	text := func(values ...string) string {
		return `<row><c t="str"><v>` + strings.Join(values, `</v></c><c t="str"><v>`) + "</v></c></row>"
	}
	// The part for shared strings serves as a cover sheet.
	return editedWorkbook(t, "", text("Stock")+text("id", "name")+text("1", "bolt"),
		func(name, part string) (string, string) {
			if name == "xl/text.xml" {
				part = "<worksheet><sheetData>" + text("About") + text("Made in spring") + "</sheetData></worksheet>"
			}
			return name, strings.NewReplacer(`Type="x/sharedStrings"`, `Id="c" Type="x/worksheet"`,
				"<sheets>", `<sheets><sheet name="Cover" id="c"/>`).Replace(part)
		})["in.xlsx"]
}

func TestExcelCoverSheetIsNotTakenForTheTable(t *testing.T) {
	fsys := disk(t, files{"in.xlsx": workbookWithCover(t)})
	for _, options := range []string{"", schemaOf("id = string, name = string")} {
		_, err := readAll(t, fsys, fromExcel+options)
		assert.ErrorContains(t, err, `its first sheet "Cover" has at most one column, and "Data" has a table`)
	}
	assert.Equal(t, []string{`{"About":"Made in spring"}`}, goodRows(t, fsys, fromExcel+"sheet_name = Cover"))
}

func TestLayoutsFindTheTablesInAFile(t *testing.T) {
	withCover := workbookWithCover(t)
	const csv = "csv, csv_use_header_line = true"
	for _, c := range []struct{ options, content, want string }{
		{csv, "id,note\n1,\"a;b;c\n\"\n2,x", "[{field_delimiter , 0}]"},
		{csv, "Orders\n\n id ;note\r\n1;a,b\r\n2;c\r\n;\r\n", "[{field_delimiter ; 2}]"},
		{csv, "Orders\t\t\nid\tnote\t\n1\tx\t\n", "[{field_delimiter \t 1}]"},
		{csv, "a,b,c\n1,2\n3,4\n", "[{field_delimiter , 0}]"},
		{csv, "\n", "[]"},
		{"excel", withCover, "[{sheet_name Data 1} {sheet_name Cover 0}]"},
		{"excel, sheet_name = cover", withCover, "[{sheet_name Cover 0}]"},
		{"xml", `<a><head x="1"/><r><t x="1"/><t/></r><r/></a>`, "[{xml_row_tag r 0} {xml_row_tag head 0}]"},
		{"xml", `<a><r><id>1</id></r></a>`, "[{xml_row_tag r 0}]"},
		{"xml", `<r><id>1</id></r>`, "[{xml_row_tag r 0}]"},
	} {
		layouts, err := file.On("Mem", disk(t, files{"in": c.content})).
			Layouts(t.Context(), jobfile.MustOptions("path = in, file_format_type = "+c.options))
		require.NoError(t, err)
		assert.Equal(t, c.want, fmt.Sprint(layouts), c.options)
	}
}
