package xml

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/markup"
)

const (
	schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"
	xmlSpace       = "http://www.w3.org/XML/1998/namespace"
	// declarationBytes is how much of a file is searched for its declaration.
	declarationBytes = 1024
)

// node is an element or an attribute.
type node struct {
	name                 string
	text                 []byte
	attributes, children []*node
	// null is set by xsi:nil.
	null        bool
	isAttribute bool
}

// document yields the rows of one file.
type document struct {
	reader *markup.Reader
	tag    string
	// rows counts those that were read, and others the elements outside them.
	rows, others int64
	// passing, if set, is shown each of those others.
	passing func(xml.StartElement)
	// converted is set when the text is not UTF-8, and so has U+FFFD wherever it was damaged.
	converted bool
}

func (in *input) newDocument(file *format.File) (*document, error) {
	content, charset := bufio.NewReader(file), in.charset
	if !in.charsetIsSet {
		head, err := content.Peek(declarationBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		// A declaration that can be read byte by byte is not in UTF-16, whatever it says.
		if label := declaredEncoding(head); label != "" && !strings.HasPrefix(strings.ToLower(label), "utf-16") {
			if charset.Encoding, err = htmlindex.Get(label); err != nil {
				return nil, fmt.Errorf("it declares the unknown encoding %q; set encoding", label)
			}
		}
	}
	reader := markup.NewReader(charset.Decode(content, in.replaces), in.maxRowBytes)
	return &document{reader: reader, tag: in.tag, converted: !charset.IsUTF8()}, nil
}

// declaredEncoding returns what a document's declaration names, unless that is UTF-8 or follows a byte-order mark.
func declaredEncoding(head []byte) (label string) {
	decoder := xml.NewDecoder(bytes.NewReader(bytes.TrimSpace(head)))
	decoder.CharsetReader = func(declared string, text io.Reader) (io.Reader, error) {
		label = declared
		return text, nil
	}
	// The document's own reader reports whatever is wrong with it.
	_, _ = decoder.RawToken()
	return label
}

// next returns a row and its line, or nil after the last.
func (d *document) next() (*node, int64, error) {
	start, err := d.reader.Seek(d.tag, func(other xml.StartElement) {
		if d.others++; d.passing != nil {
			d.passing(other)
		}
	})
	switch {
	case errors.Is(err, io.EOF) && d.rows+d.others == 0:
		return nil, 0, errors.New("it is not XML: it has no element")
	case errors.Is(err, io.EOF):
		return nil, 0, nil
	case err != nil:
		return nil, 0, err
	}
	d.rows++
	line := d.reader.Line()
	element, err := d.element(start)
	return element, line, err
}

func (d *document) element(start xml.StartElement) (*node, error) {
	n := &node{name: start.Name.Local}
	for _, attribute := range start.Attr {
		switch name := attribute.Name; {
		case name.Space == schemaInstance || name.Space == "xsi":
			n.null = n.null || name.Local == "nil" && (attribute.Value == "true" || attribute.Value == "1")
		case name.Space == xmlSpace && name.Local == "space":
		case name.Space != "xmlns" && name.Local != "xmlns":
			n.attributes = append(n.attributes, &node{name: name.Local, text: []byte(attribute.Value), isAttribute: true})
		}
	}
	for {
		token, err := d.reader.Next()
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.CharData:
			n.text = append(n.text, token...)
		case xml.StartElement:
			child, err := d.element(token)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, child)
		case xml.EndElement:
			return n, nil
		}
	}
}

// appendTo writes an element as XML again.
func (n *node) appendTo(dst []byte) []byte {
	dst = append(dst, "<"+n.name...)
	for _, attribute := range n.attributes {
		dst = append(appendEscaped(append(dst, " "+attribute.name+`="`...), attribute.text), '"')
	}
	dst = append(dst, '>')
	if len(n.children) == 0 || !isBlank(n.text) {
		dst = appendEscaped(dst, n.text)
	}
	for _, child := range n.children {
		dst = child.appendTo(dst)
	}
	return append(dst, "</"+n.name+">"...)
}
