// Package elementary computes logarithms, powers and trigonometric functions to the nearest double.
//
// Package math can be several units in the last place off, and thousands where terms cancel, as in Acos near 1. It also
// differs between processors. These functions work with about 100 bits and round once, so they agree with the exact
// value, and with C and Java wherever those do. Special values are as in package math.
package elementary

import "math"

// pair is the number hi + lo, where hi is the double nearest to it.
type pair struct{ hi, lo float64 }

var one = pair{hi: 1}

// sum returns a + b exactly.
func sum(a, b float64) pair {
	hi := a + b
	fromB := hi - a
	return pair{hi, (a - (hi - fromB)) + (b - fromB)}
}

// product returns a * b exactly. The conversion keeps the compiler from fusing the product into a later sum.
func product(a, b float64) pair {
	hi := float64(a * b)
	return pair{hi, math.FMA(a, b, -hi)}
}

func (a pair) add(b pair) pair {
	high, low := sum(a.hi, b.hi), sum(a.lo, b.lo)
	high = sum(high.hi, high.lo+low.hi)
	return sum(high.hi, high.lo+low.lo)
}

func (a pair) neg() pair       { return pair{-a.hi, -a.lo} }
func (a pair) sub(b pair) pair { return a.add(b.neg()) }

func (a pair) mul(b pair) pair {
	high := product(a.hi, b.hi)
	return sum(high.hi, math.FMA(a.hi, b.lo, math.FMA(a.lo, b.hi, high.lo)))
}

func (a pair) div(b pair) pair {
	first := a.hi / b.hi
	return sum(first, a.sub(b.mul(pair{hi: first})).hi/b.hi)
}

func (a pair) sqrt() pair {
	first := math.Sqrt(a.hi)
	return sum(first, a.sub(product(first, first)).hi/(2*first))
}

// scale multiplies by 2 to the power of n.
func (a pair) scale(n int) pair { return pair{math.Ldexp(a.hi, n), math.Ldexp(a.lo, n)} }

// inverseFactorials has 1/n! at n.
var inverseFactorials = func() (terms [26]pair) {
	terms[0] = one
	for n := 1; n < len(terms); n++ {
		terms[n] = terms[n-1].div(pair{hi: float64(n)})
	}
	return terms
}()

// series returns the sum of x^k / (first + k*step)! over the terms up to last!.
func series(x pair, first, step, last int) pair {
	total := inverseFactorials[last]
	for n := last - step; n >= first; n -= step {
		total = total.mul(x).add(inverseFactorials[n])
	}
	return total
}

// isOrdinary reports whether x is neither zero, an infinity nor NaN.
func isOrdinary(x float64) bool { return x != 0 && math.Abs(x) <= math.MaxFloat64 }
