package xml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/row"
)

// An outline says what was met in the elements of one name. Between files it travels as a row type, so that they are
// merged like those of any format. Its fields are the outlines of child elements, and these marks, which are not names
// of XML.
const (
	attributeMark = "@"
	textMark      = "#text"
	repeatMark    = "#repeats"
	// clashMark is on an attribute whose element has a child of the same name.
	clashMark = "#clashes"
)

// mostNames bounds the outline of a file whose names are data.
const mostNames = 1 << 16

type outline struct {
	names []string
	parts map[string]*outline
	// parent numbers the element in which one of this name was last met.
	parent int64
}

// outliner gathers the outline of a file's rows.
type outliner struct {
	names    int
	elements int64
}

func (g *outliner) part(o *outline, name string) *outline {
	if o.parts[name] == nil {
		if o.parts == nil {
			o.parts = map[string]*outline{}
		}
		o.names, o.parts[name] = append(o.names, name), &outline{}
		g.names++
	}
	return o.parts[name]
}

func (g *outliner) add(o *outline, n *node) {
	g.elements++
	own := g.elements
	for _, attribute := range n.attributes {
		part := g.part(o, attributeMark+attribute.name)
		if slices.ContainsFunc(n.children, func(child *node) bool { return child.name == attribute.name }) {
			g.part(part, clashMark)
		}
	}
	for _, child := range n.children {
		part := g.part(o, child.name)
		if part.parent == own {
			g.part(part, repeatMark)
		}
		part.parent = own
		g.add(part, child)
	}
	if !isBlank(n.text) {
		g.part(o, textMark)
	}
}

func (o *outline) fields() (parts []row.Field) {
	for _, name := range o.names {
		parts = append(parts, row.Field{Name: name, Type: row.RowOf(o.parts[name].fields()...)})
	}
	return parts
}

// outlineOf reads a whole file, since any row may be the first to have a field.
func (in *input) outlineOf(file *format.File) ([]row.Column, error) {
	d, err := in.newDocument(file)
	if err != nil {
		return nil, err
	}
	var g outliner
	var rows outline
	for g.names <= mostNames {
		n, _, err := d.next()
		if n == nil {
			// An attribute is the same column as an element of its name in another file, so the two have that in
			// common.
			for _, name := range rows.names {
				g.part(&rows, strings.TrimPrefix(name, attributeMark))
			}
			return asColumns(rows.fields()), err
		}
		g.add(&rows, in.readPart(n))
	}
	return nil, fmt.Errorf("its rows have more than %d different names; declare a schema", mostNames)
}

// readPart returns a row without the attributes or the elements, if the job says that columns are not those.
func (in *input) readPart(n *node) *node {
	part := *n
	if !in.attributes {
		part.attributes = nil
	}
	if !in.elements {
		part.children = nil
	}
	return &part
}

func asColumns(parts []row.Field) (columns []row.Column) {
	for _, part := range parts {
		columns = append(columns, row.Column{Name: part.Name, Type: part.Type})
	}
	return columns
}

func isElement(part row.Field) bool { return part.Name[0] != '@' && part.Name[0] != '#' }

// fieldsFor returns the fields that hold all that an outline has. An element of text that occurs once is a string, and
// its attributes are further strings beside it. One that holds others is a row, and one that repeats is an array.
func fieldsFor(parts []row.Field) (all []row.Field) {
	text, places := row.Type{ID: row.String}, map[string]int{}
	add := func(name string, t row.Type) {
		if i, taken := places[name]; !taken {
			places[name], all = len(all), append(all, row.Field{Name: name, Type: t})
		} else if t.ID != row.String {
			all[i].Type = t
		}
	}
	for _, part := range parts {
		within := part.Type.Children
		repeats := slices.ContainsFunc(within, func(f row.Field) bool { return f.Name == repeatMark })
		attributes := slices.DeleteFunc(widen.FieldNames(within), func(name string) bool { return name[0] != '@' })
		t := text
		if slices.ContainsFunc(within, isElement) || repeats && len(attributes) > 0 {
			t, attributes = row.RowOf(fieldsFor(within)...), nil
		}
		switch {
		case part.Name == repeatMark:
		case part.Name == textMark:
			add(textField, text)
		case slices.Contains(widen.FieldNames(within), clashMark):
			add(part.Name, text)
		case repeats:
			add(part.Name, row.ArrayOf(t))
		default:
			add(strings.TrimPrefix(part.Name, attributeMark), t)
			for _, name := range attributes {
				add(besideName(part.Name, name[1:]), text)
			}
		}
	}
	return all
}
