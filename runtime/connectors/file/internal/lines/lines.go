// Package lines holds the formats whose rows follow one another as text: csv, text and json.
package lines

import (
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/format/delimited"
	"github.com/culvert/culvert/runtime/row"
)

// The formats.
var (
	CSV  = delimitedFormat("csv", "csv", delimited.CSV)
	Text = delimitedFormat("text", "txt", delimited.Dialect{Separator: "\x01", Terminator: "\n"})
	JSON = format.Format{
		Name: "json", Extension: "json",
		SourceOptions: textSourceOptions, SinkOptions: textSinkOptions,
		NewInput: newJSONInput, NewOutput: newJSONOutput,
	}
)

func delimitedFormat(name, extension string, usual delimited.Dialect) format.Format {
	shared := []option.Spec{fieldDelimiter, quoteChar, escapeChar, nullFormat}
	return format.Format{
		Name: name, Extension: extension,
		SourceOptions: slices.Concat([]option.Spec{useHeader, format.KeepEmpty, format.AllowMissing, skipSpace},
			shared, textSourceOptions),
		SinkOptions: slices.Concat([]option.Spec{writeHeader, quoteMode, defuseFormulas}, shared, textSinkOptions),
		NewInput:    func(config format.InputConfig) format.Input { return newDelimitedInput(config, usual) },
		NewOutput: func(options *option.Set, table *row.Table) format.Output {
			return newDelimitedOutput(options, table, usual)
		},
	}
}

var (
	rowDelimiter   = option.String("row_delimiter", "What ends a row; a line break if not set.")
	fieldDelimiter = option.String("field_delimiter", `What separates fields; a comma for csv and \u0001 for text.`).
			Aliases("delimiter")
	quoteChar  = option.String("quote_char", `The character that encloses a field; " for csv and none for text.`)
	escapeChar = option.String("escape_char", "The character that makes the next one plain text.")
	nullFormat = option.String("null_format", "The unquoted text that stands for null; empty if not set.")
	useHeader  = option.Bool("csv_use_header_line", "Match columns to the names in each file's header.")
	skipSpace  = option.Bool("skip_initial_space",
		"Leave out spaces after a separator; if not set, when the header and the first row have them throughout.")

	writeHeader = option.Bool("enable_header_write", "Begin each file with the names of the columns.")
	quoteMode   = option.Enum("csv_string_quote_mode", "Which strings are quoted.", "MINIMAL", "ALL", "NONE").
			Default("MINIMAL")
	defuseFormulas = option.Bool("csv_escape_formulas",
		"Put an apostrophe before a string that a spreadsheet would take for a formula.")

	textSinkOptions   = append([]option.Spec{format.Encoding, rowDelimiter}, format.ValueOptions...)
	textSourceOptions = append([]option.Spec{
		format.EncodingErrors, format.SkipRows, format.MaxRowBytes,
	}, textSinkOptions...)
)

// contentColumns describes a file that is read without a schema or a header.
var contentColumns = []row.Column{{Name: "content", Type: row.Type{ID: row.String}}}

// readDialect applies the options to a format's usual dialect.
func readDialect(options *option.Set, d delimited.Dialect) delimited.Dialect {
	d.Terminator = delimiter(options, rowDelimiter, d.Terminator)
	d.Separator = delimiter(options, fieldDelimiter, d.Separator)
	d.Quote = character(options, quoteChar, d.Quote)
	// A quote that escapes itself is just doubled.
	if d.Escape = character(options, escapeChar, d.Escape); d.Escape == d.Quote {
		d.Escape = 0
	}
	return d
}

// delimiter reads a delimiter. SeaTunnel has taken these for regular expressions, so jobs spell them \t, \001 or \|.
func delimiter(options *option.Set, o option.Option[string], usual string) string {
	text, set := o.Lookup(options)
	if !set {
		return usual
	}
	if text == "" {
		o.Errorf(options, "it cannot be empty")
		return usual
	}
	var plain strings.Builder
	for text != "" {
		c, _, tail, err := strconv.UnquoteChar(text, 0)
		switch {
		case err == nil:
			plain.WriteRune(c)
			text = tail
		case len(text) == 1:
			return plain.String() + text
		default:
			plain.WriteByte(text[1])
			text = text[2:]
		}
	}
	return plain.String()
}

func character(options *option.Set, o option.Option[string], usual byte) byte {
	text, set := o.Lookup(options)
	switch {
	case !set:
		return usual
	case text == "":
		return 0
	case len(text) > 1:
		o.Errorf(options, "expected one ASCII character, found %q", text)
		return usual
	}
	return text[0]
}
