package lines

import (
	"bytes"
	"strings"

	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
)

// jsonSpace has JSON's white space, and the separator that begins each record of RFC 7464.
const jsonSpace = " \t\r\n\x1e"

// jsonCutter finds the rows in JSON of any layout: values one after another, on any number of lines, and the elements
// of arrays among them. It goes by brackets and leaves the rest of the syntax to the decoder.
//
// It keeps no state, so that reading can resume after any piece. It leaves the comma that follows an element in the
// text, and that tells it next time that it is within an array.
type jsonCutter struct {
	terminator []byte
	// arraysAreRows is set when [[ begins an array of rows, rather than a row whose first column is an array.
	arraysAreRows bool
	// nested marks the declared columns that take an object or an array.
	nested []bool
}

// piece is the start of some text: punctuation, and then a value that may be empty.
type piece struct {
	// end is 0 if it takes more text to tell.
	start, end int
	// unclosed is set when the text ends within an array.
	unclosed bool
}

func opens(c byte) bool { return c == '{' || c == '[' }

// skip returns the place of the first byte from at on that is neither space nor part of a line end.
func (c jsonCutter) skip(text []byte, at int) int {
	for at < len(text) {
		if strings.IndexByte(jsonSpace, text[at]) >= 0 {
			at++
		} else if c.endsLine(text, at) && text[at] != ',' {
			at += len(c.terminator)
		} else {
			break
		}
	}
	return at
}

func (c jsonCutter) endsLine(text []byte, at int) bool {
	return text[at] == c.terminator[0] && bytes.HasPrefix(text[at:], c.terminator)
}

// lineEnd returns where the line that has text[at] ends and the next begins.
func (c jsonCutter) lineEnd(text []byte, at int) (end, next int) {
	if i := bytes.Index(text[at:], c.terminator); i >= 0 {
		return at + i, at + i + len(c.terminator)
	}
	return len(text), len(text)
}

func (c jsonCutter) cut(text []byte, last bool) piece {
	at := c.skip(text, 0)
	if at == len(text) {
		if last {
			return piece{start: at, end: at}
		}
		// The indentation of the line that follows stays with it.
		if i := bytes.LastIndex(text, c.terminator); i >= 0 {
			return piece{start: i + len(c.terminator), end: i + len(c.terminator)}
		}
		return piece{}
	}
	if text[at] == ']' {
		return piece{start: at + 1, end: at + 1}
	}
	if text[at] != '[' && text[at] != ',' {
		return c.cutValue(text, at, last)
	}
	first := c.skip(text, at+1)
	switch {
	case first == len(text) && last:
		return piece{start: first, end: first, unclosed: true}
	case first == len(text):
		return piece{}
	case text[first] == ']':
		return piece{start: first + 1, end: first + 1}
	case text[at] == ',' || text[first] == '{' || text[first] == '[' && c.arraysAreRows:
		return c.cutElement(text, first, last)
	}
	switch nulls, next := c.skipNulls(text, first); {
	case nulls > 0 && next == len(text) && !last:
		return piece{}
	case nulls > 0 && next < len(text) && (nulls >= len(c.nested) || !c.nested[nulls]) &&
		(text[next] == '{' || text[next] == '[' && c.arraysAreRows):
		return c.cutElement(text, first, last)
	default:
		return c.cutValue(text, at, last)
	}
}

// skipNulls passes over the nulls at the start of an array, which do not tell whether it is a row or has rows.
func (c jsonCutter) skipNulls(text []byte, at int) (count, next int) {
	for ; bytes.HasPrefix(text[at:], []byte("null")); count++ {
		comma := c.skip(text, at+len("null"))
		if comma == len(text) || text[comma] != ',' {
			break
		}
		at = c.skip(text, comma+1)
	}
	return count, at
}

// cutElement takes an element of an array. Where the file ends after it, the piece says so.
func (c jsonCutter) cutElement(text []byte, start int, last bool) piece {
	end, broken := c.extent(text, start)
	if end == len(text) && !last {
		return piece{}
	}
	if broken {
		return c.cutBroken(text, start, true, last)
	}
	switch next := c.skip(text, end); {
	case next == len(text) && !last:
		return piece{}
	case next == len(text), opens(text[next]) && bytes.HasSuffix(text[:next], c.terminator):
		// The file may be divided before such a line, so it has to count as an end does.
		return piece{start: start, end: next, unclosed: true}
	default:
		return piece{start: start, end: end}
	}
}

