package parquet

import (
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert/culvert/runtime/internal/format/naming"
)

// duration is a column, or a part of one, that Arrow's writers store as a bare count. Only their note has its unit.
type duration struct {
	column, path string
	unit         arrow.TimeUnit
}

// units holds each duration of a table to one unit. It is safe for concurrent use.
type units struct {
	// first has a fileUnit for each folded path.
	first sync.Map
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
	key, own := naming.Fold(d.path), fileUnit{file, d.unit}
	for {
		known, _ := u.first.LoadOrStore(key, own)
		if first := known.(fileUnit); !byName || first.file <= file {
			return first
		}
		u.first.CompareAndSwap(key, known, own)
	}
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
