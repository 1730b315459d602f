package checkpoint

import (
	"maps"
	"slices"
)

// StartOver returns a settled checkpoint without anything that some tables have read, changed or committed. They stay
// set up. enumerators has the new state of each source, and retracting the tables whose rows each sink is to remove.
func (c Checkpoint) StartOver(tables map[string]bool, enumerators map[string][]byte, retracting map[string][]string,
) Checkpoint {
	union := len(c.Sources) > 1
	forgotten := func(split Split) bool { return union || tables[split.Table] }
	c = c.Acknowledged()
	if c.Kind == Final {
		c.Kind = Periodic
	}
	c.Keyed = c.Keyed.drop(func(table string) bool { return tables[table] })
	c.Sources = mapValues(c.Sources, func(key string, source SourceState) SourceState {
		source.Splits, source.Copied = without(source.Splits, forgotten), without(source.Copied, forgotten)
		source.Enumerator, source.Done = enumerators[key], 0
		return source
	})
	c.Sinks = mapValues(c.Sinks, func(_ string, sink SinkState) SinkState {
		sink.Committed, sink.Published = maps.Clone(sink.Committed), maps.Clone(sink.Published)
		for table := range tables {
			delete(sink.Committed, table)
			delete(sink.Published, table)
		}
		sink.Prepared = without(sink.Prepared, func(p Prepared) bool { return tables[p.Table] })
		return sink
	})
	owed := map[string][]string{}
	maps.Copy(owed, c.Retracting)
	for key, more := range retracting {
		owed[key] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(owed[key], more))))
	}
	c.Retracting = owed
	return c
}

// Concluded ends the copy of the tables that took part, if all of them were read and committed. A table that rejoins
// or is added later then has an instant to itself.
func (c Checkpoint) Concluded() Checkpoint {
	if c.Kind != Final {
		return c
	}
	isolated := c.IsolatedTables()
	tookPart := func(split Split) bool { return !isolated[split.Table] }
	for _, source := range c.Sources {
		if slices.ContainsFunc(source.Splits, tookPart) {
			return c
		}
	}
	for _, sink := range c.Sinks {
		if slices.ContainsFunc(sink.Prepared, func(p Prepared) bool { return !isolated[p.Table] }) {
			return c
		}
	}
	c.Sources = mapValues(c.Sources, func(_ string, source SourceState) SourceState {
		if !source.Withheld {
			source.Copied = without(source.Copied, tookPart)
		}
		return source
	})
	return c
}
