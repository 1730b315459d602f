package xml

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/row"
)

// sampledRows is how many rows name the columns when there is no schema.
const sampledRows = 1000

// input counts the parts of a file in rows.
type input struct {
	config   format.InputConfig
	columns  []row.Column
	spelling fields.Spelling
	tag      string
	// attributes and elements say where columns are looked for.
	attributes, elements   bool
	charset                format.Charset
	charsetIsSet, replaces bool
	maxRowBytes            int
}

func newInput(config format.InputConfig) format.Input {
	options := config.Options
	attributes, chosen := useAttributes.Lookup(options)
	tag := rowTag.Get(options)
	tag = tag[strings.IndexByte(tag, ':')+1:]
	if !isName(tag) {
		rowTag.Errorf(options, "%q is not the name of an element", tag)
	}
	return &input{
		config: config, columns: config.Declared, spelling: fields.SpellingOf(options), tag: tag,
		attributes: attributes || !chosen, elements: !attributes, maxRowBytes: format.MaxRowBytes.Get(options),
		charset: format.CharsetOf(options), charsetIsSet: format.Encoding.IsSet(options),
		replaces: format.EncodingErrors.Get(options) == "replace",
	}
}

// fieldsOf returns the parts of a row that may be columns.
func (in *input) fieldsOf(n *node) []*node {
	switch {
	case !in.elements:
		return n.attributes
	case !in.attributes || len(n.attributes) == 0:
		return n.children
	default:
		return slices.Concat(n.attributes, n.children)
	}
}

// Columns implements [format.Input].
func (in *input) Columns(survey format.Survey) ([]row.Column, error) {
	if in.columns != nil {
		_, err := newRecord(in.columns, in.spelling)
		return in.columns, err
	}
	union, err := survey(in.columnsOf)
	if err != nil {
		return nil, err
	}
	in.columns = union.Columns()
	return in.columns, nil
}

func (in *input) columnsOf(file *format.File) (columns []row.Column, _ error) {
	d, err := in.newDocument(file)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for d.rows < sampledRows {
		n, _, err := d.next()
		if n == nil {
			if err == nil && d.rows == 0 {
				err = fmt.Errorf(
					"it has no element <%s> to tell the columns; check xml_row_tag, or declare a schema", in.tag)
			}
			return columns, err
		}
		for _, field := range in.fieldsOf(n) {
			if !seen[field.name] {
				seen[field.name] = true
				columns = append(columns, row.Column{Name: field.name, Type: row.Type{ID: row.String}})
			}
		}
	}
	return columns, nil
}

// Open implements [format.Input].
func (in *input) Open(file *format.File, part format.Part, table *row.Table) (format.Decoder, error) {
	document, err := in.newDocument(file)
	if err != nil {
		return nil, err
	}
	d := &decoder{input: in, document: document, start: part.Start}
	if d.record, err = newRecord(table.Columns, in.spelling); err == nil {
		d.all, err = newRecord(in.columns, in.spelling)
	}
	return d, err
}

type decoder struct {
	*input
	document *document
	// record has the columns to read, and all has those that were left out too.
	record, all *record
	start       int64
	done        bool
}

// Decode implements [format.Decoder].
func (d *decoder) Decode(batch *row.Batch) (rejected []*connector.BadRow, err error) {
	limit := d.document.reader.InputOffset() + 4*int64(d.config.BatchBytes)
	for batch.Len+len(rejected) < d.config.BatchRows && d.document.reader.InputOffset() < limit {
		n, line, err := d.document.next()
		if d.done = n == nil; d.done {
			if err == nil && d.document.rows == 0 && d.document.others > 1 {
				d.config.Log.Warn("the file has elements but no rows; check xml_row_tag",
					"file", batch.Origin, "tag", d.tag)
			}
			return rejected, err
		}
		if d.document.rows <= d.start {
			continue
		}
		if column, err := d.appendRow(batch, n); err != nil {
			batch.Truncate(batch.Len)
			rejected = append(rejected, &connector.BadRow{
				Origin: batch.Origin, Line: line, Column: column, Content: string(n.appendTo(nil)), Err: err,
			})
			continue
		}
		batch.Lines = append(batch.Lines, line)
		batch.EndRow(row.Insert)
	}
	return rejected, nil
}

func (d *decoder) appendRow(batch *row.Batch, n *node) (column string, err error) {
	if d.document.converted && !d.replaces && bytes.ContainsRune(n.appendTo(nil), utf8.RuneError) {
		return "", errors.New("the row has bytes that are not in its encoding; check encoding, or set encoding_errors")
	}
	found, known := d.fieldsOf(n), false
	for _, field := range found {
		isColumn := d.all.place(field.name) >= 0
		if known = known || isColumn; !isColumn && d.config.Declared == nil {
			return field.name, errors.New("the first rows lack this column; declare a schema with the columns to read")
		}
	}
	if !known && (len(n.attributes)+len(n.children) > 0 || !isBlank(n.text)) {
		return "", errors.New("the row has none of the columns; check xml_row_tag and xml_use_attr_format")
	}
	return d.record.read(batch.Columns, found)
}

// Rest implements [format.Decoder].
func (d *decoder) Rest() (format.Part, bool) {
	return format.Part{Start: max(d.start, d.document.rows)}, !d.done
}

// Close implements [format.Decoder].
func (d *decoder) Close() error { return nil }
