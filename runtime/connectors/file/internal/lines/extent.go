package lines

import (
	"bytes"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

// Extent implements [format.Appendable].
func (in *textInput) Extent(file *format.File, from format.Part) (format.Extent, error) {
	return in.extent(file, from, (*text).seekRow, func(t *text, at format.Part) (whole, end format.Part, err error) {
		return in.passRows(t, at, file.Name)
	})
}

// Extent implements [format.Appendable]. A JSON value shows by itself that it is complete, and needs no terminator.
func (in *jsonInput) Extent(file *format.File, from format.Part) (format.Extent, error) {
	seek := func(t *text, at format.Part) (format.Part, error) { return at, t.seek(at) }
	return in.extent(file, from, seek, (*text).passValues)
}

func (in *textInput) extent(file *format.File, from format.Part,
	seek func(*text, format.Part) (format.Part, error),
	pass func(*text, format.Part) (whole, end format.Part, err error),
) (format.Extent, error) {
	t, err := in.begin(file)
	if err != nil {
		return format.Extent{}, err
	}
	e := format.Extent{InBytes: t.stored != nil}
	if from.Start <= int64(t.start) {
		err = t.seek(t.place(e.Start))
	} else {
		e.Start, err = seek(t, from)
	}
	if err != nil {
		return e, err
	}
	first := t.place(e.Start)
	if e.Whole, e.End, err = pass(t, first); e.Whole == first {
		// Without a row below it, even the header may be incomplete.
		e.Whole = e.Start
	}
	return e, err
}

// seekRow leaves the text at the first row from a place on. Where the file had ended without a terminator, that has to
// come next.
func (t *text) seekRow(from format.Part) (_ format.Part, err error) {
	terminator := []byte(t.terminator)
	back := min(int64(len(terminator)), from.Start)
	if err := t.seek(format.Part{Start: from.Start - back}); err != nil {
		return from, err
	}
	if !t.ended {
		if t.head, t.ended, err = fill(t, t.head, 2*len(terminator)+1); err != nil {
			return from, err
		}
	}
	back = min(back, int64(len(t.head)))
	before, after := t.head[:back], t.head[back:]
	if t.head = after; bytes.Equal(before, terminator) {
		return from, nil
	}
	for _, end := range [][]byte{terminator, []byte("\r" + t.terminator)} {
		if bytes.HasPrefix(after, end) {
			t.head = after[len(end):]
			return t.advance(from, end), nil
		}
		if bytes.HasPrefix(end, after) {
			return from, nil
		}
	}
	return from, format.ErrCutRow
}

func (t *text) advance(at format.Part, over []byte) format.Part {
	return format.Part{Start: at.Start + int64(len(over)), Line: at.Line + int64(bytes.Count(over, []byte(t.terminator)))}
}

// passRows returns the end of the last terminated row, and that of the text.
func (in *textInput) passRows(t *text, at format.Part, name string) (whole, end format.Part, err error) {
	block := t.head
	for want := largestBlock; ; {
		if !t.ended {
			if block, t.ended, err = fill(t, block, want); err != nil {
				return at, at, err
			}
		}
		rows := t.boundary(block)
		at, block = t.advance(at, block[:rows]), block[:copy(block, block[rows:])]
		switch {
		case t.ended:
			return at, t.advance(at, block), nil
		case len(block) > in.maxRow:
			return at, at, in.tooLong(name, at.Line, block)
		case rows == 0:
			want *= 2
		}
	}
}

// passValues returns the last place in JSON where all brackets are closed, and the end of the text.
func (t *text) passValues(at format.Part) (whole, end format.Part, err error) {
	var open nesting
	whole, end = at, at
	for block := t.head; ; {
		// That is far quicker, and leaves behind a bad row whose brackets never close.
		if sure := t.boundary(block); sure > 0 {
			end, block, open = t.advance(end, block[:sure]), block[:copy(block, block[sure:])], nesting{}
			whole = end
		}
		if closed := open.pass(block); closed > 0 {
			whole = t.advance(end, block[:closed])
		}
		if end = t.advance(end, block); t.ended {
			return whole, end, nil
		}
		if block, t.ended, err = fill(t, block[:0], largestBlock); err != nil {
			return whole, end, err
		}
	}
}

// nesting is how deep in JSON a text has ended.
type nesting struct {
	depth           int
	quoted, escaped bool
}

// pass returns the length of the text up to the last value or line that ends outside all brackets.
func (n *nesting) pass(text []byte) (closed int) {
	for i, c := range text {
		switch {
		case n.escaped:
			n.escaped = false
		case c == '"':
			n.quoted = !n.quoted
		case n.quoted:
			n.escaped = c == '\\'
		case opens(c):
			n.depth++
		case c == '}' || c == ']':
			n.depth = max(n.depth-1, 0)
			fallthrough
		case c == '\n' || c <= ' ' && closed == i:
			if n.depth == 0 {
				closed = i + 1
			}
		}
	}
	return closed
}
