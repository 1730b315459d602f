package file_test

import (
	"archive/zip"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const fromExcel = "path = in.xlsx, file_format_type = excel\n"

// workbookOf has one sheet of these rows. Its styles are a date, a time, a date with a time, and five digits.
func workbookOf(t *testing.T, properties, rows string) files {
	return editedWorkbook(t, properties, rows, func(name, text string) (string, string) { return name, text })
}

// editedWorkbook passes each part through edit, which leaves one out by giving it no name.
func editedWorkbook(t *testing.T, properties, rows string, edit func(name, text string) (string, string)) files {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for name, text := range map[string]string{
		"_rels/.rels":     `<R><Relationship Type="x/officeDocument" Target="/xl/workbook.xml"/></R>`,
		"xl/workbook.xml": `<w><workbookPr ` + properties + `/><sheets><sheet name="Data" id="s"/></sheets></w>`,
		"xl/_rels/workbook.xml.rels": `<R><Relationship Id="s" Type="x/worksheet" Target="s.xml"/>
<Relationship Type="x/styles" Target="styles.xml"/><Relationship Type="x/sharedStrings" Target="text.xml"/></R>`,
		"xl/styles.xml": `<s><numFmts><numFmt numFmtId="164" formatCode="[$-409]d/m/yy\ h:mm"/>
<numFmt numFmtId="165" formatCode="00000"/><numFmt numFmtId="166" formatCode="0.0&quot; days&quot;;[Red]0"/></numFmts>
<cellXfs><xf numFmtId="166"/><xf numFmtId="14"/><xf numFmtId="21"/><xf numFmtId="164"/><xf numFmtId="165"/>
</cellXfs></s>`,
		"xl/text.xml": `<sst><si><t>v</t></si><si><r><t>ri</t></r><r><t>ch</t></r><rPh><t>x</t></rPh></si></sst>`,
		"xl/s.xml":    "<worksheet><sheetData>" + rows + "</sheetData></worksheet>",
	} {
		if name, text = edit(name, text); name == "" {
			continue
		}
		w, err := archive.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(w, text)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return files{"in.xlsx": content.String()}
}

func TestExcelCellsAreReadByTheirTypes(t *testing.T) {
	for _, c := range []struct{ properties, cell, column, want string }{
		{"", `t="s"><v>1</v>`, "string", `"rich"`},
		{"", `s="0"><f>A2*2</f><v>129.90000000000001</v>`, `"decimal(5, 2)"`, "129.90"},
		{"", `s="0"><v>1.5E+3</v>`, "string", `"1500"`},
		{"", `><v>9007199254740993</v>`, "bigint", "9007199254740993"},
		{"", `s="4"><v>501</v>`, "string", `"00501"`},
		{"", `t="b"><v>1</v>`, "string", `"true"`},
		{"", `s="1"><v>45720</v>`, "date", `"2025-03-04"`},
		{"", `s="1"><v>59</v>`, "string", `"1900-02-28"`},
		{`date1904="1"`, `s="1"><v>44258</v>`, "date", `"2025-03-04"`},
		{"", `s="2"><v>0.38541666666666669</v>`, "time", `"09:15:00"`},
		{"", `s="3"><v>45720.385416666664</v>`, "timestamp", `"2025-03-04T09:15:00"`},
		{"", `t="str"><v>04/03/2025</v>`, "date", `"2025-03-04"`},
		{"", `t="str"><v>1,5</v>`, "double", "1.5"},
	} {
		fsys := disk(t, workbookOf(t, c.properties, "<row><c "+c.cell+"</c></row>"))
		assert.Equal(t, []string{`{"v":` + c.want + "}"},
			goodRows(t, fsys, fromExcel+`date_format = "dd/MM/yyyy", decimal_separator = ","`+
				schemaOf("v = "+c.column)))
	}
}

func TestExcelHeaderIsFoundBelowTitlesAndBadCellsAreNamed(t *testing.T) {
	fsys := disk(t, workbookOf(t, "", `<row r="1"><c t="str"><v>Report</v></c></row>
<row r="3"><c r="B3" t="str"><v>note</v></c><c t="str"><v> V </v></c></row>
<row r="4"><c r="C4"><v>1</v></c></row><row r="5"><c r="C5" s="1"/></row>
<row r="6"><c r="C6" t="e"><v>#N/A</v></c></row><row r="7"><c r="C7"><f>1+1</f></c></row>`))
	j, err := readAll(t, fsys, fromExcel+"excel_use_header_line = true"+schemaOf("v = int"))
	require.NoError(t, err)
	assert.Equal(t, []string{`{"v":1}`}, j.rows)
	require.Len(t, j.rejected, 2)
	assert.ErrorContains(t, j.rejected[0], `in.xlsx:6: column "v": cell C6: it holds the error #N/A`)
	assert.ErrorContains(t, j.rejected[1], "formula")

	_, err = readAll(t, fsys, fromExcel+"excel_use_header_line = true"+schemaOf("v = int, notes = string"))
	assert.ErrorContains(t, err, `in.xlsx:3: the header lacks a column: there is no "notes"; is it "note"?`)
	_, err = readAll(t, fsys, fromExcel+"excel_use_header_line = true"+schemaOf("other = int"))
	assert.ErrorContains(t, err, `no header in the sheet "Data"`)
	j, err = readAll(t, fsys, fromExcel)
	require.NoError(t, err)
	assert.ErrorContains(t, j.rejected[0], "cell B3 lies outside")
	_, err = readAll(t, fsys, fromExcel+"sheet_name = Other")
	assert.ErrorContains(t, err, `no "Other" among "Data"`)
}

func TestExcelPastALimitIsRefused(t *testing.T) {
	for cause, content := range map[string]files{
		"xls file":             {"in.xlsx": "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"},
		"not a whole xlsx":     {"in.xlsx": "a,b\n"},
		"1048576 rows":         workbookOf(t, "", `<row r="1048577"/>`),
		"16384 columns":        workbookOf(t, "", `<row><c r="XFE1"/></row>`),
		"no shared string":     workbookOf(t, "", `<row><c t="s"><v>2</v></c></row>`),
		"max_expansion_ratio ": workbookOf(t, "", strings.Repeat(" ", 64<<20)),
	} {
		_, err := readAll(t, disk(t, content), fromExcel+schemaOf("v = int"))
		assert.ErrorContains(t, err, cause)
	}
}

func TestExcelRowsBeyondASheetGoToTheNext(t *testing.T) {
	fsys := exported(t, "file_format_type = excel, sheet_max_rows = 3", "v = string",
		`{"v":"a"}`, `{"v":"b"}`, `{"v":"=c"}`)
	const options = "path = out, file_format_type = excel"
	_, err := readAll(t, fsys, options)
	assert.ErrorContains(t, err, `the sheet "Sheet1" seems to go on in "Sheet1 (2)"; set sheet_name`)
	assert.Equal(t, []string{`{"v":"a"}`, `{"v":"b"}`}, goodRows(t, fsys, options+", sheet_name = Sheet1"))
	assert.Equal(t, []string{`{"v":"=c"}`}, goodRows(t, fsys, options+`, sheet_name = "Sheet1 (2)"`))
}

func FuzzExcelSheet(f *testing.F) {
	f.Add(`<row r="2"><c t="s"><v>1</v></c><c r="B2" s="3"><v>45720.5</v></c><c s="4"><f>1</f><v>1.5E3</v></c></row>`)
	f.Add(`<row><c t="inlineStr"><is><t>_xD83D__xDE00_ _x000D_</t></is></c><c t="e"><v>#N/A</v></c></row><row/>`)
	f.Fuzz(func(t *testing.T, rows string) {
		checkReadable(t, workbookOf(t, "", rows), fromExcel+schemaOf(`a = string, b = timestamp, c = "decimal(9, 2)"`))
	})
}

func TestExcelCellsOfOtherWriters(t *testing.T) {
	for cell, want := range map[string]string{
		`t="inlineStr"><v>7</v><is><r><t>a</t></r><r><t>b</t></r></is>`: "ab",
		`t="inlineStr"><is><t>a</t></is><v>7</v>`:                       "a",
		`t="inlineStr"><v>7</v>`:                                        "7",
		`><is><t>a</t></is><v> 7 </v>`:                                  "7",
		`s="4"><v>501.0</v>`:                                            "00501",
		`><v>1.234567890123456E15</v>`:                                  "1234567890123456",
		`><f>1-1</f><v>0</v>`:                                           "0",
	} {
		fsys := disk(t, workbookOf(t, "", "<row><c "+cell+"</c></row>"))
		assert.Equal(t, []string{`{"n":"` + want + `"}`}, goodRows(t, fsys, fromExcel+schemaOf("n = string")), cell)
	}
}

func TestExcelPackagesOfOtherWriters(t *testing.T) {
	replacing := func(pairs ...string) func(name, text string) (string, string) {
		r := strings.NewReplacer(pairs...)
		return func(name, text string) (string, string) { return r.Replace(name), r.Replace(text) }
	}
	for kind, edit := range map[string]func(name, text string) (string, string){
		"backslashes":     replacing("xl/", `xl\`, "_rels/", `_rels\`),
		"an escaped name": replacing("xl/s.xml", "xl/s 1.xml", `"s.xml"`, `"s%201.xml"`),
		"no strings":      replacing("xl/text.xml", ""),
		"a unit":          replacing("0.0&quot; days&quot;", "#,##0.00 USD"),
		"a form control": replacing("</sheetData>", `</sheetData><controls><control><anchor><from>`+
			`<xdr:col>1</xdr:col><xdr:row>4</xdr:row></from></anchor></control></controls>`),
		"UTF-16": func(name, text string) (string, string) {
			return name, saveAs(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
				`<?xml version="1.0" encoding="UTF-16"?>`+text)
		},
	} {
		fsys := disk(t, editedWorkbook(t, "", `<row><c s="0"><v>7</v></c></row>`, edit))
		assert.Equal(t, []string{`{"n":"7"}`},
			goodRows(t, fsys, fromExcel+"keep_empty_rows = true"+schemaOf("n = string")), kind)
	}
}

func TestExcelFormulasThatWereNeverCalculatedAreBadRows(t *testing.T) {
	j, err := readAll(t, disk(t, workbookOf(t, `/><calcPr fullCalcOnLoad="1"`, `
<row><c><f>1+1</f><v>0</v></c></row><row><c t="str"><f>B1</f><v/></c></row>
<row><c><f t="array" ref="A3:A4">B1:B2</f><v>0</v></c></row><row><c><v>0</v></c></row>
<row><c><v>0</v></c></row><row><c><f>1+1</f><v>2</v></c></row>`)), fromExcel+schemaOf("v = int"))
	require.NoError(t, err)
	assert.Equal(t, []string{`{"v":0}`, `{"v":2}`}, j.rows)
	require.Len(t, j.rejected, 4)
	assert.ErrorContains(t, j.rejected[3], "cell A4: its formula was never calculated")
}
