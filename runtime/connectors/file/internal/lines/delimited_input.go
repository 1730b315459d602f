package lines

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/row"
)

// delimitedInput reads csv and text.
type delimitedInput struct {
	textInput
	settings delimited.Settings
	// separators lists those to try on a header, the declared or usual one first.
	separators []string
	byHeader   bool
	// guessSpace is set when the job leaves it to each file whether spaces follow its separators.
	guessSpace bool
	// suspectHeader is set when the job does not say whether the files have a header.
	suspectHeader bool
	keepEmpty     bool
	allowMissing  bool
	columns       []row.Column
	// union is set when the headers name the columns.
	union *widen.Union
	// logged is the last remark on a file's layout. A thousand files alike deserve one line in the log.
	logged atomic.Pointer[string]
}

func newDelimitedInput(config format.InputConfig, usual delimited.Dialect) format.Input {
	options := config.Options
	in := &delimitedInput{
		textInput: newTextInput(config), columns: config.Declared,
		byHeader: useHeader.Get(options), keepEmpty: format.KeepEmpty.Get(options),
		allowMissing: format.AllowMissing.Get(options),
		guessSpace:   !skipSpace.IsSet(options), suspectHeader: config.Declared != nil && !useHeader.IsSet(options),
	}
	in.learn = in.learnSyntax
	dialect := readDialect(options, usual)
	dialect.Terminator, dialect.SkipSpace = in.terminator, skipSpace.Get(options)
	if err := dialect.Check(); err != nil {
		options.Errorf("", "%v", err)
	}
	in.suspectUTF16 = in.suspectUTF16 && !strings.ContainsRune(dialect.Separator, 0)
	in.separators = []string{dialect.Separator}
	for _, other := range []string{",", ";", "\t", "|"} {
		trial := dialect
		trial.Separator = other
		if !fieldDelimiter.IsSet(options) && other != dialect.Separator && trial.Check() == nil {
			in.separators = append(in.separators, other)
		}
	}
	if in.columns == nil && !in.byHeader {
		in.columns, dialect = contentColumns, delimited.Dialect{Terminator: in.terminator}
	}
	in.settings = delimited.Settings{
		Dialect: dialect, Values: format.Values(options),
		Null: nullFormat.Get(options), NoNullText: config.Declared == nil && !nullFormat.IsSet(options),
	}
	return in
}

// Columns implements [format.Input].
func (in *delimitedInput) Columns(survey format.Survey) (_ []row.Column, err error) {
	if in.columns != nil {
		_, err := delimited.NewDecoder(in.columns, delimited.InOrder(len(in.columns)), in.settings)
		return in.columns, err
	}
	if in.union, err = survey(in.columnsOf); err != nil {
		return nil, err
	}
	in.columns = in.union.Columns()
	return in.columns, nil
}

func (in *delimitedInput) columnsOf(file *format.File) (columns []row.Column, err error) {
	probe := in.textInput
	probe.learn = func(file *format.File, head []byte, last bool) (syntax, error) {
		h, err := in.firstHeader(file, head, last)
		columns = fields.TextColumns(h.names)
		return syntax{}, err
	}
	_, err = probe.begin(file)
	return columns, err
}

func (in *delimitedInput) learnSyntax(file *format.File, head []byte, last bool) (syntax, error) {
	find := in.noHeader
	if in.byHeader {
		find = in.namedHeader
		if in.config.Declared == nil {
			find = in.firstHeader
		}
	}
	h, err := find(file, head, last)
	if err != nil {
		return syntax{}, err
	}
	layout := in.inOrder(h.omitted)
	if h.names != nil {
		if in.guessSpace && h.spaced {
			if h.dialect.SkipSpace, err = firstRowIsSpaced(h, head, last); err != nil {
				return syntax{}, err
			}
		}
		if layout, err = in.match(file, h); err != nil {
			return syntax{}, err
		}
	}
	layout.SkipEmpty, layout.KeepBlank = in.byHeader && !in.keepEmpty, in.keepEmpty
	settings := in.settings
	settings.Dialect, settings.NoBareLineFeed = h.dialect, h.dialect.Terminator != in.terminator
	for i, field := range layout.Fields {
		if field < 0 {
			file.Partitions.Take(in.columns[i].Name)
		}
	}
	if h.names != nil {
		if err := in.checkTitles(file.Name, h, head, layout, settings); err != nil {
			return syntax{}, err
		}
		layout.Header = h.repeated(head)
	}
	h.boundary, h.terminator = h.dialect.Boundary, h.dialect.Terminator
	h.newParser = func(table *row.Table) (parser, error) {
		wanted := layout
		wanted.Fields = nil
		for _, column := range table.Columns {
			i := slices.IndexFunc(in.columns, func(c row.Column) bool { return c.Name == column.Name })
			wanted.Fields = append(wanted.Fields, layout.Fields[i])
		}
		decoder, err := delimited.NewDecoder(table.Columns, wanted, settings)
		if err != nil {
			return nil, err
		}
		if h.unasked.Size > 0 {
			return rejectHeader(h, decoder.Decode), nil
		}
		return decoder.Decode, nil
	}
	return h.syntax, nil
}

