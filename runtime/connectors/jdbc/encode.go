package jdbc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/columnar"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stage"
	"github.com/culvert/culvert/runtime/row"
)

// packedRows is the least number of rows that take less space as columns.
const packedRows = 8

var (
	errTooLarge   = errors.New("the row is larger than 1 GiB")
	errNull       = errors.New("the column cannot hold a null; to have the database fill it, leave it out of the rows")
	errHalfUpdate = errors.New("the other half of this update was rejected")
)

// encoder turns batches into blocks. The writers of a queue share one, and with it its memory.
type encoder struct {
	blocks []byte

	key              []byte
	seen             map[string]struct{}
	deleted, written []int
	room             dialect.Room
}

// encode returns the blocks that apply a batch, which are valid until the next call, and the rows that they leave out.
func (e *encoder) encode(b *binding, batch *row.Batch) ([]byte, connector.RejectedRows, error) {
	blocks, err := e.encodeAll(b, batch)
	if err == nil {
		return blocks, nil, nil
	}
	fit, rejected := e.sort(b, batch)
	rest := row.NewPool(batch.Table).Select(batch, fit)
	defer rest.Release()
	blocks, err = e.encodeAll(b, rest)
	return blocks, rejected, err
}

// sort tells the rows that can be encoded from those that cannot.
func (e *encoder) sort(b *binding, batch *row.Batch) (fit []int, rejected connector.RejectedRows) {
	for i := range batch.Len {
		fields := b.fields
		if removes(batch.Kind(i)) && len(b.keyFields) > 0 {
			fields = b.keyFields
		}
		err := b.checkKind(batch, i)
		if err == nil {
			e.key, err = appendRow(e.key[:0], fields, batch, i)
		}
		bad, isBad := errors.AsType[*connector.BadRow](err)
		if !isBad {
			fit = append(fit, i)
			continue
		}
		rejected = append(rejected, bad)
		// The first half of the update would delete the row that its second half fails to replace.
		last := len(fit) - 1
		if batch.Kind(i) == row.UpdateAfter && last >= 0 && fit[last] == i-1 && batch.Kind(i-1) == row.UpdateBefore {
			fit, rejected = fit[:last], append(rejected, badRow(batch, i-1, "", errHalfUpdate))
		}
	}
	return fit, rejected
}

func hasChanges(batch *row.Batch) bool {
	return slices.ContainsFunc(batch.Kinds, func(kind row.Kind) bool { return kind != row.Insert })
}

func removes(kind row.Kind) bool { return kind == row.Delete || kind == row.UpdateBefore }

func (b *binding) checkKind(batch *row.Batch, i int) error {
	if kind := batch.Kind(i); removes(kind) && len(b.keyFields) == 0 && b.load.Statement == "" {
		return badRow(batch, i, "", fmt.Errorf("a row of kind %s needs a key: set primary_keys, "+
			"or keep it as data with the RowKindExtractor transform", kind))
	}
	return nil
}

func (e *encoder) encodeAll(b *binding, batch *row.Batch) ([]byte, error) {
	e.blocks = e.blocks[:0]
	if !hasChanges(batch) {
		err := e.encodeRun(b, batch, 0, batch.Len, b.insert, b.insert.deletesFirst)
		return e.blocks, err
	}
	// Unless inserted rows replace others they are kept apart from the changes, so that a clash among them is refused.
	for from, to := 0, 0; from < batch.Len; from = to {
		inserts := func(i int) bool { return b.insert != b.update && batch.Kinds[i] == row.Insert }
		for to < batch.Len && inserts(to) == inserts(from) {
			to++
		}
		how := b.update
		if inserts(from) {
			how = b.insert
		}
		if err := e.encodeRun(b, batch, from, to, how, !inserts(from)); err != nil {
			return nil, err
		}
	}
	return e.blocks, nil
}

