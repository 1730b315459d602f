package datafile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/iceberg-go"

	"github.com/culvert/culvert/runtime/internal/format/arrowrow"
	"github.com/culvert/culvert/runtime/row"
)

var scalarTypes = map[string]row.TypeID{
	"unknown": row.Null, "boolean": row.Boolean, "int": row.Int, "long": row.BigInt, "float": row.Float,
	"double": row.Double, "string": row.String, "uuid": row.String, "binary": row.Bytes,
	"date": row.Date, "time": row.Time,
	"timestamp": row.Timestamp, "timestamp_ns": row.Timestamp,
	"timestamptz": row.TimestampTZ, "timestamptz_ns": row.TimestampTZ,
}

// TypeOf returns the type in which values of an Iceberg type are read.
func TypeOf(from iceberg.Type) (row.Type, error) {
	var children []row.Field
	if nested, ok := from.(iceberg.NestedType); ok {
		for _, field := range nested.Fields() {
			t, err := TypeOf(field.Type)
			if err != nil {
				return t, err
			}
			children = append(children, row.Field{Name: field.Name, Type: t})
		}
	}
	switch from := from.(type) {
	case *iceberg.StructType:
		return row.RowOf(children...), nil
	case *iceberg.ListType:
		return row.ArrayOf(children[0].Type), nil
	case *iceberg.MapType:
		return row.MapOf(children[0].Type, children[1].Type), nil
	case iceberg.DecimalType:
		return row.DecimalOf(from.Precision(), from.Scale()), nil
	case iceberg.FixedType:
		return row.Type{ID: row.Bytes}, nil
	}
	if id, ok := scalarTypes[from.String()]; ok {
		return row.Type{ID: id}, nil
	}
	return row.Type{}, fmt.Errorf("the type %s is not supported", from)
}

// shape brings what a file holds into a table's schema, which may have changed since. Fields are known by id.
type shape struct {
	// names is the table's name mapping, for files without ids.
	names map[int][]string
	// constants are as in [Range].
	constants map[int][]byte
	// complete forbids a missing field.
	complete bool
}

func parseNameMapping(text string) (map[int][]string, error) {
	if text == "" {
		return nil, nil
	}
	var fields []iceberg.MappedField
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return nil, fmt.Errorf("read the table's name mapping: %w", err)
	}
	names := map[int][]string{}
	for ; len(fields) > 0; fields = append(fields[1:], fields[0].Fields...) {
		if id := fields[0].FieldID; id != nil {
			names[*id] = fields[0].Names
		}
	}
	return names, nil
}

// idOf returns -1 for a field without an id.
func idOf(field arrow.Field) int {
	text, _ := field.Metadata.GetValue("PARQUET:field_id")
	if id, err := strconv.Atoi(text); err == nil {
		return id
	}
	return -1
}

func (s shape) checkIdentified(stored []arrow.Field) error {
	if s.names == nil && !slices.ContainsFunc(stored, func(field arrow.Field) bool { return idOf(field) >= 0 }) {
		return errors.New("its columns have no ids, and the table has no name mapping")
	}
	return nil
}

func (s shape) find(stored []arrow.Field, id int) int {
	return slices.IndexFunc(stored, func(field arrow.Field) bool {
		own := idOf(field)
		return own == id || own < 0 && slices.Contains(s.names[id], field.Name)
	})
}

func (s shape) conformFields(want []iceberg.NestedField, stored []arrow.Field, columns []arrow.Array, rows int,
) (conformed []arrow.Array, err error) {
	conformed = make([]arrow.Array, len(want))
	for i, field := range want {
		if at := s.find(stored, field.ID); at >= 0 {
			conformed[i], err = s.conform(field.Type, columns[at])
		} else {
			conformed[i], err = s.fill(field, rows)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return conformed, nil
}

// conform rearranges the fields of structs and promotes dates. It leaves other widening to [arrowrow.Append].
func (s shape) conform(want iceberg.Type, from arrow.Array) (arrow.Array, error) {
	switch want := want.(type) {
	case *iceberg.StructType:
		if from, ok := from.(*array.Struct); ok {
			children, err := s.conformFields(want.FieldList, from.DataType().(*arrow.StructType).Fields(),
				childrenOf(from), from.Data().Offset()+from.Len())
			return withChildren(from, children, err)
		}
	case *iceberg.MapType:
		if from, ok := from.(*array.Map); ok {
			keys, keyErr := s.conform(want.KeyType, from.Keys())
			values, valueErr := s.conform(want.ValueType, from.Items())
			entries, err := withChildren(from.ListValues(), []arrow.Array{keys, values}, errors.Join(keyErr, valueErr))
			return withChildren(from, []arrow.Array{entries}, err)
		}
	case *iceberg.ListType:
		if list, ok := from.(array.ListLike); ok && from.DataType().ID() != arrow.MAP {
			elements, err := s.conform(want.Element, list.ListValues())
			return withChildren(from, []arrow.Array{elements}, err)
		}
	case iceberg.UUIDType:
		if uuid := extensions.NewUUIDType(); arrow.TypeEqual(from.DataType(), uuid.StorageType()) {
			return array.NewExtensionArrayWithStorage(uuid, from), nil
		}
	}
	if dates, ok := from.(*array.Date32); ok && isLocalTimestamp(want) {
		return midnights(dates), nil
	}
	have, haveErr := arrowrow.TypeOf(from.DataType())
	wanted, wantErr := TypeOf(want)
	if haveErr != nil || wantErr != nil || have.ID != row.Null && !fits(have, wanted) {
		return nil, fmt.Errorf("the file has a %s, which cannot be read as %s", from.DataType(), want)
	}
	return from, nil
}

func fits(have, want row.Type) bool {
	switch want.ID {
	case row.Int, row.BigInt:
		return have.ID.IsInteger() && have.ID <= want.ID
	case row.Double:
		return have.ID == row.Float || have.ID == row.Double
	case row.Decimal:
		return have.ID == row.Decimal && have.Scale == want.Scale && have.Precision <= want.Precision
	case row.String, row.Bytes:
		return have.ID == row.String || have.ID == row.Bytes
	case row.Timestamp, row.TimestampTZ:
		return have.ID.Layout() == row.InInstants
	default:
		return have.ID == want.ID && len(have.Children) == 0
	}
}

func childrenOf(parent arrow.Array) (children []arrow.Array) {
	for _, data := range parent.Data().Children() {
		children = append(children, array.MakeFromData(data))
	}
	return children
}

// withChildren returns a struct, list or map with the same nulls and offsets. Only a struct's type is brought up to
// date, since nothing asks a list for the type of its elements.
func withChildren(parent arrow.Array, children []arrow.Array, err error) (arrow.Array, error) {
	if err != nil {
		return nil, err
	}
	old, t := parent.Data(), parent.DataType()
	fields, data := make([]arrow.Field, len(children)), make([]arrow.ArrayData, len(children))
	for i, child := range children {
		fields[i], data[i] = arrow.Field{Name: strconv.Itoa(i), Type: child.DataType(), Nullable: true}, child.Data()
	}
	if t.ID() == arrow.STRUCT {
		t = arrow.StructOf(fields...)
	}
	return array.MakeFromData(array.NewData(t, old.Len(), old.Buffers(), data, old.NullN(), old.Offset())), nil
}
