package excel

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/culvert/culvert/runtime/connectors/file/internal/markup"
)

type cellKind uint8

const (
	textCell cellKind = iota
	numberCell
	booleanCell
	isoCell
	errorCell
	// pendingCell is a formula whose result was not saved.
	pendingCell
)

// cell is a cell that holds something.
type cell struct {
	column int
	kind   cellKind
	style  style
	text   []byte
}

// sheet yields rows. Their cells are in order, and valid until the next row.
type sheet struct {
	*workbook
	entry  sheetEntry
	reader *markup.Reader
	number int64
	cells  []cell
	text   []byte
	// inData is set within the element that has the rows. The anchor of a form control has a row too.
	inData bool
	// spills are the areas of the array formulas that were never calculated, down to the current row or beyond.
	spills []area
}

// area reaches from the row of its formula down to lastRow.
type area struct {
	firstColumn, lastColumn int
	lastRow                 int64
}

// next moves to the next row that is stored, and reports whether there is one.
func (s *sheet) next() (bool, error) {
	start, err := s.seekRow()
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err == nil {
		err = s.readRow(start)
	}
	if err != nil {
		return false, fmt.Errorf("the sheet cannot be read beyond row %d: %w", s.number, err)
	}
	return true, nil
}

func (s *sheet) seekRow() (xml.StartElement, error) {
	const dataDepth = 2
	for {
		start, err := s.reader.Seek("row", func(other xml.StartElement) {
			if s.reader.Depth == dataDepth {
				s.inData = other.Name.Local == "sheetData"
			}
		})
		if err != nil || s.inData && s.reader.Depth > dataDepth {
			return start, err
		}
	}
}

