// Package widen finds the columns that cover many files, for a table without a declared schema.
package widen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// Union has every column of the files that were added, in a type that holds the values of each. Once they are all
// added, it is safe for concurrent use.
type Union struct {
	// wanted is empty if the job reads all columns.
	wanted []string
	first  string
	table  row.Table
	// history has, for each column, the files that changed its type.
	history [][]sighting
}

type sighting struct {
	file string
	t    row.Type
}

// NewUnion returns a union of no files. If wanted names columns, the files may disagree about the others.
func NewUnion(wanted []string) *Union { return &Union{wanted: wanted} }

// Columns returns the columns in the order in which they were met.
func (u *Union) Columns() []row.Column { return u.table.Columns }

// First names the first file that has columns.
func (u *Union) First() string { return u.first }

func (u *Union) reads(name string) bool {
	return len(u.wanted) == 0 || slices.ContainsFunc(u.wanted, func(w string) bool { return naming.Alike(w, name) })
}

// pair returns the place in the union of each column of a file, or -1.
func (u *Union) pair(columns []row.Column) ([]int, error) {
	places := naming.Pair((&row.Table{Columns: columns}).Names(), u.table.Names())
	if u.first != "" && slices.Max(places) < 0 {
		// Most often the file has no header, and its first row would be lost as one.
		return nil, fmt.Errorf("it has no column in common with %s, and begins with %.80q; if it does not belong to "+
			"the table, leave it out with file_filter_pattern, or else declare a schema", u.first, columns[0].Name)
	}
	return places, nil
}

// Add widens the union to cover a file. Its error is about that file.
func (u *Union) Add(file string, columns []row.Column) error {
	if len(columns) == 0 {
		return nil
	}
	places, err := u.pair(columns)
	if err != nil {
		return err
	}
	u.first = cmp.Or(u.first, file)
	for i, column := range columns {
		place := places[i]
		if place < 0 {
			u.table.Columns = append(u.table.Columns, column)
			u.history = append(u.history, []sighting{{file, column.Type}})
			continue
		}
		was := &u.table.Columns[place].Type
		both, c := cover(*was, column.Type)
		if c != nil && u.reads(column.Name) {
			return u.explain(place, column.Type, c)
		}
		if !both.Equal(*was) {
			*was, u.history[place] = both, append(u.history[place], sighting{file, column.Type})
		}
	}
	return nil
}

// explain names the earlier file that a column's type clashes with.
func (u *Union) explain(place int, next row.Type, c *clash) error {
	var other string
	for _, seen := range u.history[place] {
		other = seen.file
		if _, own := cover(seen.t, next); own != nil {
			c = own
			break
		}
	}
	return fmt.Errorf("the column %q is %s here and %s in %s, and no type holds both exactly; "+
		"declare a schema with the type to read it as", u.table.Columns[place].Name+c.path, c.next, c.was, other)
}

// Locate returns where a file has each column of the union, or -1. It refuses a file that the union does not cover,
// which is one that has come or changed since the job was planned.
func (u *Union) Locate(columns []row.Column) ([]int, error) {
	paired, err := u.pair(columns)
	if err != nil {
		return nil, err
	}
	const advice = "to go on without the file, move it away; to read it, declare a schema, or start the job afresh"
	places := slices.Repeat([]int{-1}, len(u.table.Columns))
	for i, place := range paired {
		column := columns[i]
		if place >= 0 {
			places[place] = i
		}
		if !u.reads(column.Name) {
			continue
		}
		if place < 0 {
			return nil, fmt.Errorf(
				"it has the column %q, which %s and the other files at the start of the job lack; %s",
				column.Name, u.first, advice)
		}
		was, history := u.table.Columns[place].Type, u.history[place]
		if both, c := cover(was, column.Type); c != nil || !both.Equal(was) {
			return nil, fmt.Errorf("the column %q is %s here, but the job began with %s, from %s; %s",
				column.Name, column.Type, was, history[len(history)-1].file, advice)
		}
	}
	return places, nil
}
