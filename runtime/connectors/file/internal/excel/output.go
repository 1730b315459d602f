package excel

import (
	"archive/zip"
	"cmp"
	"fmt"
	"html"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/klauspost/compress/flate"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/markup"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

const (
	declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas     = "http://schemas.openxmlformats.org/"
	mainSpace   = `xmlns="` + schemas + `spreadsheetml/2006/main"`
	relations   = schemas + "officeDocument/2006/relationships"
	contentType = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

type output struct {
	sheet      string
	sheetRows  int
	letters    []string
	formatters []scalar.Formatter
	// top is a sheet up to its first row of data.
	top    []byte
	styles string
}

func newOutput(options *option.Set, table *row.Table) format.Output {
	format.RefuseCodec(options, noCodec)
	o := &output{sheet: cmp.Or(sheetName.Get(options), "Sheet1"), sheetRows: sheetRows.Get(options)}
	if len(utf16.Encode([]rune(o.sheet))) > maxNameLength || strings.Trim(o.sheet, "'") != o.sheet ||
		strings.ContainsFunc(o.sheet, func(c rune) bool {
			return unicode.IsControl(c) || !markup.IsCharacter(c) || strings.ContainsRune(`\/?*[]:`, c)
		}) {
		sheetName.Errorf(options, `it takes %d characters, none of \/?*[]: and no apostrophe at an end`, maxNameLength)
	}
	if len(table.Columns) > maxColumns {
		options.Errorf("", "a sheet holds %d columns, and the table has %d", maxColumns, len(table.Columns))
	}
	settings := format.Values(options)
	o.styles = stylesFor(settings)
	// A date in a column that is too narrow is shown as ####.
	o.top = fmt.Appendf(nil, `%s<worksheet %s><cols><col min="1" max="%d" width="20" customWidth="1"/></cols>`+
		`<sheetData><row r="1">`, declaration, mainSpace, len(table.Columns))
	for c, column := range table.Columns {
		o.letters = append(o.letters, columnName(c))
		formatter, err := fields.NewFormatter(column.Type, settings)
		if err == nil {
			o.top, err = appendText(appendReference(o.top, o.letters[c], 1), []byte(column.Name))
		}
		if err != nil {
			options.Errorf("", "column %q: %v", column.Name, err)
		}
		o.formatters = append(o.formatters, formatter)
	}
	o.top = append(o.top, "</row>"...)
	return o
}

// Create implements [format.Output].
func (o *output) Create(w io.Writer) (format.Encoder, error) {
	e := &encoder{output: o, archive: zip.NewWriter(w)}
	var compressor *flate.Writer
	e.archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (_ io.WriteCloser, err error) {
		if compressor == nil {
			compressor, err = flate.NewWriter(w, flate.BestSpeed)
		} else {
			compressor.Reset(w)
		}
		return compressor, err
	})
	return e, e.beginSheet()
}

type encoder struct {
	*output
	archive *zip.Writer
	part    io.Writer
	// rows counts those of the last sheet.
	sheets, rows int
	buffer, text []byte
}

const sheetEnd = "</sheetData></worksheet>"

func (e *encoder) beginSheet() (err error) {
	if e.part != nil {
		if _, err := io.WriteString(e.part, sheetEnd); err != nil {
			return err
		}
	}
	e.sheets, e.rows = e.sheets+1, 1
	if e.part, err = e.archive.Create(fmt.Sprintf("xl/worksheets/sheet%d.xml", e.sheets)); err == nil {
		_, err = e.part.Write(e.top)
	}
	return err
}

// Encode implements [format.Encoder].
func (e *encoder) Encode(batch *row.Batch, from, to int) (err error) {
	for i := from; i < to; i++ {
		number := e.rows + 1
		if e.rows == e.sheetRows {
			number = 2
		}
		e.buffer = append(strconv.AppendInt(append(e.buffer[:0], `<row r="`...), int64(number), 10), `">`...)
		for c, letters := range e.letters {
			if batch.Columns[c].IsNull(i) {
				continue
			}
			dst := appendReference(e.buffer, letters, number)
			if typed := appendTyped(dst, &batch.Columns[c], i); typed != nil {
				e.buffer = append(typed, "</v></c>"...)
				continue
			}
			e.text = e.formatters[c](e.text[:0], &batch.Columns[c], i)
			if e.buffer, err = appendText(dst, e.text); err != nil {
				return &format.Misfit{Index: i, Column: batch.Table.Columns[c].Name, Err: err}
			}
		}
		if e.rows == e.sheetRows {
			if err := e.beginSheet(); err != nil {
				return err
			}
		}
		e.rows++
		if _, err := e.part.Write(append(e.buffer, "</row>"...)); err != nil {
			return err
		}
	}
	return nil
}

// nameOf returns the name of a sheet, which counts from 1, by that of the first.
func nameOf(first string, sheet int) string {
	if sheet == 1 {
		return first
	}
	name, suffix := []rune(first), fmt.Sprintf(" (%d)", sheet)
	for len(utf16.Encode(name))+len(suffix) > maxNameLength || string(name)+suffix == first {
		name = name[:len(name)-1]
	}
	return string(name) + suffix
}

// Finish implements [format.Encoder].
func (e *encoder) Finish() error {
	if _, err := io.WriteString(e.part, sheetEnd); err != nil {
		return err
	}
	override := func(name, kind string) string {
		return fmt.Sprintf(`<Override PartName="/xl/%s.xml" ContentType="%s%s+xml"/>`, name, contentType, kind)
	}
	link := func(id int, kind, target string) string {
		return fmt.Sprintf(`<Relationship Id="rId%d" Type="%s/%s" Target="%s.xml"/>`, id, relations, kind, target)
	}
	linkList := func(links string) string {
		return `<Relationships xmlns="` + schemas + `package/2006/relationships">` + links + "</Relationships>"
	}
	var types, sheets, links strings.Builder
	for n := 1; n <= e.sheets; n++ {
		part := fmt.Sprintf("worksheets/sheet%d", n)
		types.WriteString(override(part, "worksheet"))
		links.WriteString(link(n, "worksheet", part))
		fmt.Fprintf(&sheets, `<sheet name="%s" sheetId="%d" r:id="rId%[2]d"/>`, html.EscapeString(nameOf(e.sheet, n)), n)
	}
	for _, part := range []struct{ name, content string }{
		{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
			`<Default Extension="xml" ContentType="application/xml"/>` +
			override("workbook", "sheet.main") + override("styles", "styles") + types.String() + "</Types>"},
		{"_rels/.rels", linkList(link(1, "officeDocument", "xl/workbook"))},
		{"xl/workbook.xml", `<workbook ` + mainSpace + ` xmlns:r="` + relations + `"><sheets>` + sheets.String() +
			"</sheets></workbook>"},
		{"xl/_rels/workbook.xml.rels", linkList(links.String() + link(e.sheets+1, "styles", "styles"))},
		{"xl/styles.xml", e.styles},
	} {
		w, err := e.archive.Create(part.name)
		if err == nil {
			_, err = io.WriteString(w, declaration+part.content)
		}
		if err != nil {
			return err
		}
	}
	return e.archive.Close()
}
