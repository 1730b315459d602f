package expression

import (
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/row"
)

// floatDigits is how many digits survive in each floating type.
var floatDigits = map[row.TypeID]int{row.Float: 6, row.Double: 15}

// unify casts the results of a CASE, or the elements of an array, to a type that holds them all.
func (c *call) unify(values []*node) (row.Type, []*node) {
	t := c.commonType(values)
	unified := make([]*node, len(values))
	for i, value := range values {
		if t.ID == row.Decimal {
			value = c.exact(value)
		}
		unified[i] = c.cast(value, t)
	}
	return t, unified
}

func (c *call) commonType(values []*node) row.Type {
	common := nullType
	for _, value := range values {
		a, b := common, value.typ
		if a.ID > b.ID {
			a, b = b, a
		}
		switch {
		case a.ID == row.Null || a.Equal(b), a.ID.IsNumeric() && b.ID.IsNumeric(),
			isTemporal(a.ID) && a.ID != row.Time && isTemporal(b.ID) && b.ID != row.Time:
			common = b
		case (a.ID == row.String || b.ID == row.String) && b.ID <= row.TimestampTZ:
			common = stringType
		default:
			c.fail("the types %s and %s do not go together; cast one to the other", common, value.typ)
		}
	}
	if !common.ID.IsNumeric() || common.ID.IsInteger() {
		return common
	}
	return c.commonNumber(slices.DeleteFunc(slices.Clone(values), func(value *node) bool { return value.is(row.Null) }))
}

// commonNumber returns a floating type if one of the values has it and it holds the others, and otherwise a decimal.
func (c *call) commonNumber(values []*node) row.Type {
	has := func(id row.TypeID) bool {
		return slices.ContainsFunc(values, func(value *node) bool { return value.is(id) })
	}
	holdsAll := func(id row.TypeID) bool {
		return !slices.ContainsFunc(values, func(value *node) bool { return !floatHolds(id, value) })
	}
	switch {
	case has(row.Float) && !has(row.Decimal) && holdsAll(row.Float):
		return row.Type{ID: row.Float}
	case !has(row.Decimal) && holdsAll(row.Double):
		return doubleType
	case !has(row.Decimal):
		c.revision = Retyped
	}
	var widest width
	for _, value := range values {
		w, isBounded := widthOf(c.exact(value))
		if !isBounded && holdsAll(row.Double) {
			c.revision = Retyped
			return doubleType
		}
		if !isBounded {
			return decimalType
		}
		widest = widest.cover(w)
	}
	return widest.decimal()
}

// floatHolds reports whether every value would read the same in a floating type.
func floatHolds(id row.TypeID, value *node) bool {
	if value.digits != "" {
		if strings.ContainsAny(value.digits, "eE") {
			// A literal with an exponent is approximate in SQL.
			return id == row.Double
		}
		nearest, err := strconv.ParseFloat(value.digits, floatBits(id))
		shortest := strconv.AppendFloat(nil, nearest, 'f', -1, floatBits(id))
		return err == nil && compareDigits(shortest, []byte(value.digits)) == 0
	}
	if isFloating(value.typ.ID) {
		return value.typ.ID <= id
	}
	w, isBounded := widthOf(value)
	return isBounded && w.digits() <= floatDigits[id]
}

// coalesce is a CASE over its arguments, except that all become text or bytes after a first of that type, and that
// a quoted constant is read as the kind of value that the first is.
func coalesce(c *call) *node {
	first := nullType
	if typed := slices.IndexFunc(c.args, func(arg *node) bool { return !arg.is(row.Null) }); typed >= 0 {
		first = c.args[typed].typ
	}
	values := slices.Clone(c.args)
	for i, value := range values {
		if first.ID == row.String || first.ID == row.Bytes {
			values[i] = c.cast(value, first)
		} else if value.is(row.String) && value.constant != nil {
			values[i] = c.readAs(value, first)
		}
	}
	t, values := c.unify(values)
	if t.ID.Layout() != first.ID.Layout() || t.ID == row.String && first.ID != row.String {
		c.revision = Retyped
	}
	var branches []branch
	for _, value := range values {
		branches = append(branches, branch{result: value})
	}
	return c.choose(t, branches)
}

// readAs returns a constant text as a value of a type or, if that would change it, of a wider one. Text that is no
// such value stays text.
func (c *call) readAs(text *node, t row.Type) *node {
	trial := &call{program: c.program, expr: c.expr}
	value := trial.convert(text, t)
	widest := value
	switch {
	case text.isNullConstant() || isFloating(t.ID):
	case t.ID.IsNumeric():
		trial.err = nil
		widest = trial.exactLiteral(string(text.constant.bytes(0)))
	case t.ID == row.Date:
		widest = trial.convert(text, timestampType)
	}
	if trial.err != nil {
		return text
	}
	if widest == value || value.constant == nil {
		return widest
	}
	if same := trial.compare("=", value, widest); same.constant != nil && same.constant.int(0) == 1 {
		return value
	}
	return widest
}
