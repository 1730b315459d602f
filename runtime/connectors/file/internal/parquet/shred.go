package parquet

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/culvert/culvert/runtime/row"
)

// shredder turns the rows of one leaf into Parquet's levels and values. Its slices are scratch space.
type shredder struct {
	// unit is that of times, in nanoseconds.
	unit                     int64
	definitions, repetitions []int16
	// present lists the values that are not null.
	present []int
	// size is the bytes that were last written.
	size int

	booleans []bool
	int32s   []int32
	int64s   []int64
	int96s   []parquet.Int96
	floats   []float32
	doubles  []float64
	arrays   []parquet.ByteArray
	fixed    []parquet.FixedLenByteArray
	digits   []byte
}

func resize[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// shred finds the levels of a run of rows, and returns the vector that holds the values.
func (s *shredder) shred(batch *row.Batch, path []int, from, to int) *row.Vector {
	v := &batch.Columns[path[0]]
	s.definitions, s.repetitions, s.present = s.definitions[:0], s.repetitions[:0], s.present[:0]
	if len(path) == 1 && len(v.Nulls) <= from {
		s.definitions, s.present = resize(s.definitions, to-from), resize(s.present, to-from)
		for i := range s.present {
			s.definitions[i], s.present[i] = 1, from+i
		}
		return v
	}
	for i := from; i < to; i++ {
		s.descend(v, path[1:], i, levels{})
	}
	for _, child := range path[1:] {
		v = &v.Children[child]
	}
	return v
}

// levels places a value within its row.
type levels struct {
	definition, repetition int16
	// depth counts the lists around the value.
	depth int16
}

func (s *shredder) descend(v *row.Vector, path []int, i int, at levels) {
	if !v.IsNull(i) {
		at.definition++
		switch {
		case len(path) == 0:
			s.present = append(s.present, i)
		case v.Type.ID == row.Row:
			s.descend(&v.Children[path[0]], path[1:], i, at)
			return
		case s.descendList(v, path, i, at):
			return
		}
	}
	s.definitions, s.repetitions = append(s.definitions, at.definition), append(s.repetitions, at.repetition)
}

// descendList reports whether list i has any elements.
func (s *shredder) descendList(v *row.Vector, path []int, i int, at levels) bool {
	at.depth++
	// Being an element takes a level, and so does not being null. A key is never null, so it has one for both.
	if isKey := v.Type.ID != row.Array && path[0] == 0; !isKey {
		at.definition++
	}
	start, end := v.Range(i)
	for element := start; element < end; element++ {
		s.descend(&v.Children[path[0]], path[1:], element, at)
		at.repetition = at.depth
	}
	return start < end
}

// write adds the values that were just shredded to a column.
func (s *shredder) write(column file.ColumnChunkWriter, l leaf, v *row.Vector) (err error) {
	definitions, repetitions, n := s.definitions, s.repetitions, len(s.present)
	if column.Descr().MaxRepetitionLevel() == 0 {
		repetitions = nil
	}
	s.size = len(definitions) + 7*n
	switch column := column.(type) {
	case *file.BooleanColumnChunkWriter:
		s.booleans = resize(s.booleans, n)
		for at, i := range s.present {
			s.booleans[at] = v.Ints[i] != 0
		}
		_, err = column.WriteBatch(s.booleans, definitions, repetitions)
	case *file.Int32ColumnChunkWriter:
		s.int32s = integers(s, s.int32s, v)
		_, err = column.WriteBatch(s.int32s, definitions, repetitions)
	case *file.Int64ColumnChunkWriter:
		s.int64s = integers(s, s.int64s, v)
		_, err = column.WriteBatch(s.int64s, definitions, repetitions)
	case *file.Int96ColumnChunkWriter:
		s.int96s = resize(s.int96s, n)
		for at, i := range s.present {
			if v.Type.ID == row.Bytes {
				s.int96s[at] = parquet.Int96(v.Bytes[i])
			} else {
				s.int96s[at], _ = int96Of(v.Instants[i])
			}
		}
		_, err = column.WriteBatch(s.int96s, definitions, repetitions)
	case *file.Float32ColumnChunkWriter:
		s.floats = pick(s.floats, v.Floats, s.present)
		_, err = column.WriteBatch(s.floats, definitions, repetitions)
	case *file.Float64ColumnChunkWriter:
		s.doubles = pick(s.doubles, v.Floats, s.present)
		_, err = column.WriteBatch(s.doubles, definitions, repetitions)
	case *file.ByteArrayColumnChunkWriter:
		s.arrays = resize(s.arrays, n)
		for at, i := range s.present {
			s.arrays[at] = v.Bytes[i]
			s.size += len(v.Bytes[i])
		}
		_, err = column.WriteBatch(s.arrays, definitions, repetitions)
	case *file.FixedLenByteArrayColumnChunkWriter:
		s.fixed, s.digits = resize(s.fixed, n), resize(s.digits, n*l.size)
		for at, i := range s.present {
			s.fixed[at] = s.digits[at*l.size : (at+1)*l.size]
			text := v.Bytes[i]
			if v.Type.Precision == 0 {
				var buffer [usualPrecision + len("-.")]byte
				text = appendUsualScale(buffer[:0], text)
			}
			if !packDecimal(s.fixed[at], text) {
				return fmt.Errorf("%q is not a %s", v.Bytes[i], v.Type)
			}
		}
		_, err = column.WriteBatch(s.fixed, definitions, repetitions)
	}
	return err
}

type number interface {
	int32 | int64 | float32 | float64
}

func pick[To, From number](to []To, from []From, present []int) []To {
	to = resize(to, len(present))
	for at, i := range present {
		to[at] = To(from[i])
	}
	return to
}

func integers[T int32 | int64](s *shredder, to []T, v *row.Vector) []T {
	to = resize(to, len(s.present))
	switch v.Type.ID {
	case row.Time:
		for at, i := range s.present {
			to[at] = T(v.Ints[i] / s.unit)
		}
	case row.Timestamp, row.TimestampTZ:
		perSecond := 1e9 / s.unit
		for at, i := range s.present {
			to[at] = T(v.Instants[i].Seconds*perSecond + int64(v.Instants[i].Nanos/int32(s.unit)))
		}
	default:
		return pick(to, v.Ints, s.present)
	}
	return to
}

// packDecimal fills packed with a decimal's digits as one number, in big-endian two's complement.
func packDecimal(packed, text []byte) bool {
	const digitsInInt64 = 18
	if len(text) > digitsInInt64 {
		value, ok := new(big.Int).SetString(string(bytes.Replace(text, []byte("."), nil, 1)), 10)
		if !ok || value.BitLen() >= 8*len(packed) {
			return false
		}
		if value.Sign() < 0 {
			value.Add(value, new(big.Int).Lsh(big.NewInt(1), uint(8*len(packed))))
		}
		value.FillBytes(packed)
		return true
	}
	var value int64
	for _, c := range text {
		if c >= '0' {
			value = value*10 + int64(c-'0')
		}
	}
	if len(text) > 0 && text[0] == '-' {
		value = -value
	}
	for i := len(packed) - 1; i >= 0; i-- {
		packed[i], value = byte(value), value>>8
	}
	return value == int64(int8(packed[0])>>7)
}
