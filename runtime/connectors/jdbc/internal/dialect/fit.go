package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// RoundOption is the name of the sink's option that sets [Intake.Rounds].
const RoundOption = "round_fractional_seconds"

var errClock = errors.New("the timestamp has a time of day, which a date column would drop")

// Intake is what is known of the values that are written to a column, beyond their type.
type Intake struct {
	// Padded is set when the spaces at their end are the padding of a CHAR, and no part of them.
	Padded bool
	// DistinctKeys is set for JSON in which no object has a key twice.
	DistinctKeys bool
	// Rounds lets a fraction of a second be rounded to fit.
	Rounds bool
}

// Fed returns the column as the target of a column of table.
func (c Column) Fed(table *row.Table, from row.Column, rounds bool) Column {
	declared := ""
	if table.Catalog == Postgres {
		declared = from.Declared
	}
	c.Intake = Intake{
		Padded: strings.HasPrefix(declared, "character("), DistinctKeys: declared == "jsonb",
		Rounds: rounds,
	}
	return c
}

// Check refuses a value that a server would change without a word to fit it into a column.
type Check func(from *row.Vector, i int) error

// Checked returns encode, preceded by those of the checks that are not nil.
func Checked(encode Encoder, checks ...Check) Encoder {
	for _, check := range slices.Backward(checks) {
		if next := encode; check != nil {
			encode = func(dst []byte, from *row.Vector, i int) ([]byte, error) {
				if err := check(from, i); err != nil {
					return dst, err
				}
				return next(dst, from, i)
			}
		}
	}
	return encode
}

// TextCheck makes a check of values that are held as bytes. It returns nil for nil.
func TextCheck(check func(text []byte) error) Check {
	if check == nil {
		return nil
	}
	return func(from *row.Vector, i int) error { return check(from.Bytes[i]) }
}

// FitCheck returns what PostgreSQL and MySQL both need for a pair of types, or nil if every value fits or the server
// refuses those that do not.
func FitCheck(from row.Type, to Column) Check {
	switch id := to.Type.ID; {
	case id.IsInteger() || id == row.Decimal:
		return exactCheck(from, to)
	case id == row.Float:
		return floatCheck(from, 32)
	case id == row.Double:
		return floatCheck(from, 64)
	case IsTemporal(to.Type) && IsTemporal(from):
		return timeCheck(from, to)
	case id == row.String && from.ID == row.String:
		return lengthCheck(to)
	default:
		return nil
	}
}

func failIf(failed bool, err error) error {
	if failed {
		return err
	}
	return nil
}

// places returns the digits that an exact column keeps after the point.
func places(to Column) int {
	switch {
	case to.Type.ID != row.Decimal || to.Type.Precision > 0:
		return to.Type.Scale
	case to.Scale != nil:
		return *to.Scale
	default:
		return math.MaxInt
	}
}

func exactCheck(from row.Type, to Column) Check {
	kept := places(to)
	switch {
	case kept == math.MaxInt:
		return nil
	case from.ID == row.String || from.ID == row.Decimal && (from.Precision == 0 || from.Scale > kept):
		return func(v *row.Vector, i int) error { return FitPlaces(v.Bytes[i], kept) }
	case (from.ID.IsInteger() || from.ID == row.Boolean) && kept < 0:
		return func(v *row.Vector, i int) error { return FitPlaces(strconv.AppendInt(nil, v.Ints[i], 10), kept) }
	default:
		return nil
	}
}

// FitPlaces refuses text that is no number, or that needs more digits after the point than are kept.
func FitPlaces(text []byte, kept int) error {
	switch n, ok := ParseNumeral(text); {
	case !ok:
		return notNumeral(text)
	case n.Places() <= kept:
		return nil
	case kept < 0:
		return fmt.Errorf("%s is no multiple of 1e%d as the column's values are, and is not rounded",
			scalar.Quote(text), -kept)
	default:
		return fmt.Errorf("%s has more than the column's %d digits after the point, and is not rounded",
			scalar.Quote(text), kept)
	}
}

// notNumeral leaves NaN and the infinities to the server, which takes them as they are or not at all.
func notNumeral(text []byte) error {
	word := bytes.TrimLeft(bytes.TrimSpace(text), "+-")
	for _, special := range []string{"nan", "inf", "infinity"} {
		if bytes.EqualFold(word, []byte(special)) {
			return nil
		}
	}
	return NotNumber(text)
}

// NotNumber is the error for other text that is written to a column of numbers.
func NotNumber(text []byte) error { return fmt.Errorf("%s is not a number", scalar.Quote(text)) }

