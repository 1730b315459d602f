package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert/culvert/runtime/row"
)

// noID is the field id of a node that has none.
const noID = -1

// A decimal that declares no precision is stored with these. 38 digits are the most that Spark, Trino and DuckDB read
// as a decimal.
const usualPrecision, usualScale = 38, 18

// leaf is one of the columns that are stored: a whole column of the table, or an innermost part of one.
type leaf struct {
	// path leads from a batch's columns through their children.
	path []int
	// size is the bytes of a decimal.
	size int
}

// layout says how the columns of a table are stored.
type layout struct {
	unit  time.Duration
	int96 bool
	// fixed marks the columns of bytes that are written as INT96.
	fixed  map[int]bool
	leaves []leaf
}

// node describes the values at a path, and lists their leaves. Only the key of a map cannot be null.
func (l *layout) node(name string, t row.Type, path []int, repetition parquet.Repetition) (schema.Node, error) {
	if t.ID == row.SparseFloatVector {
		t = row.MapOf(row.Type{ID: row.Int}, row.Type{ID: row.Float})
	}
	var children schema.FieldList
	for i, child := range t.Children {
		repetition := parquet.Repetitions.Optional
		if t.ID == row.Map && i == 0 {
			repetition = parquet.Repetitions.Required
		}
		node, err := l.node(child.Name, child.Type, append(slices.Clip(path), i), repetition)
		if err != nil {
			return nil, err
		}
		children = append(children, node)
	}
	repeated := func(inner string, logical schema.LogicalType) (schema.Node, error) {
		group, err := schema.NewGroupNode(inner, parquet.Repetitions.Repeated, children, noID)
		if err != nil {
			return nil, err
		}
		return schema.NewGroupNodeLogical(name, repetition, schema.FieldList{group}, logical, noID)
	}
	switch {
	case t.ID == row.Array:
		return repeated("list", schema.NewListLogicalType())
	case t.ID == row.Map:
		return repeated("key_value", schema.MapLogicalType{})
	case t.ID == row.Row && len(children) == 0:
		return nil, errors.New("a row without fields cannot be written as Parquet")
	case t.ID == row.Row:
		return schema.NewGroupNode(name, repetition, children, noID)
	case t.ID == row.Decimal && t.Precision == 0:
		t = row.DecimalOf(usualPrecision, usualScale)
	}
	physical, logical := l.primitive(t)
	if l.fixed[path[0]] {
		physical = parquet.Types.Int96
	}
	size := -1
	if t.ID == row.Decimal {
		size = int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8))
	}
	l.leaves = append(l.leaves, leaf{path, size})
	return schema.NewPrimitiveNodeLogical(name, repetition, logical, physical, size, noID)
}

func (l *layout) primitive(t row.Type) (parquet.Type, schema.LogicalType) {
	types, plain := parquet.Types, schema.NoLogicalType{}
	unit := map[time.Duration]schema.TimeUnitType{
		time.Millisecond: schema.TimeUnitMillis, time.Microsecond: schema.TimeUnitMicros,
		time.Nanosecond: schema.TimeUnitNanos,
	}[l.unit]
	switch t.ID {
	case row.Null:
		return types.Int32, schema.NullLogicalType{}
	case row.Boolean:
		return types.Boolean, plain
	case row.TinyInt:
		return types.Int32, schema.NewIntLogicalType(8, true)
	case row.SmallInt:
		return types.Int32, schema.NewIntLogicalType(16, true)
	case row.Int:
		return types.Int32, plain
	case row.BigInt:
		return types.Int64, plain
	case row.Float:
		return types.Float, plain
	case row.Double:
		return types.Double, plain
	case row.Decimal:
		return types.FixedLenByteArray, schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
	case row.String:
		return types.ByteArray, schema.StringLogicalType{}
	case row.Date:
		return types.Int32, schema.DateLogicalType{}
	case row.Time:
		if l.unit == time.Millisecond {
			return types.Int32, schema.NewTimeLogicalType(false, unit)
		}
		return types.Int64, schema.NewTimeLogicalType(false, unit)
	case row.Timestamp, row.TimestampTZ:
		if l.int96 {
			return types.Int96, plain
		}
		return types.Int64, schema.NewTimestampLogicalType(t.ID == row.TimestampTZ, unit)
	default:
		return types.ByteArray, plain
	}
}

// vetColumn finds a fault that keeps one of a run of values from being stored as it is.
func (l *layout) vetColumn(batch *row.Batch, c, from, to int) error {
	v := &batch.Columns[c]
	for i := from; i < to && l.fixed[c]; i++ {
		if !v.IsNull(i) && len(v.Bytes[i]) != int96Bytes {
			return fmt.Errorf("an INT96 has %d bytes, and the value has %d", int96Bytes, len(v.Bytes[i]))
		}
	}
	return l.vet(v, from, to)
}

func (l *layout) vet(v *row.Vector, from, to int) (err error) {
	if from == to {
		return nil
	}
	switch v.Type.ID {
	case row.Decimal:
		if v.Type.Precision == 0 {
			return vetDecimals(v.Bytes[from:to])
		}
	case row.Date:
		if slices.ContainsFunc(v.Ints[from:to], func(days int64) bool { return int64(int32(days)) != days }) {
			return errors.New("the year is out of Parquet's range")
		}
	case row.Time:
		if slices.ContainsFunc(v.Ints[from:to], func(nanos int64) bool { return nanos%int64(l.unit) != 0 }) {
			return l.tooFine()
		}
	case row.Timestamp, row.TimestampTZ:
		return l.vetInstants(v.Instants[from:to])
	case row.Array, row.Map, row.SparseFloatVector:
		from, _ = v.Range(from)
		to = v.Ends[to-1]
		for i := from; i < to && v.Type.ID != row.Array; i++ {
			if v.Children[0].IsNull(i) {
				return errors.New("a key of the map is null")
			}
		}
	}
	for c := 0; c < len(v.Children) && err == nil; c++ {
		err = l.vet(&v.Children[c], from, to)
	}
	return err
}

func vetDecimals(values [][]byte) error {
	for _, text := range values {
		whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
		if len(whole) > usualPrecision-usualScale || len(bytes.TrimRight(fraction, "0")) > usualScale {
			return fmt.Errorf("%.80s does not fit %s, as which a decimal without a precision is stored; "+
				"cast the column to a decimal that holds it", text, row.DecimalOf(usualPrecision, usualScale))
		}
	}
	return nil
}

// appendUsualScale appends a decimal that has been vetted, with usualScale digits after the point.
func appendUsualScale(dst, text []byte) []byte {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	fraction = fraction[:min(len(fraction), usualScale)]
	dst = append(append(append(dst, whole...), '.'), fraction...)
	for range usualScale - len(fraction) {
		dst = append(dst, '0')
	}
	return dst
}

func (l *layout) vetInstants(values []row.Instant) error {
	limit := math.MaxInt64 / int64(time.Second/l.unit)
	for _, at := range values {
		inRange := at.Seconds < limit && at.Seconds >= -limit
		if l.int96 {
			_, inRange = int96Of(at)
		} else if at.Nanos != 0 && at.Nanos%int32(l.unit) != 0 {
			return l.tooFine()
		}
		if !inRange {
			return fmt.Errorf("the year %d is out of range; a coarser parquet_time_unit reaches further",
				at.Time().Year())
		}
	}
	return nil
}

func (l *layout) tooFine() error {
	return fmt.Errorf("the value has digits finer than %s; set parquet_time_unit = nanos", l.unit)
}
