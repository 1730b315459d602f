package parquet

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/culvert/culvert/runtime/internal/format/naming"
)

// duration is a column, or a part of one, that Arrow's writers store as a bare count. Only their note has its unit.
type duration struct {
	column, path string
	unit         arrow.TimeUnit
}

// durationsIn finds none in a note that cannot be read, as the file is whole without it.
func durationsIn(notes metadata.KeyValueMetadata) (found []duration) {
	note := notes.FindValue("ARROW:schema")
	if note == nil {
		return nil
	}
	message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*note, "="))
	if err != nil {
		return nil
	}
	reader, err := ipc.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil
	}
	defer reader.Release()
	for _, field := range reader.Schema().Fields() {
		found = appendDurations(found, field.Name, field.Name, field.Type)
	}
	return found
}

func appendDurations(found []duration, column, path string, t arrow.DataType) []duration {
	switch t := t.(type) {
	case *arrow.DurationType:
		found = append(found, duration{column, path, t.Unit})
	case *arrow.DictionaryType:
		found = appendDurations(found, column, path, t.ValueType)
	case arrow.ListLikeType:
		// Writers differ in what they call an element.
		found = appendDurations(found, column, path, t.Elem())
	case *arrow.StructType:
		for _, field := range t.Fields() {
			found = appendDurations(found, column, path+"."+field.Name, field.Type)
		}
	}
	return found
}

// units holds each duration of a table to one unit. It is safe for concurrent use.
type units struct {
	mutex sync.Mutex
	first map[string]fileUnit
}

type fileUnit struct {
	file string
	unit arrow.TimeUnit
}

// note takes the units of a file that is looked into while the job is planned. The first name counts, in whatever order
// the files come, so that every run refuses the same ones.
func (u *units) note(file string, stored *storedFile) {
	for _, d := range stored.durations {
		u.settle(file, d, true)
	}
}

func (u *units) settle(file string, d duration, byName bool) fileUnit {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.first == nil {
		u.first = map[string]fileUnit{}
	}
	key := naming.Fold(d.path)
	if first, known := u.first[key]; !known || byName && file < first.file {
		u.first[key] = fileUnit{file, d.unit}
	}
	return u.first[key]
}

// check refuses a column that a file counts in another unit than the first did.
func (u *units) check(file string, stored *storedFile, column string) error {
	for _, d := range stored.durations {
		if d.column != column {
			continue
		}
		if first := u.settle(file, d, false); first.unit != d.unit {
			return fmt.Errorf("the column %q is duration[%s] here and duration[%s] in %s, and their counts would be "+
				"mixed; read the files of each unit apart with file_filter_pattern, or leave the column out with "+
				"read_columns", d.path, d.unit, first.unit, first.file)
		}
	}
	return nil
}
