package format

import (
	"errors"
	"fmt"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
)

// The options that several formats read.
var (
	Codec = option.String("compress_codec",
		"The compression: none, gzip or zstd, or one that the format has built in.")
	MaxExpansion = option.Int64("max_expansion_ratio", "How many times its size a file may expand to, beyond 64 MiB.").
			Default(200).Check(option.Between[int64](1, 1<<20)).Tuning()
	MaxRowBytes = option.Int("max_row_bytes", "The size of the largest row that is read.").
			Default(16 << 20).Check(option.Between(1, 1<<30)).Tuning()
	SkipRows = option.Int("skip_header_row_number", "Lines to pass over at the top of each file.").
			Check(option.AtLeast(0))
	KeepEmpty    = option.Bool("keep_empty_rows", "Read a row without any value as nulls, rather than pass over it.")
	AllowMissing = option.Bool("allow_missing_columns",
		"Read a declared column that a file's header or Parquet schema lacks as null.").Tuning()
)

// AdviseOnMissing adds the next step to the fault of a file that lacks a declared column.
func AdviseOnMissing(fault error) error {
	return fmt.Errorf("%w (to read it as null, set allow_missing_columns = true)", fault)
}

// RefuseCodec records a mistake, with a reason, if the options ask for compression.
func RefuseCodec(options *option.Set, reason string) {
	if name, set := Codec.Lookup(options); set && !strings.EqualFold(name, "none") {
		Codec.Errorf(options, "%s", reason)
	}
}

// freeExpansion is what any file may expand to, however small it is.
const freeExpansion = 64 << 20

// Expansion returns the bytes that a file of this size may expand to, by the ratio in [MaxExpansion].
func Expansion(size, ratio int64) int64 { return max(freeExpansion, ratio*size) }

// ErrExpansion is the fault of a file that goes beyond its [Expansion].
var ErrExpansion = errors.New("it expands to more than max_expansion_ratio times its size; raise that if it should")