// encodeRun appends the blocks for the rows from one position up to another. With reduces, a key's last change wins.
func (e *encoder) encodeRun(b *binding, batch *row.Batch, from, to int, how change, reduces bool) error {
	e.deleted, e.written = e.deleted[:0], e.written[:0]
	if reduces && len(b.keyFields) > 0 {
		if err := e.reduce(b, batch, from, to, how); err != nil {
			return err
		}
	} else {
		for i := from; i < to; i++ {
			e.written = append(e.written, i)
		}
		for i := from; i < min(to, len(batch.Kinds)); i++ {
			if err := b.checkKind(batch, i); err != nil {
				return err
			}
		}
	}
	if err := e.appendBlock(dialect.Delete, b.keyFields, batch, e.deleted); err != nil {
		return err
	}
	if e.packBlock(how.operation, b, batch) {
		return nil
	}
	return e.appendBlock(how.operation, b.fields, batch, e.written)
}

// packBlock appends a batch that is written whole as a block of columns, which is smaller and faster. It leaves it to
// the usual way to say what is wrong with a value.
func (e *encoder) packBlock(operation dialect.Operation, b *binding, batch *row.Batch) (ok bool) {
	if b.packers == nil || batch.Len < packedRows || len(e.written) < batch.Len {
		return false
	}
	start := len(e.blocks)
	blocks := stage.BeginColumns(e.blocks, operation, batch.Len, len(b.fields))
	for i, f := range b.fields {
		column := &batch.Columns[f.column]
		blocks, ok = b.packers[i](blocks, column, &e.room)
		most := columnar.MostRowsSize(len(blocks)-start, batch.Len, len(b.fields))
		if !ok || column.Len() != batch.Len || most > stage.MaxBlockSize {
			return false
		}
	}
	e.blocks = stage.EndBlock(blocks, start)
	return true
}

// reduce keeps the last change of each key. So the first half of an update deletes its key only if the second half
// has another, and the deletes of a batch can go before its writes.
func (e *encoder) reduce(b *binding, batch *row.Batch, from, to int, how change) (err error) {
	if e.seen == nil {
		e.seen = map[string]struct{}{}
	}
	clear(e.seen)
	for i := to - 1; i >= from; i-- {
		// A key with a null equals no other.
		if !slices.ContainsFunc(b.keyFields, func(f field) bool { return batch.Columns[f.column].IsNull(i) }) {
			if e.key, err = appendRow(e.key[:0], b.keyFields, batch, i); err != nil {
				return err
			}
			if _, superseded := e.seen[string(e.key)]; superseded {
				continue
			}
			e.seen[string(e.key)] = struct{}{}
		}
		removed := removes(batch.Kind(i))
		if removed || how.deletesFirst {
			e.deleted = append(e.deleted, i)
		}
		if !removed {
			e.written = append(e.written, i)
		}
	}
	slices.Reverse(e.deleted)
	slices.Reverse(e.written)
	return nil
}

func (e *encoder) appendBlock(operation dialect.Operation, fields []field, batch *row.Batch, rows []int) (err error) {
	start := len(e.blocks)
	blocks := stage.BeginBlock(e.blocks, operation)
	for _, i := range rows {
		if blocks, err = appendRow(blocks, fields, batch, i); err != nil {
			return err
		}
		if len(blocks)-start > stage.MaxBlockSize {
			return badRow(batch, i, "", errTooLarge)
		}
	}
	e.blocks = stage.EndBlock(blocks, start)
	return nil
}

func appendRow(dst []byte, fields []field, batch *row.Batch, i int) (_ []byte, err error) {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(fields)))
	for _, f := range fields {
		if f.refusesNull && batch.Columns[f.column].IsNull(i) {
			return dst, badRow(batch, i, batch.Table.Columns[f.column].Name, errNull)
		}
		if dst, err = dialect.AppendField(dst, f.encode, &batch.Columns[f.column], i); err != nil {
			return dst, badRow(batch, i, batch.Table.Columns[f.column].Name, err)
		}
	}
	return dst, nil
}
