package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	// ErrEncoding is the error for bytes that are taken for text.
	ErrEncoding  = errors.New("the text is not valid UTF-8")
	errNotFinite = errors.New("NaN and the infinities have no equal among exact numbers")

	textType = row.Type{ID: row.String}
)

// Fitter makes the encoders by which a value arrives in a column exactly or is refused. It converts values itself where
// a server would do so loosely.
type Fitter struct {
	// To is the column.
	To Column
	// Plain returns the dialect's encoder from a type that needs no more converting.
	Plain func(from row.Type) (Encoder, error)
	// OwnTimes matches those dates and times of the server that no row type holds. Such text is passed on.
	OwnTimes *regexp.Regexp
}

// Encoder returns the encoder from a type.
func (f Fitter) Encoder(from row.Type) (Encoder, error) {
	to := f.To.Type
	binary := from.ID == row.Bytes || from.ID == row.BinaryVector
	switch {
	case from.ID == row.Null:
		return f.Plain(from)
	case to.ID == row.Bytes && from.ID.Layout() == row.InBytes:
		return f.checked(from)
	case binary && to.ID != row.String:
		return nil, fmt.Errorf("bytes cannot be written to a column of type %s; convert them in the job", to)
	case from.ID == row.String && IsTemporal(to):
		return f.parsingTimes()
	case from.ID == row.String && f.To.Padded && f.To.Intake.Padded:
		return through(textType, f.checked, func(s *scratch, from *row.Vector, i int) error {
			s.value.Bytes = append(s.value.Bytes, bytes.TrimRight(from.Bytes[i], " "))
			return nil
		})
	case from.ID.Layout() == row.InFloats && (to.ID.IsInteger() || to.ID == row.Decimal && places(f.To) < math.MaxInt):
		return through(row.Type{ID: row.Decimal}, f.checked, floatToDecimal)
	case IsTemporal(from) && IsTemporal(to) && from.ID != row.Date && to.ID != row.Date && f.To.Intake.Rounds:
		return through(from, f.checked, rounding(f.To.Tick()))
	case from.ID == row.String, isNumber(from) && isNumber(to), IsTemporal(from) && IsTemporal(to):
		return f.checked(from)
	}
	format, err := Formatter(from)
	if err != nil {
		return nil, err
	}
	return through(textType, f.Encoder, func(s *scratch, from *row.Vector, i int) error {
		s.setText(format(s.text[:0], from, i))
		return failIf(binary && !utf8.Valid(s.text), ErrEncoding)
	})
}

func isNumber(t row.Type) bool { return t.ID == row.Boolean || t.ID.IsNumeric() }

func (f Fitter) checked(from row.Type) (Encoder, error) {
	encode, err := f.Plain(from)
	return Checked(encode, FitCheck(from, f.To)), err
}

// scratch holds one converted value.
type scratch struct {
	value row.Vector
	text  []byte
}

func (s *scratch) setText(text []byte) { s.text, s.value.Bytes = text, append(s.value.Bytes, text) }

type conversion func(to *scratch, from *row.Vector, i int) error

// through returns an encoder that converts each value to the type via, and goes on with the next encoder from that.
func through(via row.Type, next func(row.Type) (Encoder, error), convert conversion) (Encoder, error) {
	encode, err := next(via)
	pool := &sync.Pool{New: func() any { return &scratch{value: row.NewVector(via)} }}
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		s := pool.Get().(*scratch)
		v := &s.value
		v.Ints, v.Instants, v.Bytes = v.Ints[:0], v.Instants[:0], v.Bytes[:0]
		err := convert(s, from, i)
		if err == nil {
			dst, err = encode(dst, v, 0)
		}
		pool.Put(s)
		return dst, err
	}, err
}

// floatToDecimal gives a whole number its exact value if an integer can hold that, and any other the digits it shows.
func floatToDecimal(s *scratch, from *row.Vector, i int) error {
	value, bits := from.Floats[i], 64
	if from.Type.ID == row.Float {
		bits = 32
	}
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return errNotFinite
	case value == 0:
		s.setText(append(s.text[:0], '0'))
	case value == math.Trunc(value) && math.Abs(value) < 1<<64:
		s.setText(strconv.AppendFloat(s.text[:0], value, 'f', 0, 64))
	default:
		s.setText(strconv.AppendFloat(s.text[:0], value, 'f', -1, bits))
	}
	return nil
}

// rounding takes a half upwards. Left to themselves, MariaDB would cut and the others round.
func rounding(tick int64) conversion {
	round := func(nanos int64) int64 { return (nanos + tick/2) / tick * tick }
	return func(s *scratch, from *row.Vector, i int) error {
		if from.Type.ID == row.Time {
			s.value.Ints = append(s.value.Ints, round(from.Ints[i]))
			return nil
		}
		at := from.Instants[i]
		nanos := round(int64(at.Nanos))
		at.Seconds, at.Nanos = at.Seconds+nanos/1e9, int32(nanos%1e9)
		s.value.Instants = append(s.value.Instants, at)
		return nil
	}
}

// parsingTimes reads text as a file's would be read. A server would guess the order of day and month, take "today" for
// a date, and drop a zone, a time of day or a date that the column has no room for.
func (f Fitter) parsingTimes() (Encoder, error) {
	to := f.To.Type
	parse, err := TimeParser(to, "convert it in the job")
	if err != nil {
		return nil, err
	}
	parsed, err := through(to, f.Encoder, func(s *scratch, from *row.Vector, i int) error {
		return parse(&s.value, from.Bytes[i])
	})
	if err != nil {
		return nil, err
	}
	verbatim, err := f.Plain(textType)
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) {
		longer, err := parsed(dst, from, i)
		if text := from.Bytes[i]; err != nil && f.isOwnTime(text) {
			if err = FitSecondDigits(text, f.To.SecondDigits()); err == nil {
				return verbatim(dst, from, i)
			}
		}
		return longer, err
	}, err
}

func (f Fitter) isOwnTime(text []byte) bool {
	hasClock, hasDate := bytes.Contains(text, []byte(":")), bytes.LastIndexByte(text, '-') > 0
	switch f.To.Type.ID {
	case row.Date:
		return !hasClock && f.OwnTimes.Match(text)
	case row.Time:
		return hasClock && !hasDate && f.OwnTimes.Match(text)
	default:
		return (hasDate || !hasClock) && f.OwnTimes.Match(text)
	}
}

// TimeParser returns the parser of a temporal type. Its errors end in advice, since the options that a file's parser
// names do not exist here.
func TimeParser(t row.Type, advice string) (scalar.Parser, error) {
	parse, err := scalar.NewParser(t, scalar.Settings{})
	return func(to *row.Vector, text []byte) error {
		if parse(to, text) != nil {
			return fmt.Errorf("%s cannot be read as a %s without a guess or a loss; %s", scalar.Quote(text), t, advice)
		}
		return nil
	}, err
}
