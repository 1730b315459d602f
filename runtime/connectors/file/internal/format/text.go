package format

import (
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// The options of every format that holds text.
var (
	Encoding       = option.String("encoding", "The character set, such as GBK or windows-1252.").Default("UTF-8")
	EncodingErrors = option.Enum("encoding_errors",
		"Whether bytes that are not in the encoding make a bad row, or become U+FFFD.", "fail", "replace").
		Default("fail")

	dateFormat     = option.String("date_format", "The pattern of dates, such as dd/MM/yyyy.")
	timeFormat     = option.String("time_format", "The pattern of times, such as HH:mm:ss.SSS.")
	datetimeFormat = option.String("datetime_format", "The pattern of timestamps, such as dd/MM/yyyy HH:mm.")
	decimalMark    = option.String("decimal_separator", "The mark before the fraction of a number; a point if not set.")
	thousandsMark  = option.String("thousands_separator", "The mark between the thousands of a number.")

	// ValueOptions declares what [Values] reads.
	ValueOptions = []option.Spec{dateFormat, timeFormat, datetimeFormat, decimalMark, thousandsMark}
)

// Values reads how dates and numbers are spelled.
func Values(options *option.Set) scalar.Settings {
	pattern := func(o option.Option[string]) string {
		text, set := o.Lookup(options)
		if !set {
			return ""
		}
		if _, err := scalar.CompilePattern(text); err != nil {
			o.Errorf(options, "%v", err)
			return ""
		}
		return text
	}
	settings := scalar.Settings{
		DateFormat: pattern(dateFormat), TimeFormat: pattern(timeFormat), DatetimeFormat: pattern(datetimeFormat),
		DecimalSeparator: decimalMark.Get(options), ThousandsSeparator: thousandsMark.Get(options),
	}
	if _, err := scalar.NewParser(row.Type{ID: row.Double}, settings); err != nil {
		decimalMark.Errorf(options, "%v", err)
		settings.DecimalSeparator, settings.ThousandsSeparator = "", ""
	}
	return settings
}

// Charset is a declared character set.
type Charset struct {
	encoding.Encoding
	Name string
}

// UTF8 is the usual character set.
var UTF8 = Charset{unicode.UTF8, "UTF-8"}

// IsUTF8 reports whether text in c needs no conversion.
func (c Charset) IsUTF8() bool { return c.Encoding == unicode.UTF8 }

// Decode returns content as UTF-8. A byte-order mark overrides c. Broken UTF-8 is left for the format to report, with
// its place, unless replace is set.
func (c Charset) Decode(content io.Reader, replace bool) io.Reader {
	var decoder transform.Transformer = transform.Nop
	if !c.IsUTF8() {
		decoder = c.NewDecoder()
	}
	text := transform.NewReader(content, unicode.BOMOverride(decoder))
	if replace {
		return unicode.UTF8.NewDecoder().Reader(text)
	}
	return text
}

// CharsetOf reads the option [Encoding], by the names of IANA or of the web.
func CharsetOf(options *option.Set) Charset {
	name := Encoding.Get(options)
	for _, lookUp := range []func(string) (encoding.Encoding, error){ianaindex.IANA.Encoding, htmlindex.Get} {
		if found, _ := lookUp(name); found != nil && found != encoding.Replacement {
			return Charset{found, name}
		}
	}
	Encoding.Errorf(options, "unknown character set %q", name).
		WithFix(`use a name such as "UTF-16LE" or "windows-1252"`)
	return Charset{unicode.UTF8, name}
}
