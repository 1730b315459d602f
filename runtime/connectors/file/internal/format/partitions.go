package format

import "github.com/culvert/culvert/runtime/internal/format/naming"

// Partitions are the key=value directories above a file. They stand in for the columns that it lacks.
type Partitions struct {
	Keys, Values []string
	taken        map[string]bool
}

// Find returns the place of a column's key, or -1.
func (p *Partitions) Find(column string) int {
	if len(p.Keys) == 0 {
		return -1
	}
	if places := naming.IndexOf(p.Keys).Places(column); len(places) > 0 {
		return places[len(places)-1]
	}
	return -1
}

// Has reports whether a directory gives a column's value.
func (p *Partitions) Has(column string) bool { return p.Find(column) >= 0 }

// Take asks that the nulls of a column be replaced by its directory's value, and reports whether there is one.
func (p *Partitions) Take(column string) bool {
	if !p.Has(column) {
		return false
	}
	if p.taken == nil {
		p.taken = map[string]bool{}
	}
	p.taken[column] = true
	return true
}

// TakeAll is for a file in which each row decides what it has.
func (p *Partitions) TakeAll(columns []string) {
	for _, column := range columns {
		p.Take(column)
	}
}

// IsTaken reports whether [Partitions.Take] has succeeded for a column.
func (p *Partitions) IsTaken(column string) bool { return p.taken[column] }
