package parquet

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/internal/format/parquetfile"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// packedTimestamp is the type of an INT96 as it is read. The precision only tells it from other bytes.
var packedTimestamp = row.Type{ID: row.Bytes, Precision: int96Bytes}

// mapLeaves replaces the parts of a type that are not nested, in order.
func mapLeaves(t row.Type, replace func(row.Type) row.Type) row.Type {
	if len(t.Children) == 0 {
		return replace(t)
	}
	children := make([]row.Field, len(t.Children))
	for i, child := range t.Children {
		children[i] = row.Field{Name: child.Name, Type: mapLeaves(child.Type, replace)}
	}
	t.Children = children
	return t
}

// natural returns the type that a column has unless a schema says otherwise.
func natural(stored row.Type) row.Type {
	if stored.Equal(packedTimestamp) {
		return row.Type{ID: row.Timestamp}
	}
	t := stored
	t.Children = nil
	for _, child := range stored.Children {
		t.Children = append(t.Children, row.Field{Name: child.Name, Type: natural(child.Type)})
	}
	if hasOptionalKeys(t) {
		entry := t.Children[0].Type.Children
		return row.MapOf(entry[0].Type, entry[1].Type)
	}
	return t
}

// hasOptionalKeys reports whether a type is that of a map which had to be read as a list of entries.
func hasOptionalKeys(t row.Type) bool {
	if t.ID != row.Array {
		return false
	}
	entry := t.Children[0].Type.Children
	return len(entry) == 2 && entry[0].Name == parquetfile.OptionalKey
}

// converter appends a copy of value i in another type. After an error the vector has to be truncated.
type converter func(to, from *row.Vector, i int) error

// conversion makes converters.
type conversion struct {
	// widened is set when the wanted types cover many files, so that one file may lack a field.
	widened bool
	// allowMissing is set when a file may lack a declared field.
	allowMissing bool
}

func (c conversion) converter(from, to row.Type) (converter, error) {
	convert, err := c.valueConverter(from, to)
	return func(to, from *row.Vector, i int) error {
		if from.IsNull(i) {
			to.AppendNull()
			return nil
		}
		return convert(to, from, i)
	}, err
}

func (c conversion) valueConverter(from, to row.Type) (converter, error) {
	children := row.NewVector(to).Children
	switch {
	case from.ID == row.Null:
		return appendNull, nil
	case from.Equal(packedTimestamp) && to.ID != row.Bytes:
		at := row.NewVector(row.Type{ID: row.Timestamp})
		convert, err := c.valueConverter(at.Type, to)
		return func(to, from *row.Vector, i int) error {
			at.Instants = append(at.Instants[:0], instantOf(from.Bytes[i]))
			return convert(to, &at, 0)
		}, err
	case hasOptionalKeys(from) && to.ID != row.Array:
		return c.entriesConverter(from, to)
	case from.ID == row.Row && to.ID == row.Row:
		return c.rowConverter(from, to)
	case from.ID.Layout() == row.InEnds && to.ID.Layout() == row.InEnds && len(from.Children) == len(children):
		return c.listConverter(from, children)
	case from.ID == row.Bytes && to.ID >= row.BinaryVector && to.ID.Layout() == row.InBytes:
		return copyPacked, nil
	case from.ID.Layout() == row.InInstants && to.ID.Layout() == row.InInstants,
		from.ID == row.Float && to.ID == row.Double,
		from.ID == to.ID && (from.ID.Layout() == row.InInts || from.ID.Layout() == row.InFloats),
		from.ID.IsInteger() && to.ID.IsInteger() && from.ID < to.ID:
		return func(to, from *row.Vector, i int) error {
			to.AppendFrom(from, i)
			return nil
		}, nil
	case to.ID == row.String && !from.Equal(natural(from)):
		// The text of a nested value shows its parts in their natural types.
		between := row.NewVector(natural(from))
		first, errFirst := c.valueConverter(from, between.Type)
		second, errSecond := newTextConverter(between.Type, to)
		return func(to, from *row.Vector, i int) error {
			between.Truncate(0)
			if err := first(&between, from, i); err != nil {
				return err
			}
			return second(to, &between, 0)
		}, errors.Join(errFirst, errSecond)
	case from.ID == row.String || to.ID == row.String ||
		!fields.IsNested(from) && !fields.IsNested(to):
		return newTextConverter(from, to)
	default:
		return nil, fmt.Errorf("the file has %s, which cannot be read as %s", natural(from), to)
	}
}