// noHeader finds the first row of a file whose fields are taken in order.
func (in *delimitedInput) noHeader(file *format.File, head []byte, last bool) (header, error) {
	h, err := in.top(head, last)
	if err == nil {
		err = h.skipTo(in.skip, h.dialect, head, last)
	}
	if err == nil && in.config.Declared != nil {
		h.omitted, err = in.omitted(file, h, head, last)
	}
	if err != nil || !in.suspectHeader {
		return h, err
	}
	stored := slices.DeleteFunc(slices.Clone(in.columns), func(c row.Column) bool { return h.omitted[c.Name] })
	if first, whole := h.dialect.FirstRecord(head[h.start:], last); whole && fields.IsHeader(first.Fields, stored) {
		h.unasked = first
	}
	return h, nil
}

// omitted returns the columns that are partitions of a file, if its first rows have just the others, as Hive's do.
func (in *delimitedInput) omitted(file *format.File, h header, head []byte, last bool) (map[string]bool, error) {
	keys := map[string]bool{}
	for _, column := range in.columns {
		if file.Partitions.Has(column.Name) {
			keys[column.Name] = true
		}
	}
	var narrow, wide bool
	for text, rows := head[h.start:], 0; len(keys) > 0 && rows < widthRows && !wide && (len(text) > 0 || !last); rows++ {
		record, whole := h.dialect.FirstRecord(text, last)
		if !whole && !narrow && !last {
			return nil, errShort
		} else if !whole {
			break
		}
		if text = text[record.Size:]; len(record.Fields) > 1 || fields.SpanOf(record.Fields).Filled > 0 {
			narrow = narrow || len(record.Fields) == len(in.columns)-len(keys)
			wide = len(record.Fields) == len(in.columns)
		}
	}
	if wide || !narrow {
		clear(keys)
	}
	return keys, nil
}

// inOrder is the layout of records with a field for each column but the omitted.
func (in *delimitedInput) inOrder(omitted map[string]bool) (layout delimited.Layout) {
	for _, column := range in.columns {
		if omitted[column.Name] {
			layout.Fields = append(layout.Fields, -1)
		} else {
			layout.Fields, layout.Width = append(layout.Fields, layout.Width), layout.Width+1
		}
	}
	return layout
}

// rejectHeader makes a bad row of the header that the job did not ask for, which columns of text would take as data.
func rejectHeader(h header, parse parser) parser {
	return func(batch *row.Batch, block delimited.Block) delimited.Outcome {
		switch size := h.unasked.Size; {
		case block.Line != h.line:
			return parse(batch, block)
		case len(block.Text) < size:
			return delimited.Outcome{}
		default:
			return delimited.Outcome{Size: size, Lines: int64(h.unasked.Lines), Rejected: []*connector.BadRow{{
				Origin: batch.Origin, Line: h.line, Content: strings.TrimSpace(string(block.Text[:size])),
				Err: fields.UnaskedHeader("csv_use_header_line"),
			}}}
		}
	}
}

// logChoice tells what was read from a header rather than from the job.
func (in *delimitedInput) logChoice(name string, h header, unused []string) {
	if h.dialect.Separator == in.separators[0] && h.at == 1 && len(unused) == 0 && !h.dialect.SkipSpace {
		return
	}
	if in.isNews(fmt.Sprint(h.dialect.Separator, h.at, unused, h.dialect.SkipSpace)) {
		in.config.Log.Info("found the header", "file", name, "line", h.at,
			"field_delimiter", h.dialect.Separator, "unused_columns", strings.Join(unused, ", "),
			"skip_initial_space", h.dialect.SkipSpace)
	}
}

func (in *delimitedInput) isNews(remark string) bool {
	last := in.logged.Swap(&remark)
	return last == nil || *last != remark
}
