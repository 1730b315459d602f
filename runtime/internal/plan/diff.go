package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Diff says in words what keeps the job f from resuming a run of the job saved. It is empty if nothing does.
func (f Fingerprint) Diff(saved Fingerprint) []string {
	if f.Version != saved.Version {
		return []string{fmt.Sprintf("the saved job is described in format %d, and this release reads format %d",
			saved.Version, f.Version)}
	}
	var differences []string
	if f.Streaming != saved.Streaming {
		modes := map[bool]string{false: "BATCH", true: "STREAMING"}
		differences = append(differences, fmt.Sprintf("job.mode was %s and is now %s",
			modes[saved.Streaming], modes[f.Streaming]))
	}
	for _, now := range f.Vertices {
		changes := []string{"this block is new"}
		if was, kept := saved.vertex(now.Key); kept {
			changes = now.diff(was)
		}
		differences = append(differences, prefixed(now.label(), changes)...)
	}
	for _, was := range saved.Vertices {
		if _, kept := f.vertex(was.Key); !kept {
			differences = append(differences, was.label()+": this block was removed")
		}
	}
	return differences
}

// DiffOptions says in words what makes f another job than the one saved. What the sources held at the time does not
// count, nor how many shards there were, but the entries of a table list do.
func (f Fingerprint) DiffOptions(saved Fingerprint) []string {
	return f.asWritten().Diff(saved.asWritten())
}

func (f Fingerprint) asWritten() Fingerprint {
	f.Vertices = slices.Clone(f.Vertices)
	for i, v := range f.Vertices {
		options := map[string]string{}
		maps.Copy(options, v.Options)
		delete(options, pinnedShards)
		delete(options, pinnedTables)
		for name := range v.Entries {
			options["the entry for "+name] = "listed"
		}
		f.Vertices[i].Options, f.Vertices[i].Tables, f.Vertices[i].Revised = options, nil, false
	}
	return f
}

// SameSink reports whether the sink with this key is in both jobs, with the same plugin and the same options as far as
// they change the result. What feeds it may differ.
func (f Fingerprint) SameSink(saved Fingerprint, key string) bool {
	key = UnshardedKey(key)
	now, present := f.vertex(key)
	was, wasPresent := saved.vertex(key)
	now.Inputs = was.Inputs
	return f.Version == saved.Version && present && wasPresent && len(now.diff(was)) == 0
}

func (f Fingerprint) vertex(key string) (Vertex, bool) {
	i := slices.IndexFunc(f.Vertices, func(v Vertex) bool { return v.Key == key })
	if i < 0 {
		return Vertex{}, false
	}
	return f.Vertices[i], true
}

func (v Vertex) label() string { return fmt.Sprintf("%s (%s)", v.Key, v.Plugin) }

func (v Vertex) diff(was Vertex) []string {
	if v.Plugin != was.Plugin {
		return []string{"this block was " + was.Plugin}
	}
	var changes []string
	if !slices.Equal(v.Inputs, was.Inputs) {
		changes = append(changes, fmt.Sprintf("it read %s and now reads %s",
			strings.Join(was.Inputs, ", "), strings.Join(v.Inputs, ", ")))
	}
	if v.Revised && !was.Revised {
		changes = append(changes, revisedTypes)
	}
	changes = append(changes, diffOptions(was.Options, v.Options)...)
	for _, name := range sortedKeys(v.Entries) {
		if options, kept := was.Entries[name]; kept {
			changes = append(changes, prefixed("the entry for "+name, diffOptions(options, v.Entries[name]))...)
		}
	}
	names, oldNames := sortedKeys(v.Tables), sortedKeys(was.Tables)
	if !v.Listed && !was.Listed && len(names) == 1 && len(oldNames) == 1 && names[0] != oldNames[0] {
		changes = append(changes, fmt.Sprintf("its table was %s and is now %s", oldNames[0], names[0]))
	}
	for _, name := range names {
		if columns, kept := was.Tables[name]; kept {
			changes = append(changes, prefixed("table "+name, diffColumns(columns, v.Tables[name]))...)
		}
	}
	return changes
}

func diffOptions(was, now map[string]string) []string {
	all := map[string]string{}
	maps.Copy(all, was)
	maps.Copy(all, now)
	var changes []string
	for _, name := range sortedKeys(all) {
		if before, after := describeOption(was, name), describeOption(now, name); before != after {
			changes = append(changes, fmt.Sprintf("%s was %s and is now %s", name, before, after))
		}
	}
	return changes
}

func describeOption(options map[string]string, name string) string {
	if text, set := options[name]; set {
		return fmt.Sprintf("%q", text)
	}
	return "unset"
}

func diffColumns(was, now []string) []string {
	if slices.Equal(was, now) {
		return nil
	}
	var changes []string
	for _, part := range was {
		if !slices.Contains(now, part) {
			changes = append(changes, part+" is gone")
		}
	}
	for _, part := range now {
		if !slices.Contains(was, part) {
			changes = append(changes, part+" is new")
		}
	}
	if len(changes) == 0 {
		return []string{"the columns are in another order"}
	}
	return changes
}

func prefixed(subject string, changes []string) []string {
	for i, change := range changes {
		changes[i] = subject + ": " + change
	}
	return changes
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
