package jdbc

import (
	"context"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// family is the inheritance and the partitioning among the tables of one database. A parent shows the rows of its
// heirs, so a source that reads both must give each row to one of them.
type family struct {
	// parents and heirs hold the same entries, by the heir and by the parent.
	parents, heirs map[dialect.Name][]dialect.Heir
	// chosen holds the tables that the source reads, and excluded those that the job keeps out.
	chosen, excluded map[dialect.Name]bool
}

func (p *planner) family(ctx context.Context, db database) (*family, error) {
	if known := p.families[db.Database]; known != nil {
		return known, nil
	}
	f := &family{
		parents: map[dialect.Name][]dialect.Heir{}, heirs: map[dialect.Name][]dialect.Heir{},
		chosen: map[dialect.Name]bool{}, excluded: map[dialect.Name]bool{},
	}
	var heirs []dialect.Heir
	err := p.link.do(ctx, db, 1, func(conn dialect.Conn) (err error) {
		if genealogist, ok := conn.(dialect.Genealogist); ok {
			heirs, err = genealogist.Heirs(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, heir := range heirs {
		f.parents[heir.Name] = append(f.parents[heir.Name], heir)
		f.heirs[heir.Parent] = append(f.heirs[heir.Parent], heir)
	}
	p.families[db.Database] = f
	return f, nil
}

// above returns every step from a table up to its ancestors.
func (f *family) above(name dialect.Name) (steps []dialect.Heir) {
	for _, step := range f.parents[name] {
		steps = append(append(steps, step), f.above(step.Parent)...)
	}
	return steps
}

// spokenFor reports whether a table is a partition of one that is read or kept out as a whole.
func (f *family) spokenFor(name dialect.Name) bool {
	return slices.ContainsFunc(f.above(name), func(step dialect.Heir) bool {
		return step.Partition && (f.chosen[step.Parent] || f.excluded[step.Parent])
	})
}

// owner returns the chosen table that is nearest to a table, itself included, or nothing if none is to have its rows.
func (f *family) owner(name dialect.Name) dialect.Name {
	if f.chosen[name] {
		return name
	}
	for _, step := range f.parents[name] {
		if owner := f.owner(step.Parent); owner != (dialect.Name{}) && !f.excluded[name] {
			return owner
		}
	}
	return dialect.Name{}
}

// portion is the part of its heirs' rows that a table is read with.
type portion struct {
	// without lists the heirs whose rows it leaves out, and alone is set if those are all of an ordinary table's.
	without []string
	alone   bool
}

func (f *family) portionOf(table dialect.Name) (s portion) {
	s.alone = len(f.heirs[table]) > 0
	for below := slices.Clone(f.heirs[table]); len(below) > 0; below = below[1:] {
		heir := below[0]
		own := f.owner(heir.Name) == table
		if s.alone = s.alone && !own && !heir.Partition; !own {
			s.without = append(s.without, heir.ID)
		}
		below = append(below, f.heirs[heir.Name]...)
	}
	return s
}
