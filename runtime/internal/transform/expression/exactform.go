package expression

import (
	"slices"
	"strings"
	"sync"

	"github.com/culvert/culvert/runtime/internal/transform/sqlparse"
	"github.com/culvert/culvert/runtime/row"
)

// exactForm builds a double such as n * 1.15 again with decimals.
type exactForm struct {
	// usual has the types of decimal arithmetic. fine has more digits, for a value that is converted at once.
	usual, fine func() *node
	// divides is set if it holds a quotient, and approximate if it holds a literal with an exponent.
	divides, approximate bool
}

// exact is like literally, but also takes a double that was made of such literals and exact numbers alone.
func (c *call) exact(value *node) *node {
	switch {
	case value.exactly == nil:
		return c.literally(value)
	case c.fine:
		return value.exactly.fine()
	default:
		return value.exactly.usual()
	}
}

// offerExactly lets a double such as 1 - 0.07 be computed again with decimals.
func (c *call) offerExactly(result *node, definition function) {
	spelt, form := false, exactForm{divides: c.expr.Text == "/"}
	for _, arg := range c.args {
		isSpelt := arg.digits != "" || arg.exactly != nil
		if spelt = spelt || isSpelt; arg == result || isFloating(arg.typ.ID) && !isSpelt {
			return
		}
		form.approximate = form.approximate || strings.ContainsAny(arg.digits, "eE")
		if inner := arg.exactly; inner != nil {
			form.divides, form.approximate = form.divides || inner.divides, form.approximate || inner.approximate
		}
	}
	if !spelt || !result.is(row.Double) || c.expr.Kind != sqlparse.Call {
		return
	}
	rebuild := func(fine bool) func() *node {
		return sync.OnceValue(func() *node {
			again := &call{program: c.program, expr: c.expr, fine: fine}
			for _, arg := range c.args {
				again.args = append(again.args, again.exact(arg))
			}
			if exact := again.build(definition); again.err == nil && exact.is(row.Decimal) {
				return exact
			}
			return result
		})
	}
	form.usual, form.fine = rebuild(false), rebuild(true)
	result.exactly = &form
}

// computeExactly has arithmetic on integers and literals done with decimals. Its result stays a double, as in
// SeaTunnel, unless that could lose digits which a decimal keeps.
func (c *call) computeExactly(result *node) *node {
	form := result.exactly
	if form == nil || form.approximate || !slices.Contains([]string{"+", "-", "*", "/", "%"}, c.expr.Text) {
		return result
	}
	fine := form.fine()
	if !fine.is(row.Decimal) {
		return result
	}
	// A quotient is rounded in any type, so there it is the operands that a double must hold.
	isLong := func(arg *node) bool { return arg.typ.ID.IsInteger() && !floatHolds(row.Double, arg) }
	if !floatHolds(row.Double, fine) && (!form.divides || slices.ContainsFunc(c.args, isLong)) {
		c.revision = Retyped
		return form.usual()
	}
	nearest := c.cast(fine, doubleType)
	// In 1 / 3.0 * 3 the further digits are only what the quotient's rounding has left.
	if nearest.exactly = form; c.expr.Text == "/" {
		nearest.wide = fine
	}
	return nearest
}
