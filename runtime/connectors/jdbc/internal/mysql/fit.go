package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	errNotFinite = errors.New("MySQL cannot store NaN or an infinity")

	// ownTimes are the dates with a zero in them, and the durations that a TIME can hold.
	ownTimes = regexp.MustCompile(
		`^(\d{4}-(00-\d\d|\d\d-00)( \d\d:[0-5]\d:[0-5]\d(\.\d+)?)?|-?\d{2,3}:[0-5]\d:[0-5]\d(\.\d+)?)$`)
	sizes = regexp.MustCompile(`^\w+\((\d+)(?:,(\d+))?\)`)
)

// textBytes holds the sizes of the types that are limited in bytes and not in characters.
var textBytes = map[string]int{"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1}

// sizeOf returns the numbers in brackets after the name of a column's type, with -1 for one that is not there.
func sizeOf(column row.Column) (length, places int) {
	length, places = -1, -1
	if match := sizes.FindStringSubmatch(column.Declared); match != nil {
		if length = int(dialect.Number(match[1])); match[2] != "" {
			places = int(dialect.Number(match[2]))
		}
	}
	return length, places
}

// checks returns what a value must pass beyond [dialect.FitCheck], since strict mode would let it be changed.
func (c *conn) checks(ctx context.Context, from row.Type, to dialect.Column) ([]dialect.Check, error) {
	var checks []dialect.Check
	if from.ID.Layout() == row.InFloats {
		checks = append(checks, func(v *row.Vector, i int) error {
			if math.IsNaN(v.Floats[i]) || math.IsInf(v.Floats[i], 0) {
				return errNotFinite
			}
			return nil
		})
	}
	length, places := sizeOf(to.Column)
	switch name := family(to.Column); {
	case from.ID == row.Null || name == "":
	case name == "year":
		return append(checks, numberCheck(from, fitYear)), nil
	case name == "bit" && to.Type.ID == row.Bytes:
		return append(checks, sizeCheck((length+7)/8)), nil
	case name == "bit":
		return append(checks, numberCheck(from, fitBits)), nil
	case name == "binary":
		return append(checks, sizeCheck(length)), nil
	case (name == "float" || name == "double") && places >= 0:
		return append(checks, placesCheck(from, places)), nil
	case name == "enum":
		return append(checks, enumCheck(labelsOf(to.Declared))), nil
	case name == "set":
		return append(checks, setCheck(labelsOf(to.Declared))), nil
	case to.Type.ID == row.String:
		return c.textChecks(ctx, to)
	}
	return checks, nil
}

// numberCheck makes a check that sees a number of any type as text.
func numberCheck(from row.Type, check func(text []byte) error) dialect.Check {
	switch from.ID.Layout() {
	case row.InInts:
		return func(v *row.Vector, i int) error { return check(strconv.AppendInt(nil, v.Ints[i], 10)) }
	case row.InBytes:
		return dialect.TextCheck(check)
	default:
		return nil
	}
}

// fitYear is needed because 24 would become 2024, and the text 0 the year 2000.
func fitYear(text []byte) error {
	n, _ := dialect.ParseNumeral(text)
	if year, ok := n.Int(); !ok || year != 0 && (year < 1901 || year > 2155) {
		return fmt.Errorf("%s is not a YEAR, which runs from 1901 to 2155", text)
	}
	return nil
}

func fitBits(text []byte) error {
	n, _ := dialect.ParseNumeral(text)
	if whole, _ := n.Int(); whole < 0 {
		return fmt.Errorf("%s is negative, which a BIT cannot be", text)
	}
	return nil
}

func sizeCheck(size int) dialect.Check {
	return dialect.TextCheck(func(value []byte) error {
		if len(value) != size {
			return fmt.Errorf("the value has %d bytes, and every value of the column has %d", len(value), size)
		}
		return nil
	})
}

// placesCheck is for a FLOAT or a DOUBLE that declares its digits. The server rounds those in floating point, so what
// it has rounded once can show more digits than were declared, and is taken as it is.
func placesCheck(from row.Type, places int) dialect.Check {
	if from.ID.Layout() != row.InFloats {
		return numberCheck(from, func(text []byte) error { return dialect.FitPlaces(text, places) })
	}
	unit := powersOfTen()[places]
	return func(v *row.Vector, i int) error {
		value, bits := v.Floats[i], 64
		whole := math.Floor(value)
		rounded := whole + math.RoundToEven((value-whole)*unit)/unit
		if from.ID == row.Float {
			rounded, bits = float64(float32(rounded)), 32
		}
		if rounded == value {
			return nil
		}
		var buffer [32]byte
		return dialect.FitPlaces(strconv.AppendFloat(buffer[:0], value, 'g', -1, bits), places)
	}
}

// enumCheck is needed because the server takes a label in another case, or a number for the label in that place.
func enumCheck(labels []string) dialect.Check {
	known := map[string]bool{}
	for _, text := range labels {
		known[text] = true
	}
	return dialect.TextCheck(func(text []byte) error {
		switch {
		case known[string(text)]:
			return nil
		case len(text) == 0:
			return errors.New("the value is blank, which is not in the column's ENUM; " +
				"a server that was not strict stores that for a wrong value, so mend it in the source")
		default:
			return fmt.Errorf("%s is not in the column's ENUM", scalar.Quote(text))
		}
	})
}

func setCheck(labels []string) dialect.Check {
	return dialect.TextCheck(func(text []byte) error {
		if len(text) == 0 {
			return nil
		}
		rest := labels
		for member := range bytes.SplitSeq(text, []byte(",")) {
			i := slices.IndexFunc(rest, func(label string) bool { return label == string(member) })
			if i < 0 {
				return fmt.Errorf("%s does not list members of the column's SET, once each and in their order",
					scalar.Quote(text))
			}
			rest = rest[i+1:]
		}
		return nil
	})
}

func (c *conn) textChecks(ctx context.Context, to dialect.Column) (checks []dialect.Check, err error) {
	set := characterSetOf(collationOf(to.Column))
	if to.Padded {
		checks = append(checks, dialect.TextCheck(func(text []byte) error {
			if bytes.HasSuffix(text, []byte(" ")) {
				return dialect.LostSpaces(text)
			}
			return nil
		}))
	}
	if most, limited := textBytes[family(to.Column)]; limited {
		// Anything else that is too long is refused by the server, which knows its size in the column's character set.
		checks = append(checks, dialect.TextCheck(func(text []byte) error {
			if bytes.HasSuffix(text, []byte(" ")) && mostBytes(text, set) > most {
				return fmt.Errorf("%s is too long for the column's %d bytes", scalar.Quote(text), most)
			}
			return nil
		}))
	}
	if set == "" || set == "utf8mb4" {
		return checks, nil
	}
	held, err := c.repertoire(ctx, set)
	return append(checks, dialect.TextCheck(func(text []byte) error {
		for _, r := range string(text) {
			if !held[min(r, beyondBasicPlane)] {
				return fmt.Errorf("the column's character set, %s, has no %q; convert it to utf8mb4", set, r)
			}
		}
		return nil
	})), err
}

// mostBytes is at least the size of text in a character set.
func mostBytes(text []byte, set string) int {
	switch set {
	case "utf8mb4", "utf8mb3", "utf8":
		return len(text)
	case "latin1":
		return utf8.RuneCount(text)
	case "ucs2", "utf16", "utf16le", "utf32", "gb18030":
		return 4 * utf8.RuneCount(text)
	default:
		return len(text) + len(text)/2
	}
}

// beyondBasicPlane stands for itself and all later characters. A character set has all of them or none.
const beyondBasicPlane = 0x10000

// repertoire returns which characters come back from a character set as themselves. Only the server knows its tables.
func (c *conn) repertoire(ctx context.Context, set string) ([]bool, error) {
	if held := c.repertoires[set]; held != nil {
		return held, nil
	}
	var all []rune
	for r := rune(0); r <= beyondBasicPlane; r++ {
		if !utf16.IsSurrogate(r) {
			all = append(all, r)
		}
	}
	rows, err := c.Texts(ctx,
		fmt.Sprintf("SELECT CONVERT(CONVERT(_utf8mb4 x'%x' USING %s) USING utf8mb4)", string(all), set))
	if err != nil {
		return nil, err
	}
	held := make([]bool, beyondBasicPlane+1)
	for i, r := range []rune(rows[0][0]) {
		if i < len(all) && r == all[i] {
			held[r] = true
		}
	}
	if c.repertoires == nil {
		c.repertoires = map[string][]bool{}
	}
	c.repertoires[set] = held
	return held, nil
}

// collationOf returns "" for a column that holds no text.
func collationOf(column row.Column) string {
	if i := strings.LastIndex(column.Declared, collateMark); i >= 0 && !strings.HasSuffix(column.Declared, ")") {
		return column.Declared[i+len(collateMark):]
	}
	return ""
}

func characterSetOf(collation string) string {
	set, _, _ := strings.Cut(collation, "_")
	return set
}
