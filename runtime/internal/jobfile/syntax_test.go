package jobfile_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

var wellFormed = []struct{ text, want string }{
	{"", `{}`},
	{"a = 1, b : true\nc = null // note\n# note\nd = x y  z # note", `{"a":1,"b":true,"c":null,"d":"x y  z"}`},
	{"a\n{\nb\n=\n1\n,\n}", `{"a":{"b":1}}`},
	{"a = [\n1,\n2\n3\n,4,]", `{"a":[1,2,3,4]}`},
	{`a.b = 1, a = 2, c->d."e->f" = 3, g h = 4`, `{"a.b":1,"a":2,"c":{"d.e->f":3},"g h":4}`},
	{"a = [1e+5, -0.10, 007, 1.2.3, 10s, truex, 12345678901234567890123]",
		`{"a":[1e+5,-0.10,"007","1.2.3","10s","truex",12345678901234567890123]}`},
	{`a = "\u00e9\uD83D\uDE00\t\\\/\"", b = "x" y "z", c = /tmp/x-1.csv`,
		`{"a":"é😀\t\\/\"","b":"x y z","c":"/tmp/x-1.csv"}`},
	{`a = """x\n "y"""", b = "", c = """"""`, `{"a":"x\\n \"y\"","b":"","c":""}`},
	{"a = array<int>, b = \"http://h#x\"", `{"a":"array<int>","b":"http://h#x"}`},
	{"a { x = 1, y { p = 1 } }\nb = 0\na { y { q = 2 }, x = 3 }", `{"a":{"x":3,"y":{"p":1,"q":2}},"b":0}`},
	{"a { x = 1 }\na = null\na { y = 2 }", `{"a":{"y":2}}`},
	{"a = [1]\na = [2] [3]", `{"a":[2,3]}`},
	{"a { b {} c {} }; d = [1];", `{"a":{"b":{},"c":{}},"d":[1]}`},
	{"a = ${b}/${c->d}\nb = 1\nc { d = x }\nb = 2", `{"a":"2/x","b":2,"c":{"d":"x"}}`},
	{"a.b = 1\nc = ${a.b}", `{"a.b":1,"c":1}`},
	{"a = 1\na = ${?none}\nb = ${?none}\nc = [${?none}]\nd = x${?none}y", `{"a":1,"c":[],"d":"xy"}`},
	{"a = x\na = ${a}y\na = ${a}z", `{"a":"xyz"}`},
	{"a { l = [1] }\na { l += 2, l += 3 }\nb += 1", `{"a":{"l":[1,2,3]},"b":[1]}`},
	{"a { x = 1 }\nb = ${a} { y = ${b->x} }", `{"a":{"x":1},"b":{"x":1,"y":1}}`},
	{"a { x = 1 }\na { x = ${a->x}2 }", `{"a":{"x":"12"}}`},
	{"a { x = ${b->y}, z = 1 }\nb { y = 2, w = ${a->z} }", `{"a":{"x":2,"z":1},"b":{"y":2,"w":1}}`},
	{"a = ${none}\na = 1", `{"a":1}`},
}

func TestSyntax(t *testing.T) {
	for _, c := range wellFormed {
		set, err := jobfile.Options(c.text)
		if assert.NoError(t, err, c.text) {
			assert.Equal(t, c.want, string(set.Value().JSON()), c.text)
		}
	}
}

var malformed = []struct{ text, want string }{
	{"a {\n b {\n}", "options:1: the '{' on this line is never closed"},
	{"a {}\n}", "options:2: expected the end of the file, found '}'"},
	{"a = [1\n}", "options:2: expected ']', found '}'; close the '[' of line 1 first"},
	{"a = [1,,2]", "expected a value, found ','"},
	{"\nurl = jdbc:mysql://h", "options:2: expected a comma or a new line, found ':'; a value that holds :"},
	{"password = hunter@2", "'@' is not allowed outside quotes; put the value in double quotes"},
	{"password hunter2\nb = 1", `options:1: "password" is not followed by =`},
	{"a = decimal(10,2)\nb = 1", "a value that holds a comma needs double quotes"},
	{"a = “x”", "“ is a typographic quote"},
	{"a = \"x”\n", "replace the typographic quote ”"},
	{"password：hunter\n", "full-width punctuation"},
	{`a = "\uD83D\u0041"`, "the escape in column 1 of this string is half of a surrogate pair"},
	{`a = "x\uDE00"`, "half of a surrogate pair"},
	{`a = "C:\data"`, `write a backslash as \\`},
	{"a = \"\"\"\n\n\"\"\"\nb = \"x\ny\"", "options:4: the string is not closed"},
	{"a = \"\"\"x\n", "options:1: the string that starts here is never closed"},
	{"```hocon\na = 1\n```", "a Markdown code fence"},
	{"/* note */", "/* does not start a comment"},
	{"a = \"caf\xe9\"", "not valid UTF-8"},
	{"a\x00=\x001\x00", "UTF-16 without a byte-order mark"},
	{"a =", "expected a value, found the end of the file"},
	{"a = [1] x", "cannot be joined"},
	{"a = 1\na += 2", "the earlier value is not one"},
	{"name = 1\nb = ${names}", "options:2: ${names} has no value; pass -i names=VALUE, or did you mean ${name}?"},
	{"a = ${b:1}", `"${name:default}" in double quotes`},
	{"a = ${b}\nb = ${a}", "depends on itself"},
	{"a { b = ${a} }", "contains itself"},
}

