package jsonrow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// Error says why JSON text is not a row. Column is empty if the fault lies outside every column's value.
type Error struct {
	Column string
	Err    error
}

func (e *Error) Error() string {
	if e.Column == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("column %q: %v", e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Decoder reads the rows of a table. It is for one goroutine at a time.
//
// An object maps to columns by name, in any case and with any padding unless the exact name is there too. An array maps
// by position. A missing field is null, one that the table lacks is skipped, and of two with one name the last counts.
type Decoder struct {
	scanner scanner
	root    *target
	// Lenient lets through an object that has fields, but none of the columns.
	Lenient bool
}

// NewDecoder returns a decoder of a table's rows. The separators in the settings apply to numbers within strings.
func NewDecoder(table *row.Table, settings scalar.Settings) (*Decoder, error) {
	root, err := newTarget(table.RowType(), settings)
	if err != nil {
		return nil, err
	}
	return &Decoder{root: root}, nil
}

// Tell has the fields that the table lacks noted in omissions. It is called before the first row.
func (d *Decoder) Tell(omissions *naming.Omissions) { d.root.tell(omissions, "") }

// PassOver names a column of the schema that is not to be read. It is called before the first row.
func (d *Decoder) PassOver(name string) { d.root.fields.declare(name, unread) }

// DecodeRow appends a value to each of the table's columns, which are the batch's first; the caller ends the row.
// If it fails, with an [*Error], the batch is as it was.
func (d *Decoder) DecodeRow(batch *row.Batch, text []byte) error {
	columns := batch.Columns[:len(d.root.children)]
	d.scanner.reset(text)
	err := d.readRow(columns, batch.Len)
	if err == nil {
		if err = d.scanner.end(); err == nil {
			return nil
		}
	}
	for i := range columns {
		columns[i].Truncate(batch.Len)
	}
	if inner, ok := errors.AsType[*partError](err); ok {
		return &Error{Column: inner.name, Err: inner.err}
	}
	return &Error{Err: err}
}

var errArrayOfRows = errors.New("it is an array of objects, where one row should be")

func (d *Decoder) readRow(columns []row.Vector, length int) error {
	s, f := &d.scanner, &d.root.fields
	isArray := s.peek() == '['
	if isArray && len(columns) > 0 && columns[0].Type.ID != row.Row && columns[0].Type.ID != row.Map {
		if first := (scanner{text: s.text, at: s.at + 1}); first.peek() == '{' {
			return errArrayOfRows
		}
	}
	switch err := d.root.readFields(s, columns, length); {
	case err != nil || f.stranger == nil || d.Lenient:
		return err
	case isArray:
		return fmt.Errorf("the array has more values than the %d columns", len(columns))
	case f.passedOver || slices.Contains(f.filled, true):
		return nil
	default:
		return fmt.Errorf("the object has none of the columns, and begins with %s; "+
			"give the schema the names that the data has", scalar.Quote([]byte(f.stranger.name)))
	}
}

// ValueDecoder reads values of one type. It is for one goroutine at a time.
type ValueDecoder struct {
	scanner scanner
	root    *target
}

// NewValueDecoder returns a decoder of values of type t.
func NewValueDecoder(t row.Type, settings scalar.Settings) (*ValueDecoder, error) {
	root, err := newTarget(t, settings)
	if err != nil {
		return nil, err
	}
	return &ValueDecoder{root: root}, nil
}

// Decode appends the value that text holds. If it fails, the vector is as it was.
func (d *ValueDecoder) Decode(to *row.Vector, text []byte) error {
	before := to.Len()
	d.scanner.reset(text)
	err := d.root.read(&d.scanner, to)
	if err == nil {
		err = d.scanner.end()
	}
	if err != nil {
		to.Truncate(before)
	}
	return err
}

// partError places a fault within a row, an array or a map.
type partError struct {
	// noun is field, element or key.
	noun, name string
	err        error
}

func (e *partError) Error() string { return fmt.Sprintf("%s %s: %v", e.noun, e.name, e.err) }
func (e *partError) Unwrap() error { return e.err }
