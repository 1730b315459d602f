package xml

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// input counts the parts of a file in rows.
type input struct {
	config  format.InputConfig
	columns []row.Column
	// union is set when the files name the columns.
	union    *widen.Union
	spelling fields.Spelling
	tag      string
	// attributes and elements say where columns are looked for.
	attributes, elements   bool
	charset                format.Charset
	charsetIsSet, replaces bool
	maxRowBytes            int
	omissions              *naming.Omissions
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
		replaces: format.EncodingErrors.Get(options) == "replace", omissions: naming.NewOmissions(config.Log),
	}
}

// Columns implements [format.Input].
func (in *input) Columns(survey format.Survey) ([]row.Column, error) {
	if in.columns != nil {
		_, err := in.newRecord(in.columns)
		return in.columns, err
	}
	var rowless atomic.Pointer[string]
	union, err := survey(func(file *format.File) ([]row.Column, error) {
		parts, err := in.outlineOf(file)
		if len(parts) == 0 {
			rowless.CompareAndSwap(nil, &file.Name)
		}
		return parts, err
	})
	if err != nil {
		return nil, err
	}
	in.union = union
	all := row.Table{Columns: union.Columns()}
	if in.columns = asColumns(fieldsFor(all.RowType().Children)); in.columns == nil && rowless.Load() != nil {
		return nil, connector.Permanent(fmt.Errorf(
			"%s: it has no element <%s> to tell the columns; check xml_row_tag, or declare a schema",
			*rowless.Load(), in.tag))
	}
	return in.columns, nil
}

func (in *input) newRecord(columns []row.Column) (*record, error) {
	b := builder{spelling: in.spelling, omissions: in.omissions, inferred: in.union != nil}
	return b.record((&row.Table{Columns: columns}).RowType().Children)
}

// Open implements [format.Input].
func (in *input) Open(file *format.File, part format.Part, table *row.Table) (format.Decoder, error) {
	document, err := in.newDocument(file)
	if err != nil {
		return nil, err
	}
	d := &decoder{input: in, document: document, start: part.Start}
	if d.record, err = in.newRecord(table.Columns); err != nil {
		return nil, err
	}
	for _, column := range in.columns {
		if table.Index(column.Name) < 0 {
			d.record.declare(column.Name, unread)
		}
	}
	document.passing = d.noteOther
	file.Partitions.TakeAll(table.Names())
	return d, nil
}

type decoder struct {
	*input
	document *document
	record   *record
	// other names an element that is not a row.
	other string
	start int64
	done  bool
}

// Decode implements [format.Decoder].
func (d *decoder) Decode(batch *row.Batch) (rejected []*connector.BadRow, err error) {
	limit := d.document.reader.InputOffset() + 4*int64(d.config.BatchBytes)
	for batch.Len+len(rejected) < d.config.BatchRows && d.document.reader.InputOffset() < limit {
		n, line, err := d.document.next()
		if d.done = n == nil; d.done {
			if err == nil {
				err = d.checkEmpty()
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

// noteOther keeps the name of the root, and then that of its first child.
func (d *decoder) noteOther(element xml.StartElement) {
	if d.document.others <= 2 {
		d.other = element.Name.Local
	}
}

// checkEmpty refuses a file without rows unless its root is empty. It would pass for an empty table, and so be cleared
// away unread or empty a target.
func (d *decoder) checkEmpty() error {
	if d.document.rows > 0 || d.document.others == 1 && !d.document.reader.PassedText && !naming.Alike(d.other, d.tag) {
		return nil
	}
	return fmt.Errorf("it has the element <%s> but no row <%s>; set xml_row_tag to the element that is a row, "+
		"or move the file away if it holds no rows", d.other, d.tag)
}

func (d *decoder) appendRow(batch *row.Batch, n *node) (column string, err error) {
	if d.document.converted && !d.replaces && bytes.ContainsRune(n.appendTo(nil), utf8.RuneError) {
		return "", errors.New("the row has bytes that are not in its encoding; check encoding, or set encoding_errors")
	}
	part := d.readPart(n)
	column, err = d.record.read(batch.Columns, slices.Concat(part.attributes, part.children), n.text)
	switch {
	case errors.Is(err, errUnforeseen):
		err = fmt.Errorf("%w, such as %s; declare a schema, or start the job afresh", err, d.union.First())
	case err == nil && !d.record.matched && (len(n.attributes)+len(n.children) > 0 || !isBlank(n.text)):
		err = errors.New("the row has none of the columns; check xml_row_tag and xml_use_attr_format")
	}
	return column, err
}

// Rest implements [format.Decoder].
func (d *decoder) Rest() (format.Part, bool) {
	return format.Part{Start: max(d.start, d.document.rows)}, !d.done
}

// Close implements [format.Decoder].
func (d *decoder) Close() error { return nil }
