// Package message converts between the values of Kafka messages and rows.
package message

import (
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// Format names a way to spell rows.
type Format string

// The formats.
const (
	JSON     Format = "json"
	Text     Format = "text"
	Debezium Format = "debezium_json"
	Canal    Format = "canal_json"
	// Whole reads a message as the text of a single column.
	Whole Format = ""
)

// IsChangelog reports whether the format carries the kind of each row.
func (f Format) IsChangelog() bool { return f == Debezium || f == Canal }

// Settings say how the messages of one table are spelled.
type Settings struct {
	Format Format
	// Separator and Escape concern [Text].
	Separator string
	Escape    byte
	// Database, Schema and Table, where set, pass over the changes of other tables.
	Database, Schema, Table *regexp.Regexp
	// Omissions, if set, hears of the fields of JSON that the table lacks.
	Omissions *naming.Omissions
}

func (s Settings) wants(database, schema, table []byte) bool {
	matches := func(filter *regexp.Regexp, name []byte) bool { return filter == nil || filter.Match(name) }
	return matches(s.Database, database) && matches(s.Schema, schema) && matches(s.Table, table)
}

// Decoder fills an empty batch from messages of one partition, and sets its Lines to their offsets. A message yields
// all its rows or none; one without a value yields none. Values may point into the messages.
// A decoder serves one goroutine at a time.
type Decoder func(batch *row.Batch, messages []*kgo.Record) []*connector.BadRow

// NewDecoder returns the decoder of a table's messages.
func NewDecoder(table *row.Table, settings Settings) (Decoder, error) {
	switch settings.Format {
	case Whole:
		return oneByOne(decodeWhole), nil
	case Text:
		return newTextDecoder(table, settings)
	case Debezium:
		return newDebeziumDecoder(table, settings)
	case Canal:
		return newCanalDecoder(table, settings)
	default:
		rows, err := settings.newRowDecoder(table, scalar.Settings{Borrow: true})
		return oneByOne(func(batch *row.Batch, value []byte) error {
			return appendRow(rows, batch, value, row.Insert)
		}), err
	}
}

func (s Settings) newRowDecoder(table *row.Table, values scalar.Settings) (*jsonrow.Decoder, error) {
	decoder, err := jsonrow.NewDecoder(table, values)
	if err == nil {
		decoder.Tell(s.Omissions)
	}
	return decoder, err
}

var errNotUTF8 = errors.New("the message is not UTF-8 text")

func decodeWhole(batch *row.Batch, value []byte) error {
	if !utf8.Valid(value) {
		return errNotUTF8
	}
	batch.Columns[0].Bytes = append(batch.Columns[0].Bytes, value)
	batch.Len++
	return nil
}

func appendRow(rows *jsonrow.Decoder, batch *row.Batch, text []byte, kind row.Kind) error {
	err := rows.DecodeRow(batch, text)
	if err == nil {
		batch.EndRow(kind)
	}
	return err
}

// oneByOne makes a decoder of a function that appends the rows of one message, and may leave some behind if it fails.
func oneByOne(decode func(batch *row.Batch, value []byte) error) Decoder {
	return func(batch *row.Batch, messages []*kgo.Record) (rejected []*connector.BadRow) {
		for _, m := range messages {
			if m.Value == nil {
				continue
			}
			before := batch.Len
			if err := decode(batch, m.Value); err != nil {
				batch.Truncate(before)
				rejected = append(rejected, reject(m, err))
			}
			for range batch.Len - before {
				batch.Lines = append(batch.Lines, m.Offset)
			}
		}
		return rejected
	}
}

func reject(m *kgo.Record, err error) *connector.BadRow {
	bad := &connector.BadRow{
		Origin:  fmt.Sprintf("topic %s, partition %d, offset %d", m.Topic, m.Partition, m.Offset),
		Content: string(m.Value), Err: err,
	}
	if inColumn, ok := errors.AsType[*jsonrow.Error](err); ok {
		bad.Column, bad.Err = inColumn.Column, inColumn.Err
	}
	return bad
}

// envelope reads the members of a change event. They last until the next one is read.
type envelope struct {
	decoder *jsonrow.Decoder
	batch   *row.Batch
}

func newEnvelope(members ...row.Field) (envelope, error) {
	table := &row.Table{}
	for _, member := range members {
		table.Columns = append(table.Columns, row.Column{Name: member.Name, Type: member.Type})
	}
	decoder, err := jsonrow.NewDecoder(table, scalar.Settings{Borrow: true})
	if err != nil {
		return envelope{}, err
	}
	// The formats have their own words for what is not an event.
	decoder.Lenient = true
	return envelope{decoder, row.NewBatch(table)}, nil
}

func (e envelope) read(value []byte) ([]row.Vector, error) {
	e.batch.Truncate(0)
	if err := e.decoder.DecodeRow(e.batch, value); err != nil {
		// Its text alone, for the members of an event are not columns.
		return nil, fmt.Errorf("not a change event: %s", err.Error())
	}
	return e.batch.Columns, nil
}

// texts declares members that are read as strings. An object or an array then gives its JSON text.
func texts(names ...string) []row.Field {
	fields := make([]row.Field, len(names))
	for i, name := range names {
		fields[i] = row.Field{Name: name, Type: row.Type{ID: row.String}}
	}
	return fields
}
