// Package fields holds what the formats with named fields share: stored content, and values of any type as text.
package fields

import (
	"bytes"
	"fmt"
	"io"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

const maxUnpackedBytes = 256 << 20

// Seekable gives a file's content at any offset. A file that is being unpacked is held in memory for that.
func Seekable(file *format.File) (*io.SectionReader, error) {
	if file.Stored != nil {
		return io.NewSectionReader(file.Stored, 0, file.Stored.Size()), nil
	}
	content, err := io.ReadAll(io.LimitReader(file, maxUnpackedBytes+1))
	if len(content) > maxUnpackedBytes {
		err = fmt.Errorf("%s is over %d MiB, which is too large to read from within an archive; unpack it first",
			file.Path, maxUnpackedBytes>>20)
	}
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), err
}
