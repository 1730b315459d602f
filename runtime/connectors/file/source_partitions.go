package file

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/row"
)

// planned is what a table's path held when the job was planned.
type planned struct {
	isDirectory, isEmpty bool
	firstFile            fileName
	// occupied lists the directories that held its files, and linked those that lie outside it, behind a link.
	occupied, linked []string
	// knownKeys holds the partitions that have a column. It is nil if partitions are not read.
	knownKeys map[string]bool
}

// plan records what was found, and returns the keys of the partitions.
func (t *sourceTable) plan(found listing, columns []row.Column, withPartitions bool) []string {
	t.isDirectory, t.isEmpty = len(found.dirs) > 0, len(t.aged(found.files)) == 0
	t.occupied, t.linked = directoriesOf(found.files), t.linkedIn(found)
	if len(found.files) > 0 {
		t.firstFile = found.files[0].Name
	}
	if !withPartitions {
		return nil
	}
	keys := t.partitionKeys(found)
	t.knownKeys = map[string]bool{}
	for _, key := range keys {
		t.knownKeys[key] = true
	}
	for _, column := range columns {
		t.knownKeys[column.Name] = true
	}
	return keys
}

// aged leaves out the files that are too young to be read.
func (t *sourceTable) aged(files []version) []version {
	return slices.DeleteFunc(slices.Clone(files), func(file version) bool {
		return t.minAge > 0 && time.Since(file.modified()).Abs() < t.minAge
	})
}

// partitionKeys returns the keys of the key=value directories above any of the table's files.
func (t *sourceTable) partitionKeys(found listing) (keys []string) {
	dirs := slices.Clone(t.occupied)
	if t.continuous || t.afterCommit != keepFile {
		// A run has to find the same columns again when its files have been cleared away.
		dirs = append(dirs, found.bare...)
		slices.Sort(dirs)
	}
	for _, dir := range dirs {
		more, _ := partitionsIn(dir + "/")
		for _, key := range more {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// directoriesOf returns the directories that hold the files, each once.
func directoriesOf(files []version) (dirs []string) {
	seen := map[string]bool{}
	for _, file := range files {
		if dir := path.Dir(string(file.Name)); !seen[dir] {
			dirs, seen[dir] = append(dirs, dir), true
		}
	}
	return dirs
}

// checkKeys refuses a file that has come since the job was planned, below a partition that has no column.
func (t *sourceTable) checkKeys(name fileName) error {
	if t.knownKeys == nil {
		return nil
	}
	keys, _ := partitionsIn(string(name))
	for _, key := range keys {
		if !t.knownKeys[key] {
			return connector.Permanent(fmt.Errorf("%s lies in a partition %q, but %s had no such directory when the job "+
				"started, so there is no column for it; move the file away, or start over with --fresh to add the column, "+
				"or with parse_partition_from_path = false", name, key, cmp.Or(string(t.firstFile), t.location.Path)))
		}
	}
	return nil
}

// partitionsOf returns the partitions of a file, if the table reads them.
func (t *sourceTable) partitionsOf(name fileName) (p format.Partitions) {
	if t.knownKeys != nil {
		p.Keys, p.Values = partitionsIn(string(name))
	}
	return p
}
