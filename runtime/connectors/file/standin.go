package file

import (
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// standIn is the value of a key=value directory, for a column that a file lacks.
type standIn struct {
	column int
	value  row.Vector
	// fault is set if the value does not fit the column. That matters only once a row needs it.
	fault error
}

// standInsFor reads the directories that an opened file has asked for.
func (t *sourceTable) standInsFor(p *format.Partitions) (all []standIn) {
	for c, column := range t.shape.stored.Columns {
		if !p.IsTaken(column.Name) {
			continue
		}
		i := p.Find(column.Name)
		if p.Values[i] == nullPartition {
			continue
		}
		// Sinks name directories in ISO 8601, whatever patterns the files have.
		value, err := parseValue(column.Type, scalar.Settings{}, p.Values[i])
		if err != nil {
			value, err = parseValue(column.Type, t.values, p.Values[i])
		}
		if err != nil {
			err = connector.Permanent(fmt.Errorf("the directory %s=%s does not fit the column %q: %w; rename it, "+
				"declare another type, or set parse_partition_from_path = false", p.Keys[i], p.Values[i], column.Name, err))
		}
		all = append(all, standIn{column: c, value: value, fault: err})
	}
	return all
}

func parseValue(t row.Type, settings scalar.Settings, text string) (row.Vector, error) {
	value := row.NewVector(t)
	parse, err := fields.Spelling{Values: settings, Delimiter: "\x01"}.NewParser(t)
	if err == nil {
		err = parse(&value, []byte(text))
	}
	return value, err
}

// fillIn replaces the nulls in the columns of the stand-ins.
func fillIn(batch *row.Batch, standIns []standIn) error {
	for i := range standIns {
		s := &standIns[i]
		stored := &batch.Columns[s.column]
		if !slices.Contains(stored.Nulls, true) {
			continue
		}
		if s.fault != nil {
			return s.fault
		}
		filled := row.NewVector(stored.Type)
		for r := range batch.Len {
			if stored.IsNull(r) {
				filled.AppendFrom(&s.value, 0)
			} else {
				filled.AppendFrom(stored, r)
			}
		}
		*stored = filled
	}
	return nil
}
