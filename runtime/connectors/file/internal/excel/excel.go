// Package excel reads and writes xlsx workbooks, a row at a time.
package excel

import (
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/fields"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

// Format is file_format_type = excel.
var Format = format.Format{
	Name: "excel", Extension: "xlsx", OwnCodecs: true,
	SourceOptions: append([]option.Spec{
		sheetName, useHeader, format.SkipRows, format.KeepEmpty, format.MaxExpansion, format.MaxRowBytes,
		format.AllowMissing, option.Ignored("excel_engine"), option.Ignored("poi_excel_max_file_size"),
	}, fields.SpellingOptions...),
	SinkOptions: append([]option.Spec{
		sheetName, sheetRows, option.Ignored("max_rows_in_memory"),
	}, format.ValueOptions...),
	NewInput: newInput, NewOutput: newOutput,
}

// Excel's own limits.
const (
	maxRows       = 1 << 20
	maxColumns    = 1 << 14
	maxCellLength = 1<<15 - 1
	maxNameLength = 31
	// maxDigits is how many digits of a number it keeps.
	maxDigits = 15
)

var (
	sheetName = option.String("sheet_name", "The sheet of a workbook; the first, or Sheet1, if not set.")
	sheetRows = option.Int("sheet_max_rows",
		"The most rows in a sheet, with its header. Further rows go to a new sheet.").
		Default(maxRows).Check(option.Between(2, maxRows))
	useHeader = option.Bool("excel_use_header_line", "Match columns to the names in each sheet's header.").
			Aliases("csv_use_header_line")
)

const noCodec = "a workbook has a compression of its own"

// columnName returns the letters of a column, which counts from 0.
func columnName(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return columnName(column/26-1) + columnName(column%26)
}

// Excel counts days from the end of 1899 and takes 1900 for a leap year, so its count is right from 1 March 1900 on.
const (
	serial1970    = 25_569
	serial1904    = 1462
	serialMarch1  = 61
	serialYear10K = 2_958_466
	millisPerDay  = 86_400_000
)
