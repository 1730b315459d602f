package xml

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// valueReader appends the value of a node. After an error the vector has to be truncated.
type valueReader func(to *row.Vector, n *node) error

// record reads nodes into the columns of their names.
type record struct {
	names         []string
	exact, folded map[string]int
	readers       []valueReader
	found         []*node
}

func newRecord(columns []row.Column, spelling fields.Spelling) (*record, error) {
	r := &record{exact: map[string]int{}, folded: map[string]int{}, found: make([]*node, len(columns))}
	for i, column := range columns {
		read, err := newValueReader(column.Type, spelling)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		r.names, r.readers = append(r.names, column.Name), append(r.readers, read)
		r.exact[column.Name], r.folded[naming.Fold(column.Name)] = i, i
	}
	return r, nil
}

// place returns the column of this name, or -1.
func (r *record) place(name string) int {
	if i, ok := r.exact[name]; ok {
		return i
	}
	if i, ok := r.folded[naming.Fold(name)]; ok {
		return i
	}
	return -1
}

func (r *record) read(to []row.Vector, nodes []*node) (column string, err error) {
	clear(r.found)
	for _, n := range nodes {
		switch i := r.place(n.name); {
		case i < 0:
		case r.found[i] == nil || r.found[i].name != r.names[i] && n.name == r.names[i]:
			r.found[i] = n
		case r.found[i].name != r.names[i] || n.name == r.names[i]:
			return r.names[i], errors.New("the row has it twice")
		}
	}
	for i, n := range r.found {
		if err := r.readers[i](&to[i], n); err != nil {
			return r.names[i], err
		}
	}
	return "", nil
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

func newValueReader(t row.Type, spelling fields.Spelling) (valueReader, error) {
	parse, errText := spelling.NewParser(t)
	readParts, errParts := newPartsReader(t, spelling)
	return func(to *row.Vector, n *node) error {
		switch {
		case n == nil || n.null:
			to.AppendNull()
			return nil
		case len(n.children) == 0 && (t.ID != row.Row || len(n.attributes) == 0 || !isBlank(n.text)):
			return parse(to, n.text)
		case !isBlank(n.text):
			return errors.New("it mixes text and elements")
		default:
			return readParts(to, n)
		}
	}, errors.Join(errText, errParts)
}

// newPartsReader reads an element that holds others.
func newPartsReader(t row.Type, spelling fields.Spelling) (valueReader, error) {
	switch t.ID {
	case row.Row:
		var columns []row.Column
		for _, field := range t.Children {
			columns = append(columns, row.Column{Name: field.Name, Type: field.Type})
		}
		r, err := newRecord(columns, spelling)
		return func(to *row.Vector, n *node) error {
			if field, err := r.read(to.Children, slices.Concat(n.attributes, n.children)); err != nil {
				return fmt.Errorf("field %s: %w", field, err)
			}
			return nil
		}, err
	case row.Array, row.Map:
		last := len(t.Children) - 1
		readKey, errKey := spelling.NewParser(t.Children[0].Type)
		readValue, errValue := newValueReader(t.Children[last].Type, spelling)
		return func(to *row.Vector, n *node) error {
			for _, child := range n.children {
				err := readValue(&to.Children[last], child)
				if err == nil && t.ID == row.Map {
					err = readKey(&to.Children[0], []byte(child.name))
				}
				if err != nil {
					return fmt.Errorf("element %s: %w", child.name, err)
				}
			}
			to.EndList()
			return nil
		}, errors.Join(errKey, errValue)
	default:
		return func(_ *row.Vector, n *node) error {
			return fmt.Errorf("it holds the element <%s>; declare it as a row, an array or a map", n.children[0].name)
		}, nil
	}
}
