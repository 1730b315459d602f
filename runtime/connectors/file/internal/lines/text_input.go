package lines

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/row"
)

const (
	byteOrderMark = "\ufeff"
	// headBytes is the first guess at how much of a file it takes to learn its layout.
	headBytes = 16 << 10
	// largestBlock is the most text in a batch, unless one row is longer. Its columns take twice as much again, and
	// several batches wait between each reader and writer.
	largestBlock = 64 << 10
)

// errShort asks for more of the start of a file.
var errShort = errors.New("the head of the file is too short")

// syntax is how the rows of one file are written, as learnt from its head.
type syntax struct {
	// start and line place the first row.
	start int
	line  int64
	// boundary returns the length of the whole rows at the start of text. It is nil if the file cannot be divided.
	boundary func(text []byte) int
	// terminator ends each line.
	terminator string
	newParser  func(table *row.Table) (parser, error)
}

// parser decodes the rows at the start of a block into an empty batch.
type parser func(batch *row.Batch, block delimited.Block) delimited.Outcome

// textInput is what the formats share: it decodes a file's bytes and moves a window over the text.
// The offsets of a part count bytes of that text.
type textInput struct {
	config  format.InputConfig
	charset format.Charset
	// suspectUTF16 is set when nothing in the job accounts for zero bytes.
	suspectUTF16 bool
	replace      bool
	maxRow       int
	skip         int
	terminator   string
	// learn reads the head of a file. It fails with errShort to see more of it, unless last is set.
	learn func(file *format.File, head []byte, last bool) (syntax, error)
}

func newTextInput(config format.InputConfig) textInput {
	options := config.Options
	in := textInput{
		config: config, charset: format.CharsetOf(options), replace: format.EncodingErrors.Get(options) == "replace",
		maxRow: format.MaxRowBytes.Get(options), skip: format.SkipRows.Get(options),
		terminator: delimiter(options, rowDelimiter, "\n"),
	}
	in.suspectUTF16 = !format.Encoding.IsSet(options) && !strings.ContainsRune(in.terminator, 0)
	if in.terminator == "\r\n" {
		in.terminator = "\n"
	}
	return in
}

func (in *textInput) blockLimit() int { return min(in.config.BatchBytes, in.maxRow, largestBlock) }

// text is a file's content as UTF-8.
type text struct {
	io.Reader
	// stored is set when the text is the very bytes of a stored file.
	stored *io.SectionReader
	// head has been read from Reader, and ended says that nothing follows it.
	head  []byte
	ended bool
	syntax
}

// decode leaves a stored file in UTF-8 as it is, so that it can be entered at any offset and shared among readers.
func (in *textInput) decode(file *format.File) (*text, error) {
	if file.Stored != nil && in.charset.IsUTF8() && !in.replace {
		var first [1]byte
		if _, err := file.Stored.ReadAt(first[:], 0); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		// Only the byte-order marks of UTF-16 begin so, and they are the decoder's business.
		if first[0] < 0xfe {
			return &text{Reader: file, stored: file.Stored}, nil
		}
	}
	return &text{Reader: in.charset.Decode(file, in.replace)}, nil
}

// begin reads as much of a file as it takes to learn its syntax.
func (in *textInput) begin(file *format.File) (*text, error) {
	t, err := in.decode(file)
	if err != nil {
		return nil, err
	}
	size := headBytes
	if t.stored != nil {
		size = int(min(headBytes, t.stored.Size()+1))
	}
	for ; ; size *= 4 {
		if t.head, t.ended, err = fill(t, t.head, size); err != nil {
			return nil, err
		}
		head := bytes.TrimPrefix(t.head, []byte(byteOrderMark))
		if name := unmarkedUTF16(head); name != "" && in.suspectUTF16 {
			return nil, fmt.Errorf("its zero bytes suggest UTF-16 without a byte-order mark; "+
				"set encoding = %q, or to UTF-8 if they are part of the text", name)
		}
		t.syntax, err = in.learn(file, head, t.ended)
		if !errors.Is(err, errShort) {
			t.start += len(t.head) - len(head)
			return t, err
		}
		if size > in.maxRow {
			return nil, in.tooLong(file.Name, 1, head)
		}
	}
}

// unmarkedUTF16 names the byte order in which a text begins with two Latin letters, or has its first line feed.
// Such a text passes for UTF-8, so without this it would be blamed for something else, or be read as it is.
func unmarkedUTF16(head []byte) string {
	feed := bytes.IndexByte(head, '\n')
	switch {
	case len(head) < 4:
		return ""
	case head[1]|head[3] == 0 && head[0] != 0, feed%2 == 0 && bytes.HasPrefix(head[feed:], []byte("\n\x00")):
		return "UTF-16LE"
	case head[0]|head[2] == 0 && head[1] != 0, feed%2 == 1 && head[feed-1] == 0:
		return "UTF-16BE"
	default:
		return ""
	}
}

