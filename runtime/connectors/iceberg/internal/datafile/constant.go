package datafile

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// Constants returns the values of a file's identity partitions, as [Range] holds them.
func Constants(file iceberg.DataFile, spec *iceberg.PartitionSpec, schema *iceberg.Schema) (map[int][]byte, error) {
	constants, values := map[int][]byte{}, file.Partition()
	for _, partition := range spec.Fields() {
		column, kept := schema.FindFieldByID(partition.SourceID())
		if _, identity := partition.Transform.(iceberg.IdentityTransform); !identity || !kept {
			continue
		}
		if constants[column.ID] = nil; values[partition.FieldID] == nil {
			continue
		}
		literal, err := partitionLiteral(values, partition.FieldID)
		if err == nil {
			literal, err = convert(literal, column.Type)
		}
		var encoded []byte
		if err == nil {
			encoded, err = literal.MarshalBinary()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: the value of the partition %s: %w", file.FilePath(), partition.Name, err)
		}
		constants[column.ID] = append([]byte{}, encoded...)
	}
	return constants, nil
}

func partitionLiteral(values map[int]any, id int) (iceberg.Literal, error) {
	switch value := values[id].(type) {
	case iceberg.Literal:
		return value, nil
	case bool:
		return iceberg.NewLiteral(value), nil
	case int:
		return iceberg.NewLiteral(int64(value)), nil
	case int32:
		return iceberg.NewLiteral(value), nil
	case int64:
		return iceberg.NewLiteral(value), nil
	case float32:
		return iceberg.NewLiteral(value), nil
	case float64:
		return iceberg.NewLiteral(value), nil
	case string:
		return iceberg.NewLiteral(value), nil
	case []byte:
		return iceberg.NewLiteral(value), nil
	case uuid.UUID:
		return iceberg.NewLiteral(value), nil
	case iceberg.Date:
		return iceberg.NewLiteral(value), nil
	case iceberg.Time:
		return iceberg.NewLiteral(value), nil
	case iceberg.Timestamp:
		return iceberg.NewLiteral(value), nil
	case iceberg.TimestampNano:
		return iceberg.NewLiteral(value), nil
	case iceberg.Decimal:
		return iceberg.NewLiteral(value), nil
	default:
		return nil, fmt.Errorf("a %T is not supported", value)
	}
}

// fill makes up a field that a file lacks: from its partition, or else its initial default, or else nulls.
func (s shape) fill(field iceberg.NestedField, rows int) (arrow.Array, error) {
	switch encoded, constant := s.constants[field.ID]; {
	case encoded != nil:
		value, err := iceberg.LiteralFromBytes(field.Type, encoded)
		if err != nil {
			return nil, err
		}
		return repeat(value, rows)
	case !constant && field.InitialDefault != nil && !s.complete:
		column, err := repeatDefault(field, rows)
		if err != nil {
			return nil, fmt.Errorf("the initial default: %w", err)
		}
		return column, nil
	case field.Required || s.complete:
		return nil, errors.New("the file lacks it")
	}
	return array.NewNull(rows), nil
}

func repeat(value iceberg.Literal, rows int) (arrow.Array, error) {
	return scalar.MakeArrayFromScalar(scalarOf(value), rows, memory.DefaultAllocator)
}

// scalarOf returns a value in an Arrow type that is read into the same layout.
func scalarOf(literal iceberg.Literal) scalar.Scalar {
	switch value := literal.Any().(type) {
	case iceberg.Date:
		return scalar.NewInt64Scalar(int64(value))
	case iceberg.Time:
		return scalar.NewInt64Scalar(int64(value) * int64(time.Microsecond))
	case iceberg.Timestamp:
		return scalar.NewTimestampScalar(arrow.Timestamp(value), arrow.FixedWidthTypes.Timestamp_us)
	case iceberg.TimestampNano:
		return scalar.NewTimestampScalar(arrow.Timestamp(value), arrow.FixedWidthTypes.Timestamp_ns)
	case iceberg.Decimal:
		return scalar.NewDecimal128Scalar(value.Val, &arrow.Decimal128Type{Precision: 38, Scale: int32(value.Scale)})
	case uuid.UUID:
		return scalar.NewStringScalar(value.String())
	default:
		return scalar.MakeScalar(value)
	}
}
