package file

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector"
)

// reads lists the table's path, what links lead to from there and, since the files that were read end up in it, the
// backup.
func (t *sourceTable) reads() (inputs []connector.Input) {
	for _, name := range append([]string{t.location.Path}, t.linked...) {
		place := t.placeOf(name)
		inputs = append(inputs, connector.Input{Place: place, Spared: func(o connector.Output) bool {
			return !t.wouldLose(name, place, o) && !t.wouldGain(name, place, o)
		}})
	}
	if t.afterCommit == moveFile {
		inputs = append(inputs,
			connector.Input{Place: t.placeOf(t.backup), Spared: func(o connector.Output) bool { return !o.Erases }})
	}
	return inputs
}

func (t *sourceTable) placeOf(name string) connector.Place {
	location := t.location
	location.Path = name
	return location.Place()
}

// linkedIn returns the directories below the table's path that a link leads somewhere else.
func (t *sourceTable) linkedIn(found listing) (linked []string) {
	places := make(map[string]connector.Place, len(found.dirs))
	for _, dir := range slices.Sorted(maps.Keys(found.dirs)) {
		places[dir] = t.placeOf(dir)
		if parent, listed := places[path.Dir(dir)]; listed && !parent.Holds(places[dir]) {
			linked = append(linked, dir)
		}
	}
	return linked
}

// wouldLose reports whether an output erases files of the table, at or below a name whose place is root.
func (t *sourceTable) wouldLose(name string, root connector.Place, o connector.Output) bool {
	if !o.Erases || o.Holds(root) {
		return o.Erases
	}
	dir := path.Join(name, path.Join(o.Path[len(root.Path):]...))
	return slices.ContainsFunc(t.occupied, func(occupied string) bool { return isWithin(occupied, dir) })
}

var digits = regexp.MustCompile(`[0-9]`)

// wouldGain reports whether the table would read the files of an output.
func (t *sourceTable) wouldGain(name string, root connector.Place, o connector.Output) bool {
	example := slices.Clone(o.Example.Path)
	// The value of a partition may be any, and so may be the one that leads into root.
	for i := len(o.Path); i < min(len(root.Path), len(example)-1); i++ {
		if key, _, _ := strings.Cut(example[i], "="); key == example[i] || strings.HasPrefix(root.Path[i], key+"=") {
			example[i] = root.Path[i]
		}
	}
	switch {
	case len(example) < len(o.Path):
		return true
	case !root.Holds(connector.Place{System: root.System, Path: example}):
		return false
	case len(example) == len(root.Path):
		return true
	}
	below := example[len(root.Path):]
	dirs, base := below[:len(below)-1], below[len(below)-1]
	filter := t.filter
	if !filter.enters(dirs) || isPassedOver(base) || !filter.until.IsZero() && filter.until.Before(time.Now()) {
		return false
	}
	if partitioned := len(example) > len(o.Path)+1; partitioned && filter.pattern != nil &&
		strings.Contains(filter.pattern.String(), "=") {
		filter.pattern = nil
	}
	// The numbers in a sink's names change from file to file.
	bases := []string{base}
	for digit := range 10 {
		bases = append(bases, digits.ReplaceAllString(base, strconv.Itoa(digit)))
	}
	return slices.ContainsFunc(bases, func(base string) bool {
		return filter.admitsName(path.Join(name, path.Join(dirs...), base))
	})
}

// noInput says that the table has no file to read, unless the job allows that by name.
func (t *sourceTable) noInput() error {
	if t.mayBeEmpty {
		return nil
	}
	return fmt.Errorf("%s has no file to read; wait for the files, or set fail_on_empty_directory = false "+
		"if that is to empty the target", t.location.Place().Name)
}