// cutValue takes a value that is not within an array, or else as much as belongs to one bad row.
func (c jsonCutter) cutValue(text []byte, start int, last bool) piece {
	end := start
	if opens(text[start]) {
		var broken bool
		if end, broken = c.extent(text, start); end == len(text) && !last {
			return piece{}
		} else if broken {
			return c.cutBroken(text, start, false, last)
		}
	}
	follower := c.skip(text, end)
	onSameLine := !bytes.Contains(text[end:follower], c.terminator)
	if end > start && onSameLine && follower < len(text) && text[follower] == ',' {
		// Positions that were saved before an element, rather than after one, lead here.
		follower = c.skip(text, follower+1)
	}
	switch {
	case end > start && !onSameLine:
		return piece{start: start, end: end}
	case follower == len(text) && !last:
		return piece{}
	case end > start && (follower == len(text) || opens(text[follower]) || text[follower] == ']'):
		return piece{start: start, end: end}
	}
	// What follows on the line shows that the value is not all there is to the row.
	if end, next := c.lineEnd(text, end); next > end || last {
		return piece{start: start, end: end}
	}
	return piece{}
}

// extent returns the end of the value at start, which is that of the text if it may go on. It is broken if it is
// left open, there or at a line end that valid JSON cannot have within a value.
func (c jsonCutter) extent(text []byte, start int) (end int, broken bool) {
	depth, quoted := 0, false
	for at := start; at < len(text); at++ {
		switch b := text[at]; {
		case b == c.terminator[0] && b != ',' && c.endsLine(text, at):
			if depth == 0 && !quoted {
				return at, false
			}
			next := c.skip(text, at)
			if quoted || depth > jsonrow.MaxDepth || next < len(text) && separates(text[start:at], text[next]) {
				return at, true
			}
			at = next - 1
		case b == '"':
			quoted = !quoted
		case quoted:
			if b == '\\' && at+1 < len(text) && text[at+1] > ' ' {
				at++
			}
		case opens(b):
			depth++
		case depth == 0 && at > start && (b == ',' || b == ']'):
			return at, false
		case b == '}' || b == ']':
			if depth--; depth <= 0 {
				return at + 1, false
			}
		}
	}
	return len(text), depth > 0 || quoted
}

// separates reports whether a line end between before and the byte next cannot lie within a valid value, where every
// two tokens have punctuation on one side.
func separates(before []byte, next byte) bool {
	before = bytes.TrimRight(before, jsonSpace)
	return (len(before) == 0 || strings.IndexByte("{[,:", before[len(before)-1]) < 0) &&
		strings.IndexByte("}],:", next) < 0
}

// cutBroken takes a value whose brackets or quotes do not pair up. It reaches to the next line that opens a value and
// is indented no further, so that the objects within it are not taken for rows.
func (c jsonCutter) cutBroken(text []byte, start int, isElement, last bool) piece {
	indent := start - len(bytes.TrimRight(text[:start], " \t"))
	end, next := c.lineEnd(text, start)
	for next < len(text) {
		first := len(text) - len(bytes.TrimLeft(text[next:], " \t\x1e"))
		if first < len(text) && opens(text[first]) && first-next <= indent+bytes.Count(text[next:first], []byte{0x1e}) {
			if before := bytes.TrimRight(text[:end], jsonSpace); isElement && before[len(before)-1] == ',' {
				end = max(len(before)-1, start+1)
			}
			return piece{start: start, end: end}
		}
		end, next = c.lineEnd(text, next)
	}
	if last {
		return piece{start: start, end: len(text)}
	}
	return piece{}
}

// boundary returns the start of the last line in text that is sure to begin a value outside all others, or 0.
func (c jsonCutter) boundary(text []byte) int {
	for end := len(text); ; {
		if end = bytes.LastIndex(text[:end], c.terminator); end < 0 {
			return 0
		}
		next := end + len(c.terminator)
		if next == len(text) || !opens(text[next]) {
			continue
		}
		if before := bytes.TrimRight(text[:end], jsonSpace); len(before) > 0 && separates(before, text[next]) {
			return next
		}
	}
}