func appendNull(to, _ *row.Vector, _ int) error {
	to.AppendNull()
	return nil
}

// entriesConverter reads a list of entries as the map that it stands for.
func (c conversion) entriesConverter(from, to row.Type) (converter, error) {
	entry := from.Children[0].Type.Children
	view := row.Vector{Type: row.MapOf(entry[0].Type, entry[1].Type)}
	convert, err := c.valueConverter(view.Type, to)
	return func(to, from *row.Vector, i int) error {
		view.Ends, view.Children = from.Ends, from.Children[0].Children
		for at, end := view.Range(i); at < end; at++ {
			if view.Children[0].IsNull(at) {
				return errors.New("a map cannot have a null key")
			}
		}
		return convert(to, &view, i)
	}, err
}

func copyPacked(to, from *row.Vector, i int) error {
	if id := to.Type.ID; id != row.BinaryVector && len(from.Bytes[i])%scalar.ElementSize(id) != 0 {
		return fmt.Errorf("%d bytes are not a whole %s", len(from.Bytes[i]), to.Type)
	}
	to.AppendBytes(from.Bytes[i])
	return nil
}

// newTextConverter goes by way of text, so a value converts exactly or not at all.
func newTextConverter(from, to row.Type) (converter, error) {
	spell, errFrom := fields.NewFormatter(from, scalar.Settings{})
	parse, errTo := fields.Spelling{Delimiter: "\x01"}.NewParser(to)
	var text []byte
	return func(to, from *row.Vector, i int) error {
		text = spell(text[:0], from, i)
		if from.Type.ID == row.Bytes && to.Type.ID == row.String && !utf8.Valid(text) {
			return errors.New("the bytes are not valid UTF-8")
		}
		return parse(to, text)
	}, errors.Join(errFrom, errTo)
}

func (c conversion) rowConverter(from, to row.Type) (converter, error) {
	stored := widen.FieldNames(from.Children)
	names, places := naming.IndexOf(stored), naming.Pair(widen.FieldNames(to.Children), stored)
	converters := make([]converter, len(to.Children))
	for f, field := range to.Children {
		var err error
		switch has := names.Has(field.Name); {
		case c.widened, c.allowMissing && !has:
		case has:
			places[f], err = names.Find(field.Name)
		default:
			_, err = names.Find(field.Name)
			err = format.AdviseOnMissing(err)
		}
		if places[f] >= 0 {
			converters[f], err = c.converter(from.Children[places[f]].Type, field.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return func(to, from *row.Vector, i int) error {
		for f, convert := range converters {
			if convert == nil {
				to.Children[f].AppendNull()
			} else if err := convert(&to.Children[f], &from.Children[places[f]], i); err != nil {
				return fmt.Errorf("field %s: %w", to.Type.Children[f].Name, err)
			}
		}
		return nil
	}, nil
}

func (c conversion) listConverter(from row.Type, children []row.Vector) (_ converter, err error) {
	converters := make([]converter, len(children))
	for i := range children {
		if converters[i], err = c.converter(from.Children[i].Type, children[i].Type); err != nil {
			return nil, err
		}
	}
	return func(to, from *row.Vector, i int) error {
		for part, convert := range converters {
			for at, end := from.Range(i); at < end; at++ {
				if err := convert(&to.Children[part], &from.Children[part], at); err != nil {
					return err
				}
			}
		}
		to.EndList()
		return nil
	}, nil
}
