package message_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connectors/kafka/internal/message"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/row"
)

const (
	idAndName = "fields { id = int, name = string }"
	tombstone = "tombstone"
)

func tableOf(t testing.TB, columns string) *row.Table {
	set := jobfile.MustOptions("schema { table = shop.items, " + columns + " }")
	table := schema.Table(set, "")
	require.NoError(t, set.Err())
	return table
}

// decode reads messages whose offsets count from 10, and spells each row with its offset and kind.
func decode(t testing.TB, table *row.Table, settings message.Settings, values ...string,
) (batch *row.Batch, rows, faults []string) {
	settings.Separator = cmp.Or(settings.Separator, ",")
	decoder, err := message.NewDecoder(table, settings)
	require.NoError(t, err)
	var messages []*kgo.Record
	for i, value := range values {
		messages = append(messages, &kgo.Record{Topic: "t", Offset: int64(10 + i), Value: []byte(value)})
		if value == tombstone {
			messages[i].Value = nil
		}
	}
	batch = row.NewBatch(table)
	for _, bad := range decoder(batch, messages) {
		faults = append(faults, bad.Error())
	}
	encoder, err := jsonrow.NewEncoder(table, scalar.Settings{})
	require.NoError(t, err)
	for c := range batch.Columns {
		require.Equal(t, batch.Len, batch.Columns[c].Len())
	}
	require.Len(t, batch.Lines, batch.Len)
	for i := range batch.Len {
		rows = append(rows,
			fmt.Sprintf("%d%s%s", batch.Lines[i], batch.Kind(i).Short(), encoder.AppendRow(nil, batch, i)))
	}
	return batch, rows, faults
}

