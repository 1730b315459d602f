package datafile

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/iceberg-go"

	"github.com/culvert/culvert/runtime/connectors/iceberg/internal/lake"
)

// defaultOf returns nil if the field has no initial default.
func defaultOf(field iceberg.NestedField) json.RawMessage {
	if text, ok := field.InitialDefault.(lake.Default); ok {
		return json.RawMessage(text)
	}
	return nil
}

// repeatDefault returns a column that has a field's initial default in every row.
func repeatDefault(field iceberg.NestedField, rows int) (arrow.Array, error) {
	text := defaultOf(field)
	if _, nested := field.Type.(iceberg.NestedType); !nested {
		return repeatValue(field.Type, text, rows)
	}
	value, err := columnOf(field.Type, []json.RawMessage{text})
	if err != nil {
		return nil, err
	}
	zeros, err := scalar.MakeArrayFromScalar(scalar.NewInt8Scalar(0), rows, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	return array.NewDictionaryArray(&arrow.DictionaryType{IndexType: zeros.DataType(), ValueType: value.DataType()},
		zeros, value), nil
}

func isNull(text json.RawMessage) bool { return text == nil || string(text) == "null" }

// columnOf reads values in Iceberg's JSON form.
func columnOf(t iceberg.Type, values []json.RawMessage) (arrow.Array, error) {
	if !slices.ContainsFunc(values, func(text json.RawMessage) bool { return !isNull(text) }) {
		return array.NewNull(len(values)), nil
	}
	nested, ok := t.(iceberg.NestedType)
	if !ok {
		return primitivesOf(t, values)
	}
	fields := nested.Fields()
	members, offsets := make([][]json.RawMessage, len(fields)), []int32{0}
	valid := make([]byte, bitutil.BytesForBits(int64(len(values))))
	for i, text := range values {
		bitutil.SetBitTo(valid, i, !isNull(text))
		parts, err := partsOf(nested, text)
		if err != nil {
			return nil, err
		}
		total := 0
		for f := range members {
			members[f] = append(members[f], parts[f]...)
			total = len(members[f])
		}
		offsets = append(offsets, int32(total))
	}
	described, children := make([]arrow.Field, len(fields)), make([]arrow.ArrayData, len(fields))
	for f, field := range fields {
		child, err := columnOf(field.Type, members[f])
		if err != nil {
			return nil, err
		}
		described[f], children[f] = arrow.Field{Name: field.Name, Type: child.DataType(), Nullable: true}, child.Data()
	}
	var whole arrow.DataType = arrow.StructOf(described...)
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.GetBytes(offsets))}
	switch t.(type) {
	case *iceberg.ListType:
		whole = arrow.ListOf(described[0].Type)
	case *iceberg.MapType:
		pairs := arrow.MapOf(described[0].Type, described[1].Type)
		entries := array.NewData(pairs.Elem(), len(members[0]), []*memory.Buffer{nil}, children, 0, 0)
		whole, children = pairs, []arrow.ArrayData{entries}
	default:
		buffers = buffers[:1]
	}
	return array.MakeFromData(array.NewData(whole, len(values), buffers, children, array.UnknownNullCount, 0)), nil
}

// partsOf returns what one value adds to each child of its type.
func partsOf(t iceberg.NestedType, text json.RawMessage) (parts [][]json.RawMessage, err error) {
	if text == nil {
		text = json.RawMessage("null")
	}
	switch t.(type) {
	case *iceberg.ListType:
		var elements []json.RawMessage
		err = json.Unmarshal(text, &elements)
		return [][]json.RawMessage{elements}, err
	case *iceberg.MapType:
		var entries struct{ Keys, Values []json.RawMessage }
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&entries)
		if len(entries.Keys) != len(entries.Values) || slices.ContainsFunc(entries.Keys, isNull) {
			err = errors.New("a map needs a key for each value")
		}
		return [][]json.RawMessage{entries.Keys, entries.Values}, err
	}
	var byID map[string]json.RawMessage
	err = json.Unmarshal(text, &byID)
	for _, field := range t.Fields() {
		member, given := byID[strconv.Itoa(field.ID)]
		if !given {
			member = defaultOf(field)
		}
		parts = append(parts, []json.RawMessage{member})
	}
	// Ids of fields that were dropped since may remain. A name would mean that a value is being passed over.
	for key := range byID {
		if _, notID := strconv.Atoi(key); notID != nil {
			err = fmt.Errorf("a struct names its fields by id, not as %q", key)
		}
	}
	return parts, err
}

func primitivesOf(t iceberg.Type, values []json.RawMessage) (_ arrow.Array, err error) {
	cells := make([]arrow.Array, len(values))
	var cellType arrow.DataType
	for i, text := range values {
		if !isNull(text) {
			if cells[i], err = repeatValue(t, text, 1); err != nil {
				return nil, err
			}
			cellType = cells[i].DataType()
		}
	}
	for i := range cells {
		if cells[i] == nil {
			cells[i] = array.MakeArrayOfNull(memory.DefaultAllocator, cellType, 1)
		}
	}
	return array.Concatenate(cells, memory.DefaultAllocator)
}

func repeatValue(t iceberg.Type, text json.RawMessage, rows int) (arrow.Array, error) {
	value, err := literalOf(t, text)
	if err != nil {
		return nil, err
	}
	return repeat(value, rows)
}

func literalOf(t iceberg.Type, text json.RawMessage) (iceberg.Literal, error) {
	var spelt string
	quoted := json.Unmarshal(text, &spelt) == nil
	if !quoted {
		spelt = string(text)
	}
	switch t.(type) {
	case iceberg.BinaryType, iceberg.FixedType:
		decoded, err := hex.DecodeString(spelt)
		return iceberg.NewLiteral(decoded), err
	case iceberg.BooleanType, iceberg.Float32Type, iceberg.Float64Type, iceberg.DecimalType:
		return iceberg.NewLiteral(spelt).To(t)
	}
	if quoted {
		// A default that was set before its column was promoted.
		if date, err := iceberg.NewLiteral(spelt).To(iceberg.PrimitiveTypes.Date); err == nil && isLocalTimestamp(t) {
			return convert(date, t)
		}
		return convert(iceberg.NewLiteral(spelt), t)
	}
	number, ok := new(big.Rat).SetString(spelt)
	if !ok || !number.IsInt() || !number.Num().IsInt64() {
		return nil, fmt.Errorf("%s is no %s", text, t)
	}
	return convert(iceberg.NewLiteral(number.Num().Int64()), t)
}
