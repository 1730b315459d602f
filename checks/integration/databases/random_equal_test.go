//go:build integration

package databases_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shown is a value as a database's own client shows it.
type shown struct {
	meaning meaning
	text    string
}

func (v shown) String() string { return fmt.Sprintf("%s %q", v.meaning, v.text) }

// declaredMeaning goes by a type as the database's catalog spells it.
func declaredMeaning(declared string) meaning {
	for _, rule := range declaredMeanings {
		if rule.pattern.MatchString(strings.ToLower(declared)) {
			return rule.meaning
		}
	}
	return asText
}

var declaredMeanings = []struct {
	pattern *regexp.Regexp
	meaning meaning
}{
	{regexp.MustCompile(`\[\]$|^json`), asJSON},
	{regexp.MustCompile(`^((tiny|small|medium|big)?int(eger)?\b|decimal|numeric|money|cents|bool|year|bit\(1\))`), asExact},
	{regexp.MustCompile(`^(real|float)`), asFloat},
	{regexp.MustCompile(`^double`), asDouble},
	{regexp.MustCompile(`^char(acter)?\(`), asPadded},
	{regexp.MustCompile(`^bytea|binary|blob|^geometry`), asBytes},
	{regexp.MustCompile(`^bit\(12\)`), asBits},
	{regexp.MustCompile(`^(date|timestamp|time(\(\d\))?( without|$))`), asMoment},
}

// showing returns SQL for a column's meaning, a colon, and its text in hexadecimal.
func (s store) showing(column, declared string) string {
	m := declaredMeaning(declared)
	form := "hex(CONVERT(C USING utf8mb4))"
	switch {
	case s.server == lite:
		if m != asMoment && m != asJSON && !strings.HasPrefix(declared, "DECIMAL_TEXT") {
			m = asText
		}
		return strings.ReplaceAll(`CASE typeof(C) WHEN 'null' THEN 'null:' WHEN 'integer' THEN 'exact:' || hex(C)
			WHEN 'real' THEN 'binary64:' || hex(ieee754_to_blob(C)) WHEN 'blob' THEN 'bytes:' || hex(C)
			ELSE '`+string(m)+`:' || hex(C) END`, "(C)", "("+column+")")
	case !s.server.IsPostgres() && (m == asBytes || m == asBits):
		form = "hex(concat(C))"
	case !s.server.IsPostgres() && m == asFloat:
		form = "hex(concat(C + 0e0))"
	case !s.server.IsPostgres() && m == asExact:
		form = "hex(concat(C + 0))"
	case !s.server.IsPostgres():
	case m == asBytes:
		form = "encode(C, 'hex')"
	case strings.HasSuffix(declared, "[]") && !strings.HasPrefix(declared, "integer"):
		form = "encode(convert_to(to_json(C)::text, 'UTF8'), 'hex')"
	case declared == "money":
		form = "encode(convert_to(C::numeric::text, 'UTF8'), 'hex')"
	default:
		form = "encode(convert_to(concat(C), 'UTF8'), 'hex')"
	}
	form = regexp.MustCompile(`\bC\b`).ReplaceAllString(form, column)
	return fmt.Sprintf("CASE WHEN %s IS NULL THEN 'null:' ELSE concat('%s:', %s) END", column, m, form)
}

// shownRows returns the values of a table's columns c0 and so on, with all the rows that have each n.
func (s store) shownRows(table string) map[int][][]shown {
	catalog := "SELECT concat(COLUMN_NAME, ' ', COLUMN_TYPE) FROM information_schema.COLUMNS " +
		"WHERE TABLE_SCHEMA = database() AND TABLE_NAME = '%s' AND COLUMN_NAME <> 'n' ORDER BY COLUMN_NAME"
	if s.server == lite {
		catalog = "SELECT name || ' ' || type FROM pragma_table_info('%s') WHERE name <> 'n' ORDER BY name"
	} else if s.server.IsPostgres() {
		catalog = "SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute " +
			"WHERE attrelid = '%s'::regclass AND attnum > 0 AND attname <> 'n' ORDER BY attname"
	}
	list := []string{"n"}
	for _, line := range s.ask(fmt.Sprintf(catalog, table)) {
		column, declared, _ := strings.Cut(line, " ")
		list = append(list, s.showing(column, declared))
	}
	rows := map[int][][]shown{}
	for _, line := range s.ask("SELECT " + strings.Join(list, ", ") + " FROM " + table) {
		fields := strings.Split(line, "|")
		n, err := strconv.Atoi(fields[0])
		require.NoError(s.t, err)
		var values []shown
		for _, field := range fields[1:] {
			m, digits, _ := strings.Cut(field, ":")
			text, err := hex.DecodeString(digits)
			require.NoError(s.t, err, line)
			if m == "binary64" {
				m, text = string(asDouble), fmt.Append(nil, math.Float64frombits(new(big.Int).SetBytes(text).Uint64()))
			}
			values = append(values, shown{meaning(m), string(text)})
		}
		rows[n] = append(rows[n], values)
	}
	return rows
}

// sameValue reports whether a value that has arrived means what it did in the source.
func sameValue(from, to shown) bool {
	either := func(meanings ...meaning) bool {
		return slices.Contains(meanings, from.meaning) || slices.Contains(meanings, to.meaning)
	}
	switch {
	case either(asNull):
		return from.meaning == to.meaning
	case from.text == to.text:
		return true
	case either(asJSON):
		return sameJSON(from.asJSON(), to.asJSON())
	case either(asMoment):
		return momentOf(from.text) != "" && momentOf(from.text) == momentOf(to.text)
	case either(asExact, asFloat, asDouble):
		return slices.ContainsFunc(from.numbers(), func(n string) bool { return slices.Contains(to.numbers(), n) })
	case from.meaning == asPadded && to.meaning == asPadded:
		return strings.TrimRight(from.text, " ") == strings.TrimRight(to.text, " ")
	default:
		return to.meaning == asPadded && from.text == strings.TrimRight(to.text, " ")
	}
}

var plainNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// numbers returns what a value may stand for. A float is both the number that it is and the one that it shows.
func (v shown) numbers() []string {
	text := strings.ToLower(strings.TrimSpace(v.text))
	words := map[string]string{
		"t": "1", "true": "1", "f": "0", "false": "0", "nan": "nan",
		"+inf": "inf", "infinity": "inf", "-inf": "-inf", "-infinity": "-inf",
	}
	switch {
	case v.meaning == asBits:
		return []string{new(big.Int).SetBytes([]byte(v.text)).String()}
	case words[text] != "":
		return []string{words[text]}
	case !plainNumber.MatchString(text):
		return nil
	}
	var numbers []string
	if bits := map[meaning]int{asFloat: 32, asDouble: 64}[v.meaning]; bits > 0 {
		value, _ := strconv.ParseFloat(text, bits)
		text, numbers = strconv.FormatFloat(value, 'e', -1, bits), []string{new(big.Rat).SetFloat64(value).RatString()}
	}
	number, _ := new(big.Rat).SetString(text)
	return append(numbers, number.RatString())
}

var momentForm = regexp.MustCompile(
	`^(?:([-+]?\d{4,})-?(\d\d)-?(\d\d))?[ T]?(?:(-?\d+):(\d\d)(?::(\d\d)(\.\d+)?)?)?(?:Z|([-+]\d\d)(?::(\d\d))?)?( BC)?$`)

// momentOf returns one spelling for each date, time or timestamp, or "" for other text.
func momentOf(text string) string {
	parts := momentForm.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return ""
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i])
		return n
	}
	fraction := strings.TrimRight(parts[7], ".0")
	if parts[1] == "" || number(2) == 0 || number(3) == 0 {
		return fmt.Sprint(parts[1:4], strings.HasPrefix(parts[4], "-"), number(4), number(5), number(6), fraction, parts[8:])
	}
	year, minutes := number(1), number(9)
	if parts[10] != "" {
		year = 1 - year
	}
	if strings.HasPrefix(parts[8], "-") {
		minutes = -minutes
	}
	at := time.Date(year, time.Month(number(2)), number(3), number(4)-number(8), number(5)-minutes, number(6), 0, time.UTC)
	return fmt.Sprint(at.Unix(), fraction)
}

// jsonTree is a JSON value whose objects keep every member, and whose other values are leaves.
type jsonTree struct {
	bracket  json.Delim
	key      string
	leaf     shown
	children []jsonTree
}

func (v shown) asJSON() jsonTree {
	if number := v.meaning == asExact || v.meaning == asFloat || v.meaning == asDouble; number {
		return jsonTree{leaf: v}
	}
	text := v.text
	if strings.HasPrefix(text, "{") && !json.Valid([]byte(text)) { // An array of numbers, as PostgreSQL spells it.
		text = strings.NewReplacer("{", "[", "}", "]").Replace(text)
	}
	if !json.Valid([]byte(text)) {
		return jsonTree{leaf: shown{asOwn, v.text}}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return readJSONTree(decoder)
}

// readJSONTree takes JSON that is valid.
func readJSONTree(decoder *json.Decoder) (tree jsonTree) {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case nil:
		return jsonTree{leaf: shown{meaning: asNull}}
	case string:
		if momentOf(token) != "" {
			return jsonTree{leaf: shown{asMoment, token}}
		}
		return jsonTree{leaf: shown{asText, token}}
	case json.Delim:
		tree.bracket = token
	default:
		return jsonTree{leaf: shown{asExact, fmt.Sprint(token)}}
	}
	for decoder.More() {
		key := ""
		if tree.bracket == '{' {
			key = readJSONTree(decoder).leaf.text
		}
		child := readJSONTree(decoder)
		child.key = key
		tree.children = append(tree.children, child)
	}
	_, _ = decoder.Token()
	slices.SortStableFunc(tree.children, func(a, b jsonTree) int { return strings.Compare(a.key, b.key) })
	return tree
}

func sameJSON(from, to jsonTree) bool {
	return from.bracket == to.bracket && from.key == to.key && sameValue(from.leaf, to.leaf) &&
		slices.EqualFunc(from.children, to.children, sameJSON)
}

func TestTheComparisonOfValuesTellsThemApart(t *testing.T) {
	for _, pair := range [][2]shown{
		{{asExact, "9007199254740993"}, {asDouble, "9.007199254740992e+15"}},
		{{asDouble, "0.123456789"}, {asFloat, "0.12345679"}},
		{{asText, "007"}, {asText, "7"}},
		{{asText, "a "}, {asPadded, "a"}},
		{{asText, ""}, {asNull, ""}},
		{{asText, "x"}, {asExact, "0"}},
		{{asBytes, "a"}, {asBytes, "a\x00"}},
		{{asMoment, "2024-02-29 12:00:00.5"}, {asMoment, "2024-02-29 12:00:00"}},
		{{asMoment, "2024-02-29 12:00:00"}, {asMoment, "12:00:00"}},
		{{asText, "2024-02-29 12:00:00+02"}, {asMoment, "2024-02-29 12:00:00"}},
		{{asMoment, "-00:00:00.5"}, {asMoment, "00:00:00.5"}},
		{{asJSON, "[0.9999999999999999]"}, {asJSON, "[1.0]"}},
		{{asText, `{"a": 1, "a": 2}`}, {asJSON, `{"a": 2}`}},
	} {
		assert.False(t, sameValue(pair[0], pair[1]), pair)
	}
}