// lostDigits is the error for a number that a float of 32 or 64 bits cannot hold.
func lostDigits[Number int64 | float64 | string](number Number, bits int) error {
	return fmt.Errorf("%v would lose digits as a float of %d bits; widen the column, or cast the value in the job",
		number, bits)
}

func floatCheck(from row.Type, bits int) Check {
	switch {
	case from.ID == row.BigInt || from.ID == row.Int && bits == 32:
		return func(v *row.Vector, i int) error {
			if !IsFloat(v.Ints[i], bits) {
				return lostDigits(v.Ints[i], bits)
			}
			return nil
		}
	case from.ID == row.Double && bits == 32:
		return func(v *row.Vector, i int) error { return fitNarrowFloat(v.Floats[i]) }
	case from.ID == row.Decimal || from.ID == row.String:
		return func(v *row.Vector, i int) error { return fitFloat(v.Bytes[i], bits, from.ID == row.String) }
	default:
		return nil
	}
}

// fitNarrowFloat takes 0.1, which reads back as 0.1 although its bits change.
func fitNarrowFloat(value float64) error {
	narrow := float64(float32(value))
	if narrow == value || math.IsNaN(value) {
		return nil
	}
	var buffer [32]byte
	shown, _ := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], narrow, 'e', -1, 32)), 64)
	if shown != value {
		return lostDigits(value, 32)
	}
	return nil
}

// fitFloat is told whether the text may have been printed from a float.
func fitFloat(text []byte, bits int, printed bool) error {
	n, ok := ParseNumeral(text)
	if !ok {
		return notNumeral(text)
	}
	if n.surelyFits(bits) {
		return nil
	}
	if value, same := n.Float(bits); same || printed && n.Prints(value, bits) {
		return nil
	}
	return lostDigits(scalar.Quote(text), bits)
}

// SecondDigits returns the digits of a second that a column of PostgreSQL or MySQL keeps.
func (c Column) SecondDigits() int {
	if c.Scale == nil {
		return 6
	}
	return *c.Scale
}

// Tick returns the nanoseconds that the last of those digits is worth.
func (c Column) Tick() int64 { return int64(math.Pow10(9 - c.SecondDigits())) }

func tooFine(digits int) error {
	return fmt.Errorf("the time has more than the column's %d digits of a second; widen the column, or set %s = true",
		digits, RoundOption)
}

func timeCheck(from row.Type, to Column) Check {
	tick, errFine := to.Tick(), tooFine(to.SecondDigits())
	switch {
	case (from.ID == row.Time) != (to.Type.ID == row.Time):
		err := fmt.Errorf("a %s is not a %s; cast the value in the job", from, to.Type)
		return func(*row.Vector, int) error { return err }
	case from.ID == row.Date:
		return nil
	case from.ID == row.Time:
		return func(v *row.Vector, i int) error { return failIf(v.Ints[i]%tick != 0, errFine) }
	case to.Type.ID == row.Date:
		return func(v *row.Vector, i int) error {
			return failIf(v.Instants[i].Seconds%86400 != 0 || v.Instants[i].Nanos != 0, errClock)
		}
	default:
		return func(v *row.Vector, i int) error { return failIf(v.Instants[i].Nanos%int32(tick) != 0, errFine) }
	}
}

// FitSecondDigits checks the fractions in the text of a time or a duration.
func FitSecondDigits(text []byte, digits int) error {
	for {
		var found bool
		if _, text, found = bytes.Cut(text, []byte(".")); !found {
			return nil
		}
		fraction := text[:len(text)-len(bytes.TrimLeft(text, "0123456789"))]
		if len(bytes.TrimRight(fraction, "0")) > digits {
			return tooFine(digits)
		}
	}
}

// lengthCheck is needed because a server cuts off, without a word, what does not fit if it is only spaces.
func lengthCheck(to Column) Check {
	length := to.Length
	if length <= 0 {
		return nil
	}
	return func(v *row.Vector, i int) error {
		if text := v.Bytes[i]; int64(len(text)) > length && int64(utf8.RuneCount(text)) > length {
			return fmt.Errorf("%s is too long for the column's %d characters", scalar.Quote(text), length)
		}
		return nil
	}
}

// LostSpaces is the error for text whose last spaces a CHAR column would take for its padding.
func LostSpaces(text []byte) error {
	return fmt.Errorf("%s ends in a space, which a CHAR column does not keep; make it a VARCHAR, or trim the value",
		scalar.Quote(text))
}
