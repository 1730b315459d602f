// Package stage keeps encoded rows in the job's state until their checkpoint is committed.
//
// A file starts with the eight bytes "CLVROWS" and the version, 1. Blocks follow, each of them:
//
//	checksum   4 bytes, CRC-32C of the rest of the block
//	length     4 bytes, of the rows
//	operation  1 byte, plus 128 if the rows are held by column
//	rows       as in [dialect.Blocks], or as in package columnar
//
// Numbers are big-endian. The tables of one queue share a file, so that a checkpoint costs one sync and one descriptor
// however many tables it touches. A file may be an old one written over, so only its segments say which blocks count.
package stage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/columnar"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	fileHeader      = "CLVROWS\x01"
	blockHeaderSize = 9
	byColumn        = 128
	// MaxBlockSize is the greatest size of a block's rows. No supported database takes a larger value.
	MaxBlockSize = 1 << 30
)

// ErrDamaged is matched by the error for staged rows that are not as they were written.
var ErrDamaged = errors.New("the staged rows are damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// BeginBlock appends room for the header of a block.
func BeginBlock(dst []byte, operation dialect.Operation) []byte {
	return append(dst, 0, 0, 0, 0, 0, 0, 0, 0, byte(operation))
}

// BeginColumns is [BeginBlock] for rows that are held by column. The columns are to follow.
func BeginColumns(dst []byte, operation dialect.Operation, rows, columns int) []byte {
	return columnar.AppendHeader(BeginBlock(dst, operation|byColumn), rows, columns)
}

// EndBlock completes the block that was begun at start, or drops it if no rows were appended.
func EndBlock(dst []byte, start int) []byte {
	block := dst[start:]
	if len(block) == blockHeaderSize {
		return dst[:start]
	}
	binary.BigEndian.PutUint32(block[4:], uint32(len(block)-blockHeaderSize))
	binary.BigEndian.PutUint32(block, crc32.Checksum(block[4:], castagnoli))
	return dst
}

// Reader yields blocks in runs of one operation. Its zero value is empty.
type Reader struct {
	from io.Reader
	left int64
	// block was read ahead if pending is set.
	block, rows []byte
	pending     bool
	run         dialect.Operation
	err         error
	expander    columnar.Expander
}

// ResetBytes starts reading the blocks of data.
func (r *Reader) ResetBytes(data []byte) { r.reset(bytes.NewReader(data), int64(len(data))) }

func (r *Reader) reset(from io.Reader, size int64) {
	*r = Reader{from: from, left: size, block: r.block, expander: r.expander}
}

// NextRun returns the operation of the blocks that [Reader.Next] now yields, or false if none is left or on an error.
func (r *Reader) NextRun() (dialect.Operation, bool) {
	if !r.fill() {
		return 0, false
	}
	r.run = r.operation()
	return r.run, true
}

// Next implements [dialect.Blocks] for the current run.
func (r *Reader) Next() ([]byte, error) {
	if r.fill() && r.operation() == r.run {
		r.pending = false
		return r.rows, nil
	}
	if r.err != nil {
		return nil, r.err
	}
	return nil, io.EOF
}

// Err returns the error that ended reading, if any.
func (r *Reader) Err() error { return r.err }

func (r *Reader) operation() dialect.Operation {
	return dialect.Operation(r.block[blockHeaderSize-1] &^ byColumn)
}

func (r *Reader) fill() bool {
	if !r.pending && r.left > 0 && r.err == nil {
		r.err = r.read()
		r.pending = r.err == nil
	}
	return r.pending
}

func (r *Reader) read() error {
	r.block = r.block[:0]
	if err := r.extend(blockHeaderSize); err != nil {
		return err
	}
	if err := r.extend(int64(binary.BigEndian.Uint32(r.block[4:]))); err != nil {
		return err
	}
	if binary.BigEndian.Uint32(r.block) != crc32.Checksum(r.block[4:], castagnoli) {
		return fmt.Errorf("%w: a block fails its checksum", ErrDamaged)
	}
	if r.rows = r.block[blockHeaderSize:]; r.block[blockHeaderSize-1]&byColumn == 0 {
		return nil
	}
	var err error
	if r.rows, err = r.expander.Expand(r.rows, MaxBlockSize); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

func (r *Reader) extend(n int64) error {
	if n > r.left {
		return fmt.Errorf("%w: a block runs past their end", ErrDamaged)
	}
	start := len(r.block)
	r.block = slices.Grow(r.block, int(n)+columnar.Slack)[:start+int(n)]
	r.left -= n
	_, err := io.ReadFull(r.from, r.block[start:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: the file is cut short", ErrDamaged)
	}
	return err
}
