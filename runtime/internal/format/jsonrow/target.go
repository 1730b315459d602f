package jsonrow

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	errNullElement = errors.New("a vector cannot hold a null")
	errNullKey     = errors.New("a map cannot have a null key")
)

// target reads JSON values as one type. No type contains itself, so each target can keep its own working space.
type target struct {
	t        row.Type
	children []*target
	// parseLiteral reads a bare number or word, parseString the content of a string, and parseUnescaped one that is not
	// part of the text, and so must be copied.
	parseLiteral, parseString, parseUnescaped scalar.Parser
	// fields is for a row.
	fields fieldReader
	// elements collects those of a dense vector.
	elements row.Vector
	buffer   []byte
}

func newTarget(t row.Type, settings scalar.Settings) (*target, error) {
	g := &target{t: t}
	parts := row.NewVector(t).Children
	switch t.ID {
	case row.Row:
		g.fields = newFieldReader(t.Children)
	case row.FloatVector, row.Float16Vector, row.BFloat16Vector:
		g.elements = row.NewVector(row.Type{ID: row.Float})
		parts = []row.Vector{g.elements}
	case row.Array, row.Map, row.SparseFloatVector, row.Bytes, row.BinaryVector:
	default:
		copying, bare := settings, settings
		copying.Borrow = false
		bare.DecimalSeparator, bare.ThousandsSeparator = "", ""
		var errs [3]error
		g.parseString, errs[0] = scalar.NewParser(t, settings)
		g.parseUnescaped, errs[1] = scalar.NewParser(t, copying)
		g.parseLiteral, errs[2] = scalar.NewParser(t, bare)
		return g, cmp.Or(errs[:]...)
	}
	for _, part := range parts {
		child, err := newTarget(part.Type, settings)
		if err != nil {
			return nil, err
		}
		g.children = append(g.children, child)
	}
	return g, nil
}

// read appends the value that comes next. If it fails, it may leave a part of one.
func (g *target) read(s *scanner, to *row.Vector) error {
	switch first := s.peek(); first {
	case '"':
		value, inText, err := s.string()
		if err != nil {
			return err
		}
		return g.convertString(to, value, inText)
	case '[', '{':
		return g.readContainer(s, to, first)
	}
	literal, err := s.literal()
	switch {
	case err != nil:
		return err
	case literal[0] == 'n':
		to.AppendNull()
		return nil
	case g.parseLiteral == nil:
		return fmt.Errorf("cannot read %s as %s", scalar.Quote(literal), g.t)
	default:
		return g.parseLiteral(to, literal)
	}
}

func (g *target) convertString(to *row.Vector, value []byte, inText bool) (err error) {
	switch id := g.t.ID; {
	case id == row.Bytes || id == row.BinaryVector:
		if g.buffer, err = base64.StdEncoding.AppendDecode(g.buffer[:0], value); err != nil {
			return fmt.Errorf("cannot read %s as %s: %w", scalar.Quote(value), g.t, err)
		}
		to.AppendBytes(g.buffer)
		return nil
	case len(value) == 0 && id != row.String:
		to.AppendNull()
		return nil
	case g.parseString == nil:
		return g.convertEmbedded(to, value, inText)
	case inText:
		return g.parseString(to, value)
	default:
		return g.parseUnescaped(to, value)
	}
}

// convertEmbedded reads a container that was written as JSON within a string.
func (g *target) convertEmbedded(to *row.Vector, value []byte, inText bool) error {
	if !inText {
		value = bytes.Clone(value) // what is read from it may point into it
	}
	inner := &scanner{text: value}
	first := inner.peek()
	if first != '[' && first != '{' {
		return fmt.Errorf("cannot read %s as %s", scalar.Quote(value), g.t)
	}
	if err := g.readContainer(inner, to, first); err != nil {
		return err
	}
	return inner.end()
}

func (g *target) readContainer(s *scanner, to *row.Vector, opener byte) error {
	switch id := g.t.ID; {
	case id == row.Row:
		return g.readFields(s, to.Children, to.Len())
	case id == row.Array && opener == '[':
		err := g.readElements(s, &to.Children[0])
		to.EndList()
		return err
	case id.Layout() == row.InEnds && id != row.Array && opener == '{':
		return g.readEntries(s, to)
	case id.Layout() == row.InBytes && len(g.children) > 0 && opener == '[':
		return g.readDense(s, to)
	}
	start := s.at
	if err := s.skip(); err != nil {
		return err
	}
	switch text := s.text[start:s.at]; g.t.ID {
	case row.Null:
		to.AppendNull()
	case row.String:
		g.buffer = appendCompact(g.buffer[:0], text)
		to.AppendBytes(g.buffer)
	default:
		return fmt.Errorf("cannot read %s as %s", scalar.Quote(text), g.t)
	}
	return nil
}

func (g *target) readElements(s *scanner, to *row.Vector) error {
	return s.elements(']', func(index int) error {
		if err := g.children[0].read(s, to); err != nil {
			return &partError{"element", strconv.Itoa(index + 1), err}
		}
		return nil
	})
}

func (g *target) readEntries(s *scanner, to *row.Vector) error {
	err := s.elements('}', func(int) error {
		key, inText, err := s.key()
		if err != nil {
			return err
		}
		if !inText {
			g.buffer = append(g.buffer[:0], key...)
			key = g.buffer
		}
		keys := &to.Children[0]
		if err = g.children[0].convertString(keys, key, inText); err == nil && keys.IsNull(keys.Len()-1) {
			err = errNullKey
		}
		if err == nil {
			err = g.children[1].read(s, &to.Children[1])
		}
		if err != nil {
			return &partError{"key", scalar.Quote(key), err}
		}
		return nil
	})
	to.EndList()
	return err
}

func (g *target) readDense(s *scanner, to *row.Vector) error {
	g.elements.Truncate(0)
	err := g.readElements(s, &g.elements)
	if err != nil {
		return err
	}
	if len(g.elements.Nulls) > 0 {
		return errNullElement
	}
	g.buffer = g.buffer[:0]
	for i, element := range g.elements.Floats {
		if g.buffer, err = scalar.AppendCheckedElement(g.buffer, g.t.ID, float32(element)); err != nil {
			return &partError{"element", strconv.Itoa(i + 1), err}
		}
	}
	to.AppendBytes(g.buffer)
	return nil
}
