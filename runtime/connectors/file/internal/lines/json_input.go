package lines

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// jsonInput reads a row from each value of a file, and from each element of an array of rows.
type jsonInput struct {
	textInput
	values    scalar.Settings
	omissions *naming.Omissions
}

func newJSONInput(config format.InputConfig) format.Input {
	in := &jsonInput{
		textInput: newTextInput(config), values: format.Values(config.Options),
		omissions: naming.NewOmissions(config.Log),
	}
	in.learn, in.values.Borrow = in.learnSyntax, true
	return in
}

// Columns implements [format.Input].
func (in *jsonInput) Columns(format.Survey) ([]row.Column, error) {
	if in.config.Declared == nil {
		return contentColumns, nil
	}
	_, err := jsonrow.NewDecoder(&row.Table{Columns: in.config.Declared}, in.values)
	return in.config.Declared, err
}

func (in *jsonInput) learnSyntax(file *format.File, head []byte, last bool) (s syntax, err error) {
	// A file may be one long line. If it is not, a carriage return is white space all the same.
	s.line = 1
	s.terminator, _ = delimited.Dialect{Terminator: in.terminator}.LineEnd(head, last)
	if err := s.skipTo(in.skip, delimited.Dialect{Terminator: s.terminator}, head, last); err != nil {
		return s, err
	}
	declared := in.config.Declared
	cutter := jsonCutter{
		terminator: []byte(s.terminator), arraysAreRows: declared != nil && !takesArray(declared[0].Type),
	}
	for _, column := range declared {
		cutter.nested = append(cutter.nested, takesArray(column.Type))
		file.Partitions.Take(column.Name)
	}
	s.boundary = cutter.boundary
	s.newParser = func(table *row.Table) (parser, error) {
		p := &jsonParser{jsonCutter: cutter, decode: appendContent, isRow: isFlatObject, byLine: true}
		if declared == nil {
			return p.parse, nil
		}
		var err error
		p.decode, err = in.newDecode(table)
		p.isRow = isObject
		return p.parse, err
	}
	return s, nil
}

func takesArray(t row.Type) bool { return fields.IsNested(t) || t.ID >= row.FloatVector }

func (in *jsonInput) newDecode(wanted *row.Table) (func(*row.Batch, []byte) error, error) {
	decoder, err := jsonrow.NewDecoder(wanted, in.values)
	if err != nil {
		return nil, err
	}
	decoder.Tell(in.omissions)
	declared := (&row.Table{Columns: in.config.Declared}).Names()
	if slices.Equal(wanted.Names(), declared) {
		return decoder.DecodeRow, nil
	}
	for _, name := range declared {
		if wanted.Index(name) < 0 {
			decoder.PassOver(name)
		}
	}
	return func(batch *row.Batch, value []byte) error {
		if value[0] == '[' {
			return errors.New("read_columns cannot choose from a row that is an array")
		}
		return decoder.DecodeRow(batch, value)
	}, nil
}

// appendContent makes a row of a value's text, for a job without a schema.
func appendContent(batch *row.Batch, value []byte) error {
	if !utf8.Valid(value) {
		return delimited.ErrNotUTF8
	}
	batch.Columns[0].Bytes = append(batch.Columns[0].Bytes, value[:len(value):len(value)])
	return nil
}

func isObject(line []byte) bool { return len(line) > 1 && line[0] == '{' && line[len(line)-1] == '}' }

// isFlatObject reports whether the cutter is sure to take a line as one object, with nothing nested or escaped in it.
func isFlatObject(line []byte) bool {
	if !isObject(line) {
		return false
	}
	within := line[1 : len(line)-1]
	for _, c := range []byte(`{}[]\`) {
		if bytes.IndexByte(within, c) >= 0 {
			return false
		}
	}
	return bytes.Count(within, []byte{'"'})%2 == 0
}

// jsonParser reads the blocks of one file.
type jsonParser struct {
	jsonCutter
	// decode appends the values of a row, or fails and leaves the batch as it was.
	decode func(batch *row.Batch, value []byte) error
	// isRow reports whether a line is one whole row, provided that it can be decoded.
	isRow func(line []byte) bool
	// byLine is set while rows fill a line each. Trying a line is then quicker than finding the end of its value.
	byLine bool
}

var errUnclosed = errors.New("the file ends before its array does, or a comma is missing")

func (p *jsonParser) parse(batch *row.Batch, block delimited.Block) (outcome delimited.Outcome) {
	for batch.Len+len(outcome.Rejected) < block.MaxRows && outcome.Size < len(block.Text) {
		text, line := block.Text[outcome.Size:], block.Line+outcome.Lines
		if p.byLine {
			end, next := p.lineEnd(text, 0)
			value := bytes.TrimSpace(text[:end])
			if next > end && p.isRow(value) && p.appendRow(batch, value, line, block.Vet) == nil {
				outcome.Size, outcome.Lines = outcome.Size+next, outcome.Lines+1
				continue
			}
		}
		found := p.cut(text, block.Last)
		if found.end == 0 {
			break
		}
		if value := bytes.TrimSpace(text[found.start:found.end]); len(value) > 0 {
			line += int64(bytes.Count(text[:found.start], p.terminator))
			if err := p.appendRow(batch, value, line, block.Vet); err != nil {
				outcome.Rejected = append(outcome.Rejected, badJSON(batch.Origin, line, value, err))
			}
		}
		size := found.end
		rest, endsLine := bytes.CutPrefix(text[size:], p.terminator)
		if !endsLine {
			rest, endsLine = bytes.CutPrefix(bytes.TrimLeft(text[size:], " \t\r"), p.terminator)
		}
		if p.byLine = endsLine; endsLine {
			size = len(text) - len(rest)
		}
		outcome.Size, outcome.Lines = outcome.Size+size, outcome.Lines+int64(bytes.Count(text[:size], p.terminator))
		if found.unclosed {
			outcome.Rejected = append(outcome.Rejected,
				&connector.BadRow{Origin: batch.Origin, Line: block.Line + outcome.Lines, Err: errUnclosed})
		}
	}
	return outcome
}

func (p *jsonParser) appendRow(batch *row.Batch, value []byte, line int64, vet func([]byte) error) error {
	if vet != nil {
		if err := vet(value); err != nil {
			return err
		}
	}
	if err := p.decode(batch, value); err != nil {
		return err
	}
	batch.EndRow(row.Insert)
	batch.Lines = append(batch.Lines, line)
	return nil
}

func badJSON(origin string, line int64, text []byte, err error) *connector.BadRow {
	bad := &connector.BadRow{Origin: origin, Line: line, Content: string(text), Err: err}
	if fault, ok := errors.AsType[*jsonrow.Error](err); ok {
		bad.Column, bad.Err = fault.Column, fault.Err
	}
	if !utf8.Valid(text) {
		bad.Err = delimited.ErrNotUTF8
	}
	return bad
}
