package xml

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

// layoutElements is how many elements of a file tell which are its rows.
const layoutElements = 100_000

// tagUse is what was seen of the elements of one name at one depth.
type tagUse struct {
	name         string
	depth, count int
	hasParts     bool
}

// Layouts implements [format.Examiner]. Rows have attributes or children. They are the outermost such elements that
// repeat or, if none does, the root's children or the root.
func (in *input) Layouts(file *format.File) ([]format.Layout, error) {
	uses, err := in.tagUses(file)
	if err != nil {
		return nil, err
	}
	uses = slices.DeleteFunc(uses, func(u *tagUse) bool { return !u.hasParts })
	rank := func(u *tagUse) int {
		switch {
		case u.name == in.tag:
			return 0
		case u.count > 1:
			return u.depth
		case u.depth == 2:
			return layoutElements
		default:
			return layoutElements + u.depth
		}
	}
	slices.SortStableFunc(uses, func(a, b *tagUse) int { return cmp.Or(rank(a)-rank(b), b.count-a.count) })
	var found []format.Layout
	for _, u := range uses {
		if u.depth == uses[0].depth {
			found = append(found, format.Layout{Option: rowTag.Info().Name, Value: u.name})
		}
	}
	return found, nil
}

func (in *input) tagUses(file *format.File) (all []*tagUse, _ error) {
	d, err := in.newDocument(file)
	if err != nil {
		return nil, err
	}
	known := map[tagUse]*tagUse{}
	var open []*tagUse
	for d.others < layoutElements {
		d.reader.Renew()
		token, err := d.reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		start, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		key := tagUse{name: start.Name.Local, depth: d.reader.Depth}
		if known[key] == nil {
			known[key] = new(key)
			all = append(all, known[key])
		}
		use := known[key]
		use.count, use.hasParts = use.count+1, use.hasParts || len(start.Attr) > 0
		if open = append(open[:key.depth-1], use); key.depth > 1 {
			open[key.depth-2].hasParts = true
		}
		d.others++
	}
	return all, nil
}