func TestDecoding(t *testing.T) {
	for name, c := range map[string]struct {
		settings             message.Settings
		columns              string
		values, rows, faults []string
	}{
		"whole": {
			columns: "fields { content = string }", values: []string{"a,\nb", tombstone, "", "\xff"},
			rows:   []string{`10+I{"content":"a,\nb"}`, `12+I{"content":""}`},
			faults: []string{"offset 13: the message is not UTF-8"},
		},
		"json": {
			settings: message.Settings{Format: message.JSON},
			values:   []string{"{\n\"id\": 1}", tombstone, `{"id":2,"name"`, `{"name":"b"}`},
			rows:     []string{`10+I{"id":1,"name":null}`, `13+I{"id":null,"name":"b"}`},
			faults:   []string{"offset 12: invalid JSON"},
		},
		"text": {
			settings: message.Settings{Format: message.Text, Separator: "#", Escape: '\\'},
			values:   []string{"1#a\nb", tombstone, "2#\xff", `3#c\`, "x#d", "5", `6#e\#f\\`, "7#\xc3", "#"},
			rows: []string{
				`10+I{"id":1,"name":"a\nb"}`, `16+I{"id":6,"name":"e#f\\"}`, `18+I{"id":null,"name":null}`,
			},
			faults: []string{
				"offset 12: the message is not UTF-8", "offset 13: the message ends with an escape",
				`offset 14: column "id"`,
				"offset 15: found 1 field, expected 2", `offset 17: column "name": the message is not UTF-8`,
			},
		},
		"debezium": {
			settings: message.Settings{Format: message.Debezium},
			values: []string{
				`{"op":"r","after":{"id":1,"name":"a"}}`,
				`{"schema":{},"payload":{"op":"u","before":{"id":1,"name":"a"},"after":{"id":2,"name":"b\n"}}}`,
				`{"op":"u","before":null,"after":{"id":2,"name":"c"}}`,
				`{"op":"d","before":{"id":2}}`, tombstone, `{"op":"m"}`,
				`{"op":"u","before":{"id":1},"after":{"id":"x"}}`, `{"op":"t"}`, `{"op":"d"}`, `{"id":1}`,
				`{"op":"u","after":{"id":1,"name":"__debezium_unavailable_value"}}`,
			},
			rows: []string{
				`10+I{"id":1,"name":"a"}`, `11-U{"id":1,"name":"a"}`, `11+U{"id":2,"name":"b\n"}`,
				`12+U{"id":2,"name":"c"}`, `13-D{"id":2,"name":null}`,
			},
			faults: []string{
				`offset 16: column "id"`, "truncated", `lacks the row in "before"`, "its op is", "REPLICA IDENTITY",
			},
		},
		"canal": {
			settings: message.Settings{Format: message.Canal, Table: regexp.MustCompile("^$")},
			values: []string{
				`{"type":"INSERT","data":[{"id":"1","name":"a"}, {"id":"2","name":"b"}]}`,
				`{"type":"UPDATE","data":[{"id":"1","name":"c"},{"id":"3","name":"b"}],` +
					`"old":[{"name":null},{"id":"2"}]}`,
				`{"type":"DELETE","data":{"id":"1"}}`,
				`{"type":"ALTER","isDdl":true,"data":null}`, `{"type":"INSERT","table":"other","data":[{"id":"9"}]}`,
				`{"type":"TRUNCATE","isDdl":true}`, `{"type":"INSERT","data":[{"id":"4"},{"id":"x"}]}`,
				`{"type":"UPDATE","data":[{"id":"1"}],"old":[]}`, `{"type":"INSERT"}`, `{"id":1}`,
			},
			rows: []string{
				`10+I{"id":1,"name":"a"}`, `10+I{"id":2,"name":"b"}`, `11-U{"id":1,"name":null}`,
				`11+U{"id":1,"name":"c"}`,
				`11-U{"id":2,"name":"b"}`, `11+U{"id":3,"name":"b"}`, `12-D{"id":1,"name":null}`,
			},
			faults: []string{"truncated", `offset 16: column "id"`, "old has 0", "not a list of rows", "its type is"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, rows, faults := decode(t, tableOf(t, cmp.Or(c.columns, idAndName)), c.settings, c.values...)
			assert.Equal(t, c.rows, rows)
			require.Len(t, faults, len(c.faults), faults)
			for i, want := range c.faults {
				assert.Contains(t, faults[i], want)
			}
		})
	}
}

func TestDebeziumsOwnSpellings(t *testing.T) {
	const decimal, connectDecimal = `"decimal(20, 2)"`, "org.apache.kafka.connect.data.Decimal"
	for _, c := range []struct{ column, declared, value, want string }{
		{"date", "", "19000", `"2022-01-08"`},
		{"date", "io.debezium.time.Date", "-1", `"1969-12-31"`},
		{"date", "", `"2022-01-08"`, `"2022-01-08"`},
		{"timestamp", "", "1589362330904", `"2020-05-13T09:32:10.904"`},
		{"timestamp", "", "1589362330904001", `"2020-05-13T09:32:10.904001"`},
		{"timestamp", "", "1589362330904000001", `"2020-05-13T09:32:10.904000001"`},
		{"timestamp", "", "253402300799000", "set the column's columnScale"},
		{"timestamp", "", "253402300799000000", "set the column's columnScale"},
		{"timestamp", "", "-1500", "set the column's columnScale"},
		{"timestamp, columnScale = 3", "", "-1500", `"1969-12-31T23:59:58.5`},
		{"timestamp", "io.debezium.time.MicroTimestamp", "1589362330904", `"1970-01-19T09:29:22.330904"`},
		{"timestamp_tz", "io.debezium.time.ZonedTimestamp", `"2020-05-13T09:32:10Z"`, `"2020-05-13T09:32:10Z"`},
		{"time", "", "3600000000", `"01:00:00"`},
		{"time", "", "3600000", "set the column's columnScale"},
		{"time", "io.debezium.time.Time", "3600000", `"01:00:00"`},
		{"time", "io.debezium.time.MicroTime", "90000000000", "not a time of day"},
		{decimal, "", "123456789012345678.91", "123456789012345678.91"},
		{decimal, connectDecimal, `"BNI="`, "12.34"},
		{decimal, connectDecimal, `"+y4="`, "-12.34"},
		{decimal, connectDecimal, `"1234"`, `"v":-26588.24}`},
		{decimal, connectDecimal, "1234", `"v":1234.00}`},
		{decimal, connectDecimal, "-123", `"v":-123.00}`},
		{decimal, "", `{"scale":1,"value":"BNI="}`, "123.40"},
		{decimal, "", `"BNI="`, "decimal.handling.mode"},
	} {
		event := fmt.Sprintf(`{"op":"c","after":{"v":%s}}`, c.value)
		if c.declared != "" {
			event = fmt.Sprintf(`{"payload":%s,"schema":{"fields":[{"field":"after","fields":[`+
				`{"field":"v","name":%q,"parameters":{"scale":"2"}}]}]}}`, event, c.declared)
		}
		table := tableOf(t, "columns = [{ name = v, type = "+c.column+" }]")
		_, rows, faults := decode(t, table, message.Settings{Format: message.Debezium}, event)
		assert.Contains(t, append(rows, faults...)[0], c.want, "%v", c)
	}
}

func TestDebeziumsPlaceholderIsNeverAValue(t *testing.T) {
	const placeholder = "__debezium_unavailable_value"
	codes := strings.ReplaceAll(fmt.Sprintf("%d", []byte(placeholder)), " ", ",")
	for _, c := range []struct{ column, omitted, other string }{
		{"string", `"` + placeholder + `"`, `"` + placeholder + `s"`},
		{"string", `["` + placeholder + `"]`, `["a"]`},
		{"bytes", `"` + base64.StdEncoding.EncodeToString([]byte(placeholder)) + `"`, `"AA=="`},
		{"array<string>", `["` + placeholder + `"]`, `["` + placeholder + `","a"]`},
		{"array<int>", codes, strings.Replace(codes, "95", "351", 1)},
		{"array<bigint>", codes, `[]`},
	} {
		table := tableOf(t, `fields { v = "`+c.column+`" }`)
		// An update that changes the key comes as a delete and a create.
		for _, op := range []string{"u", "c"} {
			const event = `{"op":%q,"after":{"v":%s}}`
			_, rows, faults := decode(t, table, message.Settings{Format: message.Debezium},
				fmt.Sprintf(event, op, c.other), fmt.Sprintf(event, op, c.omitted))
			assert.Len(t, rows, 1, "%s %v", op, c)
			assert.Regexp(t, "offset 11: .* REPLICA IDENTITY", faults, "%s %v", op, c)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	table := tableOf(t,
		`fields { s = string, d = "decimal(30, 8)", at = timestamp, m = "map<string, int>", b = bytes }`)
	const image = `{"s":"a,\"b\"\n","d":1234567890123456789012.12345678,` +
		`"at":"2020-05-13T09:32:10.904","m":{"k":1},"b":"AAE="}`
	batch, _, _ := decode(t, table, message.Settings{Format: message.Debezium},
		`{"op":"u","before":`+image+`,"after":`+image+`}`)
	for _, format := range []message.Format{message.JSON, message.Text, message.Debezium, message.Canal} {
		settings := message.Settings{Format: format, Separator: ",", Escape: '\\'}
		encode, err := message.NewEncoder(table, settings)
		require.NoError(t, err)
		var values []string
		for i := range batch.Len {
			value, err := encode(nil, batch, i)
			require.NoError(t, err)
			values = append(values, string(value))
		}
		want := []string{"10+I" + image, "11+I" + image}
		if format.IsChangelog() {
			want[0] = "10-D" + image
		}
		_, rows, faults := decode(t, table, settings, values...)
		assert.Equal(t, want, rows, "%s: %v", format, faults)
	}
}

// No message may disturb the rows of its neighbours.
func FuzzDecoders(f *testing.F) {
	good := map[message.Format]string{
		message.Text:     "1,a,,",
		message.Debezium: `{"op":"c","after":{"id":1,"name":"a"}}`,
		message.Canal:    `{"type":"INSERT","data":[{"id":1,"name":"a"}]}`,
	}
	f.Add(`{"payload":{"op":"u","before":{"at":1589362330904},"after":{"d":{"scale":1,"value":"BNI="}}},"schema":{}}`)
	f.Add(`{"type":"UPDATE","data":[{"id":1}],"old":[{"name":"b"}]}`)
	f.Add(`2,b\,,2020-01-01 00:00:00,1.5`)
	table := tableOf(f, `fields { id = int, name = string, at = timestamp, d = "decimal(9, 2)" }`)
	f.Fuzz(func(t *testing.T, value string) {
		const image = `+I{"id":1,"name":"a","at":null,"d":null}`
		for format, neighbour := range good {
			_, rows, faults := decode(t, table, message.Settings{Format: format, Escape: '\\'}, neighbour, value,
				neighbour)
			require.Equal(t, []string{"10" + image, "12" + image}, []string{rows[0], rows[len(rows)-1]})
			require.True(t, len(faults) == 0 || len(rows) == 2)
		}
	})
}

func TestJSONNamesMatchAsInFiles(t *testing.T) {
	for format, wrap := range map[message.Format]string{
		message.JSON: "%s", message.Debezium: `{"op":"c","after":%s}`, message.Canal: `{"type":"INSERT","data":[%s]}`,
	} {
		var log strings.Builder
		omissions := naming.NewOmissions(slog.New(slog.NewTextHandler(&log, nil)))
		_, rows, faults := decode(t, tableOf(t, idAndName), message.Settings{Format: format, Omissions: omissions},
			fmt.Sprintf(wrap, `{"ID":1,"Name":"a","note":0}`), fmt.Sprintf(wrap, `{"note":0}`))
		assert.Equal(t, []string{`10+I{"id":1,"name":"a"}`}, rows, format)
		require.Len(t, faults, 1, format)
		assert.Contains(t, faults[0], "offset 11: the object has none of the columns")
		assert.Equal(t, 1, strings.Count(log.String(), "field=note"), format)
	}
	_, rows, faults := decode(t, tableOf(t, "fields { a = string, b = string }"),
		message.Settings{Format: message.JSON}, `[{"a":"1"},{"a":"2"}]`)
	assert.Empty(t, rows)
	assert.Contains(t, fmt.Sprint(faults), "an array of objects")
}
