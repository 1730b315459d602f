// Package markup reads XML within limits, and writes text into it. Entities other than XML's own are never expanded.
package markup

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
)

const (
	maxDepth = 512
	// readAhead is what the decoder may have taken beyond the token that it is at.
	readAhead = 4096
)

// Reader reads a document token by token.
type Reader struct {
	*xml.Decoder
	source allowance
	// Depth counts the elements that are open.
	Depth int
	// PassedText is set once [Reader.Seek] has passed over text that is not blank.
	PassedText bool
}

// NewReader returns a reader of UTF-8 that takes about limit bytes between calls of [Reader.Renew].
func NewReader(r io.Reader, limit int) *Reader {
	reader := &Reader{source: allowance{reader: r, limit: limit}}
	reader.Decoder = xml.NewDecoder(&reader.source)
	// The library would convert a second time, by the declaration.
	reader.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	return reader
}

// Renew begins a new row.
func (r *Reader) Renew() { r.source.taken = 0 }

// Next returns the next token, or [io.EOF] after a whole document.
func (r *Reader) Next() (xml.Token, error) {
	token, err := r.Token()
	switch token.(type) {
	case xml.StartElement:
		if r.Depth++; r.Depth > maxDepth {
			return nil, fmt.Errorf("line %d: elements are nested more than %d deep", r.Line(), maxDepth)
		}
	case xml.EndElement:
		r.Depth--
	}
	return token, err
}

// Seek moves to the start of the next element of this name, in any namespace. It returns [io.EOF] if there is none.
func (r *Reader) Seek(name string, passing func(xml.StartElement)) (xml.StartElement, error) {
	for {
		r.Renew()
		token, err := r.Next()
		if err != nil {
			return xml.StartElement{}, err
		}
		if text, ok := token.(xml.CharData); ok && r.Depth > 0 && !r.PassedText {
			r.PassedText = len(bytes.TrimSpace(text)) > 0
		}
		if start, ok := token.(xml.StartElement); ok {
			if start.Name.Local == name {
				return start, nil
			}
			passing(start)
		}
	}
}

// Line returns the line on which the last token ended.
func (r *Reader) Line() int64 {
	line, _ := r.InputPos()
	return int64(line)
}

type allowance struct {
	reader       io.Reader
	limit, taken int
}

func (a *allowance) Read(p []byte) (int, error) {
	if a.taken > a.limit+readAhead {
		return 0, fmt.Errorf("a row or other piece of XML has more than %d bytes, the limit of max_row_bytes", a.limit)
	}
	n, err := a.reader.Read(p)
	a.taken += n
	return n, err
}

// Attribute returns the value of an element's attribute, or nothing.
func Attribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

// IsCharacter reports whether XML 1.0 can hold a character of valid UTF-8.
func IsCharacter(c rune) bool {
	return c >= ' ' && c != 0xfffe && c != 0xffff || c == '\t' || c == '\n' || c == '\r'
}

// ErrNotText is the fault of bytes that are to be written as text.
var ErrNotText = errors.New("the bytes are not UTF-8 text; encode them in a transform")
