package expression

import (
	"strings"

	"github.com/culvert/culvert/runtime/row"
)

// mismatch records that argument a has the wrong type, and returns a stand-in of type t.
func (c *call) mismatch(a int, wanted string, t row.Type) *node {
	c.fail("%.60s is of type %s, where %s is needed", c.expr.Args[a].Source, c.args[a].typ, wanted)
	return nullNode(t)
}

// textArg returns argument a as text. Every type has a text form.
func (c *call) textArg(a int) *node { return c.cast(c.args[a], stringType) }

func (c *call) textArgOr(a int, fallback string) *node {
	if a >= len(c.args) || c.args[a].isNullConstant() {
		return textNode(stringType, fallback)
	}
	return c.textArg(a)
}

// bytesArg returns argument a as it is if it holds bytes, and otherwise as text.
func (c *call) bytesArg(a int) *node {
	if c.args[a].is(row.Bytes) {
		return c.args[a]
	}
	return c.textArg(a)
}

// constantArg returns the text of an argument that decides a type or a method, and so cannot vary by row.
func (c *call) constantArg(a int, fallback string) string {
	arg := c.textArgOr(a, fallback)
	if arg.constant == nil {
		c.fail("%.60s must be a constant", c.expr.Args[a].Source)
		return fallback
	}
	return string(arg.constant.bytes(0))
}

func (c *call) keywordArg(a int, fallback string) string {
	return strings.ToUpper(c.constantArg(a, fallback))
}

func (c *call) numberArg(a int) *node {
	switch arg := c.args[a]; {
	case arg.typ.ID.IsNumeric():
		return arg
	case arg.is(row.Null):
		return nullNode(intType)
	default:
		return c.mismatch(a, "a number", intType)
	}
}

func (c *call) doubleArg(a int) *node { return c.cast(c.numberArg(a), doubleType) }

// intArg returns argument a as a whole number, without any fraction.
func (c *call) intArg(a int) *node { return c.cast(c.numberArg(a), bigintType) }

func (c *call) intArgOr(a int, fallback int64) *node {
	if a >= len(c.args) || c.args[a].is(row.Null) {
		return intNode(bigintType, fallback)
	}
	return c.intArg(a)
}

func (c *call) booleanArg(a int) *node {
	if arg := c.args[a]; arg.is(row.Boolean) || arg.is(row.Null) {
		return c.cast(arg, booleanType)
	}
	return c.mismatch(a, "a condition", booleanType)
}

// temporalArg returns a date, a time or a timestamp. Text is read as a timestamp.
func (c *call) temporalArg(a int) *node {
	switch arg := c.args[a]; {
	case isTemporal(arg.typ.ID):
		return arg
	case arg.is(row.Null) || arg.is(row.String):
		return c.convert(arg, timestampType)
	default:
		return c.mismatch(a, "a date or a time", timestampType)
	}
}

func isTemporal(id row.TypeID) bool { return id >= row.Date && id <= row.TimestampTZ }
func isFloating(id row.TypeID) bool { return id == row.Float || id == row.Double }

func isDenseVector(id row.TypeID) bool { return id >= row.FloatVector && id <= row.BFloat16Vector }