// fill reads until the buffer holds size bytes or the text has ended.
func fill(r io.Reader, buffer []byte, size int) (filled []byte, ended bool, err error) {
	buffer = slices.Grow(buffer, max(size-len(buffer), 0))
	for len(buffer) < size && err == nil {
		var n int
		n, err = r.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
	}
	if errors.Is(err, io.EOF) {
		return buffer, true, nil
	}
	return buffer, false, err
}

func (in *textInput) tooLong(name string, line int64, text []byte) error {
	return &connector.BadRow{Origin: name, Line: line, Content: string(text[:min(len(text), 200)]), Err: fmt.Errorf(
		"the row is longer than %d bytes; look for a quote that is never closed, or raise max_row_bytes", in.maxRow)}
}

// place makes a part that begins at the top of the file begin at its first row.
func (s syntax) place(part format.Part) format.Part {
	if part.Start == 0 {
		part.Start, part.Line = int64(s.start), s.line
	}
	return part
}

// seek leaves the text at the start of a placed part.
func (t *text) seek(part format.Part) error {
	if t.stored != nil && (part.End > 0 || !t.ended) {
		t.Reader = io.NewSectionReader(t.stored, part.Start, cmp.Or(part.End, t.stored.Size())-part.Start)
		t.head, t.ended = nil, false
		return nil
	}
	beyond := part.Start - int64(len(t.head))
	t.head = t.head[min(part.Start, int64(len(t.head))):]
	_, err := io.CopyN(io.Discard, t, max(beyond, 0))
	return err
}

// Open implements [format.Input].
func (in *textInput) Open(file *format.File, part format.Part, table *row.Table) (format.Decoder, error) {
	t, err := in.begin(file)
	if err != nil {
		return nil, err
	}
	w := &window{input: in, text: t, rest: t.place(part), blockBytes: in.blockLimit()}
	if err := t.seek(w.rest); err != nil {
		return nil, err
	}
	w.parse, err = t.newParser(table)
	return w, err
}

// Cut implements [format.Divider]. No place in a file shows by itself whether it is within quotes, or on which line,
// so Cut passes over all the text before it. That takes a small share of the time of decoding it.
func (in *textInput) Cut(file *format.File, part format.Part, size int64) (format.Part, int64, error) {
	t, err := in.begin(file)
	if err != nil || t.stored == nil || t.boundary == nil {
		return part, 0, err
	}
	rest := t.place(part)
	text := io.NewSectionReader(t.stored, rest.Start, t.stored.Size()-rest.Start)
	buffer := buffers.Get().(*[]byte)
	block, want := (*buffer)[:0], int(min(size, largestBlock))
	defer func() {
		*buffer = block
		buffers.Put(buffer)
	}()
	for taken := int64(0); taken < size; {
		var ended bool
		if block, ended, err = fill(text, block, want); ended || err != nil || want > 2*in.maxRow {
			return part, 0, err
		}
		whole := t.boundary(block)
		if whole == 0 {
			want *= 2
		}
		rest.Line += int64(bytes.Count(block[:whole], []byte(t.terminator)))
		rest.Start, taken = rest.Start+int64(whole), taken+int64(whole)
		block = block[:copy(block, block[whole:])]
	}
	return rest, rest.Start - part.Start, nil
}

// lineEnd returns what ends the lines of a file that begins with head.
func (in *textInput) lineEnd(head []byte, quote byte, last bool) (string, error) {
	end, known := delimited.Dialect{Terminator: in.terminator, Quote: quote}.LineEnd(head, last)
	if !known {
		return "", errShort
	}
	return end, nil
}

// skipTo moves the start of the rows past a number of lines from the top of the file. A record that begins on one of
// them is passed over whole.
func (s *syntax) skipTo(lines int, d delimited.Dialect, head []byte, last bool) error {
	for s.line <= int64(lines) && (s.start < len(head) || !last) {
		record, whole := d.FirstRecord(head[s.start:], last)
		if record.Malformed {
			record, whole = delimited.Dialect{Terminator: d.Terminator}.FirstRecord(head[s.start:], last)
		}
		if !whole {
			return errShort
		}
		s.start, s.line = s.start+record.Size, s.line+int64(record.Lines)
	}
	return nil
}
