package jsonrow

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// The places of a member that fills no column.
const (
	// unknown is for a name that the schema lacks.
	unknown = -1
	// unread is for a column of the schema that the job does not read.
	unread = -2
)

// The bounds on the names from the data whose places are remembered.
const mostNames, longestName = 4096, 256

// match is what a name in an object stands for.
type match struct {
	name  string
	place int
	// alike is set when the name differs from the column's in case or padding.
	alike bool
}

// fieldReader matches the members of objects to the fields of a row.
type fieldReader struct {
	// members has the names of the fields, and those that were met since. Folded has the fields alone.
	members   map[string]*match
	folded    map[string]int
	omissions *naming.Omissions
	prefix    string

	// The rest concerns the current object. Stranger is its first member that the schema lacks.
	filled     []bool
	stranger   *match
	passedOver bool
	// standIns is empty, or has an entry for each field.
	standIns []standIn
}

// standIn is a member that fills a field unless one with the exact name follows. Its fault waits for that too.
type standIn struct {
	name string
	err  error
}

// surplus is a value of an array beyond the last field.
var surplus = &match{place: unknown}

func newFieldReader(fields []row.Field) fieldReader {
	f := fieldReader{members: map[string]*match{}, folded: map[string]int{}, filled: make([]bool, len(fields))}
	for i, field := range fields {
		f.declare(field.Name, i)
	}
	return f
}

func (f *fieldReader) declare(name string, place int) {
	f.members[name] = &match{name: name, place: place}
	key := naming.Fold(name)
	if _, taken := f.folded[key]; taken {
		// Fields that differ only in case answer to their exact names alone.
		place = unknown
	}
	f.folded[key] = place
}

func (f *fieldReader) find(name []byte) *match {
	if m := f.members[string(name)]; m != nil {
		return m
	}
	m := &match{name: string(name), place: unknown}
	if place, found := f.folded[naming.Fold(m.name)]; found {
		m.place, m.alike = place, true
	}
	if m.place == unknown {
		f.omit(m.name)
	}
	if len(f.members) < len(f.filled)+mostNames && len(name) <= longestName {
		f.members[m.name] = m
	}
	return m
}

func (f *fieldReader) omit(name string) { f.omissions.Note(f.prefix + name) }

// tell gives a target and those within it the place to note what they leave out.
func (g *target) tell(omissions *naming.Omissions, prefix string) {
	g.fields.omissions, g.fields.prefix = omissions, prefix
	for i, child := range g.children {
		if g.t.ID == row.Row {
			child.tell(omissions, prefix+g.t.Children[i].Name+".")
		} else {
			child.tell(omissions, prefix)
		}
	}
}

// readFields reads an object or an array into columns that each have length values.
func (g *target) readFields(s *scanner, columns []row.Vector, length int) error {
	closer := byte('}')
	switch s.peek() {
	case '{':
	case '[':
		closer = ']'
	default:
		return s.expected("an object")
	}
	f, fields, place := &g.fields, g.t.Children, 0
	clear(f.filled)
	f.stranger, f.passedOver, f.standIns = nil, false, f.standIns[:0]
	more, err := s.open(closer)
	for ; more; more, err = s.next(closer) {
		var other *match
		if closer == '}' {
			name, _, err := s.key()
			if err != nil {
				return err
			}
			// Members mostly come in the order of the columns.
			if place >= len(fields) || string(name) != fields[place].Name {
				if other = f.find(name); other.place >= 0 {
					place = other.place
				}
			}
		} else if place >= len(fields) {
			other = surplus
		}
		if other != nil && (other.place < 0 || other.alike) {
			if err := g.readOther(s, other, columns, length); err != nil {
				return err
			}
			continue
		}
		if f.filled[place] {
			columns[place].Truncate(length)
			f.displace(place)
		}
		if err := g.children[place].read(s, &columns[place]); err != nil {
			return &partError{"field", fields[place].Name, err}
		}
		f.filled[place] = true
		place++
	}
	for i, filled := range f.filled {
		if !filled {
			columns[i].AppendNull()
		}
	}
	for i := 0; i < len(f.standIns) && err == nil; i++ {
		if fault := f.standIns[i].err; fault != nil {
			err = &partError{"field", fields[i].Name, fault}
		}
	}
	return err
}

// displace drops the stand-in of a field, if it has one.
func (f *fieldReader) displace(place int) {
	if len(f.standIns) > 0 && f.standIns[place] != (standIn{}) {
		f.omit(f.standIns[place].name)
		f.standIns[place] = standIn{}
	}
}

// readOther reads a member that does not have the exact name of a field to read.
func (g *target) readOther(s *scanner, m *match, columns []row.Vector, length int) error {
	f := &g.fields
	switch {
	case m.place == unread:
		f.passedOver = true
		return s.skip()
	case m.place == unknown:
		if m == surplus && f.stranger == nil && f.prefix != "" {
			f.omit(strconv.Itoa(len(columns) + 1))
		}
		f.stranger = cmp.Or(f.stranger, m)
		return s.skip()
	case len(f.standIns) == 0:
		f.standIns = append(f.standIns, make([]standIn, len(columns))...)
	}
	column, in := &columns[m.place], &f.standIns[m.place]
	switch {
	case f.filled[m.place] && in.name == "":
		f.omit(m.name)
		return s.skip()
	case f.filled[m.place] && in.name != m.name:
		in.err = fmt.Errorf("the object has it twice, as %.80q and as %.80q", in.name, m.name)
		return s.skip()
	case f.filled[m.place]:
		column.Truncate(length)
	}
	at, depth := s.at, s.depth
	f.filled[m.place], in.name = true, m.name
	if err := g.children[m.place].read(s, column); err != nil {
		s.at, s.depth, in.err = at, depth, err
		return s.skip()
	}
	return nil
}
