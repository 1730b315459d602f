// Package format is what the file connector asks of a file format.
//
// The connector finds, unpacks, stages and publishes files, and decides whether a failure is an outage. A format only
// turns the content of one file into rows, and back.
package format

import (
	"io"
	"log/slog"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/row"
)

// Format is one value of file_format_type.
type Format struct {
	Name string
	// Extension ends the names of written files. It has no dot.
	Extension string
	// SourceOptions and SinkOptions declare what NewInput and NewOutput read. Formats may share an option.
	SourceOptions, SinkOptions []option.Spec
	// OwnCodecs is set when the format reads [Codec] itself. Otherwise whole files are compressed by it, and a file
	// whose name ends in .gz or .zst is expanded.
	OwnCodecs bool
	// NewInput and NewOutput record mistakes in the options, after which their result is not used.
	NewInput  func(config InputConfig) Input
	NewOutput func(options *option.Set, table *row.Table) Output
}

// InputConfig describes the files of one table.
type InputConfig struct {
	Options *option.Set
	// Declared holds the columns of the job's schema, if it has one.
	Declared []row.Column
	// BatchRows and BatchBytes bound a batch. One row may take more bytes.
	BatchRows, BatchBytes int
	Log                   *slog.Logger
}

// File is a file being read, after any unpacking.
type File struct {
	// Name is for messages. Path is relative to the source's directory.
	Name, Path string
	// Reader gives the content from its start.
	io.Reader
	// Stored gives the content at any offset. It is nil if the content is being unpacked.
	Stored *io.SectionReader
	// Partitions is told by [Input.Open] which columns the file lacks.
	Partitions Partitions
}

// Part is a run of a file's rows. Start and End are in a unit of the format's choice, and an End of 0 is the end of
// the file, so the zero Part is a whole file. Line is the number of the line or row at Start.
type Part struct {
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end,omitempty"`
	Line  int64 `json:"line,omitempty"`
}

// Input reads the files of one table. It is safe for concurrent use once Columns has returned.
type Input interface {
	// Columns is called first. If the options do not settle the columns, it calls survey, at most once. It returns no
	// columns if it needed files and there are none.
	Columns(survey Survey) ([]row.Column, error)
	// Open reads a part of a file into batches of table, whose columns are some of those above, in any order.
	Open(file *File, part Part, table *row.Table) (Decoder, error)
}

// Survey finds the columns that cover all of a table's files. It calls columnsOf for several files at once. That
// returns no columns for a file that tells none.
type Survey func(columnsOf func(*File) ([]row.Column, error)) (*widen.Union, error)

// Primer is an [Input] that holds files to one another even if the columns are declared.
type Primer interface {
	// Prime looks into the table's first file, so that a resumed run holds the others to the same one.
	Prime(file *File) error
}

// Divider is an [Input] whose stored files can be shared among readers.
type Divider interface {
	// Cut finds a place about size bytes into a part that reaches to the end of the file. It returns the part from
	// there on and the bytes before it, which are 0 if the part is best left whole.
	Cut(file *File, part Part, size int64) (rest Part, before int64, err error)
}

// Decoder reads one part of a file.
type Decoder interface {
	// Decode fills an empty batch, whose Origin is set, and lists the rows that it had to leave out. It may do neither.
	Decode(batch *row.Batch) ([]*connector.BadRow, error)
	// Rest returns what has not been decoded yet, or false if nothing is left.
	Rest() (Part, bool)
	Close() error
}

// Output writes the files of one table. It is safe for concurrent use.
type Output interface {
	// Create begins a file. Writes to w are not buffered.
	Create(w io.Writer) (Encoder, error)
}

// Encoder writes one file. It may be dropped without a call of Finish.
type Encoder interface {
	// Encode adds the rows from index from to before index to. It does not keep the batch. At a row that the
	// format cannot hold it stops with a [*Misfit], having added those before it, and can go on afterwards.
	Encode(batch *row.Batch, from, to int) error
	// Finish writes whatever is left. It does not close the writer.
	Finish() error
}

// Misfit is a row that a format cannot hold. Column is empty if no single one is at fault.
type Misfit struct {
	Index  int
	Column string
	Err    error
}

func (e *Misfit) Error() string { return e.Err.Error() }

// Indivisible is a [Decoder] whose rows belong in one checkpoint.
type Indivisible interface {
	Indivisible()
}

// Assembler is an [Output] whose rows are the numbered parts of files that they name themselves.
type Assembler interface {
	// Place returns the path of row i's file within the target, and the row's number in that file, from 0.
	Place(batch *row.Batch, i int) (name []byte, part int64, err error)
}
