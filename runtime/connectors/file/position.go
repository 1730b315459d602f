package file

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/vfs"
)

// fileName is a path that survives JSON even if it is not UTF-8.
type fileName string

func (n fileName) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(n))
	return quoted[1 : len(quoted)-1], nil
}

func (n *fileName) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = fileName(name)
	return err
}

// version is a file as it was when it was last looked at.
type version struct {
	Name     fileName `json:"name"`
	Size     int64    `json:"size"`
	Modified int64    `json:"modified"`
	// Node and Revision are those of its [vfs.Identity].
	Node     uint64 `json:"node,omitempty"`
	Revision string `json:"revision,omitempty"`
}

func versionOf(name string, info fs.FileInfo) version {
	identity := vfs.IdentityOf(info)
	return version{fileName(name), info.Size(), info.ModTime().UnixNano(), identity.Node, identity.Revision}
}

func (v version) modified() time.Time { return time.Unix(0, v.Modified) }

// looksLike compares what survives the renaming of a file, and a careful copy.
func (v version) looksLike(other version) bool {
	return v.Size == other.Size && v.Modified == other.Modified
}

// position is the stored form of a split.
type position struct {
	version
	// Pinned is set once offsets into the file exist. They hold only for this version, with this Sample.
	// Until then a batch job reads the file as it is found.
	Pinned bool   `json:"pinned,omitempty"`
	Sample uint32 `json:"sample,omitempty"`
	// Member counts the members of an archive that are done.
	Member int `json:"member,omitempty"`
	format.Part
	// Abandoned marks a finished split whose file was not read.
	Abandoned bool `json:"abandoned,omitempty"`

	// Content is the file up to the end of the split's rows. It and Birth are known in a drop folder, and for a file
	// that is to be cleared away. Bookmarked says that such a file has a [bookmark].
	Content    digest `json:"content,omitzero"`
	Birth      int64  `json:"birth,omitempty"`
	Bookmarked bool   `json:"bookmarked,omitempty"`

	// Serial and First are as in [tracked], and so set only in a drop folder. There, Clear asks for post_sync_action
	// once the split is committed, and Done says that it has nothing to read.
	Serial int64    `json:"serial,omitempty"`
	First  fileName `json:"first,omitempty"`
	Clear  bool     `json:"clear,omitempty"`
	Done   bool     `json:"done,omitempty"`
}

// pin ties p to the file that is open, or checks that it is the one that p was tied to.
func (p *position) pin(file *openFile) error {
	sample, err := sampleOf(file.content, file.Size)
	if err != nil {
		return err
	}
	if !p.Pinned {
		p.version, p.Sample, p.Pinned = file.version, sample, true
	}
	var change string
	switch {
	case file.Size != p.Size:
		change = fmt.Sprintf("it had %d bytes and has %d", p.Size, file.Size)
	case sample != p.Sample:
		change = "its content differs"
	case file.Modified != p.Modified:
		change = "its time of modification was " + p.modified().Format(time.RFC3339Nano)
	default:
		return nil
	}
	return connector.Permanent(fmt.Errorf("%s has changed since this run began to read it (%s), so the saved position "+
		"does not apply; to resume, put the original back with its time of modification; or start over with --fresh, "+
		"which reads every file again and does not take back the rows that were committed", p.Name, change))
}

// pinContent is [position.pin] for a drop folder's split, whose file may grow. It has the file end with the split.
func (p *position) pinContent(ctx context.Context, file *openFile) error {
	if holds, err := p.isIn(ctx, file, p.Pinned); !holds || err != nil {
		return cmp.Or(err, errChanged)
	}
	sample, err := sampleOf(file.content, p.Content.Length)
	p.Sample, p.Pinned, file.limit = sample, err == nil, p.Content.Length
	return err
}

// isIn reports whether a file begins with the content of a drop folder's split. Summing a large file for each of its
// shares would take too long, so all but the last make do with a sample.
func (p position) isIn(ctx context.Context, file *openFile, bySample bool) (bool, error) {
	switch {
	case file.version == p.version:
		return true, nil
	case bySample && file.Node == p.Node && file.codec == nil && file.Size >= p.Content.Length:
		sample, err := sampleOf(file.content, p.Content.Length)
		return sample == p.Sample, file.explain(err)
	}
	return file.beginsWith(ctx, p.Content)
}

// sampleOf sums the start, the middle and the end of a file. It tells apart files that were given the same size and
// time, without reading all that was read before.
func sampleOf(file io.ReaderAt, size int64) (sum uint32, err error) {
	const most = 1024
	length, offsets := int64(most), []int64{0, (size - most) / 2, size - most}
	if size <= 3*most {
		length, offsets = size, offsets[:1]
	}
	piece := make([]byte, length)
	for _, offset := range offsets {
		if n, err := file.ReadAt(piece, offset); n < len(piece) {
			return 0, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, piece)
	}
	return sum, nil
}

// encode returns the stored form of a value that consists of plain data.
func encode[T position | enumeratorState | bookmark | manifest](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func decode[T position | enumeratorState | bookmark | manifest](data []byte) (value T, err error) {
	if err := json.Unmarshal(data, &value); err != nil {
		return value, connector.Permanent(fmt.Errorf("the saved state of a file connector is damaged: %w", err))
	}
	return value, nil
}
