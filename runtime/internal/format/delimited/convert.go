package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// convert fills the columns, one after another. A field that does not fit becomes a null, and its row is reported.
func (d *Decoder) convert(batch *row.Batch, text []byte, valid bool) (rejected []*connector.BadRow) {
	if len(d.rows) == 0 {
		return nil
	}
	width := d.layout.Width
	for c, parse := range d.parsers {
		if d.layout.Fields[c] < 0 {
			for range d.rows {
				batch.Columns[c].AppendNull()
			}
			continue
		}
		vector, fields := &batch.Columns[c], d.scanner.fields[d.layout.Fields[c]:]
		grow(vector, len(d.rows))
		for i := 0; i < len(d.rows); i++ {
			if valid && isText(vector) {
				i += borrowPlain(vector, text, fields[i*width:], width, len(d.settings.Null))
			} else if valid && d.settings.Null == "" {
				i += parsePlain(vector, text, fields[i*width:], width, parse)
			}
			if i == len(d.rows) {
				break
			}
			err := d.convertAny(vector, i, text, fields[i*width], valid, parse)
			if r := &d.rows[i]; err != nil && !r.rejected {
				r.rejected = true
				rejected = append(rejected, &connector.BadRow{Origin: batch.Origin, Line: r.line,
					Column: d.columns[c].Name, Content: string(text[r.start:r.end]), Err: err})
			}
		}
	}
	return rejected
}

// grow makes room for n more values, so that appending them leaves no smaller slices behind as garbage.
func grow(v *row.Vector, n int) {
	switch v.Type.ID.Layout() {
	case row.InInts:
		v.Ints = slices.Grow(v.Ints, n)
	case row.InFloats:
		v.Floats = slices.Grow(v.Floats, n)
	case row.InInstants:
		v.Instants = slices.Grow(v.Instants, n)
	case row.InBytes:
		v.Bytes = slices.Grow(v.Bytes, n)
	case row.InEnds:
		v.Ends = slices.Grow(v.Ends, n)
	case row.InChildren, row.InNulls:
	}
}

func isText(vector *row.Vector) bool {
	return vector.Type.ID == row.String || vector.Type.ID == row.Bytes
}

// borrowPlain takes every width'th field as it stands, up to the first that is escaped or has the length of a null.
func borrowPlain(vector *row.Vector, text []byte, fields []field, width, nullLength int) (count int) {
	values := slices.Grow(vector.Bytes, len(fields)/width+1)
	room := values[len(values):cap(values)]
	for at := 0; at < len(fields); at, count = at+width, count+1 {
		f := &fields[at]
		if f.escaped || int(f.end-f.start) == nullLength {
			break
		}
		room[count] = text[f.start:f.end:f.end]
	}
	vector.Bytes = values[:len(values)+count]
	return count
}

// parsePlain parses every width'th field, up to the first that is escaped, may be blank, or does not fit.
func parsePlain(vector *row.Vector, text []byte, fields []field, width int, parse scalar.Parser) (count int) {
	for at := 0; at < len(fields); at, count = at+width, count+1 {
		f := &fields[at]
		value := text[f.start:f.end:f.end]
		if f.escaped || len(value) == 0 || value[0] == ' ' || parse(vector, value) != nil {
			break
		}
	}
	return count
}

// convertAny makes value i of a vector from any field.
func (d *Decoder) convertAny(vector *row.Vector, i int, text []byte, f field, valid bool, parse scalar.Parser) error {
	if isNested(vector.Type) {
		// A failed try may have left a part of the value.
		vector.Truncate(i)
	}
	value := text[f.start:f.end:f.end]
	if !f.quoted && string(value) == d.settings.Null && (!isText(vector) || !d.settings.NoNullText) {
		vector.AppendNull()
		return nil
	}
	if f.escaped {
		value = d.unescape(vector, value, f.quoted)
	}
	var err error
	switch {
	case !valid && vector.Type.ID != row.Bytes && !utf8.Valid(value):
		err = ErrNotUTF8
	case !isText(vector) && isBlank(value) && (!f.quoted || vector.Type.ID.Layout() != row.InEnds):
		vector.AppendNull()
	default:
		err = parse(vector, value)
	}
	if err == nil {
		return nil
	}
	vector.Truncate(i)
	vector.AppendNull()
	return hintNull(err, value)
}

// hintNull names the option that settles a value that looks like a mark for null.
func hintNull(err error, value []byte) error {
	if !slices.Contains([]string{"null", `\n`, "n/a", "#n/a", "na", "none", "nan", "-"}, string(bytes.ToLower(value))) {
		return err
	}
	return fmt.Errorf("%w; if it stands for null, set null_format", err)
}

func isBlank(value []byte) bool {
	return len(value) == 0 || value[0] == ' ' && len(bytes.TrimLeft(value, " ")) == 0
}

// unescape returns the text that raw stands for, in memory that lives as long as the vector's values.
func (d *Decoder) unescape(vector *row.Vector, raw []byte, quoted bool) []byte {
	if vector.Type.ID.Layout() != row.InBytes {
		return d.scanner.appendUnescaped(nil, raw, quoted)
	}
	space := vector.AppendSpace(len(raw))
	vector.Bytes = vector.Bytes[:len(vector.Bytes)-1]
	return d.scanner.appendUnescaped(space[:0], raw, quoted)
}
