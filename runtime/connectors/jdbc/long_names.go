package jdbc

import (
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// refuseCutNames fails the tables, and those with columns, whose names the database would cut to the same.
func (s *sink) refuseCutNames() {
	cut := s.targets[0].database.dialect.CutName
	for _, targets := range groupBy(s.targets, func(t *target) destination {
		at := t.destination()
		at.Schema, at.table = cut(at.Schema), cut(at.table)
		return at
	}) {
		var names []string
		for _, same := range groupBy(targets, func(t *target) dialect.Name { return t.name }) {
			names = append(names, strings.TrimPrefix(same[0].name.String(), "."))
		}
		for _, t := range targets {
			if t.err == nil && t.statement == "" {
				t.err = t.cutNames(names)
			}
		}
	}
}

// cutNames takes the names of the tables that would become t's.
func (t *target) cutNames(tables []string) error {
	d := t.database.dialect
	for _, names := range append(groupBy(t.definition.Names(), d.CutName), tables) {
		if len(slices.Compact(names)) > 1 {
			return refusef("the names %q are the same in their first %d bytes, which is all that the database keeps; "+
				"rename all but one", names, d.NameBytes)
		}
	}
	return nil
}
