package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/row"
)

const (
	dataRowKind = 'D'
	// Each field starts with its length.
	lengthSize = 4
	// The number of fields comes before them.
	dataRowHeaderSize = messageHeaderSize + 2
)

// AppendArrived implements [dialect.Hoarder]. It decodes a column at a time, and lets texts point into the batch's
// block.
func (c *cursor) AppendArrived(batch *row.Batch, mostRows, mostBytes int) (rows, size int) {
	messages := c.wire.arrived()
	c.fields = c.fields[:0]
	for len(c.fields) < mostRows && len(messages)-size >= dataRowHeaderSize && messages[size] == dataRowKind {
		end := size + messageSize(messages[size:])
		if end > min(len(messages), mostBytes) || end < size+dataRowHeaderSize {
			break
		}
		c.fields, size = append(c.fields, size+dataRowHeaderSize), end
	}
	batch.Block = append(batch.Block, messages[:size]...)
	block := batch.Block[len(batch.Block)-size:]

	rows = len(c.fields)
	for column, code := range c.codes {
		rows = decodeColumn(&batch.Columns[column], code, block, c.fields[:rows])
	}
	if rows < len(c.fields) {
		size = 0
		for range rows {
			size += messageSize(block[size:])
		}
		batch.Block = batch.Block[:len(batch.Block)-len(block)+size]
	}
	// The offset of each row that was taken now stands at its end.
	start := 0
	for _, end := range c.fields[:rows] {
		c.tally.Add(block[start+dataRowHeaderSize : end])
		start = end
	}
	batch.Truncate(batch.Len + rows)
	c.wire.skip(size)
	return rows, size
}

// decodeColumn appends the field at each of the offsets, and moves the offset on to the next field. It returns how many
// it appended before one that cannot be read.
func decodeColumn(to *row.Vector, code uint32, block []byte, offsets []int) int {
	done := 0
	for {
		done += takeUsual(to, code, block, offsets[done:])
		if done == len(offsets) {
			return done
		}
		data, end := fieldAt(block, offsets[done])
		if decode(to, code, data) != nil {
			return done
		}
		offsets[done], done = end, done+1
	}
}

// fieldAt returns nil for a null.
func fieldAt(block []byte, offset int) (data []byte, end int) {
	start := offset + lengthSize
	length := int(int32At(block[offset:start]))
	if length < 0 {
		return nil, start
	}
	return block[start : start+length : start+length], start + length
}

// takeUsual is decodeColumn for the commonest types, without a call for each value. It stops before a null.
func takeUsual(to *row.Vector, code uint32, block []byte, offsets []int) (done int) {
	switch code {
	case asText, numericAsText:
		texts := slices.Grow(to.Bytes, len(offsets))
		for ; done < len(offsets); done++ {
			data, end := fieldAt(block, offsets[done])
			if data == nil || code == numericAsText && !isFinite(data) {
				break
			}
			texts, offsets[done] = append(texts, data), end
		}
		to.Bytes = texts
	case pgtype.Int8OID, pgtype.Int4OID, pgtype.BoolOID:
		ints := slices.Grow(to.Ints, len(offsets))
		for ; done < len(offsets); done++ {
			data, end := fieldAt(block, offsets[done])
			if data == nil {
				break
			}
			ints, offsets[done] = append(ints, intOf(data)), end
		}
		to.Ints = ints
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		instants := slices.Grow(to.Instants, len(offsets))
		for ; done < len(offsets); done++ {
			data, end := fieldAt(block, offsets[done])
			if data == nil || isInfinite(intOf(data)) {
				break
			}
			instants, offsets[done] = append(instants, instantOf(intOf(data))), end
		}
		to.Instants = instants
	}
	return done
}
