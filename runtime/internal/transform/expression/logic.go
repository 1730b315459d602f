package expression

import (
	"slices"

	"github.com/culvert/culvert/runtime/row"
)

// connective compiles AND, which false decides, or OR, which true decides.
func connective(decisive bool) func(*call) *node {
	return func(c *call) *node { return c.connect(decisive, c.booleanArg(0), c.booleanArg(1)) }
}

// connect evaluates its terms in order, each for the rows that no earlier one decided.
func (c *call) connect(decisive bool, terms ...*node) *node {
	p, out, decided := c.program, row.NewVector(booleanType), truth(decisive)
	var open []int
	return c.fold(&node{typ: booleanType, eval: func(rows []int) operand {
		out.Ints, out.Nulls = resize(out.Ints, p.length), out.Nulls[:0]
		open = append(open[:0], rows...)
		for _, term := range terms {
			value, still := term.eval(open), open[:0]
			for _, i := range open {
				switch {
				case value.null(i):
					out.SetNull(i)
				case value.int(i) == decided:
					if out.Ints[i] = decided; out.IsNull(i) {
						out.Nulls[i] = false
					}
					continue
				}
				still = append(still, i)
			}
			open = still
		}
		for _, i := range open {
			out.Ints[i] = truth(!decisive && !out.IsNull(i))
		}
		return perRow(&out)
	}}, terms)
}

func resize[T any](values []T, length int) []T { return slices.Grow(values[:0], length)[:length] }

func not(c *call) *node {
	return c.strict(booleanType, func(out *row.Vector, a []operand, i int) error {
		return putInt(out, 1-a[0].int(i))
	}, c.booleanArg(0))
}

func isNull(c *call) *node {
	return c.lenient(booleanType, 0, func(out *row.Vector, a []operand, i int) error {
		return putBool(out, a[0].null(i))
	}, c.args[0])
}

func isTruth(wanted bool) func(*call) *node {
	return func(c *call) *node {
		return c.lenient(booleanType, 0, func(out *row.Vector, a []operand, i int) error {
			return putBool(out, !a[0].null(i) && a[0].int(i) == truth(wanted))
		}, c.booleanArg(0))
	}
}

// branch gives its result for the rows where its condition is true. Without a condition it takes the rows where its
// result is not null.
type branch struct{ condition, result *node }

// choose gives each row the result of the first branch that takes it, or null.
func (c *call) choose(t row.Type, branches []branch) *node {
	p, out, results := c.program, row.NewVector(t), make([]operand, len(branches))
	var open, taken, chosen []int
	var parts []*node
	for _, b := range branches {
		if parts = append(parts, b.result); b.condition != nil {
			parts = append(parts, b.condition)
		}
	}
	return c.fold(&node{typ: t, eval: func(rows []int) operand {
		open, chosen = append(open[:0], rows...), resize(chosen, p.length)
		clear(chosen)
		for b := 0; b < len(branches) && len(open) > 0; b++ {
			condition, still := branches[b].condition, open[:0]
			var test operand
			if taken = taken[:0]; condition != nil {
				test = condition.eval(open)
			} else {
				test = branches[b].result.eval(open)
			}
			for _, i := range open {
				if test.null(i) || condition != nil && test.int(i) == 0 {
					still = append(still, i)
				} else {
					taken, chosen[i] = append(taken, i), b+1
				}
			}
			if open, results[b] = still, test; condition != nil && len(taken) > 0 {
				results[b] = branches[b].result.eval(taken)
			}
		}
		out.Truncate(0)
		for i, b := range chosen {
			if b == 0 {
				out.AppendNull()
			} else {
				out.AppendFrom(results[b-1].Vector, i&results[b-1].mask)
			}
		}
		return perRow(&out)
	}}, parts)
}

// cases compiles the pairs of test and result that begin at argument first, and the last argument as their ELSE.
func (c *call) cases(first int, condition func(a int) *node) *node {
	last := len(c.args) - 1
	if (last-first)%2 != 0 {
		return c.fail("%s takes pairs of a condition and a result, and then one more result", c.expr.Text)
	}
	var results []*node
	for a := first + 1; a < last; a += 2 {
		results = append(results, c.args[a])
	}
	t, results := c.unify(append(results, c.args[last]))
	var branches []branch
	for a := first; a < last; a += 2 {
		branches = append(branches, branch{condition(a), results[len(branches)]})
	}
	return c.choose(t, append(branches, branch{result: results[len(branches)]}))
}

func searchedCase(c *call) *node { return c.cases(0, c.booleanArg) }

func simpleCase(c *call) *node {
	c.spend(len(c.args) / 2)
	return share(c.args[0], func(subject *node) *node {
		return c.cases(1, func(a int) *node { return c.compare("=", subject, c.args[a]) })
	})
}

func nullIf(c *call) *node {
	return share(c.args[0], func(value *node) *node {
		return c.choose(value.typ, []branch{{c.compare("=", value, c.args[1]), nullNode(value.typ)}, {result: value}})
	})
}

func between(c *call) *node {
	return share(c.args[0], func(value *node) *node {
		return c.connect(false, c.compare(">=", value, c.args[1]), c.compare("<=", value, c.args[2]))
	})
}

// in looks integer and text constants up in a set, so that a long list costs no more than a short one.
func in(c *call) *node {
	return share(c.args[0], func(value *node) *node {
		integers, texts, terms := map[int64]bool{}, map[string]bool{}, []*node{}
		for _, candidate := range c.args[1:] {
			known := candidate.constant != nil && !candidate.isNullConstant()
			switch {
			case known && value.typ.ID.IsInteger() && candidate.typ.ID.IsInteger():
				integers[candidate.constant.int(0)] = true
			case known && value.is(row.String) && candidate.is(row.String):
				texts[string(candidate.constant.bytes(0))] = true
			default:
				c.spend(1)
				terms = append(terms, c.compare("=", value, candidate))
			}
		}
		if len(integers)+len(texts) > 0 {
			terms = slices.Insert(terms, 0, c.strict(booleanType, func(out *row.Vector, a []operand, i int) error {
				if len(texts) > 0 {
					return putBool(out, texts[string(a[0].bytes(i))])
				}
				return putBool(out, integers[a[0].int(i)])
			}, value))
		}
		if len(terms) == 1 {
			return terms[0]
		}
		return c.connect(true, terms...)
	})
}
