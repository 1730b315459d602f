package scalar_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	boolean     = row.Type{ID: row.Boolean}
	tinyint     = row.Type{ID: row.TinyInt}
	integer     = row.Type{ID: row.Int}
	bigint      = row.Type{ID: row.BigInt}
	float       = row.Type{ID: row.Float}
	double      = row.Type{ID: row.Double}
	money       = row.DecimalOf(12, 2)
	date        = row.Type{ID: row.Date}
	clock       = row.Type{ID: row.Time}
	timestamp   = row.Type{ID: row.Timestamp}
	timestampTZ = row.Type{ID: row.TimestampTZ}
	halves      = row.Type{ID: row.Float16Vector}

	plain    = scalar.Settings{}
	european = scalar.Settings{DecimalSeparator: ",", ThousandsSeparator: "."}
	english  = scalar.Settings{ThousandsSeparator: ","}
)

func parse(t require.TestingT, of row.Type, settings scalar.Settings, text string) (*row.Vector, error) {
	parser, err := scalar.NewParser(of, settings)
	require.NoError(t, err)
	vector := row.NewVector(of)
	if err = parser(&vector, []byte(text)); err != nil {
		require.Zero(t, vector.Len(), "a refused value must leave nothing behind")
	}
	return &vector, err
}

func format(t require.TestingT, vector *row.Vector, settings scalar.Settings) string {
	formatter, err := scalar.NewFormatter(vector.Type, settings)
	require.NoError(t, err)
	text, kept := strings.CutPrefix(string(formatter([]byte("1.E:"), vector, 0)), "1.E:")
	require.True(t, kept, "a formatter must leave what is before its value alone")
	return text
}

