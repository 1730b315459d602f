package postgres

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	ownTimes  = regexp.MustCompile(`^(-?infinity|24:00:00(\.0+)?)$`)
	clockOnly = regexp.MustCompile(`^\d\d?:[^ ]*$`)
)

// intervalForms holds, by the last field that an interval column keeps, the text that has nothing finer.
var intervalForms = map[string]*regexp.Regexp{
	"year":   regexp.MustCompile(`^(-?\d+ years?|00:00:00)$`),
	"month":  regexp.MustCompile(`^(( ?[-+]?\d+ (year|mon|month)s?)+|00:00:00)$`),
	"day":    regexp.MustCompile(`^(( ?[-+]?\d+ (year|mon|month|day)s?)+|00:00:00)$`),
	"hour":   regexp.MustCompile(`^( ?[-+]?\d+ (year|mon|month|day|hour)s?)*( ?[-+]?\d+:00:00)?$`),
	"minute": regexp.MustCompile(`^( ?[-+]?\d+ (year|mon|month|day|hour|minute)s?)*( ?[-+]?\d+:\d\d:00)?$`),
}

// fitted returns the encoder from a type to a column, given what encodes the values that need no converting.
func fitted(from row.Type, to dialect.Column, plain func(row.Type) (dialect.Encoder, error)) (dialect.Encoder, error) {
	return dialect.Fitter{To: to, OwnTimes: ownTimes, Plain: func(from row.Type) (dialect.Encoder, error) {
		encode, err := plain(from)
		if from.ID == row.String {
			encode = dialect.Checked(encode, inputCheck(to))
		}
		return dialect.Checked(encode, overflowCheck(from, to)), err
	}}.Encoder(from)
}

// overflowCheck refuses what the server would, since in an upsert the server does not say for which column.
func overflowCheck(from row.Type, to dialect.Column) dialect.Check {
	if to.Precision == 0 {
		return nil
	}
	whole := to.Precision - *to.Scale
	check := func(text []byte) error {
		if n, _ := dialect.ParseNumeral(text); !n.IsBelow(whole) {
			return fmt.Errorf("%s is out of range for numeric(%d, %d)", scalar.Quote(text), to.Precision, *to.Scale)
		}
		return nil
	}
	switch {
	case from.ID == row.Decimal && from.Precision > 0 && from.Precision-from.Scale <= whole:
		return nil
	case from.ID.IsInteger():
		return func(v *row.Vector, i int) error {
			if math.Abs(float64(v.Ints[i])) < math.Pow10(whole) {
				return nil
			}
			return check(strconv.AppendInt(nil, v.Ints[i], 10))
		}
	case from.ID == row.Decimal || from.ID == row.String:
		return dialect.TextCheck(check)
	default:
		return nil
	}
}

// inputCheck returns the check for text of which the input function of the column's type could drop a part, or nil.
func inputCheck(to dialect.Column) dialect.Check {
	if to.Element != nil {
		return arrayLiteralCheck(elementOf(to))
	}
	switch to.BaseCode {
	case pgtype.JSONBOID:
		return dialect.KeysCheck(to)
	case pgtype.BPCharOID:
		return paddingCheck(to)
	case pgtype.NameOID:
		return sizeCheck(maxNameBytes)
	case pgtype.QCharOID:
		return sizeCheck(1)
	case pgtype.TimetzOID:
		return dialect.TextCheck(func(text []byte) error {
			if !clockOnly.Match(text) {
				return fmt.Errorf("%s is not a time of day alone; convert it in the job", scalar.Quote(text))
			}
			return dialect.FitSecondDigits(text, to.SecondDigits())
		})
	case pgtype.IntervalOID:
		return intervalCheck(to)
	case pgtype.TsrangeOID, pgtype.TstzrangeOID:
		return dialect.TextCheck(func(text []byte) error { return dialect.FitSecondDigits(text, to.SecondDigits()) })
	default:
		return nil
	}
}

// paddingCheck lets text end in spaces if it fills the column, since it then reads back as it is.
func paddingCheck(to dialect.Column) dialect.Check {
	if !to.Padded {
		return nil
	}
	return dialect.TextCheck(func(text []byte) error {
		if bytes.HasSuffix(text, []byte(" ")) && int64(utf8.RuneCount(text)) != to.Length {
			return dialect.LostSpaces(text)
		}
		return nil
	})
}

func sizeCheck(most int) dialect.Check {
	return dialect.TextCheck(func(text []byte) error {
		if len(text) > most {
			return fmt.Errorf("%s is too long for the column's %d bytes", scalar.Quote(text), most)
		}
		return nil
	})
}

func intervalCheck(to dialect.Column) dialect.Check {
	last := to.Declared[strings.LastIndexByte(to.Declared, ' ')+1:]
	form := intervalForms[last]
	return dialect.TextCheck(func(text []byte) error {
		if form != nil && !form.Match(text) {
			return fmt.Errorf("%s is not a whole number of %ss, which is all that the column keeps",
				scalar.Quote(text), last)
		}
		return dialect.FitSecondDigits(text, to.SecondDigits())
	})
}

// arrayLiteralCheck asks of each element in the text of an array whether it would be taken by itself.
func arrayLiteralCheck(element dialect.Column) dialect.Check {
	if element.Type.ID == row.Bytes || element.BaseCode == moneyOID {
		return nil // Their text is the server's own.
	}
	element.Intake.Rounds = false
	encode, err := textEncoder(row.Type{ID: row.String}, element, "")
	return dialect.TextCheck(func(text []byte) error {
		if err != nil {
			return err
		}
		elements := arrayElements(text)
		var encoded []byte
		for i := range elements.Bytes {
			var misfit error
			if encoded, misfit = encode(encoded[:0], &elements, i); misfit != nil {
				return misfit
			}
		}
		return nil
	})
}

var (
	arrayElement = regexp.MustCompile(`(?s)"((?:[^"\\]|\\.)*)"|((?:[^{},"\\\s]|\\.)(?:[^{},"\\]|\\.)*)`)
	arrayEscape  = regexp.MustCompile(`(?s)\\(.)`)
)

// arrayElements returns those that are not null, of any number of dimensions.
func arrayElements(literal []byte) row.Vector {
	elements := row.NewVector(row.Type{ID: row.String})
	_, literal, _ = bytes.Cut(literal, []byte("{")) // The bounds may come first.
	for _, match := range arrayElement.FindAllSubmatch(literal, -1) {
		text := match[1]
		if match[2] != nil {
			if text = bytes.TrimSpace(match[2]); bytes.EqualFold(text, []byte("null")) {
				continue
			}
		}
		elements.Bytes = append(elements.Bytes, arrayEscape.ReplaceAll(text, []byte("$1")))
	}
	return elements
}
