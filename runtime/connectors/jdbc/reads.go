package jdbc

import (
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs"
)

// noteReads lists the places in which a sink would change what a selection reads.
func (p *planner) noteReads(s *selection, f *family) {
	keepsRows := func(output connector.Output) bool { return !output.Erases }
	if s.database.dialect.Embedded {
		p.noteRead(storage.PlaceIn(vfs.Local(), s.database.Address), keepsRows)
	}
	for _, name := range s.footprint.Tables {
		p.noteRead(tablePlace(p.identity, s.database, name), nil)
		// A parent's rows are erased with those of its heirs, and a partitioned one passes new rows on to them.
		for _, step := range f.above(name) {
			parent := tablePlace(p.identity, s.database, step.Parent)
			if parent.Name += ", which holds " + name.String(); step.Partition {
				p.noteRead(parent, nil)
			} else {
				p.noteRead(parent, keepsRows)
			}
		}
	}
}

func (p *planner) noteRead(place connector.Place, spared func(connector.Output) bool) {
	if key := fmt.Sprintf("%q %t", place.Path, spared == nil); !p.places[key] {
		p.places[key] = true
		p.info.Reads = append(p.info.Reads, connector.Input{Place: place, Spared: spared})
	}
}
