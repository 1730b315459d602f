// Package columnar holds encoded rows a column at a time, in about two thirds of the space that they take as rows.
//
// A block starts with its numbers of rows (4 bytes) and of columns (2 bytes). Each column then has:
//
//	form    1 byte: 0 for values that are bytes, 1 for integers
//	sizes   a series: the size of each value in a row, or -1 for a null
//	values  the bytes of one value after another, or a series with an integer for each row
//
// A series is a base (8 bytes), a width (1 byte, from 0 to 8), and what each number adds to the base, in that width.
// Numbers are little-endian. In a row an integer is big-endian, and cut to its size.
package columnar

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

const (
	bytesForm = iota
	integersForm
)

const (
	headerSize       = 6
	seriesHeaderSize = 9
	wordSize         = 8
	// Null stands for the size of a null.
	Null = -1
)

// AppendHeader starts a block, which must then get each of its columns.
func AppendHeader(dst []byte, rows, columns int) []byte {
	return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(dst, uint32(rows)), uint16(columns))
}

// AppendSizes starts a column of bytes. The caller appends the values.
func AppendSizes(dst []byte, sizes []int64) []byte {
	return appendSeries(append(dst, bytesForm), sizes)
}

// AppendIntegers appends a column of integers of a size up to 8, or reports false if one does not fit.
// Sizes may be nil if none is null.
func AppendIntegers(dst []byte, size int, sizes, values []int64) (_ []byte, ok bool) {
	least, greatest := bounds(values)
	if most := int64(math.MaxInt64) >> (64 - 8*size); least < -most-1 || greatest > most {
		return dst, false
	}
	if dst = append(dst, integersForm); sizes == nil {
		dst = appendWithin(dst, nil, int64(size), int64(size))
	} else {
		dst = appendSeries(dst, sizes)
	}
	return appendWithin(dst, values, least, greatest), true
}

func bounds(numbers []int64) (least, greatest int64) {
	if len(numbers) > 0 {
		least, greatest = numbers[0], numbers[0]
	}
	for _, n := range numbers {
		least, greatest = min(least, n), max(greatest, n)
	}
	return least, greatest
}

func appendSeries(dst []byte, numbers []int64) []byte {
	least, greatest := bounds(numbers)
	return appendWithin(dst, numbers, least, greatest)
}

func appendWithin(dst []byte, numbers []int64, least, greatest int64) []byte {
	width := (bits.Len64(uint64(greatest-least)) + 7) / 8
	dst = append(binary.LittleEndian.AppendUint64(dst, uint64(least)), byte(width))
	if width == 0 {
		return dst
	}
	// Whole words are written, each over the excess of the one before.
	end := len(dst) + width*len(numbers)
	room := slices.Grow(dst, width*len(numbers)+wordSize)[:end+wordSize]
	at := len(dst)
	for _, n := range numbers {
		binary.LittleEndian.PutUint64(room[at:at+wordSize:at+wordSize], uint64(n-least))
		at += width
	}
	return room[:end]
}

// MostRowsSize returns a size that the rows of a block do not exceed.
func MostRowsSize(blockSize, rows, columns int) int {
	return blockSize + rows*(countSize+columns*(lengthSize+wordSize))
}
