package lines

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/internal/spelling"
)

const (
	// titleLines is how far below the skipped lines a header is looked for.
	titleLines = 100
	// widthRows is how many rows tell whether a file without a header has the columns of its partitions.
	widthRows = 100
	// maxHeaderBytes ends the wait for the closing quote of what turns out to be a title.
	maxHeaderBytes = 1 << 20
)

// header is what the top of a delimited file says. Its syntax places the first row below it.
type header struct {
	syntax
	dialect delimited.Dialect
	// names is nil if the file has no header. Unnamed fields at the end count as padding.
	names   []string
	padding int
	at      int64
	// offset is where the header begins.
	offset int
	// omitted has the columns that a file without a header leaves to its partitions.
	omitted map[string]bool
	// spaced is set when a space follows each of its separators.
	spaced bool
	// unasked is the first row, if it looks like a header although the job expects none.
	unasked delimited.Record
}

// top returns the place before a file's first line.
func (in *delimitedInput) top(head []byte, last bool) (h header, err error) {
	h.dialect, h.line = in.settings.Dialect, 1
	h.dialect.Terminator, err = in.lineEnd(head, h.dialect.Quote, last)
	return h, err
}

// read takes the record at this place for the header.
func (h header) read(separator string, head []byte, last bool) (_ header, whole bool) {
	h.dialect.Separator = separator
	record, spaced, whole := readSpaced(h.dialect, head[h.start:], last)
	h.spaced, h.offset = spaced, h.start
	h.at, h.start, h.line = h.line, h.start+record.Size, h.line+int64(record.Lines)
	names := record.Fields
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names, h.padding = names[:len(names)-1], h.padding+1
	}
	for i, name := range names {
		if name == "" {
			names[i] = fmt.Sprintf("column_%d", i+1)
		}
	}
	if len(names) > 0 && !record.Malformed {
		h.names = names
	}
	return h, whole
}

// readSpaced reads a record as if a space may follow a separator, and reports whether one always does.
func readSpaced(d delimited.Dialect, text []byte, last bool) (record delimited.Record, spaced, whole bool) {
	d.SkipSpace = strings.Trim(d.Separator, " ") == d.Separator
	record, whole = d.FirstRecord(text, last)
	d.Separator += " "
	again, _ := d.FirstRecord(text[:record.Size], true)
	return record, d.SkipSpace && len(record.Fields) > 1 && slices.Equal(again.Fields, record.Fields), whole
}

func firstRowIsSpaced(h header, head []byte, last bool) (bool, error) {
	_, spaced, whole := readSpaced(h.dialect, bytes.TrimLeft(head[h.start:], "\r\n"), last)
	if !whole && !last {
		return false, errShort
	}
	return spaced, nil
}

// nextLine moves down one line, whatever quotes it holds, and returns it.
func (h *header) nextLine(head []byte) []byte {
	line, rest, _ := bytes.Cut(head[h.start:], []byte(h.dialect.Terminator))
	h.start, h.line = len(head)-len(rest), h.line+1
	return line
}

// namedHeader finds the line, and the separator, that give all the names of the schema, or most if that will do.
func (in *delimitedInput) namedHeader(file *format.File, head []byte, last bool) (header, error) {
	place, err := in.top(head, last)
	if err != nil {
		return place, err
	}
	best, fewest := header{}, len(in.columns)+1
	for ; place.line <= int64(in.skip+titleLines) && (place.start < len(head) || !last); place.nextLine(head) {
		for _, separator := range in.separators {
			h, whole := place.read(separator, head, last)
			if !whole && len(head)-place.start <= maxHeaderBytes {
				return h, errShort
			}
			missing, lacking := in.missing(file, h.names)
			if len(lacking) == 0 && missing < len(in.columns) {
				return h, h.skipTo(in.skip, h.dialect, head, last)
			}
			if h.names != nil && missing < fewest {
				best, fewest = h, missing
			}
		}
	}
	if best.names == nil && len(bytes.Trim(head, " \r\n"+strings.Join(in.separators, ""))) == 0 && last {
		return place, nil
	}
	if in.allowMissing && fewest < len(in.columns) {
		return best, best.skipTo(in.skip, best.dialect, head, last)
	}
	return best, in.mismatch(file, best)
}

