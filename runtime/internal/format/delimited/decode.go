package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// ErrNotUTF8 is the fault of text that is not UTF-8.
var ErrNotUTF8 = errors.New("the text is not UTF-8; set encoding to the one that it was saved in, such as windows-1252")

var errMixedLineEnds = errors.New("the first line ends in a lone CR, but this one has a line feed; " +
	`save the file with one kind of line end, or set row_delimiter = "\r" if line feeds are text`)

// Settings says how rows are spelled.
type Settings struct {
	Dialect Dialect
	Values  scalar.Settings
	// Null, unless quoted, stands for null. So does a blank field of any column that does not hold text.
	Null string
	// NoNullText is set when no field of a text column is null, not even an empty one. It concerns reading only.
	NoNullText bool
	// NoBareLineFeed makes a fault of a line feed outside quotes. It is for a terminator that was only inferred.
	NoBareLineFeed bool
}

// Layout says where a record has the values of each column.
type Layout struct {
	// Width is the number of fields in every record.
	Width int
	// Fields has the index of each column's field, or -1 for a column that the records lack, which is null.
	Fields []int
	// Padding is the number of fields at the end that have no name, and so must be empty.
	Padding int
	// SkipEmpty passes over records with nothing but separators, which spreadsheets leave behind.
	SkipEmpty bool
	// KeepBlank makes a row of an empty line, if Width is 1.
	KeepBlank bool
	// Header is set if the records lie below one.
	Header Header
}

// Header finds a second header among the records.
type Header struct {
	// Size is that of its text. Vet sees only records of this size, or with a byte-order mark more.
	Size int
	Vet  func(record []byte) error
}

func (h *Header) mayBe(record []byte) bool {
	return (len(record) == h.Size || len(record) == h.Size+len("\ufeff") && record[0] == 0xef) && h.Vet != nil
}

// InOrder is the layout of records that have one field for each of n columns, in order.
func InOrder(n int) Layout {
	fields := make([]int, n)
	for i := range fields {
		fields[i] = i
	}
	return Layout{Width: n, Fields: fields}
}

// Block is text to decode. It begins with a record.
type Block struct {
	Text []byte
	// Line is the number of its first line.
	Line int64
	// Last is set when nothing follows, so that the final record needs no terminator.
	Last bool
	// MaxRows is the most rows to take, bad ones included.
	MaxRows int
	// Vet, if set, finds a fault in the text of a record.
	Vet func(record []byte) error
}

// Outcome says how much of a [Block] was decoded.
type Outcome struct {
	// Size is 0 if the first record may go on beyond the block.
	Size     int
	Lines    int64
	Rejected []*connector.BadRow
}

// Decoder turns records into rows. It serves one goroutine at a time.
type Decoder struct {
	settings Settings
	layout   Layout
	columns  []row.Column
	parsers  []scalar.Parser
	scanner  scanner
	// rows places the records whose fields the scanner holds.
	rows []placed
}

