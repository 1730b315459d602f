package lines

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

const jsonSpace = " \t\r\n"

// jsonInput reads a row from each line or, if the file begins as a document does, from each object.
type jsonInput struct {
	textInput
	values scalar.Settings
}

func newJSONInput(config format.InputConfig) format.Input {
	if config.Declared == nil {
		return newDelimitedInput(config, delimited.Dialect{Terminator: "\n"})
	}
	in := &jsonInput{textInput: newTextInput(config), values: format.Values(config.Options)}
	in.learn, in.values.Borrow = in.learnSyntax, true
	return in
}

// Columns implements [format.Input].
func (in *jsonInput) Columns(format.Survey) ([]row.Column, error) {
	_, err := jsonrow.NewDecoder(&row.Table{Columns: in.config.Declared}, in.values)
	return in.config.Declared, err
}

func (in *jsonInput) learnSyntax(_ string, head []byte, last bool) (s syntax, err error) {
	s.line, s.terminator = 1, in.terminator
	if !bytes.HasPrefix(bytes.TrimLeft(head, jsonSpace), []byte("[")) {
		if s.terminator, err = in.lineEnd(head, 0, last); err != nil {
			return s, err
		}
	}
	dialect := delimited.Dialect{Terminator: s.terminator}
	if err := s.skipTo(in.skip, dialect, head, last); err != nil {
		return s, err
	}
	cut, isArray := cutLine, false
	if text := bytes.TrimLeft(head[s.start:], jsonSpace); isDocument(text) {
		cut, isArray = cutObject, text[0] == '['
	} else {
		s.boundary = dialect.Boundary
	}
	s.newParser = func(table *row.Table) (parser, error) {
		parse, err := in.newParser(table, cut, []byte(s.terminator))
		if isArray {
			parse = demandClosing(parse)
		}
		return parse, err
	}
	return s, nil
}

// isDocument reports whether text begins with an array of objects, or with an object that is spread over lines.
func isDocument(text []byte) bool {
	if rest, found := bytes.CutPrefix(text, []byte("[")); found {
		rest = bytes.TrimLeft(rest, jsonSpace)
		return len(rest) > 0 && (rest[0] == '{' || rest[0] == ']')
	}
	rest, found := bytes.CutPrefix(text, []byte("{"))
	rest = bytes.TrimLeft(rest, " \t")
	return found && len(rest) > 0 && (rest[0] == '\n' || rest[0] == '\r')
}

// demandClosing tells an array that was cut short between two objects from a whole one.
func demandClosing(parse parser) parser {
	return func(batch *row.Batch, block delimited.Block) delimited.Outcome {
		outcome := parse(batch, block)
		if block.Last && outcome.Size == len(block.Text) && !bytes.HasSuffix(bytes.TrimSpace(block.Text), []byte("]")) {
			outcome.Rejected = append(outcome.Rejected, &connector.BadRow{
				Origin: batch.Origin, Line: block.Line + outcome.Lines,
				Err: errors.New("the file ends before its array does")})
		}
		return outcome
	}
}

// cutter returns the next value in text, which may be blank, and the bytes that it takes. They are 0 if it may go on
// beyond the text.
type cutter func(text, terminator []byte, last bool) (value []byte, size int)

func cutLine(text, terminator []byte, last bool) ([]byte, int) {
	if end := bytes.Index(text, terminator); end >= 0 {
		return text[:end], end + len(terminator)
	}
	if last {
		return text, len(text)
	}
	return nil, 0
}

// cutObject takes an object by its braces, and the punctuation of an array around it as blank.
func cutObject(text, terminator []byte, last bool) ([]byte, int) {
	rest := bytes.TrimLeft(text, jsonSpace+"[,]")
	if len(rest) == 0 && !last {
		// The closing bracket is left for the last block.
		return nil, 0
	}
	if len(rest) < len(text) || len(text) == 0 {
		return nil, len(text) - len(rest)
	}
	if text[0] != '{' {
		return cutLine(text, terminator, last)
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && c == '{':
			depth++
		case !quoted && c == '}':
			if depth--; depth == 0 {
				return text[:i+1], i + 1
			}
		}
	}
	if last {
		return text, len(text)
	}
	return nil, 0
}

func (in *jsonInput) newParser(wanted *row.Table, cut cutter, terminator []byte) (parser, error) {
	decoder, err := jsonrow.NewDecoder(wanted, in.values)
	if err != nil {
		return nil, err
	}
	projected := len(wanted.Columns) != len(in.config.Declared)
	for i, column := range wanted.Columns {
		projected = projected || column.Name != in.config.Declared[i].Name
	}
	decode := func(batch *row.Batch, value []byte, vet func([]byte) error) error {
		if projected && value[0] == '[' {
			return errors.New("read_columns cannot choose from a row that is an array")
		}
		if vet != nil {
			if err := vet(value); err != nil {
				return err
			}
		}
		return decoder.DecodeRow(batch, value)
	}
	return func(batch *row.Batch, block delimited.Block) (outcome delimited.Outcome) {
		for batch.Len+len(outcome.Rejected) < block.MaxRows {
			text, line := block.Text[outcome.Size:], block.Line+outcome.Lines
			value, size := cut(text, terminator, block.Last)
			if size == 0 {
				break
			}
			outcome.Size += size
			outcome.Lines += int64(bytes.Count(text[:size], terminator))
			if value = bytes.TrimSpace(value); len(value) == 0 {
				continue
			}
			if err := decode(batch, value, block.Vet); err != nil {
				outcome.Rejected = append(outcome.Rejected, badJSON(batch.Origin, line, value, err))
				continue
			}
			batch.EndRow(row.Insert)
			batch.Lines = append(batch.Lines, line)
		}
		return outcome
	}, nil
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
