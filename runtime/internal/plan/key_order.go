package plan

import (
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/row"
)

// shardsMayReorderAKey reports whether a sink writes by a key whose rows have an order, and may be in several shards.
func (v *vertex) shardsMayReorderAKey() bool {
	sources := v.sources()
	// The partitions of a log have no order among them for shards to lose.
	if !slices.ContainsFunc(sources, func(s *Source) bool { return !s.Info.Multiplexed }) {
		return false
	}
	// Nothing keeps a key that a schema declares from occurring in two files.
	enforced := !slices.ContainsFunc(sources, func(s *Source) bool {
		_, inFiles := s.Connector.(connector.Partitioned)
		return inFiles
	})
	for target, key := range v.sink.Info.Keys {
		unique := enforced && isUnique(v.sink.Tables[target], key)
		if len(key) > 0 && !unique && !v.isPartitionedBy(target, key) {
			return true
		}
	}
	return false
}

func (v *vertex) sources() (sources []*Source) {
	if v.source != nil {
		return []*Source{v.source}
	}
	for _, input := range v.inputs {
		sources = append(sources, input.sources()...)
	}
	return sources
}

// isUnique reports whether key includes one that the table is known to keep.
func isUnique(table *row.Table, key []int) bool {
	includes := func(own []string) bool {
		return len(own) > 0 &&
			!slices.ContainsFunc(own, func(name string) bool { return !slices.Contains(key, table.Index(name)) })
	}
	return !table.KeysUnproven && (includes(table.PrimaryKey.Columns) || includes(table.FirstUniqueKey()))
}

// isPartitionedBy reports whether the partitioned_by_key of the transform that feeds a sink covers a target's key.
func (v *vertex) isPartitionedBy(target int, key []int) bool {
	if len(v.feeders) != 1 || v.feeders[0].transform == nil {
		return false
	}
	steps, tables := v.feeders[0].transform.Steps, v.inputs[0].tables
	// Once tables are merged or left out on the way, their positions no longer tell which is which.
	if len(steps) != len(tables) || steps[target].Keyed == nil || !steps[target].Keyed.Partitioned {
		return false
	}
	// Rows that agree in all of the sink's key must agree in the transform's key too.
	keyed := steps[target].Keyed
	return !slices.ContainsFunc(keyed.Key, func(column int) bool {
		name := keyed.Input.Columns[column].Name
		return !slices.Contains(key, tables[target].Index(name)) || v.rewrittenSince(v.feeders[0], target, name)
	})
}

// rewrittenSince reports whether a transform between feeder and v gives a column other values under its name.
func (v *vertex) rewrittenSince(feeder *vertex, table int, column string) bool {
	return slices.ContainsFunc(v.inputs, func(input *vertex) bool {
		return input != feeder && (slices.Contains(input.transform.Steps[table].Rewritten, column) ||
			input.rewrittenSince(feeder, table, column))
	})
}