// scratch is the room that a decoder needs during one call. A decoder lasts for one split, which may be a tiny file.
type scratch struct {
	fields []field
	rows   []placed
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

type placed struct {
	start, end int32
	line       int64
	rejected   bool
}

// NewDecoder returns a decoder for records of the given layout.
func NewDecoder(columns []row.Column, layout Layout, settings Settings) (*Decoder, error) {
	if err := settings.Dialect.Check(); err != nil {
		return nil, err
	}
	d := &Decoder{settings: settings, layout: layout, columns: columns}
	d.scanner = newScanner(settings.Dialect, layout.Width)
	settings.Values.Borrow = true
	for _, column := range columns {
		parser, err := newParser(column.Type, 0, settings)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		d.parsers = append(d.parsers, parser)
	}
	return d, nil
}

// Decode fills an empty batch from the start of a block. Values point into its text, which is left unchanged.
func (d *Decoder) Decode(batch *row.Batch, block Block) Outcome {
	room := scratches.Get().(*scratch)
	d.scanner.fields, d.rows = room.fields, room.rows
	defer func() {
		room.fields, room.rows, d.scanner.fields, d.rows = d.scanner.fields, d.rows, nil, nil
		scratches.Put(room)
	}()
	outcome := d.scan(batch.Origin, block)
	valid := utf8.Valid(block.Text[:outcome.Size])
	if rejected := d.convert(batch, block.Text, valid); len(rejected) > 0 {
		// Bad rows are rare, so starting again without them beats being able to take a row out of every column.
		outcome.Rejected = append(outcome.Rejected, rejected...)
		slices.SortFunc(outcome.Rejected, func(a, b *connector.BadRow) int { return int(a.Line - b.Line) })
		batch.Truncate(0)
		d.dropRejected()
		d.convert(batch, block.Text, valid)
	}
	batch.Len = len(d.rows)
	batch.Lines = slices.Grow(batch.Lines, len(d.rows))
	for i := range d.rows {
		batch.Lines = append(batch.Lines, d.rows[i].line)
	}
	return outcome
}

// scan collects the fields of the well-formed records.
func (d *Decoder) scan(origin string, block Block) (outcome Outcome) {
	s := &d.scanner
	s.begin(block.Text, block.Last)
	d.rows = d.rows[:0]
	for len(d.rows)+len(outcome.Rejected) < block.MaxRows {
		start, first := outcome.Size, len(s.fields)
		r, whole := s.next(start)
		if !whole {
			break
		}
		text, line := block.Text[start:r.end], block.Line+outcome.Lines
		outcome.Size, outcome.Lines = r.next, outcome.Lines+int64(r.breaks)+1
		if (len(text) == 0 || text[0] <= ' ' || s.fields[first].end == int32(start)) && d.isEmpty(text) {
			s.fields = s.fields[:first]
			continue
		}
		if d.settings.NoBareLineFeed && hasBareLineFeed(block.Text[:r.end], start, s.fields[first:]) {
			r.fault = errMixedLineEnds
		}
		if r.fault == nil && (r.width != d.layout.Width || d.layout.Padding > 0) {
			r.fault = d.checkWidth(r.width, s.fields[first:])
		}
		if r.fault == nil && d.layout.Header.mayBe(text) {
			r.fault = d.layout.Header.Vet(text)
		}
		if r.fault == nil && block.Vet != nil {
			r.fault = block.Vet(text)
		}
		if r.fault != nil {
			s.fields = s.fields[:first]
			bad := &connector.BadRow{Origin: origin, Line: line, Content: string(text), Err: r.fault}
			outcome.Rejected = append(outcome.Rejected, bad)
			continue
		}
		d.rows = append(d.rows, placed{start: int32(start), end: int32(r.end), line: line})
	}
	return outcome
}

// hasBareLineFeed reports whether the record at text[start:] has a line feed outside its quoted fields.
func hasBareLineFeed(text []byte, start int, fields []field) bool {
	feeds := bytes.Count(text[start:], []byte{'\n'})
	for _, f := range fields {
		if feeds > 0 && f.quoted {
			feeds -= bytes.Count(text[f.start:f.end], []byte{'\n'})
		}
	}
	return feeds > 0
}

// isEmpty reports whether a record stands for no row.
func (d *Decoder) isEmpty(text []byte) bool {
	separator := d.scanner.Separator
	switch {
	case d.layout.Width == 1 && (separator == "" || !bytes.Contains(text, []byte(separator))):
		return len(text) == 0 && !d.layout.KeepBlank
	case !d.layout.SkipEmpty && bytes.Contains(text, []byte(separator)):
		return false
	default:
		return len(bytes.Trim(text, " \t"+separator)) == 0
	}
}

func (d *Decoder) checkWidth(width int, fields []field) error {
	want := d.layout.Width
	switch {
	case width == 1 && want > 1:
		return fmt.Errorf("found 1 field, expected %d; if fields are not separated by %q, set field_delimiter",
			want, d.scanner.Separator)
	case want == 1 && width > 1:
		return fmt.Errorf("found %d fields, expected 1; if the file begins with a title, set skip_header_row_number",
			width)
	case width != want:
		return fmt.Errorf("found %d fields, expected %d", width, want)
	}
	for i := want - d.layout.Padding; i < want; i++ {
		if fields[i].end > fields[i].start {
			return fmt.Errorf("field %d has a value, but no name in the header; "+
				"if the file begins with a title, set skip_header_row_number", i+1)
		}
	}
	return nil
}

func (d *Decoder) dropRejected() {
	width, fields, kept := d.layout.Width, d.scanner.fields, 0
	for i, r := range d.rows {
		if !r.rejected {
			copy(fields[kept*width:], fields[i*width:(i+1)*width])
			d.rows[kept] = r
			kept++
		}
	}
	d.rows, d.scanner.fields = d.rows[:kept], fields[:kept*width]
}