func TestMalformedText(t *testing.T) {
	for _, c := range malformed {
		_, err := jobfile.Options(c.text)
		if assert.ErrorContains(t, err, c.want, c.text) {
			assert.NotContains(t, err.Error(), "hunter")
		}
	}
}

func TestLimits(t *testing.T) {
	repeated := func(first, format string, times int) string {
		var text strings.Builder
		for i := times; i > 0; i-- {
			fmt.Fprintf(&text, format+"\n", i, i-1)
		}
		return text.String() + first
	}
	for text, want := range map[string]string{
		"a = " + strings.Repeat("[", 100_000):                 "nested more than 64 deep",
		strings.Repeat("a->", 100_000) + "a = 1":              "nested more than 64 deep",
		repeated("k0 = 1", "k%d = [${k%d}]", 100):             "nested more than 64 deep",
		repeated("k0 = 1", "k%d = ${k%d}", 2000):              "a chain of more than 1000",
		repeated("k0 = x", "k%d = ${k%[2]d}${k%[2]d}", 50):    "the job expands to more than",
		repeated("k0 = x", "k%d = [${k%[2]d},${k%[2]d}]", 50): "the job expands to more than",
	} {
		_, err := jobfile.Options(text)
		assert.ErrorContains(t, err, want)
	}
}

func drawValue(t *rapid.T, kind option.Kind, depth int) *option.Value {
	value := &option.Value{Kind: kind}
	// A quoted ${name:default} would be replaced.
	text := rapid.String().Filter(func(s string) bool { return !strings.Contains(s, "${") })
	child := func() *option.Value {
		deepest := option.KindObject
		if depth == 0 {
			deepest = option.KindString
		}
		return drawValue(t, option.Kind(rapid.Uint8Max(uint8(deepest)).Draw(t, "kind")), depth-1)
	}
	switch kind {
	case option.KindNull:
	case option.KindBool:
		value.Text = fmt.Sprint(rapid.Bool().Draw(t, "bool"))
	case option.KindNumber:
		value.Text = rapid.StringMatching(`-?(0|[1-9]\d{0,24})(\.\d{1,9})?([eE][+-]?\d)?`).Draw(t, "number")
	case option.KindString:
		value.Text = text.Draw(t, "text")
	case option.KindList:
		for range rapid.IntRange(0, 4).Draw(t, "length") {
			value.Items = append(value.Items, child())
		}
	case option.KindObject:
		for _, key := range rapid.SliceOfNDistinct(text, 0, 4, rapid.ID).Draw(t, "keys") {
			value.Fields = append(value.Fields, option.Field{Key: key, Value: child()})
		}
	}
	return value
}

// spell writes a value in a random mix of HOCON's spellings.
func spell(t *rapid.T, value *option.Value) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "spelling") }
	var elements []string
	for _, item := range value.Items {
		elements = append(elements, spell(t, item))
	}
	for _, field := range value.Fields {
		separator := pick("=", " : ", "\t=\n")
		if field.Value.Kind == option.KindObject {
			separator = pick(separator, " ", "\n")
		}
		key := &option.Value{Kind: option.KindString, Text: field.Key}
		elements = append(elements, spell(t, key)+separator+spell(t, field.Value))
	}
	between := pick(",", "\n", " ,\r\n", " // ]\n", "\n,")
	body := pick("", " ", " # {\n") + strings.Join(elements, between) + pick("", " \n")
	switch {
	case value.Kind == option.KindList:
		return "[" + body + "]"
	case value.Kind == option.KindObject:
		return "{" + body + "}"
	case value.Kind == option.KindString && !strings.Contains(value.Text, "\r") && !strings.Contains(value.Text, `"""`):
		return pick(string(value.JSON()), `"""`+value.Text+`"""`)
	}
	return string(value.JSON())
}

func checkSeeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

func TestEverySpellingReadsAlike(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		value := drawValue(t, option.KindObject, 3)
		require.True(t, json.Valid(value.JSON()))
		for _, text := range []string{string(value.JSON()), spell(t, value)} {
			set, err := jobfile.Options(text)
			require.NoError(t, err, text)
			require.Equal(t, string(value.JSON()), string(set.Value().JSON()), text)
		}
	})
}

func TestSettingKeysTwiceMergesTheirObjects(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		first, second := drawValue(t, option.KindObject, 2).JSON(), drawValue(t, option.KindObject, 2).JSON()
		root := jobfile.MustOptions(fmt.Sprintf(
			"twice = %s\ntwice = %s\njoined = %[1]s %[2]s\nbase = %[1]s\nderived = ${base} %[2]s",
			first, second)).Value()
		require.Equal(t, string(root.Field("twice").JSON()), string(root.Field("joined").JSON()))
		require.Equal(t, string(root.Field("twice").JSON()), string(root.Field("derived").JSON()))
		for _, field := range jobfile.MustOptions(string(first)).Value().Fields {
			require.NotNil(t, root.Field("twice").Field(field.Key))
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`t = ["{"a":{"b": "${c}"}}"], password = a,b=${d}e, sink { A {} }, sink = ${?sink} ${?e}`)
	for _, c := range append(wellFormed, malformed...) {
		f.Add(c.text + blocks)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse(text, jobfile.Settings{Variables: map[string]string{"v": "[a,b]"}})
		if err != nil {
			var placed *option.Error
			require.ErrorAs(t, err, &placed)
			require.Equal(t, "job.conf", placed.Position.File)
			return
		}
		require.True(t, json.Valid(file.Env.JSON()))
		require.True(t, json.Valid(file.Sources[0].Options.JSON()))
	})
}
