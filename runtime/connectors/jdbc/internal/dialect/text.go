package dialect

import (
	"time"

	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// Formatter returns the plain text form of a type. That of a nested type is JSON.
func Formatter(t row.Type) (scalar.Formatter, error) {
	if layout := t.ID.Layout(); layout == row.InEnds || layout == row.InChildren {
		encode, err := jsonrow.NewValueEncoder(t, scalar.Settings{})
		return scalar.Formatter(encode), err
	}
	return scalar.NewFormatter(t, scalar.Settings{})
}

// TextEncoder encodes values by their [Formatter].
func TextEncoder(t row.Type) (Encoder, error) {
	format, err := Formatter(t)
	return func(dst []byte, from *row.Vector, i int) ([]byte, error) { return format(dst, from, i), nil }, err
}

// TimeAt returns a date or a timestamp, in UTC.
func TimeAt(from *row.Vector, i int) time.Time { return scalar.InstantAt(from, i).Time().UTC() }

// IsDated reports whether a type has a date.
func IsDated(t row.Type) bool { return t.ID == row.Date || t.ID.Layout() == row.InInstants }

// IsTemporal reports whether a type has a date or a time of day.
func IsTemporal(t row.Type) bool { return t.ID == row.Time || IsDated(t) }
