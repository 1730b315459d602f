package xml

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// valueReader appends the value of a node. After an error the vector has to be truncated.
type valueReader func(to *row.Vector, n *node) error

// fieldReader is a valueReader for all the nodes of one name, of which there is at least one.
type fieldReader func(to *row.Vector, nodes []*node) error

var errMixed = errors.New("it mixes text and elements")

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

func (b builder) parser(t row.Type) (scalar.Parser, error) {
	if b.inferred && fields.IsNested(t) {
		// Its only text is that of an empty element.
		t = row.Type{ID: row.Null}
	}
	return b.spelling.NewParser(t)
}

func (b builder) fieldReader(t row.Type) (fieldReader, error) {
	if t.ID == row.Array {
		return b.arrayReader(t)
	}
	read, _, err := b.valueReader(t)
	return func(to *row.Vector, nodes []*node) error {
		if len(nodes) > 1 {
			return errors.New("the row has it twice; if it repeats, declare it as an array")
		}
		return read(to, nodes[0])
	}, err
}

// valueReader also returns the record of a row.
func (b builder) valueReader(t row.Type) (valueReader, *record, error) {
	parse, err := b.parser(t)
	if err != nil {
		return nil, nil, err
	}
	var read valueReader
	var r *record
	switch t.ID {
	case row.Row:
		r, err = b.record(t.Children)
		read = r.readElement(parse)
	case row.Map:
		read, err = b.mapReader(t, parse)
	case row.Array:
		var readAll fieldReader
		readAll, err = b.arrayReader(t)
		read = func(to *row.Vector, n *node) error { return readAll(to, []*node{n}) }
	default:
		read = func(to *row.Vector, n *node) error {
			if len(n.children) > 0 {
				return fmt.Errorf("it holds the element <%s>; declare it as a row, an array or a map",
					n.children[0].name)
			}
			return parse(to, n.text)
		}
	}
	return func(to *row.Vector, n *node) error {
		switch {
		case n.null && (r == nil || !r.knowsPartOf(n)):
			to.AppendNull()
			return nil
		case len(n.children) > 0 && !isBlank(n.text):
			return errMixed
		default:
			return read(to, n)
		}
	}, r, err
}

// spells reports whether an element's text is a whole nested value, as JSON that begins with opener.
func (b builder) spells(n *node, opener string) bool {
	text := bytes.TrimSpace(n.text)
	isNull := b.spelling.Null != "" && string(text) == b.spelling.Null
	return !b.inferred && (isNull || bytes.HasPrefix(text, []byte(opener)))
}

func (r *record) readElement(parse scalar.Parser) valueReader {
	return func(to *row.Vector, n *node) error {
		if len(n.children) == 0 && !r.knowsPartOf(n) {
			switch joined := !r.inferred && bytes.Contains(n.text, []byte(r.spelling.Delimiter)); {
			case len(n.attributes) == 0 && isBlank(n.text), joined, r.spells(n, "{"), r.spells(n, "["):
				return parse(to, n.text)
			case !r.inferred && !isBlank(n.text) && r.place(textField) == unknown:
				return errors.New("it has text, and none of its fields; declare the field value for the text")
			}
		}
		if field, err := r.read(to.Children, slices.Concat(n.attributes, n.children), n.text); err != nil {
			return fmt.Errorf("field %s: %w", field, err)
		}
		return nil
	}
}

func (b builder) mapReader(t row.Type, parse scalar.Parser) (valueReader, error) {
	readKey, errKey := b.spelling.NewParser(t.Children[0].Type)
	readValue, errValue := b.partReader(t.Children[1].Type)
	return func(to *row.Vector, n *node) error {
		parts := slices.Concat(n.attributes, n.children)
		if len(parts) == 0 || b.spells(n, "{") {
			return cmp.Or(b.leaveOutAttributes(n), parse(to, n.text))
		}
		if !isBlank(n.text) {
			parts = append(parts, &node{name: textField, text: n.text})
		}
		for _, part := range parts {
			err := cmp.Or(readValue(&to.Children[1], part), readKey(&to.Children[0], []byte(part.name)))
			if err != nil {
				return fmt.Errorf("element %s: %w", part.name, err)
			}
		}
		to.EndList()
		return nil
	}, errors.Join(errKey, errValue)
}

// partReader reads an element of an array or a map, where no field stands beside it to take its attributes.
func (b builder) partReader(t row.Type) (valueReader, error) {
	read, _, err := b.valueReader(t)
	return b.withoutAttributes(t, read), err
}

func (b builder) withoutAttributes(t row.Type, read valueReader) valueReader {
	if fields.IsNested(t) {
		return read
	}
	return func(to *row.Vector, n *node) error { return cmp.Or(b.leaveOutAttributes(n), read(to, n)) }
}

func (b builder) leaveOutAttributes(n *node) error {
	for _, attribute := range n.attributes {
		if err := b.leaveOut(attribute.name); err != nil {
			return fmt.Errorf("attribute %s: %w", attribute.name, err)
		}
	}
	return nil
}

// arrayReader reads an element that repeats, or one that has the array's elements or its JSON within it.
func (b builder) arrayReader(t row.Type) (fieldReader, error) {
	element := t.Children[0].Type
	parse, errText := b.parser(t)
	read, r, errElement := b.valueReader(element)
	read = b.withoutAttributes(element, read)
	isElement := func(n *node) bool {
		switch {
		case b.inferred:
			return true
		case b.spells(n, "["):
			return false
		case r != nil && r.knowsPartOf(n):
			// In <items id="1"><item id="2"/></items>, the outer id does not make that element an item.
			return !slices.ContainsFunc(n.children,
				func(c *node) bool { return r.place(c.name) == unknown && r.knowsPartOf(c) })
		default:
			return len(n.children) == 0 && !isBlank(n.text)
		}
	}
	return func(to *row.Vector, nodes []*node) error {
		if n := nodes[0]; len(nodes) == 1 && !isElement(n) {
			switch err := b.leaveOutAttributes(n); {
			case err != nil || len(n.children) == 0:
				return cmp.Or(err, parse(to, n.text))
			case !isBlank(n.text):
				return errMixed
			}
			nodes = n.children
		}
		for _, n := range nodes {
			if err := read(&to.Children[0], n); err != nil {
				return fmt.Errorf("element %s: %w", n.name, err)
			}
		}
		to.EndList()
		return nil
	}, errors.Join(errText, errElement)
}
