package lines

import (
	"bytes"
	"errors"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/row"
)

// checkTitles refuses a file that has a row above its header, which would be lost as a title.
func (in *delimitedInput) checkTitles(
	name string, h header, head []byte, layout delimited.Layout, settings delimited.Settings,
) error {
	if in.config.Declared == nil || h.at <= int64(in.skip)+1 {
		return nil
	}
	decoder, err := delimited.NewDecoder(in.columns, layout, settings)
	if err != nil {
		return err
	}
	above := header{syntax: syntax{line: 1}, dialect: h.dialect}
	for above.start < h.offset {
		line := above.line
		text := above.nextLine(head)
		batch := row.NewBatch(&row.Table{Columns: in.columns})
		decoder.Decode(batch, delimited.Block{Text: text, Last: true, MaxRows: 1})
		if line <= int64(in.skip) || batch.Len == 0 {
			continue
		}
		record, _ := h.dialect.FirstRecord(text, true)
		if fields.IsData(batch, fields.SpanOf(record.Fields).Filled, len(h.names)) {
			return &connector.BadRow{Origin: name, Line: line, Content: string(text), Err: fields.AboveHeader(h.at)}
		}
	}
	return nil
}

var errSecondHeader = errors.New("the row repeats the header, as where files were joined; read them apart, or set " +
	"dead_letter; if it is data, declare a schema, and skip the header with skip_header_row_number")

// repeated describes the header as it would be met again among the rows, with its names in any order.
func (h header) repeated(head []byte) delimited.Header {
	first, _ := h.dialect.FirstRecord(head[h.offset:h.start], true)
	text := bytes.TrimSuffix(head[h.offset:h.offset+first.Size], []byte(h.dialect.Terminator))
	names := slices.Sorted(slices.Values(first.Fields))
	return delimited.Header{Size: len(bytes.TrimSuffix(text, []byte("\r"))), Vet: func(record []byte) error {
		// Most rows of the header's size are told from it here, without being taken apart.
		for _, name := range names {
			if !bytes.Contains(record, []byte(name)) && bytes.IndexByte([]byte(name), h.dialect.Quote) < 0 {
				return nil
			}
		}
		again, _ := h.dialect.FirstRecord(bytes.TrimPrefix(record, []byte(byteOrderMark)), true)
		if slices.Sort(again.Fields); slices.Equal(again.Fields, names) {
			return errSecondHeader
		}
		return nil
	}}
}
