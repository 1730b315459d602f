// Package printable keeps text from users' data, such as the name of a file or a column, from steering a terminal or
// passing for a line of our own.
package printable

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes control characters, line ends and bytes that are not UTF-8. The escapes of characters are JSON's.
func Line(text string) string { return escape(text, "") }

var shortEscapes = map[rune]string{'\n': `\n`, '\r': `\r`, '\t': `\t`}

// isControl includes the separators of lines, and the marks that reorder what follows them.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r >= '\u2028' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

func escape(text, except string) string {
	var escaped strings.Builder
	done := 0
	for at, r := range text {
		size := utf8.RuneLen(r)
		var replacement string
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)):
			replacement, size = fmt.Sprintf(`\x%02x`, text[at]), 1
		case !isControl(r) || strings.ContainsRune(except, r):
			continue
		case shortEscapes[r] != "":
			replacement = shortEscapes[r]
		default:
			replacement = fmt.Sprintf(`\u%04x`, r)
		}
		escaped.WriteString(text[done:at] + replacement)
		done = at + size
	}
	if done == 0 {
		return text
	}
	return escaped.String() + text[done:]
}

// Writer escapes all but line feeds and tabs, so JSON keeps its meaning. Each write must hold whole characters.
type Writer struct{ Out io.Writer }

func (w Writer) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.Out, escape(string(text), "\n\t")); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Raw returns what is behind a [Writer], and any other writer itself.
func Raw(out io.Writer) io.Writer {
	if w, ok := out.(Writer); ok {
		return w.Out
	}
	return out
}
