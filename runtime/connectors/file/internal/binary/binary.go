// Package binary carries files of any kind as rows of bytes, and puts them together again.
package binary

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/row"
)

// Format is file_format_type = binary.
var Format = format.Format{
	Name: "binary", Extension: "bin", OwnCodecs: true,
	SourceOptions: []option.Spec{chunkSize, wholeFiles}, NewInput: newInput, NewOutput: newOutput,
}

const (
	maxPartBytes = 1 << 30
	noCodec      = "binary files are carried as they are"
)

var (
	chunkSize = option.Int("binary_chunk_size", "The bytes of a file in each row.").
			Default(1024).Check(option.Between(1, maxPartBytes))
	wholeFiles = option.Bool("binary_complete_file_mode", "Put each file, of up to 1 GiB, in one row.")
)

// The columns.
const (
	dataColumn = "data"
	pathColumn = "relativePath"
	partColumn = "partIndex"
)

var columns = []row.Column{
	{Name: dataColumn, Type: row.Type{ID: row.Bytes}},
	{Name: pathColumn, Type: row.Type{ID: row.String}},
	{Name: partColumn, Type: row.Type{ID: row.BigInt}},
}

type input struct {
	config    format.InputConfig
	chunkSize int
	whole     bool
}

func newInput(config format.InputConfig) format.Input {
	format.RefuseCodec(config.Options, noCodec)
	in := &input{config: config, chunkSize: chunkSize.Get(config.Options), whole: wholeFiles.Get(config.Options)}
	if in.whole {
		in.chunkSize = maxPartBytes
	}
	return in
}

// Columns implements [format.Input].
func (in *input) Columns(format.Survey) ([]row.Column, error) {
	if in.config.Declared != nil {
		in.config.Log.Warn("the columns of the schema are not used: binary files give data, relativePath and partIndex")
	}
	return slices.Clone(columns), nil
}

// Open implements [format.Input]. A file is only ever read from its start.
func (in *input) Open(file *format.File, _ format.Part, _ *row.Table) (format.Decoder, error) {
	if !utf8.ValidString(file.Path) {
		return nil, errors.New("its name is not UTF-8, so relativePath cannot hold it")
	}
	if in.whole && file.Stored != nil && file.Stored.Size() > maxPartBytes {
		return nil, errTooLarge
	}
	return &decoder{input: in, content: bufio.NewReader(file), path: []byte(file.Path)}, nil
}

var errTooLarge = errors.New("it is over 1 GiB, which is too much for one row; unset binary_complete_file_mode")

type decoder struct {
	*input
	content *bufio.Reader
	path    []byte
	parts   int64
	done    bool
}

// Decode implements [format.Decoder].
func (d *decoder) Decode(batch *row.Batch) ([]*connector.BadRow, error) {
	rows := max(1, min(d.config.BatchRows, d.config.BatchBytes/d.chunkSize))
	block := bytes.NewBuffer(batch.Block[:0])
	_, err := block.ReadFrom(io.LimitReader(d.content, int64(rows*d.chunkSize)))
	if batch.Block = block.Bytes(); err == nil {
		_, err = d.content.Peek(1)
	}
	switch d.done = errors.Is(err, io.EOF); {
	case err != nil && !d.done:
		return nil, err
	case d.whole && !d.done:
		return nil, errTooLarge
	}
	for rest := batch.Block; len(rest) > 0 || d.parts == 0; d.parts++ {
		n := min(len(rest), d.chunkSize)
		for c, column := range batch.Table.Columns {
			switch v := &batch.Columns[c]; column.Name {
			case dataColumn:
				v.Bytes = append(v.Bytes, rest[:n:n])
			case pathColumn:
				v.Bytes = append(v.Bytes, d.path)
			default:
				v.Ints = append(v.Ints, d.parts)
			}
		}
		batch.EndRow(row.Insert)
		rest = rest[n:]
	}
	return nil, nil
}

// Rest implements [format.Decoder].
func (d *decoder) Rest() (format.Part, bool) { return format.Part{}, !d.done }

// Indivisible implements [format.Indivisible].
func (d *decoder) Indivisible() {}

// Close implements [format.Decoder].
func (d *decoder) Close() error { return nil }

// output knows where the columns are.
type output struct{ data, path, part int }

func newOutput(options *option.Set, table *row.Table) format.Output {
	format.RefuseCodec(options, noCodec)
	places := make([]int, len(columns))
	for c, column := range columns {
		places[c] = slices.IndexFunc(table.Columns, func(found row.Column) bool {
			id := found.Type.ID
			return strings.EqualFold(found.Name, column.Name) &&
				(id == column.Type.ID || id.IsInteger() && column.Type.ID.IsInteger())
		})
		if places[c] < 0 {
			options.Errorf("", "binary files need the column %s of type %s", column.Name, column.Type).
				WithFix("read them with file_format_type = binary")
		}
	}
	return &output{data: places[0], path: places[1], part: places[2]}
}

// Place implements [format.Assembler].
func (o *output) Place(batch *row.Batch, i int) (name []byte, part int64, err error) {
	for _, c := range [...]int{o.data, o.path, o.part} {
		if batch.Columns[c].IsNull(i) {
			return nil, 0, fmt.Errorf("%s is null", batch.Table.Columns[c].Name)
		}
	}
	return batch.Columns[o.path].Bytes[i], batch.Columns[o.part].Ints[i], nil
}

// Create implements [format.Output].
func (o *output) Create(w io.Writer) (format.Encoder, error) { return &encoder{o.data, w}, nil }

type encoder struct {
	data int
	w    io.Writer
}

// Encode implements [format.Encoder].
func (e *encoder) Encode(batch *row.Batch, from, to int) error {
	parts := batch.Columns[e.data].Bytes[from:to]
	content := parts[0]
	if len(parts) > 1 {
		content = slices.Concat(parts...)
	}
	_, err := e.w.Write(content)
	return err
}

// Finish implements [format.Encoder].
func (e *encoder) Finish() error { return nil }