func TestSpellingsReadAsTheCleanValue(t *testing.T) {
	for _, c := range []struct {
		of       row.Type
		settings scalar.Settings
		// spellings has the clean one first.
		spellings string
	}{
		{boolean, plain, "true|TRUE|True| true |yes|Y|t|1|on"},
		{boolean, plain, "false|FALSE|No|n|F|0|OFF"},
		{integer, plain, "1000|+1000| 1000\t|\u00a01000|01000|1e3|1E+3|1000.0|1000.|0.1e4|10000e-1|1,000.00"},
		{integer, plain, "1000|1 000|1'000"},
		{integer, plain, "1234567|1,234,567|12,34,567"},
		{integer, plain, "0|-0|0.0|0e5|0000000000000000000000000"},
		{integer, plain, "-5|\u22125|-5.0"},
		{tinyint, plain, "-128"},
		{bigint, plain, "-9223372036854775808"},
		{bigint, plain, "9007199254740993|9007199254740993.0|9.007199254740993e15"},
		{integer, english, "1234|1,234"},
		{integer, european, "1234|1.234|1.234,0"},
		{money, plain, "1234.50|1234.5|+1234.500|001234.50|1.2345e3|1,234.50|1\u202f234.5"},
		{money, european, "1234.50|1234,5|1.234,50"},
		{money, scalar.Settings{ThousandsSeparator: "."}, "1234.50|1.234,5"},
		{money, plain, "-0.05|-.05|-5e-2"},
		{money, plain, "0.00|-0.00|0|0.00000"},
		{row.DecimalOf(2, 2), plain, "0.99|.99"},
		{row.DecimalOf(38, 30), plain, "12345678.123456789012345678901234567891"},
		{row.Type{ID: row.Decimal}, plain, "1.500|01.500|1500e-3"},
		{row.Type{ID: row.Decimal}, plain, "1500|1.5e3"},
		{double, plain, "1.5| 1.5 |+1.5|15e-1|1.50"},
		{double, european, "1234.5|1.234,5"},
		{double, plain, "1.0E7|10000000"},
		{double, plain, "9999999.0"},
		{double, plain, "0.001"},
		{double, plain, "-1.25E-4|-0.000125"},
		{double, plain, "-0.0|-0| -0"},
		{double, plain, "NaN|nan"},
		{double, plain, "Infinity|+inf|INF"},
		{double, plain, "-Infinity|-inf"},
		{float, plain, "0.1"},
		{float, plain, "3.4028235E38"},
		{date, plain, "2025-03-04|2025/03/04|2025/3/4|2025.03.04|20250304|4 Mar 2025|04-MAR-2025|Mar 4, 2025|" +
			"March 4th, 2025|Tuesday, March 4, 2025|2025年3月4日|2025-Mar-04| 2025-03-04 |2025-03-04 00:00:00|" +
			"2025-03-04T00:00:00.000Z|2025-03-04T00:00:00+08:00|2025-03-04 12:00 AM"},
		{date, plain, "0009-01-02"},
		{date, plain, "-0043-03-15|0044-03-15 BC"},
		{date, plain, "+12345-06-07|12345-06-07"},
		{date, plain, "2000-02-29"},
		{date, scalar.Settings{DateFormat: "dd/MM/yyyy"}, "2025-03-04|04/03/2025|4/3/2025"},
		{date, scalar.Settings{DateFormat: "yyyy-dd-MM"}, "2025-03-04|2025-04-03"},
		{date, scalar.Settings{DateFormat: "yyyy.MM.dd"}, "2025-03-04|2025.03.04|2025-03-04|2025/03/04"},
		{date, scalar.Settings{DateFormat: "yyyy-MM-dd HH:mm"}, "2025-03-04|2025-03-04 10:30"},
		{clock, plain, "15:04:00|15:04|3:04 PM|3:04:00pm|3:04\u202fp.m.|150400|15:04:00.000|15:04:00Z|15时04分00秒"},
		{clock, plain, "00:30:00.000000001|12:30:00.000000001000 AM"},
		{timestamp, plain, "2025-03-04 15:04:05|2025-03-04T15:04:05|2025-03-04T15:04:05Z|2025-03-04 17:04:05+02|" +
			"2025-03-04T09:34:05-0530|2025/3/4 3:04:05 PM|20250304150405|20250304T150405Z|2025年03月04日 15时04分05秒|" +
			"Tue, 04 Mar 2025 15:04:05 GMT|Mar 4, 2025, 3:04:05 PM|2025-03-04 15:04:05 UTC"},
		{timestamp, plain, "1969-12-31 23:59:59.12|1969-12-31T23:59:59,120|19691231235959120"},
		{timestamp, plain, "2025-03-04 00:00:00|2025-03-04"},
		{timestampTZ, plain, "2025-03-04 15:04:05+05:45|2025-03-04T15:04:05+0545"},
		{timestampTZ, plain, "2025-03-04 15:04:05Z|2025-03-04 15:04:05"},
		{timestampTZ, plain, "1890-01-01 00:00:00-00:25:21"},
		{halves, plain, "[1.0, -2.5, 65504.0, 5.9604645E-8]|[1,-2.5,65504,6e-8]"},
		{halves, plain, "[]|[ ]"},
		{row.Type{ID: row.String}, plain, " 007 "},
	} {
		spellings := strings.Split(c.spellings, "|")
		clean := spellings[0]
		if c.settings != plain {
			spellings = spellings[1:]
		}
		for _, text := range spellings {
			if vector, err := parse(t, c.of, c.settings, text); assert.NoError(t, err) {
				assert.Equal(t, clean, format(t, vector, plain), "%q as %s", text, c.of)
			}
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		of           row.Type
		settings     scalar.Settings
		texts, cause string
	}{
		{boolean, plain, "|2|maybe|trueish|10", "expected true or false"},
		{integer, plain, "|-|+|.|e3|1e|abc|0x10|1_000|1 2|12a|--1|$5", "not a number"},
		{integer, plain, "1.5|1e-1", "has a fraction"},
		{tinyint, plain, "128|-129|1e3", "out of range, which is -128 to 127"},
		{bigint, plain, "9223372036854775808|-9223372036854775809|18446744073709551617", "out of range"},
		{integer, plain, "1e1001", "exponent"},
		{money, plain, "1,234|12,5|1.234,56|1.234.567|0,123", "decimal_separator and thousands_separator"},
		{money, english, "12,5|1,23|1234,567", "thousands_separator"},
		{money, european, "12.50|1,234.56", "thousands_separator"},
		{double, scalar.Settings{DecimalSeparator: ","}, "1.234", "thousands_separator"},
		{money, plain, "0.001|1.005", "more than 2 digits after the point"},
		{money, plain, "12345678901.00|1e10", "more than 10 digits before the point"},
		{row.DecimalOf(2, 2), plain, "1.00", "before the point"},
		{double, plain, "0x1p3|1_0|1f|infinite", "not a number"},
		{double, plain, "1e400", "out of range"},
		{float, plain, "1e39", "out of range"},
		{date, plain, "03/04/2025|13/04/2025|3.4.2025|03-04-25|04-Mar-25", "ambiguous; set date_format"},
		{timestamp, plain, "03/04/2025 10:00", "ambiguous; set datetime_format"},
		{date, plain, "0000-00-00|2025-02-29|1900-02-29|2025-04-31|2025-13-01", "no such date"},
		{date, plain, "|2025|2025-03|2025-03/04|yesterday|2025-03-0:|2025-03-045", "set date_format"},
		{date, plain, "45720|45720.5", "serial number"},
		{date, plain, "2025-03-04 00:00:01", "time of day"},
		{date, scalar.Settings{DateFormat: "dd/MM/yyyy"}, "2025-03-04|04/03/25", "does not match date_format"},
		{clock, plain, "24:00:00|10:60:00|23:59:60|13:00 AM", "no such time"},
		{clock, plain, "10|10:00:00.|10:00:00.1234567891|10.30", "set time_format"},
		{clock, plain, "10:00:00+02:00", "offset"},
		{timestamp, plain, "2025-03-04 10:00:00 EST|2025-03-04 10:00:00+19:00|1741100645", "set datetime_format"},
		{halves, plain, "[1, 70000]", "out of range"},
		{halves, plain, "1, 2", "brackets"},
	} {
		for text := range strings.SplitSeq(c.texts, "|") {
			_, err := parse(t, c.of, c.settings, text)
			assert.ErrorContains(t, err, c.cause, "%q as %s", text, c.of)
		}
	}
}

func TestSettingsShapeTheOutput(t *testing.T) {
	for _, c := range []struct {
		of         row.Type
		settings   scalar.Settings
		text, want string
	}{
		{money, european, "1234.5", "1234,50"},
		{double, european, "1.5e10", "1,5E10"},
		{date, scalar.Settings{DateFormat: "d MMM yyyy"}, "1969-03-04", "4 Mar 1969"},
		{clock, scalar.Settings{TimeFormat: "hh:mm a"}, "15:04:05", "03:04 PM"},
		{timestamp, scalar.Settings{ISO: true}, "2025-03-04 01:02:03.40", "2025-03-04T01:02:03.4"},
		{timestampTZ, scalar.Settings{DatetimeFormat: "yyyyMMddHH"}, "2025-03-04 01:00+08", "2025030401+08:00"},
	} {
		vector, err := parse(t, c.of, plain, c.text)
		require.NoError(t, err)
		assert.Equal(t, c.want, format(t, vector, c.settings))
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for cause, settings := range map[string]scalar.Settings{
		"are both":                    {DecimalSeparator: ",", ThousandsSeparator: ","},
		"cannot hold a digit":         {ThousandsSeparator: "0"},
		`date_format: pattern "yyyyT`: {DateFormat: "yyyyTMM"},
		"says too little":             {DateFormat: "MM-dd"},
	} {
		_, err := scalar.NewParser(date, settings)
		assert.ErrorContains(t, err, cause)
	}
	_, err := scalar.NewFormatter(row.ArrayOf(integer), plain)
	assert.ErrorContains(t, err, "nested")
}

func TestValuesPointIntoTheTextOnlyIfAllowed(t *testing.T) {
	for _, of := range []row.Type{money, {ID: row.String}} {
		for borrow, want := range map[bool]string{true: "9.50", false: "1.50"} {
			parser, err := scalar.NewParser(of, scalar.Settings{Borrow: borrow})
			require.NoError(t, err)
			vector, text := row.NewVector(of), []byte("1.50")
			require.NoError(t, parser(&vector, text))
			text[0] = '9'
			assert.Equal(t, want, string(vector.Bytes[0]))
		}
	}
}

var samples = []struct {
	name     string
	of       row.Type
	settings scalar.Settings
	text     string
}{
	{"boolean", boolean, plain, "false"},
	{"integer", bigint, plain, "1234567"},
	{"spelled integer", bigint, plain, " 1.5e3"},
	{"decimal", money, scalar.Settings{Borrow: true}, "1234.56"},
	{"spelled decimal", money, european, "1.234,5"},
	{"double", double, plain, "1234.56"},
	{"spelled double", double, european, "1.234,5e20"},
	{"timestamp", timestamp, plain, "2024-07-15 13:45:59"},
	{"spelled timestamp", timestampTZ, plain, "2024-07-15T13:45:59.123+02:00"},
	{"pattern", timestamp, scalar.Settings{DatetimeFormat: "dd/MM/yyyy HH:mm[:ss]"}, "15/07/2024 13:45"},
}

// steps returns the parsing and the formatting of one value, to be repeated.
func steps(t require.TestingT, of row.Type, settings scalar.Settings, sample string) (read, write func()) {
	parser, err := scalar.NewParser(of, settings)
	require.NoError(t, err)
	formatter, err := scalar.NewFormatter(of, settings)
	require.NoError(t, err)
	vector, text, out := row.NewVector(of), []byte(sample), make([]byte, 0, 100)
	require.NoError(t, parser(&vector, text))
	return func() { vector.Truncate(0); _ = parser(&vector, text) }, func() { out = formatter(out[:0], &vector, 0) }
}

func TestNoValueAllocates(t *testing.T) {
	for _, sample := range samples {
		read, write := steps(t, sample.of, sample.settings, sample.text)
		assert.Zero(t, testing.AllocsPerRun(20, read), "parse %s", sample.name)
		assert.Zero(t, testing.AllocsPerRun(20, write), "format %s", sample.name)
	}
}

func BenchmarkValue(b *testing.B) {
	for _, sample := range samples {
		read, write := steps(b, sample.of, sample.settings, sample.text)
		for i, step := range []func(){read, write} {
			b.Run([]string{"parse ", "format "}[i]+sample.name, func(b *testing.B) {
				for b.Loop() {
					step()
				}
			})
		}
	}
}
