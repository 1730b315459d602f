package transform

import (
	"slices"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/row"
)

// shape describes an output table in terms of its input. Each column is a column of the input, or is computed.
type shape struct {
	input   *row.Table
	columns []shapedColumn
	// computed lists the columns that a step has to fill, in the order in which they were added.
	computed []row.Column
}

type shapedColumn struct {
	row.Column
	// index is a position in the shape's computed columns if isComputed, and otherwise in the input.
	index      int
	isComputed bool
	// injective is set for a computed column that tells apart all values of the input column of its name.
	injective bool
}

// shapeOf starts with all the columns of input.
func shapeOf(input *row.Table) *shape {
	s := &shape{input: input}
	for i, column := range input.Columns {
		s.columns = append(s.columns, s.carried(i, column.Name))
	}
	return s
}

// carried describes input column index under a name.
func (s *shape) carried(index int, name string) shapedColumn {
	column := s.input.Columns[index]
	column.Name = name
	return shapedColumn{Column: column, index: index}
}

// compute reserves the next computed column.
func (s *shape) compute(column row.Column) shapedColumn {
	s.computed = append(s.computed, column)
	return shapedColumn{Column: column, index: len(s.computed) - 1, isComputed: true}
}

func (s *shape) add(column shapedColumn) { s.columns = append(s.columns, column) }

// put replaces the column of the same name, or else appends.
func (s *shape) put(column shapedColumn) {
	if i := s.find(column.Name); i >= 0 {
		s.columns[i] = column
		return
	}
	s.add(column)
}

func (s *shape) find(name string) int {
	return slices.IndexFunc(s.columns, func(column shapedColumn) bool { return column.Name == name })
}

// table returns the output's description. A key follows its columns to their new names, and goes if one of them does.
func (s *shape) table() *row.Table {
	output := *s.input
	output.Columns, output.PrimaryKey, output.Constraints = nil, row.Key{}, nil
	for _, column := range s.columns {
		output.Columns = append(output.Columns, column.Column)
	}
	if key := s.input.PrimaryKey; len(key.Columns) > 0 {
		key.Columns = slices.Clone(key.Columns)
		complete := true
		for i := range key.Columns {
			complete = s.follow(&key.Columns[i]) && complete
		}
		if complete {
			output.PrimaryKey = key
			output.KeysUnproven = output.KeysUnproven || slices.ContainsFunc(key.Columns, s.mayMerge)
		}
	}
	for _, constraint := range s.input.Constraints {
		constraint.Columns = slices.Clone(constraint.Columns)
		complete := true
		for i := range constraint.Columns {
			complete = s.follow(&constraint.Columns[i].Name) && complete
		}
		if complete {
			output.Constraints = append(output.Constraints, constraint)
			output.KeysUnproven = output.KeysUnproven || constraint.Type == row.UniqueKey &&
				slices.ContainsFunc(constraint.Columns, func(c row.SortedColumn) bool { return s.mayMerge(c.Name) })
		}
	}
	return &output
}

func (s *shape) rewritten() (names []string) {
	for _, column := range s.columns {
		if column.isComputed || s.input.Columns[column.index].Name != column.Name {
			names = append(names, column.Name)
		}
	}
	return names
}

// mayMerge reports whether values that differed may be equal in the output column of this name.
func (s *shape) mayMerge(name string) bool {
	column := s.columns[s.find(name)]
	return column.isComputed && !column.injective
}

// follow changes the name of an input column to that of its successor, and reports whether it has one. A computed
// column that takes over the name counts, as in SeaTunnel, so that trimming or casting a key keeps it a key.
func (s *shape) follow(name *string) bool {
	index := s.input.Index(*name)
	isCopy := func(column shapedColumn) bool { return !column.isComputed && column.index == index }
	if same := s.find(*name); same >= 0 && (s.columns[same].isComputed || isCopy(s.columns[same])) {
		return true
	}
	renamed := slices.IndexFunc(s.columns, isCopy)
	if renamed >= 0 {
		*name = s.columns[renamed].Name
	}
	return renamed >= 0
}

// checkNames records a mistake if no column is left, or if two share a name.
func (s *shape) checkNames(rule *option.Set) {
	if len(s.columns) == 0 {
		rule.Errorf("", "no column of the table %s would be left", s.input.ID)
	}
	seen := map[string]bool{}
	for _, column := range s.columns {
		switch {
		case column.Name == "":
			rule.Errorf("", "a column of the table %s would have no name", s.input.ID)
		case seen[column.Name]:
			rule.Errorf("", "the table %s would have two columns named %q", s.input.ID, column.Name)
		}
		seen[column.Name] = true
	}
}
