package parquetfile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// verifier checks the pages of a file as the library reads them, which it does in order within each column chunk.
// The read that completes a damaged page fails, so none of its values are decoded, and no byte is fetched twice.
type verifier struct {
	content *io.SectionReader
	// chunks are in the order of their offsets. Each is read by one goroutine at a time.
	chunks []chunk
}

type chunk struct {
	start, end int64
	// at is the first byte not yet seen. It lies before a page's header, or within the body that ends at bodyEnd.
	at, bodyEnd int64
	page        pageHeader
	sum         uint32
	err         error
}

func newVerifier(content *io.SectionReader, meta *metadata.FileMetaData) *verifier {
	v := &verifier{content: content}
	for _, group := range meta.RowGroups {
		for _, column := range group.Columns {
			m := column.MetaData
			if m == nil || column.CryptoMetadata != nil || m.NumValues == 0 {
				continue
			}
			start := m.DataPageOffset
			if dictionary := m.GetDictionaryPageOffset(); dictionary > 0 {
				start = min(start, dictionary)
			}
			v.chunks = append(v.chunks, chunk{start: start, end: start + m.TotalCompressedSize, at: start})
		}
	}
	slices.SortFunc(v.chunks, func(a, b chunk) int { return cmp.Compare(a.start, b.start) })
	return v
}

func (v *verifier) ReadAt(p []byte, offset int64) (int, error) {
	n, err := v.content.ReadAt(p, offset)
	if i := sort.Search(len(v.chunks), func(i int) bool { return v.chunks[i].start > offset }); i > 0 {
		c := &v.chunks[i-1]
		if v.follow(c, p[:n], offset); c.err != nil {
			return 0, c.err
		}
	}
	return n, err
}

// follow moves a chunk's check over the bytes that were read at an offset.
func (v *verifier) follow(c *chunk, read []byte, offset int64) {
	for end := offset + int64(len(read)); c.err == nil && offset <= c.at && c.at < min(end, max(c.end, c.bodyEnd)); {
		rest := read[c.at-offset:]
		if c.at >= c.bodyEnd {
			beyond := &faultRecorder{reader: io.NewSectionReader(v.content, end, v.content.Size()-end)}
			var err error
			if c.page, err = readPageHeader(rest, beyond); err != nil {
				// Unless storage failed, these bytes are padding, or the library will refuse them too.
				c.at, c.err = math.MaxInt64, beyond.fault
				return
			}
			c.at += c.page.size
			c.bodyEnd, c.sum = c.at+c.page.bodySize, 0
			if !c.page.hasSum {
				c.at = c.bodyEnd
			}
			continue
		}
		body := rest[:min(int64(len(rest)), c.bodyEnd-c.at)]
		c.sum, c.at = crc32.Update(c.sum, crc32.IEEETable, body), c.at+int64(len(body))
		if c.at == c.bodyEnd && c.sum != c.page.sum {
			c.err = fmt.Errorf("the page that ends at byte %d does not match its checksum, so the file is damaged; "+
				"get another copy", c.bodyEnd)
		}
	}
}

// faultRecorder tells a failure of storage from bytes that make no sense.
type faultRecorder struct {
	reader io.Reader
	fault  error
}

func (r *faultRecorder) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.fault = err
	}
	return n, err
}

type pageHeader struct {
	size, bodySize int64
	sum            uint32
	hasSum         bool
}

// The numbers of two fields in the format's PageHeader, and the most that the library takes for one.
const (
	compressedSizeField, checksumField = 3, 4
	maxHeaderBytes                     = 16 << 20
)

// readPageHeader reads the header that begins in start, and may go on in beyond.
func readPageHeader(start []byte, beyond io.Reader) (h pageHeader, err error) {
	all := &io.LimitedReader{R: io.MultiReader(bytes.NewReader(start), beyond), N: maxHeaderBytes}
	buffered := bufio.NewReader(all)
	ctx, protocol := context.Background(), thrift.NewTCompactProtocolConf(
		&thrift.StreamTransport{Reader: buffered}, &thrift.TConfiguration{MaxMessageSize: maxHeaderBytes})
	if _, err := protocol.ReadStructBegin(ctx); err != nil {
		return h, err
	}
	for {
		_, kind, id, err := protocol.ReadFieldBegin(ctx)
		var value int32
		switch {
		case err != nil:
		case kind == thrift.STOP:
			h.size = maxHeaderBytes - all.N - int64(buffered.Buffered())
			return h, nil
		case kind == thrift.I32 && id == compressedSizeField:
			value, err = protocol.ReadI32(ctx)
			h.bodySize = int64(max(value, 0))
		case kind == thrift.I32 && id == checksumField:
			value, err = protocol.ReadI32(ctx)
			h.sum, h.hasSum = uint32(value), true
		default:
			err = protocol.Skip(ctx, kind)
		}
		if err != nil {
			return h, err
		}
	}
}
