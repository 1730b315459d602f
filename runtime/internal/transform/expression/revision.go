package expression

import (
	"github.com/culvert/culvert/runtime/internal/transform/sqlparse"
	"github.com/culvert/culvert/runtime/row"
)

// Revision says how an expression's type differs from the one that SeaTunnel's rules give. Keyed state that was stored
// under those rules has no types in it, so this is what tells whether it can still be read.
type Revision uint8

// The revisions, from the least to the gravest.
const (
	Unrevised Revision = iota
	// Rescaled is a decimal with another number of digits after the point.
	Rescaled
	// Retyped is a value that is stored in another way.
	Retyped
)

// Revision returns that of the expression.
func (e Expression) Revision() Revision { return e.root.revision }

// describe passes on to a result what holds for the arguments that gave it its type.
func (c *call) describe(result *node) {
	if c.expr.Kind != sqlparse.Call || result.column != nil {
		return
	}
	result.revision = c.revision
	scale, hasDecimal := 0, false
	for _, arg := range c.args {
		if arg.is(result.typ.ID) || arg.typ.ID.IsNumeric() && result.typ.ID.IsNumeric() {
			result.revision = max(result.revision, arg.revision)
			result.computed = result.computed || arg.computed
		}
		if arg.is(row.Decimal) && (!hasDecimal || !c.isCoalesce()) {
			scale, hasDecimal = max(scale, arg.typ.Scale), true
		}
	}
	if result.is(row.Decimal) && (result.typ.Scale != scale || result.typ.Precision == 0) {
		result.revision = max(result.revision, Rescaled)
	}
}

func (c *call) isCoalesce() bool { return c.expr.Text == "COALESCE" || c.expr.Text == "IFNULL" }
