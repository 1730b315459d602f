package message

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var errTruncate = errors.New("the table was truncated, which rows cannot express")

// canalDecoder reads Canal's flat messages. Each holds the rows that one statement changed.
type canalDecoder struct {
	settings Settings
	event    envelope
	rows     *jsonrow.Decoder
	lists    *jsonrow.ValueDecoder
	// images holds the lists data and old, as JSON text.
	images row.Vector
	merged []byte
}

func newCanalDecoder(table *row.Table, settings Settings) (Decoder, error) {
	list := row.ArrayOf(row.Type{ID: row.String})
	d := &canalDecoder{settings: settings, images: row.NewVector(list)}
	var errs [3]error
	d.event, errs[0] = newEnvelope(texts("data", "old", "type", "isDdl", "database", "table")...)
	d.rows, errs[1] = settings.newRowDecoder(table, scalar.Settings{})
	d.lists, errs[2] = jsonrow.NewValueDecoder(list, scalar.Settings{})
	return oneByOne(d.decode), cmp.Or(errs[:]...)
}

func (d *canalDecoder) decode(batch *row.Batch, value []byte) error {
	members, err := d.event.read(value)
	if err != nil {
		return err
	}
	text := func(i int) []byte { return members[i].Bytes[0] }
	change, isDDL, database, table := text(2), text(3), text(4), text(5)
	if !d.settings.wants(database, nil, table) {
		return nil
	}
	var kind row.Kind
	switch string(change) {
	case "INSERT", "INIT":
		kind = row.Insert
	case "UPDATE":
		kind = row.UpdateAfter
	case "DELETE":
		kind = row.Delete
	case "TRUNCATE":
		return errTruncate
	case "QUERY", "CREATE", "ALTER", "ERASE", "RENAME", "CINDEX", "DINDEX", "GTID", "MHEARTBEAT":
		return nil
	default:
		if string(isDDL) == "true" {
			return nil
		}
		return fmt.Errorf("not a Canal event: its type is %s", scalar.Quote(change))
	}

	d.images.Truncate(0)
	data, err := d.objects("data", text(0))
	if err != nil {
		return err
	}
	var old [][]byte
	if kind == row.UpdateAfter && text(1) != nil {
		if old, err = d.objects("old", text(1)); err != nil {
			return err
		}
		if len(old) != len(data) {
			return fmt.Errorf("data has %d rows and old has %d", len(data), len(old))
		}
	}
	for i, image := range data {
		if old != nil {
			if err := appendRow(d.rows, batch, d.overlay(image, old[i]), row.UpdateBefore); err != nil {
				return err
			}
		}
		if err := appendRow(d.rows, batch, image, kind); err != nil {
			return err
		}
	}
	return nil
}

// objects divides a list of rows. Older versions of SeaTunnel write a single row without the list.
func (d *canalDecoder) objects(name string, list []byte) ([][]byte, error) {
	items := [][]byte{list}
	if bytes.HasPrefix(list, []byte("[")) {
		if err := d.lists.Decode(&d.images, list); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		start, end := d.images.Range(d.images.Len() - 1)
		items = d.images.Children[0].Bytes[start:end]
	}
	for _, item := range items {
		if !bytes.HasPrefix(item, []byte("{")) || !bytes.HasSuffix(item, []byte("}")) {
			return nil, fmt.Errorf("%s is not a list of rows", name)
		}
	}
	return items, nil
}

// overlay returns the row before an update. Old has only the columns that changed, and of two members with one name
// the last counts.
func (d *canalDecoder) overlay(image, old []byte) []byte {
	switch {
	case string(old) == "{}":
		return image
	case string(image) == "{}":
		return old
	}
	d.merged = append(append(append(d.merged[:0], image[:len(image)-1]...), ','), old[1:]...)
	return d.merged
}
