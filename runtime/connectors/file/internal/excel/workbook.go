package excel

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/markup"
	"github.com/culvert/culvert/runtime/internal/format/naming"
)

// workbook is what is needed to read the cells of one sheet.
type workbook struct {
	archive  *zip.Reader
	maxBytes int
	// expansion is how many more bytes the parts may yield.
	expansion uint64
	from1904  bool
	// uncalculated is set when the workbook asks for all its formulas to be calculated once it is opened.
	uncalculated bool
	styles       []style
	sheets       []sheetEntry
	parts        []relationship
	// shared holds the shared strings, one after another, and ends says where each ends.
	shared []byte
	ends   []int
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
}

type numberFormat struct {
	ID   int    `xml:"numFmtId,attr"`
	Code string `xml:"formatCode,attr"`
}

// outline has a place for what is read from each of the small parts.
type outline struct {
	Relationships []relationship `xml:"Relationship"`
	Sheets        []sheetEntry   `xml:"sheets>sheet"`
	Properties    struct {
		From1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Calculation struct {
		OnLoad bool `xml:"fullCalcOnLoad,attr"`
	} `xml:"calcPr"`
	Formats []numberFormat `xml:"numFmts>numFmt"`
	Styles  []numberFormat `xml:"cellXfs>xf"`
}

func (in *input) openWorkbook(file *format.File) (*workbook, error) {
	content, err := fields.Seekable(file)
	if err != nil {
		return nil, err
	}
	w := &workbook{maxBytes: in.maxRowBytes, expansion: uint64(format.Expansion(content.Size(), in.maxRatio))}
	if w.archive, err = zip.NewReader(content, content.Size()); err != nil {
		return nil, notWorkbook(content, err)
	}
	main, err := w.related("")
	if err != nil {
		return nil, err
	}
	name := targetOf(main, "officeDocument")
	if path.Ext(name) != ".xml" {
		return nil, errors.New("it is not an xlsx workbook; save it as one")
	}
	book, errBook := w.outline(name)
	parts, errParts := w.related(name)
	if err := errors.Join(errBook, errParts); err != nil {
		return nil, err
	}
	w.from1904, w.uncalculated = book.Properties.From1904, book.Calculation.OnLoad
	w.sheets, w.parts = book.Sheets, parts
	if err := w.readStyles(targetOf(parts, "styles")); err != nil {
		return nil, err
	}
	return w, w.readShared(targetOf(parts, "sharedStrings"))
}

func (in *input) openSheet(file *format.File) (*sheet, error) {
	w, err := in.openWorkbook(file)
	if err != nil {
		return nil, err
	}
	entry, err := in.choose(file.Name, w.sheets)
	if err == nil && in.sheet == "" && len(w.sheets) > 1 {
		err = cmp.Or(w.refuseContinued(entry), in.refuseCover(w, entry))
	}
	if err != nil {
		return nil, err
	}
	return w.openSheet(entry)
}

// refuseContinued fails if a sheet has a sequel by the name that the sink gives one. Excel names a copy of a sheet
// just so, which is why the sequel is not simply read.
func (w *workbook) refuseContinued(first sheetEntry) error {
	second := nameOf(first.Name, 2)
	if !slices.ContainsFunc(w.sheets, func(e sheetEntry) bool { return e.Name == second && e.isVisible() }) {
		return nil
	}
	return fmt.Errorf("the sheet %q seems to go on in %q; set sheet_name to the one to read, "+
		"with an entry of tables_configs for each", first.Name, second)
}

// again opens a sheet once more, which does not expand the workbook any further.
func (s *sheet) again() (*sheet, error) {
	defer func(allowed uint64) { s.expansion = allowed }(s.expansion)
	s.expansion = math.MaxUint64
	return s.openSheet(s.entry)
}

// partOf returns the name of the part that has a sheet's cells, or nothing for a chart.
func (w *workbook) partOf(entry sheetEntry) string {
	i := slices.IndexFunc(w.parts, func(r relationship) bool { return r.ID == entry.ID })
	if i < 0 || path.Base(w.parts[i].Type) != "worksheet" {
		return ""
	}
	return w.parts[i].Target
}

func (w *workbook) openSheet(entry sheetEntry) (*sheet, error) {
	part := w.partOf(entry)
	if part == "" {
		return nil, fmt.Errorf("the sheet %q has no cells; choose another with sheet_name", entry.Name)
	}
	reader, err := w.open(part)
	return &sheet{workbook: w, entry: entry, reader: reader}, err
}

func (e sheetEntry) isVisible() bool { return e.State == "" || e.State == "visible" }

func notWorkbook(content io.ReaderAt, cause error) error {
	start := make([]byte, 4)
	if _, err := content.ReadAt(start, 0); err == nil && bytes.Equal(start, []byte("\xd0\xcf\x11\xe0")) {
		return errors.New(
			"it is an xls file, or has a password, and neither is supported; save it as a plain xlsx file")
	}
	return fmt.Errorf("it is not a whole xlsx workbook: %w", cause)
}

func (in *input) choose(file string, sheets []sheetEntry) (sheetEntry, error) {
	var names []string
	for _, entry := range sheets {
		names = append(names, entry.Name)
	}
	if in.sheet != "" {
		i, err := naming.IndexOf(names).Find(in.sheet)
		if err != nil {
			return sheetEntry{}, fmt.Errorf("sheet_name: %w", err)
		}
		return sheets[i], nil
	}
	i := slices.IndexFunc(sheets, sheetEntry.isVisible)
	if i < 0 {
		return sheetEntry{}, errors.New("the workbook has no visible sheet")
	}
	if len(sheets) > 1 && !in.toldOfSheets.Swap(true) {
		in.config.Log.Info("reading one of several sheets; sheet_name chooses", "file", file, "sheet", names[i],
			"sheets", strings.Join(names, ", "))
	}
	return sheets[i], nil
}

// partName spells the name of a part in one way. Writers on Windows leave backslashes in it, and any may escape it.
func partName(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/")))
}

// find returns a part, or nil.
func (w *workbook) find(name string) *zip.File {
	name = partName(name)
	for _, part := range w.archive.File {
		if name != "/" && partName(part.Name) == name {
			return part
		}
	}
	return nil
}

// open begins a part. The archive refuses one that is larger than it claims to be.
func (w *workbook) open(name string) (*markup.Reader, error) {
	part := w.find(name)
	if part == nil {
		return nil, fmt.Errorf("it is not an xlsx workbook: it lacks %s", name)
	}
	if part.UncompressedSize64 > w.expansion {
		return nil, format.ErrExpansion
	}
	w.expansion -= part.UncompressedSize64
	content, err := part.Open()
	if err != nil {
		return nil, err
	}
	// A part is UTF-8 or UTF-16, whatever it declares.
	return markup.NewReader(format.UTF8.Decode(content, false), w.maxBytes), nil
}

func (w *workbook) outline(name string) (found outline, err error) {
	reader, err := w.open(name)
	if err != nil {
		return found, err
	}
	if err := reader.Decode(&found); err != nil {
		return found, fmt.Errorf("%s: %w", name, err)
	}
	return found, nil
}

// related lists the parts that a part refers to, with their whole names.
func (w *workbook) related(name string) ([]relationship, error) {
	dir, base := path.Split(name)
	found, err := w.outline(dir + "_rels/" + base + ".rels")
	for i, r := range found.Relationships {
		if r.Target = strings.ReplaceAll(r.Target, `\`, "/"); !path.IsAbs(r.Target) {
			r.Target = path.Join(dir, r.Target)
		}
		found.Relationships[i].Target = strings.TrimPrefix(r.Target, "/")
	}
	return found.Relationships, err
}

func targetOf(parts []relationship, kind string) string {
	for _, part := range parts {
		if path.Base(part.Type) == kind {
			return part.Target
		}
	}
	return ""
}

func (w *workbook) readShared(name string) error {
	// Some writers refer to it although they have no strings to share, and so leave it out.
	if w.find(name) == nil {
		return nil
	}
	reader, err := w.open(name)
	if err != nil {
		return err
	}
	for {
		if _, err = reader.Seek("si", func(xml.StartElement) {}); errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			w.shared, _, err = appendContent(w.shared, reader, true)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		w.ends = append(w.ends, len(w.shared))
	}
}
