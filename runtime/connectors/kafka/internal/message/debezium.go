package message

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// The members of a Debezium event, in the order that they are declared. The last two enclose an event with its schema.
const (
	beforeMember = iota
	afterMember
	opMember
	sourceMember
	payloadMember
	schemaMember
)

// debeziumDecoder reads change events, with or without Kafka Connect's schema around them.
type debeziumDecoder struct {
	settings Settings
	event    envelope
	rows     *jsonrow.Decoder
	// logical has an entry for each column whose values Debezium encodes in a way of its own. Rows are first read into
	// raw, where those columns are text.
	logical []*logicalColumn
	pool    *row.Pool
	raw     *row.Batch
	// schema is the one that the logical columns follow.
	schema []byte
}

func newDebeziumDecoder(table *row.Table, settings Settings) (Decoder, error) {
	d := &debeziumDecoder{settings: settings, logical: make([]*logicalColumn, len(table.Columns))}
	raw := &row.Table{Columns: slices.Clone(table.Columns)}
	for i, column := range table.Columns {
		var err error
		if d.logical[i], err = newLogicalColumn(column); err != nil {
			return nil, err
		} else if d.logical[i] != nil {
			raw.Columns[i].Type = row.Type{ID: row.String}
		}
	}
	source := row.Field{Name: "source", Type: row.RowOf(texts("db", "schema", "table")...)}
	event := append(texts("before", "after", "op"), source)
	payload := row.Field{Name: "payload", Type: row.RowOf(event...)}
	var errs [2]error
	d.event, errs[0] = newEnvelope(slices.Concat(event, []row.Field{payload}, texts("schema"))...)
	d.rows, errs[1] = settings.newRowDecoder(raw, scalar.Settings{})
	d.pool = row.NewPool(raw)
	decode := oneByOne(d.decode)
	return func(batch *row.Batch, messages []*kgo.Record) []*connector.BadRow {
		d.raw = d.pool.Get()
		defer d.raw.Release()
		batch.Keep(d.raw)
		return decode(batch, messages)
	}, cmp.Or(errs[:]...)
}

func (d *debeziumDecoder) decode(batch *row.Batch, value []byte) error {
	members, err := d.event.read(value)
	if err != nil {
		return err
	}
	schema := members[schemaMember].Bytes[0]
	if payload := &members[payloadMember]; !payload.IsNull(0) {
		members = payload.Children
	}
	source := members[sourceMember].Children
	if !d.settings.wants(source[0].Bytes[0], source[1].Bytes[0], source[2].Bytes[0]) {
		return nil
	}
	if err := d.follow(schema); err != nil {
		return err
	}
	before, after := members[beforeMember].Bytes[0], members[afterMember].Bytes[0]
	switch op := members[opMember].Bytes[0]; string(op) {
	case "c", "r":
		return d.appendImage(batch, "after", after, row.Insert)
	case "u":
		// PostgreSQL sends no old row by default. A changed key then comes as a delete and a create.
		if before != nil {
			if err := d.appendImage(batch, "before", before, row.UpdateBefore); err != nil {
				return err
			}
		}
		return d.appendImage(batch, "after", after, row.UpdateAfter)
	case "d":
		return d.appendImage(batch, "before", before, row.Delete)
	case "t":
		return errTruncate
	case "m":
		return nil
	default:
		return fmt.Errorf("not a Debezium event: its op is %s", scalar.Quote(op))
	}
}

func (d *debeziumDecoder) appendImage(batch *row.Batch, name string, image []byte, kind row.Kind) error {
	if image == nil {
		return fmt.Errorf("the event lacks the row in %q", name)
	}
	at := d.raw.Len
	if err := appendRow(d.rows, d.raw, image, row.Insert); err != nil {
		return err
	}
	for c, logical := range d.logical {
		from, to := &d.raw.Columns[c], &batch.Columns[c]
		var err error
		switch {
		case from.IsNull(at):
			to.AppendNull()
		case (kind == row.UpdateAfter || kind == row.Insert) && isUnavailable(from, at):
			// An update that changes the key is sent as a delete and an insert.
			err = errUnavailable
		case logical != nil:
			err = logical.appendValue(to, from.Bytes[at], image)
		default:
			to.AppendFrom(from, at)
		}
		if err != nil {
			return &jsonrow.Error{Column: batch.Table.Columns[c].Name, Err: err}
		}
	}
	batch.EndRow(kind)
	return nil
}

// connectSchema is Kafka Connect's description of a value.
type connectSchema struct {
	Field      string
	Name       string
	Fields     []connectSchema
	Parameters struct{ Scale json.Number }
}

// follow tells the logical columns how the current event spells them. Most events repeat the schema of the last.
func (d *debeziumDecoder) follow(schema []byte) error {
	if bytes.Equal(schema, d.schema) {
		return nil
	}
	var event connectSchema
	if schema != nil {
		if err := json.Unmarshal(schema, &event); err != nil {
			return fmt.Errorf("the event's schema: %w", err)
		}
	}
	image := event.field("after")
	for _, logical := range d.logical {
		if logical != nil {
			logical.declared = image.field(logical.column.Name)
		}
	}
	d.schema = bytes.Clone(schema)
	return nil
}

func (s connectSchema) field(name string) connectSchema {
	if i := slices.IndexFunc(s.Fields, func(field connectSchema) bool { return field.Field == name }); i >= 0 {
		return s.Fields[i]
	}
	return connectSchema{}
}
