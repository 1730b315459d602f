package columnar

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

const (
	// A row has two bytes for the number of its fields, and four for the length of each.
	countSize  = 2
	lengthSize = 4
	// Slack is how far past a value a copy may reach. Copying a fixed size is several times faster than a short memmove,
	// and the next field overwrites the excess.
	Slack = 32
)

var errMalformed = errors.New("a block of columns is malformed")

// Expander turns blocks into rows. Its zero value is ready, and it keeps its memory from one block to the next.
type Expander struct {
	columns []column
	rows    []byte
}

type column struct {
	// sizes is empty if every value has the size usual.
	sizes []int32
	usual int
	// values has Slack bytes to spare. Those before next are copied.
	values []byte
	next   int
	// integers is the memory of values, for a column of that form.
	integers []byte
}

func (c *column) size(row int) int {
	if row < len(c.sizes) {
		return int(c.sizes[row])
	}
	return c.usual
}

// Expand returns the rows of a block, framed as in dialect.Blocks, unless they exceed mostBytes. They are valid until
// the next call. The block is copied unless it has [Slack] bytes of spare capacity.
func (e *Expander) Expand(block []byte, mostBytes int) ([]byte, error) {
	if len(block) < headerSize {
		return nil, errMalformed
	}
	rows, columns := int(binary.LittleEndian.Uint32(block)), int(binary.LittleEndian.Uint16(block[4:]))
	size := rows * (countSize + lengthSize*columns)
	if size > mostBytes {
		return nil, errMalformed
	}
	e.columns = slices.Grow(e.columns[:0], columns)[:columns]
	rest := slices.Grow(block, Slack)[headerSize:]
	for c := range e.columns {
		var valuesSize int
		if valuesSize, rest = e.columns[c].read(rest, rows); valuesSize < 0 {
			return nil, errMalformed
		}
		size += valuesSize
	}
	if len(rest) > 0 || size > mostBytes {
		return nil, errMalformed
	}
	e.rows = slices.Grow(e.rows[:0], size+lengthSize+Slack)
	interleave(e.rows[:cap(e.rows)], e.columns, rows)
	return e.rows[:size], nil
}

// read returns the size of the column's values, or -1 if it is malformed, and what follows the column.
func (c *column) read(from []byte, rows int) (size int, rest []byte) {
	if len(from) == 0 {
		return -1, nil
	}
	sizes, rest, ok := cutSeries(from[1:], rows)
	if !ok {
		return -1, nil
	}
	size, greatest := c.readSizes(sizes, rows)
	switch c.next = 0; {
	case size < 0:
		return -1, nil
	case from[0] == bytesForm && size <= len(rest):
		c.values = rest[:size+Slack]
		return size, rest[size:]
	case from[0] != integersForm || greatest > wordSize:
		return -1, nil
	}
	numbers, rest, ok := cutSeries(rest, rows)
	if !ok {
		return -1, nil
	}
	to, at := slices.Grow(c.integers[:0], size+Slack)[:size+Slack], 0
	for i := range rows {
		if n := c.size(i); n > 0 {
			binary.BigEndian.PutUint64(to[at:at+wordSize:at+wordSize], numbers.at(i)<<(uint(wordSize-n)*8&63))
			at += n
		}
	}
	c.values, c.integers = to, to
	return size, rest
}

// readSizes returns a total of -1 if a size is out of range.
func (c *column) readSizes(from series, rows int) (total, greatest int) {
	least := int(from.base)
	if c.sizes, c.usual, greatest = c.sizes[:0], least, least; from.width == 0 {
		total = rows * max(c.usual, 0)
	} else {
		sizes := slices.Grow(c.sizes, rows)[:rows]
		for i := range sizes {
			n := int(from.at(i))
			sizes[i], least, greatest, total = int32(n), min(least, n), max(greatest, n), total+max(n, 0)
		}
		c.sizes = sizes
	}
	if least < Null || greatest > math.MaxInt32 {
		return -1, 0
	}
	return total, greatest
}

type series struct {
	base, mask uint64
	width      int
	// words has one to spare.
	words []byte
}

func (s *series) at(i int) uint64 {
	at := i * s.width
	return s.base + binary.LittleEndian.Uint64(s.words[at:at+wordSize:at+wordSize])&s.mask
}

// cutSeries needs a word of spare capacity in from.
func cutSeries(from []byte, count int) (_ series, rest []byte, ok bool) {
	if len(from) < seriesHeaderSize {
		return series{}, nil, false
	}
	base, width := binary.LittleEndian.Uint64(from), int(from[wordSize])
	if from = from[seriesHeaderSize:]; width > wordSize || width*count > len(from) {
		return series{}, nil, false
	}
	return series{base, 1<<(8*width) - 1, width, from[:width*count+wordSize]}, from[width*count:], true
}

func interleave(to []byte, columns []column, rows int) {
	at := 0
	for i := range rows {
		binary.BigEndian.PutUint16(to[at:at+countSize:at+countSize], uint16(len(columns)))
		at += countSize
		for c := range columns {
			from := &columns[c]
			size, next := from.size(i), from.next
			field := (*[lengthSize + Slack]byte)(to[at : at+lengthSize+Slack : at+lengthSize+Slack])
			head := (*[Slack]byte)(from.values[next : next+Slack : next+Slack])
			binary.BigEndian.PutUint32(field[:], uint32(size))
			// A larger array would be moved by a call.
			*(*[16]byte)(field[lengthSize:]) = [16]byte(head[:])
			*(*[16]byte)(field[lengthSize+16:]) = [16]byte(head[16:])
			if uint(size) > Slack {
				size = max(size, 0)
				copy(to[at+lengthSize:], from.values[next:next+size])
			}
			at, from.next = at+lengthSize+size, next+size
		}
	}
}
