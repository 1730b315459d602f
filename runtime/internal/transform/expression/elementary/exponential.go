package elementary

import "math"

const (
	ln2High  = 0x1.62e42fefa39efp-1
	ln10High = 0x1.26bb1bbb55516p+1
	// beyondRange is a power of e that no double can hold, nor its inverse.
	beyondRange = 750
	// negligible is an argument at which only the first term of a series counts.
	negligible = 0x1p-60
	// oneSided is an argument from which e^-x does not count beside e^x.
	oneSided = 40
)

var (
	ln2  = pair{ln2High, math.Ln2 - ln2High}
	ln10 = pair{ln10High, math.Ln10 - ln10High}
)

// exp returns e^x as (1 + fraction) * 2^n.
func exp(x pair) (fraction pair, n int) {
	// The series is short for a small argument, and each squaring then doubles that.
	const halvings = 4
	whole := math.Round(x.hi / math.Ln2)
	rest := x.sub(ln2.mul(pair{hi: whole})).scale(-halvings)
	fraction = rest.mul(series(rest, 1, 1, 12))
	for range halvings {
		fraction = fraction.mul(fraction.add(pair{hi: 2}))
	}
	return fraction, int(whole)
}

// expm1 returns e^x - 1, for an x of moderate size.
func expm1(x float64) pair {
	fraction, n := exp(pair{hi: x})
	if n == 0 {
		return fraction
	}
	return fraction.add(one).scale(n).sub(one)
}

// expTimes returns e^x * 2^shift.
func expTimes(x pair, shift int) float64 {
	fraction, n := exp(x)
	return math.Ldexp(fraction.add(one).hi, n+shift)
}

// log takes an ordinary x above 0. It corrects the result of package math by one step of Newton's method.
func log(x float64) pair {
	fraction, n := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, n = 2*fraction, n-1
	}
	guess := math.Log(fraction)
	correction := expm1(-guess).mul(pair{hi: fraction}).add(pair{hi: fraction - 1})
	return correction.add(pair{hi: guess}).add(ln2.mul(pair{hi: float64(n)}))
}

// Exp returns e^x.
func Exp(x float64) float64 {
	if !isOrdinary(x) || math.Abs(x) > beyondRange {
		return math.Exp(x)
	}
	return expTimes(pair{hi: x}, 0)
}

// Ln returns the natural logarithm.
func Ln(x float64) float64 { return logOver(x, one) }

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 { return logOver(x, ln10) }

// Log returns the logarithm of x to a base, or NaN if the base is 1 or not above 0.
func Log(base, x float64) float64 {
	switch {
	case base <= 0 || base == 1:
		return math.NaN()
	case !isOrdinary(base):
		return math.Log(x) / base
	}
	return logOver(x, log(base))
}

func logOver(x float64, divisor pair) float64 {
	if !isOrdinary(x) || x < 0 {
		return math.Log(x) / divisor.hi
	}
	return log(x).div(divisor).hi
}

// Pow returns x^y.
func Pow(x, y float64) float64 {
	isWhole := y == math.Trunc(y)
	if !isOrdinary(x) || !isOrdinary(y) || math.Abs(x) == 1 || x < 0 && !isWhole {
		return math.Pow(x, y)
	}
	// Such a power may lie exactly between two doubles, which only exact products show.
	if isWhole && y > 0 && y <= 64 && math.Abs(y*math.Logb(x)) < 800 {
		power := one
		for n, square := int(y), (pair{hi: x}); n > 0; n, square = n/2, square.mul(square) {
			if n%2 == 1 {
				power = power.mul(square)
			}
		}
		return power.hi
	}
	logarithm, sign := log(math.Abs(x)), 1.0
	if x < 0 && math.Mod(y, 2) != 0 {
		sign = -1
	}
	if rough := y * logarithm.hi; math.Abs(rough) > beyondRange {
		return sign * math.Exp(rough)
	}
	return sign * expTimes(logarithm.mul(pair{hi: y}), 0)
}

// Sinh returns the hyperbolic sine.
func Sinh(x float64) float64 {
	switch size := math.Abs(x); {
	case !isOrdinary(x) || size < negligible:
		return x
	case size > oneSided:
		return math.Copysign(Cosh(x), x)
	default:
		rise := expm1(size)
		return math.Copysign(rise.add(rise.div(rise.add(one))).hi/2, x)
	}
}

// Cosh returns the hyperbolic cosine.
func Cosh(x float64) float64 {
	switch size := math.Abs(x); {
	case !isOrdinary(x) || size > beyondRange:
		return math.Cosh(x)
	case size > oneSided:
		return expTimes(pair{hi: size}, -1)
	default:
		power := expm1(size).add(one)
		return power.add(one.div(power)).hi / 2
	}
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) float64 {
	size := math.Abs(x)
	if !isOrdinary(x) || size < negligible || size > oneSided {
		return math.Tanh(x)
	}
	rise := expm1(2 * size)
	return math.Copysign(rise.div(rise.add(pair{hi: 2})).hi, x)
}
