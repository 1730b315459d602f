package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// The binary form of a numeric is four 16-bit numbers and then its digits in base 10000, also of 16 bits each.
// The numbers are: how many digits there are, the power of the first, the sign, and the decimal places to show.
const (
	numericNegative   = 0x4000
	maxWholeDigits    = 131072
	maxFractionDigits = 16383
)

var (
	errNotFinite   = errors.New("a numeric that is NaN or infinite has no equal among decimals" + castHint)
	errLongNumeric = errors.New("the decimal has more digits than PostgreSQL's numeric can hold")
)

// appendNumeric turns -?digits[.digits] into the binary form. The server strips leading and trailing zeros itself.
func appendNumeric(dst, text []byte) ([]byte, error) {
	var sign uint64
	if text[0] == '-' {
		sign, text = numericNegative, text[1:]
	}
	whole, fraction := text, text[:0]
	if point := bytes.LastIndexByte(text, '.'); point >= 0 {
		whole, fraction = text[:point], text[point+1:]
	}
	if len(whole) > maxWholeDigits || len(fraction) > maxFractionDigits {
		return dst, errLongNumeric
	}
	wholeGroups, fractionGroups := uint64(len(whole)+3)/4, uint64(len(fraction)+3)/4
	dst = binary.BigEndian.AppendUint64(dst,
		(wholeGroups+fractionGroups)<<48|(wholeGroups-1)<<32|sign<<16|uint64(len(fraction)))
	var group uint16
	for i, digit := range whole {
		group = group*10 + uint16(digit-'0')
		if (len(whole)-i)%4 == 1 {
			dst, group = binary.BigEndian.AppendUint16(dst, group), 0
		}
	}
	for i := range int(fractionGroups) * 4 {
		if group *= 10; i < len(fraction) {
			group += uint16(fraction[i] - '0')
		}
		if i%4 == 3 {
			dst, group = binary.BigEndian.AppendUint16(dst, group), 0
		}
	}
	return dst, nil
}

// appendNumericText is the reverse of appendNumeric, into an empty dst.
func appendNumericText(dst, data []byte) ([]byte, error) {
	count, weight := int(binary.BigEndian.Uint16(data)), int(int16(binary.BigEndian.Uint16(data[2:])))
	sign, scale := binary.BigEndian.Uint16(data[4:]), int(binary.BigEndian.Uint16(data[6:]))
	if sign == numericNegative {
		dst = append(dst, '-')
	} else if sign != 0 {
		return dst, errNotFinite
	}
	appendGroup := func(i int) {
		var group uint16
		if i >= 0 && i < count {
			group = binary.BigEndian.Uint16(data[8+2*i:])
		}
		dst = append(dst, '0'+byte(group/1000), '0'+byte(group/100%10), '0'+byte(group/10%10), '0'+byte(group%10))
	}
	start := len(dst)
	for i := min(weight, 0); i <= weight; i++ {
		appendGroup(i)
	}
	first := start
	for first < len(dst)-1 && dst[first] == '0' {
		first++
	}
	dst = append(dst[:start], dst[first:]...)
	if scale > 0 {
		dst = append(dst, '.')
		end := len(dst) + scale
		for i := weight + 1; len(dst) < end; i++ {
			appendGroup(i)
		}
		dst = dst[:end]
	}
	return dst, nil
}
