package infer

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/row"
)

func TestColumnTypes(t *testing.T) {
	for values, want := range map[string]string{
		"1|-20|":                          "bigint",
		"1|2.50":                          "decimal(9, 2)",
		"99999999999999999999":            "decimal(26, 0)",
		strings.Repeat("9", 39):           "string",
		"1|1.5e+10":                       "double",
		"12345|01234":                     "string",
		"12345678901234567|1.5e+10":       "string",
		"1e5":                             "string",
		"TRUE|false":                      "boolean",
		"yes|no":                          "string",
		"2025-03-04":                      "date",
		"2025-03-04|2025-03-04 10:00:00":  "timestamp",
		"2025-03-04T10:00:00+01:00":       "timestamp_tz",
		"10:00:00":                        "time",
		"03/04/2025":                      "string",
		"2025-03-04|7":                    "string",
		"2025-03-04T10:00:00Z|2025-03-04": "string",
		"|":                               "string",
	} {
		var g guess
		for value := range strings.SplitSeq(values, "|") {
			g.widen(guessText(value))
		}
		assert.Equal(t, want, g.rowType().String(), values)
	}
}

func lines(text string) [][]byte { return bytes.Split([]byte(text), []byte("\n")) }

func TestAPointBeforeThreeDigitsNeedsOtherEvidence(t *testing.T) {
	text := row.Type{ID: row.String}
	table := row.RowOf(row.Field{Name: "a", Type: text}, row.Field{Name: "b", Type: text})
	for _, c := range []struct {
		rows                string
		continental, unsure bool
	}{
		{`{"a":"1.200"}` + "\n" + `{"a":"3"}`, false, true},
		{`{"a":"1.200","b":"19.99"}`, false, false},
		{`{"a":"1.200","b":"19.99"}`, true, true},
		{`{"a":"1.200","b":"1.2"}` + "\n" + `{"b":"19,99"}`, false, true},
		{`{"a":"1.200"}` + "\n" + `{"a":"0.125"}`, true, false},
	} {
		fields, unsure, err := Cells(table, lines(c.rows), c.continental)
		require.NoError(t, err)
		if c.unsure {
			assert.Equal(t, []string{"a"}, unsure, c.rows)
			assert.Equal(t, text, fields[0].Type, c.rows)
		} else {
			assert.Empty(t, unsure, c.rows)
			assert.Equal(t, row.DecimalOf(10, 3), fields[0].Type, c.rows)
		}
	}
}

func TestObjects(t *testing.T) {
	for text, want := range map[string]string{
		`{"id": 1, "code": "7", "tags": [], "at": {"x": 1}}
{"id": 2.5, "tags": [1], "at": {"on": "2025-03-04"}, "items": [{"a": 1.200}]}
{"id": tr`: "{id = decimal(8, 1), code = string, tags = array<bigint>, " +
			"at = {x = bigint, on = date}, items = array<{a = decimal(10, 3)}>}",
		"{\"v\": 1.5}\n{\"v\": NaN}":      "{v = double}",
		"{\"v\": {\"a\": 1}}\n{\"v\": 7}": "{v = string}",
		`[[1, "a"], [2, "b"]]`:            "{column_1 = bigint, column_2 = string}",
	} {
		fields, err := Objects(lines(text))
		require.NoError(t, err)
		assert.Equal(t, want, row.RowOf(fields...).String())
	}
	_, err := Objects(lines("7\n{}"))
	assert.ErrorContains(t, err, "no object with a field")
}

func FuzzSample(f *testing.F) {
	f.Add(`{"a":[1,{"b":null}]}` + "\n" + `[NaN,"2025-03-04"]`)
	f.Fuzz(func(t *testing.T, text string) {
		if fields, err := Objects(lines(text)); err == nil {
			assert.NotEmpty(t, fields)
		}
	})
}
