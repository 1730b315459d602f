package widen

import (
	"cmp"
	"slices"

	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/row"
)

// clash is a pair of types that no type covers. Path leads to them from the column.
type clash struct {
	path      string
	was, next row.Type
}

// cover returns the narrowest type that holds every value of two others exactly.
func cover(was, next row.Type) (row.Type, *clash) {
	low, high := min(was.ID, next.ID), max(was.ID, next.ID)
	switch {
	case next.ID == row.Null || was.Equal(next):
		return was, nil
	case was.ID == row.Null:
		return next, nil
	case low.IsInteger() && high.IsInteger(), low == row.Date && high == row.Timestamp:
		return row.Type{ID: high}, nil
	case low.IsNumeric() && low != row.BigInt && (high == row.Float || high == row.Double):
		return row.Type{ID: row.Double}, nil
	case high == row.Decimal && (low.IsInteger() || low == row.Decimal):
		scale := max(was.Scale, next.Scale)
		return row.DecimalOf(max(wholeDigits(was), wholeDigits(next))+scale, scale), nil
	case low == high && low == row.Row:
		return coverFields(was, next)
	case low == high && (low == row.Array || low == row.Map):
		both := row.Type{ID: low, Children: slices.Clone(was.Children)}
		for i, part := range was.Children {
			var c *clash
			if both.Children[i].Type, c = cover(part.Type, next.Children[i].Type); c != nil {
				return was, c.within(part.Name)
			}
		}
		return both, nil
	default:
		return was, &clash{was: was, next: next}
	}
}

var integerDigits = map[row.TypeID]int{row.TinyInt: 3, row.SmallInt: 5, row.Int: 10, row.BigInt: 19}

func wholeDigits(t row.Type) int { return cmp.Or(integerDigits[t.ID], t.Precision-t.Scale) }

func coverFields(was, next row.Type) (row.Type, *clash) {
	both := slices.Clone(was.Children)
	for i, place := range naming.Pair(FieldNames(next.Children), FieldNames(was.Children)) {
		if place < 0 {
			both = append(both, next.Children[i])
			continue
		}
		var c *clash
		if both[place].Type, c = cover(both[place].Type, next.Children[i].Type); c != nil {
			return was, c.within(both[place].Name)
		}
	}
	return row.RowOf(both...), nil
}

func (c *clash) within(name string) *clash {
	c.path = "." + name + c.path
	return c
}

// FieldNames lists the names of a row's fields.
func FieldNames(fields []row.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}
