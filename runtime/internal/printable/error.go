package printable

import (
	"errors"
	"strings"
)

// Error is [Line] for the text of an error. It keeps the line ends between joined errors, and those of [Verbatim].
func Error(err error) string {
	text := err.Error()
	if Line(text) == text {
		return text
	}
	var causes []error
	between := ""
	switch e := err.(type) { //nolint:errorlint // This walks the tree.
	case *verbatim:
		return text
	case interface{ Unwrap() []error }:
		causes, between = e.Unwrap(), "\n"
	default:
		causes = []error{errors.Unwrap(err)}
	}
	var shown strings.Builder
	for _, cause := range causes {
		if cause == nil {
			continue
		}
		own, rest, found := strings.Cut(text, cause.Error())
		if !found {
			continue
		}
		if own != between {
			own = Line(own)
		}
		shown.WriteString(own + Error(cause))
		text = rest
	}
	return shown.String() + Line(text)
}

// Verbatim returns an error whose line ends are meant, because the names in its text are already escaped.
// The cause may be nil.
func Verbatim(text string, cause error) error { return &verbatim{text, cause} }

type verbatim struct {
	text  string
	cause error
}

func (e *verbatim) Error() string { return e.text }
func (e *verbatim) Unwrap() error { return e.cause }

// List returns an error of several lines: err with a colon, each item indented, and the advice unless that is empty.
func List(err error, items []string, advice string) error {
	text := Error(err) + ":"
	for _, item := range items {
		text += "\n  " + Line(item)
	}
	return Verbatim(strings.TrimSuffix(text+"\n"+advice, "\n"), err)
}