// firstHeader takes the first line with any text for the header, and the separator that cuts it into most fields.
func (in *delimitedInput) firstHeader(file *format.File, head []byte, last bool) (header, error) {
	place, err := in.top(head, last)
	if err == nil {
		err = place.skipTo(in.skip, place.dialect, head, last)
	}
	for err == nil && (place.start < len(head) || !last) {
		if !last && !bytes.Contains(head[place.start:], []byte(place.dialect.Terminator)) {
			return place, errShort
		}
		below := place
		line := bytes.TrimSuffix(below.nextLine(head), []byte("\r"))
		// Excel takes a line such as sep=; to name the separator.
		isHint := len(line) == len("sep=;") && bytes.HasPrefix(line, []byte("sep="))
		if !isHint && len(bytes.Trim(line, " "+strings.Join(in.separators, ""))) > 0 {
			return in.widestHeader(file.Name, place, head, last)
		}
		place = below
	}
	return place, err
}

func (in *delimitedInput) widestHeader(name string, place header, head []byte, last bool) (header, error) {
	var best, tied header
	for _, separator := range in.separators {
		h, whole := place.read(separator, head, last)
		switch {
		case !whole:
			return header{}, errShort
		case len(h.names) > len(best.names):
			best, tied = h, header{}
		case len(h.names) == len(best.names) && len(h.names) > 1:
			tied = h
		}
	}
	var fault error
	switch repeated := firstRepeated(best.names); {
	case best.names == nil:
		fault = errors.New("the quotes in the header do not pair up, or it has too many fields")
	case !utf8.ValidString(strings.Join(best.names, "")):
		fault = delimited.ErrNotUTF8
	case tied.names != nil:
		fault = fmt.Errorf("the header may be separated by %q or by %q; set field_delimiter",
			best.dialect.Separator, tied.dialect.Separator)
	case repeated != "":
		fault = fmt.Errorf("the header has %q twice; declare a schema, and skip the header with skip_header_row_number",
			repeated)
	default:
		return best, nil
	}
	return header{}, &connector.BadRow{Origin: name, Line: place.line, Err: fault}
}

func firstRepeated(names []string) string {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return name
		}
		seen[name] = true
	}
	return ""
}

// missing counts the columns that a header lacks, and names those that no partition gives either.
func (in *delimitedInput) missing(file *format.File, names []string) (count int, lacking []string) {
	found := naming.IndexOf(names)
	for _, column := range in.columns {
		if found.Has(column.Name) {
			continue
		}
		if count++; !file.Partitions.Has(column.Name) {
			lacking = append(lacking, column.Name)
		}
	}
	return count, lacking
}

// mismatch explains why h, the likeliest header, will not do.
func (in *delimitedInput) mismatch(file *format.File, h header) error {
	count, missing := in.missing(file, h.names)
	shown := strings.Join(h.names, h.dialect.Separator)
	var fault error
	switch {
	case !utf8.ValidString(shown) || strings.ContainsRune(shown, 0):
		fault = delimited.ErrNotUTF8
	case count == len(in.columns) && len(missing) != 1:
		fault = fmt.Errorf("found no header with the names of the columns, such as %q, in %.80q or below it; "+
			"check field_delimiter, or unset csv_use_header_line if the file has no header", in.columns[0].Name, shown)
	default:
		fault = fmt.Errorf("the header %.200q lacks the column %q", shown, missing[0])
		if nearest := spelling.Nearest(missing[0], h.names); nearest != "" {
			fault = fmt.Errorf("%w; is it %q?", fault, nearest)
		}
		if count < len(in.columns) {
			fault = format.AdviseOnMissing(fault)
		}
	}
	return &connector.BadRow{Origin: file.Name, Line: h.at, Content: shown, Err: fault}
}

// match finds each column in a header.
func (in *delimitedInput) match(file *format.File, h header) (delimited.Layout, error) {
	name := file.Name
	layout := delimited.Layout{Width: len(h.names) + h.padding}
	if in.union != nil {
		var err error
		if layout.Fields, err = in.union.Locate(fields.TextColumns(h.names)); err != nil {
			return layout, &connector.BadRow{Origin: name, Line: h.at, Err: err}
		}
		layout.Padding = h.padding
		in.logChoice(name, h, nil)
		return layout, nil
	}
	found, unused := naming.IndexOf(h.names), slices.Clone(h.names)
	for _, column := range in.columns {
		places := found.Places(column.Name)
		if len(places) == 0 {
			layout.Fields = append(layout.Fields, -1)
			continue
		}
		if len(places) > 1 {
			return layout, &connector.BadRow{Origin: name, Line: h.at, Column: column.Name,
				Err: fmt.Errorf("the header names it twice, in fields %d and %d", places[0]+1, places[1]+1)}
		}
		layout.Fields, unused[places[0]] = append(layout.Fields, places[0]), ""
	}
	unused = slices.DeleteFunc(unused, func(name string) bool { return name == "" })
	in.logChoice(name, h, unused)
	return layout, nil
}