func (s *sheet) readRow(start xml.StartElement) error {
	number := s.number + 1
	if text := markup.Attribute(start, "r"); text != "" {
		number, _ = strconv.ParseInt(text, 10, 64)
	}
	if number <= s.number || number > maxRows {
		return fmt.Errorf("row %d is out of order, or beyond the %d rows of a sheet", number, maxRows)
	}
	s.cells, s.text = s.cells[:0], s.text[:0]
	s.spills = slices.DeleteFunc(s.spills, func(a area) bool { return a.lastRow < number })
	for depth, column, size := s.reader.Depth, -1, 0; s.reader.Depth >= depth; {
		token, err := s.reader.Next()
		if err != nil {
			return err
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "c" {
			continue
		}
		place := columnOf(markup.Attribute(start, "r"), column+1)
		if place <= column || place >= maxColumns {
			return fmt.Errorf("a cell is out of order, or beyond the %d columns of a sheet", maxColumns)
		}
		column = place
		c, filled, err := s.readCell(start, column)
		if err != nil {
			return err
		}
		if size += len(c.text); size > s.maxBytes {
			return fmt.Errorf("a row has more than %d bytes, the limit of max_row_bytes", s.maxBytes)
		}
		if c.column = column; filled {
			s.cells = append(s.cells, c)
		}
	}
	s.number = number
	return nil
}

// columnOf reads the letters of a reference such as AB12.
func columnOf(reference string, otherwise int) int {
	if reference == "" {
		return otherwise
	}
	column := 0
	for i := 0; i < len(reference) && reference[i] >= 'A' && column <= maxColumns; i++ {
		column = column*26 + int(reference[i]&^0x20-'A') + 1
	}
	return column - 1
}

func (s *sheet) readCell(start xml.StartElement, column int) (c cell, filled bool, err error) {
	var has contents
	from, kind := len(s.text), markup.Attribute(start, "t")
	isText := kind == "str" || kind == "inlineStr"
	if s.text, has, err = appendContent(s.text, s.reader, kind == "inlineStr"); err != nil {
		return c, false, err
	}
	if c.text = s.text[from:]; !isText {
		c.text = bytes.TrimSpace(c.text)
	}
	if s.isPending(c.text, has, isText, column) {
		if _, corner, found := strings.Cut(has.area, ":"); found && len(s.spills) < maxColumns {
			lastRow, _ := strconv.ParseInt(strings.TrimLeftFunc(corner, unicode.IsLetter), 10, 64)
			s.spills = append(s.spills, area{column, columnOf(corner, column), lastRow})
		}
		return cell{kind: pendingCell}, true, nil
	}
	if i, err := strconv.Atoi(markup.Attribute(start, "s")); err == nil && i >= 0 && i < len(s.styles) {
		c.style = s.styles[i]
	}
	switch {
	case isText:
	case len(c.text) == 0:
		return c, false, nil
	case kind == "s":
		i, err := strconv.Atoi(string(c.text))
		if err != nil || i < 0 || i >= len(s.ends) {
			return c, false, fmt.Errorf("there is no shared string %.20q", c.text)
		}
		if c.text = s.shared[:s.ends[i]]; i > 0 {
			c.text = c.text[s.ends[i-1]:]
		}
	case kind == "b":
		c.kind = booleanCell
	case kind == "d":
		c.kind = isoCell
	case kind == "e":
		c.kind = errorCell
	default:
		c.kind = numberCell
	}
	return c, true, nil
}

// isPending reports whether a cell stands in for the result of a formula. A library that cannot calculate stores no
// value, or stores 0 and has the workbook calculated when it is opened.
func (s *sheet) isPending(text []byte, has contents, isText bool, column int) bool {
	switch {
	case len(text) > 0 && (!s.uncalculated || string(text) != "0"):
		return false
	case has.formula:
		return s.uncalculated || !isText || !has.value
	default:
		return slices.ContainsFunc(s.spills,
			func(a area) bool { return a.firstColumn <= column && column <= a.lastColumn })
	}
}

// contents says what a cell has within it.
type contents struct {
	formula, value bool
	// area is that of an array formula, whose other cells have only their values.
	area string
}

// appendContent appends the value of the cell or string that has just begun, without its formula or pronunciation.
// Some writers give a cell both a value and a string. Then preferString chooses.
func appendContent(dst []byte, reader *markup.Reader, preferString bool) (_ []byte, has contents, err error) {
	from, taking, hasPreferred, inPhonetic := len(dst), false, false, false
	for depth := reader.Depth; reader.Depth >= depth; {
		token, err := reader.Next()
		if err != nil {
			return dst, has, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			switch name := token.Name.Local; name {
			case "v", "t":
				preferred := (name == "t") == preferString
				if preferred && !hasPreferred {
					dst, hasPreferred = dst[:from], true
				}
				has.value, taking = true, !inPhonetic && preferred == hasPreferred
			case "rPh":
				inPhonetic = true
			case "f":
				if has.formula = true; markup.Attribute(token, "t") == "array" {
					has.area = markup.Attribute(token, "ref")
				}
			}
		case xml.EndElement:
			taking, inPhonetic = false, inPhonetic && token.Name.Local != "rPh"
		case xml.CharData:
			if taking {
				dst = append(dst, token...)
			}
		}
	}
	if bytes.Contains(dst[from:], []byte("_x")) {
		dst = append(dst[:from], unescape(dst[from:])...)
	}
	return dst, has, nil
}

const escapeLength = len("_x0000_")

// escapeAt reads the UTF-16 unit that text such as _x000D_ stands for.
func escapeAt(text []byte) (unit rune, ok bool) {
	if len(text) < escapeLength || text[0] != '_' || text[1] != 'x' || text[6] != '_' {
		return 0, false
	}
	value, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(value), err == nil
}

func unescape(text []byte) (plain []byte) {
	for len(text) > 0 {
		unit, ok := escapeAt(text)
		if !ok {
			plain, text = append(plain, text[0]), text[1:]
			continue
		}
		text = text[escapeLength:]
		if low, ok := escapeAt(text); ok && utf16.IsSurrogate(unit) {
			unit, text = utf16.DecodeRune(unit, low), text[escapeLength:]
		}
		plain = utf8.AppendRune(plain, unit)
	}
	return plain
}
