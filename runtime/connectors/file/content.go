package file

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"math"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// digest sums the first bytes of a file, and can be extended by more. It is taken after expansion, so that a file is
// still known when rotation has compressed it.
type digest struct {
	Length int64 `json:"length"`
	// Sum joins two checksums that processors have instructions for.
	Sum uint64 `json:"sum"`
}

func (d *digest) Write(p []byte) (int, error) {
	high, low := crc32.Update(uint32(d.Sum>>32), castagnoli, p), crc32.Update(uint32(d.Sum), crc32.IEEETable, p)
	d.Length, d.Sum = d.Length+int64(len(p)), uint64(high)<<32|uint64(low)
	return len(p), nil
}

// extend adds content until d covers so many bytes, or the content ends.
func (d *digest) extend(ctx context.Context, content io.Reader, length int64) error {
	buffer := make([]byte, min(max(length-d.Length, 1), 64<<10))
	_, err := io.CopyBuffer(d, untilDone{ctx, io.LimitReader(content, length-d.Length)}, buffer)
	return err
}

// mostContent is more than the file can yield, if it is compressed, and else its size.
func (f *openFile) mostContent() int64 {
	if f.codec != nil {
		return math.MaxInt64
	}
	return f.Size
}

// digestOf sums all that a file held when it was opened.
func (f *openFile) digestOf(ctx context.Context) (d digest, err error) {
	content, err := f.expand(f.codec)
	if err == nil {
		err = d.extend(ctx, content, f.mostContent())
	}
	return d, err
}

// beginsWith reports whether the file still has the content that was summed. One that cannot be expanded does not.
func (f *openFile) beginsWith(ctx context.Context, want digest) (bool, error) {
	return (&prefixes{file: f}).match(ctx, want)
}

// prefixes compares the start of a file with digests of rising length, in one pass.
type prefixes struct {
	file    *openFile
	content io.Reader
	found   digest
	err     error
}

func (p *prefixes) match(ctx context.Context, want digest) (bool, error) {
	if want.Length == 0 || want.Length > p.file.mostContent() {
		return want.Length == 0, nil
	}
	if p.content == nil && p.err == nil {
		p.content, p.err = p.file.expand(p.file.codec)
	}
	if p.err == nil {
		p.err = p.found.extend(ctx, p.content, want.Length)
	}
	if p.err != nil && (ctx.Err() != nil || p.file.isOutage()) {
		return false, p.file.explain(p.err)
	}
	return p.found == want, nil
}

// stillBeginsWith is [openFile.beginsWith] for a file that did when it was opened.
func (f *openFile) stillBeginsWith(ctx context.Context, want digest) (bool, error) {
	if now, err := f.stat(); err != nil || now == f.version {
		return err == nil, err
	}
	return f.beginsWith(ctx, want)
}

var errNotAppendable = errors.New("it has grown since it was read, and its format cannot be continued")

// extent places the rows of a file that follow an earlier end.
func (t *sourceTable) extent(ctx context.Context, f *openFile, from format.Part) (format.Extent, error) {
	content, err := f.first()
	if err != nil {
		return format.Extent{}, err
	}
	content.Reader = untilDone{ctx, content.Reader}
	return t.appendable.Extent(content, from)
}

// endOf places the end of a file as it was when its content had that length.
func (t *sourceTable) endOf(ctx context.Context, f *openFile, length int64) (format.Extent, error) {
	if t.appendable == nil {
		return format.Extent{}, errNotAppendable
	}
	defer func(limit int64) { f.limit = limit }(f.limit)
	f.limit = length
	return t.extent(ctx, f, format.Part{})
}
