package xml

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// textField takes the text of an element that is read as a row or a map.
const textField = "value"

// besideName names the field that takes an attribute of a child element.
func besideName(element, attribute string) string { return element + "_" + attribute }

// The places of a name that fills no field.
const (
	// unknown is for a name that the schema lacks.
	unknown = -1
	// unread is for a column of the schema that the job does not read.
	unread = -2
)

var errUnforeseen = errors.New("it was in none of the files at the start of the job")

// builder makes the readers of one row or nested value.
type builder struct {
	spelling  fields.Spelling
	omissions *naming.Omissions
	// inferred is set when the types follow from the files. Nothing may be left out then, and no text is taken apart.
	inferred bool
	// prefix has the names of the fields around the value.
	prefix string
}

// leaveOut deals with a field that the schema lacks.
func (b builder) leaveOut(name string) error {
	if b.inferred {
		return errUnforeseen
	}
	b.omissions.Note(b.prefix + name)
	return nil
}

// record reads nodes into the fields of their names.
type record struct {
	builder
	fields        []row.Field
	exact, folded map[string]int
	readers       []fieldReader
	// marked is set if a field is named for an attribute alone, as @id is.
	marked bool

	// The rest concerns the current element. Matched is set if the schema knows any of its parts.
	found   []candidates
	matched bool
}

// candidates are the nodes with the best claim to a field so far.
type candidates struct {
	nodes []*node
	claim claim
}

// claim ranks the ways in which a node comes by a field.
type claim uint8

const (
	// derived is for text, and for an attribute of a child element.
	derived claim = iota + 1
	alike
	exact
)

func (b builder) record(all []row.Field) (*record, error) {
	r := &record{
		builder: b, fields: all, exact: map[string]int{}, folded: map[string]int{}, found: make([]candidates, len(all)),
	}
	for i, field := range all {
		within := b
		within.prefix += field.Name + "."
		read, err := within.fieldReader(field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		r.readers = append(r.readers, read)
		r.declare(field.Name, i)
	}
	return r, nil
}

func (r *record) declare(name string, place int) {
	r.exact[name], r.folded[naming.Fold(name)] = place, place
	r.marked = r.marked || strings.HasPrefix(name, attributeMark)
}

func (r *record) place(name string) int {
	if i, ok := r.exact[name]; ok {
		return i
	}
	if i, ok := r.folded[naming.Fold(name)]; ok {
		return i
	}
	return unknown
}

// nameOf returns the name of the field that a node asks for.
func (r *record) nameOf(n *node) string {
	if r.marked && n.isAttribute && r.place(attributeMark+n.name) != unknown {
		return attributeMark + n.name
	}
	return n.name
}

// knowsPartOf reports whether a field is named for an attribute or a child of an element.
func (r *record) knowsPartOf(n *node) bool {
	known := func(part *node) bool { return r.place(r.nameOf(part)) != unknown }
	return slices.ContainsFunc(n.attributes, known) || slices.ContainsFunc(n.children, known)
}

// offer puts a node forward for the field of a name, and returns that field's place.
func (r *record) offer(name string, n *node, strength claim) (int, error) {
	i := r.place(name)
	if i == unknown {
		return i, r.leaveOut(name)
	}
	if r.matched = true; i == unread {
		return i, nil
	}
	switch {
	case r.inferred:
		// Nothing may give way, so a clash shows as a field that is there twice.
		strength = exact
	case name != r.fields[i].Name:
		strength = min(strength, alike)
	}
	switch c := &r.found[i]; {
	case strength > c.claim:
		c.nodes, c.claim = append(c.nodes[:0], n), strength
	case strength == c.claim:
		c.nodes = append(c.nodes, n)
	}
	return i, nil
}

// gather finds the nodes of each field among the parts and the text of an element.
func (r *record) gather(parts []*node, text []byte) (field string, err error) {
	r.matched = false
	for i := range r.found {
		r.found[i] = candidates{nodes: r.found[i].nodes[:0]}
	}
	for _, n := range parts {
		i, err := r.offer(r.nameOf(n), n, exact)
		if err != nil {
			return n.name, err
		}
		if i >= 0 && fields.IsNested(r.fields[i].Type) {
			continue
		}
		for _, attribute := range n.attributes {
			name := besideName(n.name, attribute.name)
			if i < 0 && r.place(name) == unknown {
				continue
			}
			if _, err := r.offer(name, attribute, derived); err != nil {
				return name, err
			}
		}
	}
	if !isBlank(text) {
		_, err = r.offer(textField, &node{text: text}, derived)
	}
	return textField, err
}

func (r *record) read(to []row.Vector, parts []*node, text []byte) (field string, err error) {
	if field, err := r.gather(parts, text); err != nil {
		return field, err
	}
	for i, c := range r.found {
		if len(c.nodes) == 0 {
			to[i].AppendNull()
		} else if err := r.readers[i](&to[i], c.nodes); err != nil {
			return r.fields[i].Name, err
		}
	}
	return "", nil
}
