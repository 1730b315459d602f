package parquet

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/arrowrow"
	"github.com/culvert/culvert/runtime/internal/format/parquetfile"
	"github.com/culvert/culvert/runtime/row"
)

// storedFile is a file whose footer has been read.
type storedFile struct {
	arrow *pqarrow.FileReader
	meta  *metadata.FileMetaData
	names []string
	// retyped has the leaf columns that the library reads as mere bytes.
	retyped   map[int]row.Type
	calendar  calendar
	durations []duration
}

func open(f *format.File) (_ *storedFile, err error) {
	defer survive(&err)
	content, err := fields.Seekable(f)
	if err != nil {
		return nil, err
	}
	footer, err := parquetfile.ReadFooter(content)
	if err != nil {
		return nil, fmt.Errorf("not a whole, unencrypted Parquet file: %w", err)
	}
	stored := &storedFile{retyped: int96AsBytes(footer), calendar: calendarOf(footer.KeyValueMetadata())}
	stored.durations = durationsIn(footer.KeyValueMetadata())
	// Types come from Parquet's own schema, whatever Arrow types the writer had in mind.
	footer.FileMetaData.FileMetaData.KeyValueMetadata = nil
	reader, err := footer.Open(content, parquetfile.Streaming())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	stored.meta = reader.MetaData()
	for i, leaf := range stored.meta.Schema.Columns() {
		switch leaf.LogicalType().(type) {
		case schema.JSONLogicalType, schema.EnumLogicalType:
			stored.retyped[i] = row.Type{ID: row.String}
		}
	}
	if err := stored.checkCounts(); err != nil {
		return nil, err
	}
	stored.arrow, err = pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	for _, field := range stored.arrow.Manifest.Fields {
		stored.names = append(stored.names, field.Field.Name)
	}
	return stored, nil
}

func (f *storedFile) checkCounts() error {
	for _, group := range f.meta.RowGroups {
		if group.NumRows < 0 || len(group.Columns) != f.meta.Schema.NumColumns() {
			return fmt.Errorf("%w: a row group does not fit the schema", errDamaged)
		}
	}
	if f.meta.Schema.NumColumns() == 0 {
		return errors.New("the Parquet file has no columns")
	}
	return nil
}

// int96AsBytes makes each INT96 12 fixed bytes, which are encoded alike, and returns those leaf columns. The library
// would make nanoseconds of them, and so refuse 0001-01-01 and 9999-12-31.
func int96AsBytes(footer parquetfile.Footer) map[int]row.Type {
	// The numbers of the two types in the footer.
	const int96, fixedBytes = 3, 7
	retyped, leaf := map[int]row.Type{}, 0
	for _, element := range footer.FileMetaData.FileMetaData.Schema {
		if element.GetNumChildren() > 0 {
			continue
		}
		if element.Type != nil && *element.Type == int96 {
			*element.Type, element.TypeLength, retyped[leaf] = fixedBytes, new(int32(int96Bytes)), packedTimestamp
		}
		leaf++
	}
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns {
			if chunk.MetaData != nil && chunk.MetaData.Type == int96 {
				chunk.MetaData.Type = fixedBytes
			}
		}
	}
	return retyped
}

// field returns the type in which a column is read, and its leaf columns.
func (f *storedFile) field(i int) (t row.Type, leaves []int, err error) {
	field := f.arrow.Manifest.Fields[i]
	if t, err = arrowrow.TypeOf(field.Field.Type); err != nil {
		return t, nil, err
	}
	leaves = parquetfile.AppendLeaves(nil, field)
	left := leaves
	return mapLeaves(t, func(leaf row.Type) row.Type {
		if len(left) == 0 {
			return leaf
		}
		if retyped, ok := f.retyped[left[0]]; ok {
			leaf = retyped
		}
		left = left[1:]
		return leaf
	}), leaves, nil
}
