package lines

import (
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

// layoutBytes is how much of a file tells its separator and its header.
const layoutBytes = 256 << 10

// Layouts implements [format.Examiner]. The separator is the one that explains most fields.
func (in *delimitedInput) Layouts(file *format.File) (found []format.Layout, err error) {
	probe := in.textInput
	probe.learn = func(_ *format.File, head []byte, last bool) (syntax, error) {
		place, err := in.top(head, last)
		if err != nil || len(head) < layoutBytes-len(byteOrderMark) && !last {
			return syntax{}, errShort
		}
		most := -1
		for _, separator := range in.separators {
			if line, explained := tableIn(place, separator, head, last); explained > most {
				most = explained
				found = []format.Layout{{Option: fieldDelimiter.Info().Name, Value: separator, SkipRows: int(line - 1)}}
			}
		}
		if found == nil && !last {
			return syntax{}, errShort
		}
		return syntax{}, nil
	}
	_, err = probe.begin(file)
	return found, err
}

// tableIn returns the line of the header, and the separators in the records as wide as it is, or -1 if there is none.
func tableIn(place header, separator string, head []byte, last bool) (line int64, explained int) {
	type record struct {
		line   int64
		fields int
		span   fields.Span
	}
	var records []record
	for place.dialect.Separator = separator; place.start < len(head); {
		r, _, whole := readSpaced(place.dialect, head[place.start:], last)
		if !whole || r.Size == 0 {
			break
		}
		if span := fields.SpanOf(r.Fields); span.Filled > 0 && !r.Malformed {
			records = append(records, record{place.line, len(r.Fields), span})
		}
		place.start, place.line = place.start+r.Size, place.line+int64(r.Lines)
	}
	if len(records) == 0 {
		return 0, -1
	}
	width := fields.Commonest(records, func(r record) int { return r.fields })
	// Records of every width count here, so that no row takes the place of a header that does not fit it.
	spans := make([]fields.Span, len(records))
	for i, r := range records {
		if spans[i] = r.span; r.fields == width {
			explained += width - 1
		}
	}
	return records[fields.Titles(spans)].line, explained
}
