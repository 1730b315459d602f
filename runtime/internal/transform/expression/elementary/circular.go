package elementary

import (
	"math"
	"math/big"
	"sync"
)

// A right angle is the sum of these three.
const (
	rightHigh   = 0x1.921fb54442d18p+0
	rightMiddle = 0x1.1a62633145c07p-54
	rightLow    = math.Pi/2 - rightHigh - rightMiddle
)

// reductionBits leaves the remainder of the largest double with more bits than a pair has.
const reductionBits = 1300

// rightAngle is computed by the iteration of Gauss and Legendre, which doubles its correct digits at each step.
var rightAngle = sync.OnceValue(func() *big.Float {
	mean, root, weight := long(1), long(0).Sqrt(long(0.5)), long(0.25)
	for step := range 10 {
		next := long(0).Add(mean, root)
		next.SetMantExp(next, -1)
		root.Sqrt(root.Mul(root, mean))
		gap := long(0).Sub(mean, next)
		weight.Sub(weight, gap.SetMantExp(gap.Mul(gap, gap), step))
		mean = next
	}
	return long(0).Quo(mean.Mul(mean, mean), weight.SetMantExp(weight, 1))
})

func long(x float64) *big.Float { return big.NewFloat(x).SetPrec(reductionBits) }

// reduce returns an angle that is not negative as a number of right angles, modulo 4, and the least rest.
func reduce(x float64) (quadrant int, rest pair) {
	if x < 1<<32 {
		n := math.Round(x * (2 / math.Pi))
		rest = pair{hi: x}.sub(product(n, rightHigh)).sub(product(n, rightMiddle)).sub(product(n, rightLow))
		return int(int64(n) % 4), rest
	}
	turns := long(0).Quo(long(x), rightAngle())
	n, _ := long(0).Add(turns, long(0.5)).Int(nil)
	left := turns.Mul(turns.Sub(turns, long(0).SetInt(n)), rightAngle())
	rest.hi, _ = left.Float64()
	rest.lo, _ = left.Sub(left, long(rest.hi)).Float64()
	return int(n.Bit(1)<<1 | n.Bit(0)), rest
}

// sine returns that of rest and so many right angles.
func sine(quadrant int, rest pair) (value pair) {
	if minusSquare := rest.mul(rest).neg(); quadrant%2 == 0 {
		value = rest.mul(series(minusSquare, 1, 2, 25))
	} else {
		value = series(minusSquare, 0, 2, 24)
	}
	if quadrant%4 >= 2 {
		return value.neg()
	}
	return value
}

func sineAndCosine(x float64) (sin, cos pair) {
	quadrant, rest := reduce(math.Abs(x))
	if sin, cos = sine(quadrant, rest), sine(quadrant+1, rest); x < 0 {
		return sin.neg(), cos
	}
	return sin, cos
}

// Sin returns the sine.
func Sin(x float64) float64 {
	if !isOrdinary(x) {
		return math.Sin(x)
	}
	return math.Copysign(1, x) * sine(reduce(math.Abs(x))).hi
}

// Cos returns the cosine.
func Cos(x float64) float64 {
	if !isOrdinary(x) {
		return math.Cos(x)
	}
	quadrant, rest := reduce(math.Abs(x))
	return sine(quadrant+1, rest).hi
}

// Tan returns the tangent.
func Tan(x float64) float64 {
	if !isOrdinary(x) {
		return math.Tan(x)
	}
	sin, cos := sineAndCosine(x)
	return sin.div(cos).hi
}

// Cot returns the cotangent.
func Cot(x float64) float64 {
	if !isOrdinary(x) || math.Abs(x) < negligible {
		return 1 / math.Tan(x)
	}
	sin, cos := sineAndCosine(x)
	return cos.div(sin).hi
}

// angle returns that of the point (x, y). It turns the point back by the result of package math, and adds what is left.
func angle(y, x pair) float64 {
	guess := math.Copysign(math.Atan2(y.hi, x.hi), y.hi)
	sin, cos := sineAndCosine(guess)
	return guess + y.mul(cos).sub(x.mul(sin)).hi/x.mul(cos).add(y.mul(sin)).hi
}

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 {
	switch {
	case !isOrdinary(x) || !isOrdinary(y):
		return math.Atan2(y, x)
	case x > 0 && math.Abs(y/x) < negligible:
		return y / x
	}
	_, n := math.Frexp(max(math.Abs(x), math.Abs(y)))
	return angle(pair{hi: y}.scale(-n), pair{hi: x}.scale(-n))
}

// Atan returns the arctangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// otherSide returns the root of 1 - x^2.
func otherSide(x float64) pair { return sum(1, -x).mul(sum(1, x)).sqrt() }

// Asin returns the arcsine.
func Asin(x float64) float64 {
	if !isOrdinary(x) || math.Abs(x) < negligible || math.Abs(x) >= 1 {
		return math.Asin(x)
	}
	return angle(pair{hi: x}, otherSide(x))
}

// Acos returns the arccosine.
func Acos(x float64) float64 {
	if !isOrdinary(x) || math.Abs(x) >= 1 {
		return math.Acos(x)
	}
	return angle(otherSide(x), pair{hi: x})
}
