// Package parquet reads and writes Apache Parquet files.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/row"
)

// Format is file_format_type = parquet.
var Format = format.Format{
	Name: "parquet", Extension: "parquet", OwnCodecs: true,
	SourceOptions: []option.Spec{format.AllowMissing},
	SinkOptions:   []option.Spec{timeUnit, timestampAsInt96, fixedAsInt96},
	NewInput:      newInput, NewOutput: newOutput,
}

var (
	timeUnit = option.Enum("parquet_time_unit", "What times and timestamps are counted in.",
		"millis", "micros", "nanos").Default("micros")
	timestampAsInt96 = option.Bool("parquet_avro_write_timestamp_as_int96",
		"Write timestamps as INT96, for older versions of Hive, Impala and Spark.")
	fixedAsInt96 = option.Strings("parquet_avro_write_fixed_as_int96", "Columns of 12 bytes to write as INT96.")
)

func codecOf(options *option.Set) compress.Compression {
	switch name := format.Codec.Default("none").Get(options); strings.ToLower(name) {
	case "none":
	case "snappy":
		return compress.Codecs.Snappy
	case "gzip":
		return compress.Codecs.Gzip
	case "zstd":
		return compress.Codecs.Zstd
	case "brotli":
		return compress.Codecs.Brotli
	case "lz4":
		return compress.Codecs.Lz4Raw
	default:
		format.Codec.Errorf(options, "the codec %q is not supported for parquet", name).
			WithFix("use snappy, zstd, gzip, lz4, brotli or none")
	}
	return compress.Codecs.Uncompressed
}

// An INT96 holds the nanoseconds of the day, and then the Julian day.
const (
	int96Bytes    = 12
	julianDay1970 = 2_440_588
	secondsPerDay = 86_400
)

func int96Of(at row.Instant) (packed parquet.Int96, ok bool) {
	days, seconds := at.Seconds/secondsPerDay, at.Seconds%secondsPerDay
	if seconds < 0 {
		days, seconds = days-1, seconds+secondsPerDay
	}
	days += julianDay1970
	binary.LittleEndian.PutUint64(packed[:], uint64(seconds*1e9+int64(at.Nanos)))
	binary.LittleEndian.PutUint32(packed[8:], uint32(days))
	return packed, days >= 0 && days <= math.MaxInt32
}

func instantOf(packed []byte) row.Instant {
	nanos, days := int64(binary.LittleEndian.Uint64(packed)), int64(int32(binary.LittleEndian.Uint32(packed[8:])))
	seconds := (days-julianDay1970)*secondsPerDay + nanos/1e9
	if seconds < math.MinInt64/1_000_000 {
		// Spark's count of microseconds overflows when it writes the last years of its range, and again when it reads.
		micros := (days-julianDay1970)*secondsPerDay*1e6 + nanos/1e3
		seconds, nanos = micros/1e6, micros%1e6*1e3
	}
	if nanos %= 1e9; nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	return row.Instant{Seconds: seconds, Nanos: int32(nanos)}
}

var errDamaged = errors.New("the Parquet file is damaged")

// survive turns a panic into an error. The library panics at some kinds of damage.
func survive(err *error) {
	if reason := recover(); reason != nil {
		*err = fmt.Errorf("%w: %v", errDamaged, reason)
	}
}
