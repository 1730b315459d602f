// Package infer proposes a schema from a sample of a file.
//
// A proposal errs toward text: a column becomes a number or a time only if every sampled value reads as one without
// losing anything, so postal codes keep their leading zeros and 03/04/2025 stays as written.
package infer

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

const (
	// maxPrecision is the widest decimal that Parquet readers and most databases take.
	maxPrecision = 38
	// spareDigits leaves room for larger values than the sample holds.
	spareDigits = 6
	// doubleDigits is how many digits a double is sure to keep.
	doubleDigits = 15
)

var (
	plainNumber    = regexp.MustCompile(`^-?(0|[1-9]\d*)(?:\.(\d+))?$`)
	exponentNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?[eE][-+]\d{1,3}$`)
	thousandsPoint = regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d{3}$`)
	commaNumber    = regexp.MustCompile(`^-?([\d.]+,(\d{1,2}|\d{4,})|\d{1,3}(\.\d{3})+,\d+|0,\d+)$`)
	digitsOnly     = regexp.MustCompile(`^[-+]?[\d.]+$`)
	withOffset     = regexp.MustCompile(`:\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$`)
)

// marks says what the values of a column show of how its numbers are written.
type marks uint8

const (
	// eitherPoint is set by a number such as 1.200, and decimalPoint by any other with a point.
	eitherPoint marks = 1 << iota
	decimalPoint
	decimalComma
)

// guess is the narrowest type of all the values seen so far. Its zero value has seen only nulls.
type guess struct {
	id row.TypeID
	// whole and scale are the most digits seen before and after the point.
	whole, scale int
	marks        marks
	// names and children describe a row's fields, or an array's one element.
	names    []string
	children map[string]*guess
}

// guessText guesses from a field of text.
func guessText(text string) guess {
	text = strings.TrimSpace(text)
	if g, ok := guessNumber(text); ok {
		if thousandsPoint.MatchString(text) {
			g.marks = eitherPoint
		} else if strings.Contains(text, ".") {
			g.marks = decimalPoint
		}
		return g
	}
	switch {
	case text == "":
		return guess{}
	case commaNumber.MatchString(text):
		return guess{id: row.String, marks: decimalComma}
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return guess{id: row.Boolean}
	default:
		return guessTime(text)
	}
}

func guessNumber(text string) (guess, bool) {
	if exponentNumber.MatchString(text) {
		return guess{id: row.Double}, true
	}
	parts := plainNumber.FindStringSubmatch(text)
	if parts == nil {
		return guess{}, false
	}
	g := guess{id: row.Decimal, whole: len(parts[1]), scale: len(parts[2])}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		g.id = row.BigInt
	}
	return g, true
}

// guessTime gives a string for anything that is not plainly a date or a time.
func guessTime(text string) guess {
	candidates := []row.TypeID{row.Date}
	switch {
	case digitsOnly.MatchString(text):
		candidates = nil
	case withOffset.MatchString(text):
		candidates = []row.TypeID{row.TimestampTZ}
	case strings.Contains(text, ":"):
		candidates = []row.TypeID{row.Timestamp, row.Time}
	}
	for _, id := range candidates {
		parsed := row.NewVector(row.Type{ID: id})
		parse, err := scalar.NewParser(parsed.Type, scalar.Settings{})
		if err == nil && parse(&parsed, []byte(text)) == nil {
			return guess{id: id}
		}
	}
	return guess{id: row.String}
}

// widen makes g cover a value too, apart from what is within that.
func (g *guess) widen(other guess) {
	switch {
	case other.id == row.Null:
		return
	case g.id == row.Null, g.id == other.id:
		g.id = other.id
	case g.id.IsNumeric() && other.id.IsNumeric():
		if g.id == row.Double || other.id == row.Double {
			g.id = row.Double
		} else {
			g.id = row.Decimal
		}
	case min(g.id, other.id) == row.Date && max(g.id, other.id) == row.Timestamp:
		g.id = row.Timestamp
	default:
		g.id = row.String
	}
	g.whole, g.scale = max(g.whole, other.whole), max(g.scale, other.scale)
	g.marks |= other.marks
}

func (g *guess) allMarks() marks {
	all := g.marks
	for _, child := range g.children {
		all |= child.allMarks()
	}
	return all
}

func (g *guess) child(name string) *guess {
	if g.children[name] == nil {
		if g.children == nil {
			g.children = map[string]*guess{}
		}
		g.names, g.children[name] = append(g.names, name), new(guess)
	}
	return g.children[name]
}

// elementName is the name of an array's only child.
const elementName = ""

func (g *guess) rowType() row.Type {
	switch {
	case g.id == row.Decimal && g.whole+g.scale <= maxPrecision:
		return row.DecimalOf(min(g.whole+g.scale+spareDigits, maxPrecision), g.scale)
	case g.id == row.Array:
		return row.ArrayOf(g.child(elementName).rowType())
	case g.id == row.Row && len(g.names) > 0:
		fields := make([]row.Field, len(g.names))
		for i, name := range g.names {
			fields[i] = row.Field{Name: name, Type: g.children[name].rowType()}
		}
		return row.RowOf(fields...)
	case g.id == row.Null, g.id == row.Decimal, g.id == row.Row, g.id == row.Double && g.whole > doubleDigits:
		return row.Type{ID: row.String}
	default:
		return row.Type{ID: g.id}
	}
}
