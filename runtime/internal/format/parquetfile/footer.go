package parquetfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// Footer is a file's metadata as it is stored, before the library has made a schema of it.
type Footer struct{ *metadata.FileMetaData }

// ReadFooter reads the footer, and restates its schema in the forms that the library reads rightly.
func ReadFooter(content *io.SectionReader) (Footer, error) {
	const tailBytes = 8
	tail := make([]byte, tailBytes)
	end := max(content.Size()-tailBytes, 0)
	if _, err := io.ReadFull(io.NewSectionReader(content, end, tailBytes), tail); err != nil {
		return Footer{}, err
	}
	size := int64(binary.LittleEndian.Uint32(tail))
	switch magic := string(tail[4:]); {
	case magic == "PARE":
		return Footer{}, errors.New("its footer is encrypted")
	case magic != "PAR1" || size > end:
		return Footer{}, errors.New("it does not end in a footer")
	}
	stored := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(content, end-size, size), stored); err != nil {
		return Footer{}, err
	}
	f := Footer{&metadata.FileMetaData{}}
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(stored)},
		&thrift.TConfiguration{MaxMessageSize: int32(min(size, math.MaxInt32))})
	if err := allocate(&f.FileMetaData.FileMetaData).Read(context.Background(), protocol); err != nil {
		return Footer{}, fmt.Errorf("its footer cannot be read: %w", err)
	}
	return f, f.standardize()
}

// allocate makes a value of a type that the library does not export.
func allocate[T any](pointer **T) *T {
	*pointer = new(T)
	return *pointer
}

// Open returns a reader that checks each page against its checksum, if it has one.
func (f Footer) Open(content *io.SectionReader, properties *parquet.ReaderProperties) (*file.Reader, error) {
	// The library makes a schema only while it reads a footer. It needs no row groups for that.
	outline := *f.FileMetaData.FileMetaData
	outline.RowGroups = nil
	stored, err := (&metadata.FileMetaData{FileMetaData: &outline}).Serialize(context.Background())
	if err != nil {
		return nil, err
	}
	meta, err := metadata.NewFileMetaData(stored, nil)
	if err != nil {
		return nil, err
	}
	meta.RowGroups = f.RowGroups
	meta.SetSourceFileSize(content.Size())
	verified := io.NewSectionReader(newVerifier(content, meta), 0, content.Size())
	return file.NewParquetReader(verified, file.WithReadProps(properties), file.WithMetadata(meta))
}
