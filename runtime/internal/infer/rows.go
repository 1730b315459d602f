package infer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/row"
)

// Objects proposes the fields of rows of JSON. A row that is an array gives numbered fields.
func Objects(rows [][]byte) ([]row.Field, error) {
	var all guess
	for _, text := range rows {
		v, err := jsonrow.Parse(text)
		if err != nil {
			// It is a bad row under any schema.
			continue
		}
		values := []jsonrow.Value{v}
		if v.Kind == jsonrow.Array && len(v.Parts) > 0 && v.Parts[0].Kind == jsonrow.Array {
			values = v.Parts
		}
		for _, v := range values {
			for i, part := range v.Parts {
				if v.Kind == jsonrow.Array {
					part.Name = fmt.Sprintf("column_%d", i+1)
				}
				all.child(part.Name).add(part, guessString)
			}
		}
	}
	if len(all.names) == 0 {
		return nil, errors.New("it has no object with a field")
	}
	all.id = row.Row
	return all.rowType().Children, nil
}

// guessString guesses from a string of JSON, whose writer could have made it a number.
func guessString(text string) guess {
	if text == "" {
		return guess{}
	}
	return guessTime(text)
}

// add widens g to cover a value.
func (g *guess) add(v jsonrow.Value, fromString func(string) guess) {
	switch v.Kind {
	case jsonrow.Null:
	case jsonrow.Boolean:
		g.widen(guess{id: row.Boolean})
	case jsonrow.String:
		g.widen(fromString(v.Text))
	case jsonrow.Number:
		number, plain := guessNumber(v.Text)
		if !plain {
			number.id = row.Double
		}
		g.widen(number)
	case jsonrow.Array, jsonrow.Object:
		id := row.Array
		if v.Kind == jsonrow.Object {
			id = row.Row
		}
		g.widen(guess{id: id})
		for _, part := range v.Parts {
			g.child(part.Name).add(part, fromString)
		}
	}
}

// Cells proposes types for the strings of a table that was read as text, from some of its rows as JSON objects. It also
// names the columns that stay text because a point in them may mark either a fraction or thousands. Continental says
// that something about the file suggests the latter.
func Cells(table row.Type, rows [][]byte, continental bool) (fields []row.Field, unsure []string, _ error) {
	var all guess
	for _, text := range rows {
		v, err := jsonrow.Parse(text)
		if err != nil {
			return nil, nil, err
		}
		all.add(v, guessText)
	}
	marks := all.allMarks()
	r := refiner{pointIsDecimal: marks&decimalPoint != 0 && marks&decimalComma == 0 && !continental}
	fields = r.refine(table, &all, "").Children
	return fields, r.unsure, nil
}

type refiner struct {
	// pointIsDecimal is set when any column shows it, and none says otherwise.
	pointIsDecimal bool
	unsure         []string
}

// refine replaces the strings in a type by what was guessed of them.
func (r *refiner) refine(t row.Type, g *guess, path string) row.Type {
	if len(t.Children) == 0 {
		if g.id == row.Decimal && g.marks&decimalPoint == 0 && g.marks&eitherPoint != 0 && !r.pointIsDecimal {
			r.unsure = append(r.unsure, path)
			return t
		}
		return g.rowType()
	}
	t.Children = slices.Clone(t.Children)
	for i, part := range t.Children {
		name, within := elementName, path
		if t.ID == row.Row {
			name, within = part.Name, strings.TrimPrefix(path+"."+part.Name, ".")
		}
		t.Children[i].Type = r.refine(part.Type, g.child(name), within)
	}
	return t
}

// IsValue reports whether text is plainly a number, a date or a time, and so is unlikely to be a column's name.
func IsValue(text string) bool {
	id := guessText(text).id
	return id != row.String && id != row.Boolean
}

// WithoutNulls makes text of the parts of a type that had no value to show one, so that other files' values are kept.
func WithoutNulls(t row.Type) row.Type {
	if t.ID == row.Null {
		return row.Type{ID: row.String}
	}
	t.Children = slices.Clone(t.Children)
	for i, part := range t.Children {
		t.Children[i].Type = WithoutNulls(part.Type)
	}
	return t
}
