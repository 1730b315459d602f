package dialect

import (
	"bytes"
	"math"
	"strconv"
)

// Numeral is a number that is written in decimal, with or without an exponent. It points into its text.
type Numeral struct {
	text     []byte
	negative bool
	// span runs from the first to the last digit that is not 0, and may hold the point. It is empty for zero.
	span []byte
	// count is the number of digits in span, and power that of ten by which the last of them counts.
	count, power int
}

// ParseNumeral reports false for any other text. White space around the number is allowed.
func ParseNumeral(text []byte) (n Numeral, ok bool) {
	n.text = bytes.TrimSpace(text)
	text = n.text
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	first, last, point, end := -1, -1, -1, 0
	for ; end < len(text) && text[end]|0x20 != 'e'; end++ {
		switch b := text[end]; {
		case b == '.' && point < 0:
			point = end
		case b-'0' > 9:
			return n, false
		case b != '0' && first < 0:
			first, last = end, end
		case b != '0':
			last = end
		}
	}
	if end == 0 || end == 1 && point == 0 {
		return n, false
	}
	var exponent int64
	if end < len(text) {
		var err error
		if exponent, err = strconv.ParseInt(string(text[end+1:]), 10, 64); err != nil && exponent == 0 {
			return n, false
		}
	}
	if first < 0 {
		return n, true
	}
	if point < 0 {
		point = end
	}
	n.span, n.count, n.power = text[first:last+1], last+1-first, point-last
	if last < point {
		n.power--
	} else if first < point {
		n.count--
	}
	n.power += int(max(min(exponent, math.MaxInt32), math.MinInt32))
	return n, true
}

// Places returns the digits that the number needs after the point. That is negative for a multiple of ten.
func (n Numeral) Places() int {
	if n.count == 0 {
		return math.MinInt32
	}
	return -n.power
}

// IsBelow reports whether the size of the number is less than a power of ten.
func (n Numeral) IsBelow(power int) bool { return n.count == 0 || n.count+n.power <= power }

// Int reports false unless the number is whole and has 64 bits at most.
func (n Numeral) Int() (int64, bool) {
	if n.power < 0 || n.count+n.power > 19 {
		return 0, false
	}
	var size uint64
	for _, digit := range n.span {
		if digit != '.' {
			size = size*10 + uint64(digit-'0')
		}
	}
	for range n.power {
		size *= 10
	}
	if n.negative {
		return -int64(size), size <= 1<<63
	}
	return int64(size), size < 1<<63
}

// Float returns the nearest float of 32 or 64 bits, and whether that reads back as the same number.
func (n Numeral) Float(bits int) (float64, bool) {
	value, err := strconv.ParseFloat(string(n.text), bits)
	return value, err == nil && (n.surelyFits(bits) || n.spells(value, -1, bits))
}

// Prints reports whether the number is a float, printed with more digits than it needs: C prints 0.1 as
// 0.10000000000000001.
func (n Numeral) Prints(value float64, bits int) bool {
	return n.count > 0 && n.spells(value, n.count-1, bits)
}

// surelyFits is a quick test, which some numbers fail that would fit.
func (n Numeral) surelyFits(bits int) bool {
	digits, exponent := 15, 290
	if bits == 32 {
		digits, exponent = 6, 30
	}
	return n.count <= digits && n.power <= exponent && n.power >= -exponent
}

// spells reports whether a float has the number's digits when it is written with so many after the first, or with the
// fewest that tell it from its neighbours.
func (n Numeral) spells(value float64, digits, bits int) bool {
	var buffer [32]byte
	other, ok := ParseNumeral(strconv.AppendFloat(buffer[:0], value, 'e', digits, bits))
	if !ok || other.count != n.count || other.power != n.power {
		return false
	}
	for a, b := n.span, other.span; len(a) > 0; a, b = a[1:], b[1:] {
		if a, b = bytes.TrimPrefix(a, []byte(".")), bytes.TrimPrefix(b, []byte(".")); a[0] != b[0] {
			return false
		}
	}
	return true
}

// IsFloat reports whether a float of 32 or 64 bits holds an integer exactly.
func IsFloat(n int64, bits int) bool {
	value := float64(n)
	if bits == 32 {
		value = float64(float32(n))
	}
	return value < 1<<63 && int64(value) == n
}
