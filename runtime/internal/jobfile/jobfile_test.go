package jobfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

const blocks = "\nsource { A {} }\nsink { B {} }\n"

func parse(text string, settings jobfile.Settings) (*jobfile.File, error) {
	return jobfile.Parse("job.conf", []byte(text), settings)
}

func mustParse(t *testing.T, text string, settings jobfile.Settings) *jobfile.File {
	t.Helper()
	file, err := parse(text, settings)
	require.NoError(t, err)
	return file
}

func blockTexts(blocks []jobfile.Block) []string {
	var texts []string
	for _, block := range blocks {
		texts = append(texts, fmt.Sprintf("%s %s %s", block.Options.Position, block.Plugin, block.Options.JSON()))
	}
	return texts
}

func TestPluginBlocksFormLists(t *testing.T) {
	file := mustParse(t, `shared { url = u, n = 1 }
		source {
		  Jdbc { source { nested = 1 } }
		  Jdbc = ${shared} { n = 2 }
		  Other { plugin_name = Kafka }
		}
		transform {}
		sink = [{ plugin_name = Console }]`, jobfile.Settings{})
	assert.Equal(t, []string{
		`job.conf:3 Jdbc {"plugin_name":"Jdbc","source":{"nested":1}}`,
		`job.conf:4 Jdbc {"plugin_name":"Jdbc","url":"u","n":2}`,
		`job.conf:5 Kafka {"plugin_name":"Kafka"}`,
	}, blockTexts(file.Sources))
	assert.Empty(t, file.Transforms)
	assert.Equal(t, []string{`job.conf:8 Console {"plugin_name":"Console"}`}, blockTexts(file.Sinks))
}

func TestJSONForm(t *testing.T) {
	file := mustParse(t, `{"env": {"job.mode": "batch"},
		"source": [{"plugin_name": "A", "a->b": null}], "sink": [{"plugin_name": "B"}]}`, jobfile.Settings{})
	assert.Equal(t, "batch", file.Env.Field("job.mode").Text)
	assert.Equal(t, []string{`job.conf:2 A {"plugin_name":"A","a->b":null}`}, blockTexts(file.Sources))
}

func TestNoBlockIsDroppedUnseen(t *testing.T) {
	const filter = blocks + "transform { Filter {} }\n"
	for text, want := range map[string]string{
		blocks + "sink { C {} }":            "job.conf:4: this sink section would drop the one at job.conf:3",
		filter + "transform {}":             "job.conf:5: this transform section would drop the one at job.conf:4",
		filter + "transform = null":         "would drop",
		filter + "x = [], transform = ${x}": "would drop",
		`include "none.conf"` + blocks:      "job.conf:1: the included file none.conf does not exist",
	} {
		_, err := parse(text, jobfile.Settings{Includes: true})
		assert.ErrorContains(t, err, want)
	}
	for text, want := range map[string]int{
		"transform {}" + filter: 1, filter + "c { plugin_name = C }, transform += ${c}": 2, filter + "transform = ${?none}": 1,
		filter + "transform = ${transform} [{ plugin_name = C }]": 2,
	} {
		assert.Len(t, mustParse(t, text, jobfile.Settings{}).Transforms, want, text)
	}
}

func TestSecretsStayOutOfSyntaxErrors(t *testing.T) {
	for _, text := range []string{
		"password = ab,Hunter", "password = ab, Hunter", "password = a,b=c,Hunter", "password = ab\nHunter",
		"password = ab${Hunter}", "password = ab,c=d${Hunter}", "password Hunter", "password = ab:Hunter",
		"kafka.config { ssl.key.password = ab,Hunter }", "secret_key = ab{Hunter}", `password = "ab"c,Hunter"`,
	} {
		_, err := parse("source { A {\n"+text+"\n} }\nsink { B {} }", jobfile.Settings{})
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "Hunter", text)
	}
	_, err := parse("password = ${DB_PASSWORD}"+blocks, jobfile.Settings{})
	assert.ErrorContains(t, err, "${DB_PASSWORD} has no value")
}

func TestJSONKeepsTheQuotesThatWereNotEscaped(t *testing.T) {
	for written, want := range map[string]string{
		`"{"a":{"b": "c d"}}"`:            `{"a":{"b": "c d"}}`,
		`"[{"a": "", "n": 1, "t": "1"}]"`: `[{"a": "", "n": 1, "t": "1"}]`,
		`"{"a": "${word}"}"`:              `{"a": "w"}`,
		`"["${word}"]"`:                   `[w]`,
		`"["1"]"`:                         `[1]`,
		`"{"a"}"`:                         `{a}`,
		`"a"b"c"`:                         `abc`,
	} {
		file := mustParse(t, "word = w, env { t = ["+written+"] }"+blocks, jobfile.Settings{})
		assert.Equal(t, want, file.Env.Field("t").Items[0].Text)
	}
}

func TestBadJobs(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "job.conf: the job file is empty",
		"env {}":                            "the job has no source",
		"source { A {} }\nsinks { B {} }":   "job.conf:2: unknown section sinks; did you mean sink?",
		"source {\npath = x }":              "job.conf:2: path stands outside any plugin's block",
		"source = [{}]\nsink { B {} }":      "job.conf:1: the option plugin_name is missing",
		"env = 1" + blocks:                  "job.conf:1: env: expected a block",
		"sink { B { t = ${table_name} } }":  "put a sink placeholder inside double quotes",
		`include "other.conf"` + blocks:     "include is not allowed",
		"env { shade.identifier = rot13 }":  "expected one of default, base64",
		strings.Repeat(" ", 4<<20) + blocks: "at most 4 MiB",
	} {
		_, err := parse(text, jobfile.Settings{})
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*option.Error))
	}
	_, err := jobfile.Load(filepath.Join(t.TempDir(), "absent.conf"), jobfile.Settings{})
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorAs(t, err, new(*option.Error))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# é\nsource {\n  A { q = \"\"\"x\ny\"\"\", name = Zoë }\n}\nsink { B {} }"
	want := blockTexts(mustParse(t, clean, jobfile.Settings{}).Sources)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide,
		"CR": strings.ReplaceAll(clean, "\n", "\r"), "no-break spaces": strings.ReplaceAll(clean, " ", "\u00A0"),
		"Latin-1 in a comment": strings.Replace(clean, "é", "\xe9", 1),
	} {
		assert.Equal(t, want, blockTexts(mustParse(t, text, jobfile.Settings{}).Sources), name)
	}
}

func TestVariables(t *testing.T) {
	variables, err := jobfile.ParseVariables([]string{
		`a=1,list=[x, "y,z"],text="p,q"`, "both=cli,url=k=v,empty=,own=cli",
	})
	require.NoError(t, err)
	environment := func(name string) (string, bool) { return "environment", name == "both" || name == "inherited" }
	file := mustParse(t, `own = file, a = ${a}
		source { A { tables = [{ v = "${a}" }], t = "${table_name:x}" } }
		sink { B { t = "${table_name:x}" } }
		env { v = [${a}, ${list}, ${text}, ${url}, ${inherited}, ${own}, "${both}", "${own}", "${empty: d }", "${empty}",
			"${now}", "${none:}", """${a}${a}"""] }`, jobfile.Settings{Variables: variables, Environment: environment})
	assert.JSONEq(t, `["1", ["x", "y,z"], "p,q", "k=v", "environment", "file", "cli", "cli", "d", "",
		"${now}", "", "11"]`, string(file.Env.Field("v").JSON()))
	assert.Equal(t, `{"plugin_name":"A","tables":[{"v":"1"}],"t":"x"}`, string(file.Sources[0].Options.JSON()))
	assert.Equal(t, "${table_name:x}", file.Sinks[0].Options.Field("t").Text)
	assert.Equal(t, []string{"a"}, file.Uses[file.Env.Field("v").Items[0]])
	assert.Empty(t, file.Unknown)

	for text, want := range map[string]string{
		"env { v = ${both} }":            "${both} has one value in the environment and another in -i",
		"own = file, env { v = ${own} }": "-i own has no effect",
	} {
		_, err = parse(text+blocks, jobfile.Settings{Variables: variables, Environment: environment})
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyTheFileItselfCanLeaveAVariableUnfilled(t *testing.T) {
	file := mustParse(t, `source { A {} }, sink { B { t = "${table_name}" } }
		env { given = "${a}", inherited = ${b}, fallback = "${c:}", forgotten = "${a}${d}${e}" }`, jobfile.Settings{
		Variables:   map[string]string{"a": "x${y}"},
		Environment: func(string) (string, bool) { return "x${z}", true },
	})
	assert.Equal(t, map[*option.Value]jobfile.Doubts{
		file.Env.Field("forgotten"):      {Unfilled: []string{"d", "e"}},
		file.Sinks[0].Options.Field("t"): {Unfilled: []string{"table_name"}},
	}, file.Doubts)
}

func TestBadVariables(t *testing.T) {
	_, err := jobfile.ParseVariables([]string{"password=ab,hunter"})
	require.ErrorContains(t, err, "put a value with commas in double quotes")
	assert.NotContains(t, err.Error(), "hunter")
	_, err = jobfile.ParseVariables([]string{"table_name=x"})
	assert.ErrorContains(t, err, "sink placeholder")
}

func TestShade(t *testing.T) {
	const job = "shared { password = \"%s\" }\nenv { shade.identifier = base64 }\n" +
		"source { A = ${shared} { user = YQ } }\nsink { B = ${shared} }"
	file := mustParse(t, fmt.Sprintf(job, "c2VjcmV0IQ=="), jobfile.Settings{})
	assert.Equal(t, `{"plugin_name":"A","password":"secret!","user":"YQ"}`, string(file.Sources[0].Options.JSON()))
	assert.Equal(t, "secret!", file.Sinks[0].Options.Field("password").Text)
	_, err := parse(fmt.Sprintf(job, "hunter!"), jobfile.Settings{})
	require.ErrorContains(t, err, "job.conf:1: password: is not valid base64")
	assert.NotContains(t, err.Error(), "hunter")
}

func loadFiles(t *testing.T, files map[string]string) (*jobfile.File, error) {
	t.Helper()
	directory := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600))
	}
	return jobfile.Load(filepath.Join(directory, "job.conf"), jobfile.Settings{Includes: true})
}

func TestInclude(t *testing.T) {
	file, err := loadFiles(t, map[string]string{
		"job.conf": "top = 1\nenv { a = 0, include required(\"common\")\nb = 3, include = x }\n" +
			"include \"blocks.conf\"",
		"common.conf": "\na = ${top}\nb = 2\nc = ${b}",
		"blocks.conf": blocks,
	})
	require.NoError(t, err)
	assert.Equal(t, `{"a":1,"b":3,"c":3,"include":"x"}`, string(file.Env.JSON()))
	assert.True(t, strings.HasSuffix(file.Env.Field("a").Position.String(), "common.conf:2"))
	assert.Equal(t, "A", file.Sources[0].Plugin)
}

func TestBadIncludes(t *testing.T) {
	deep := map[string]string{"job.conf": `include "0"`}
	for i := range 20 {
		deep[fmt.Sprintf("%d.conf", i)] = fmt.Sprintf(`include "%d"`, i+1)
	}
	for want, files := range map[string]map[string]string{
		"includes itself":            {"job.conf": `include "a.conf"`, "a.conf": `include "job.conf"`},
		"does not exist":             {"job.conf": `include required("a.conf")`},
		"only files can be included": {"job.conf": `include classpath("a.conf")`},
		"a.conf:2: ":                 {"job.conf": `include "a.conf"`, "a.conf": "\na = *"},
		"nested more than 16 deep":   deep,
		"at most 4 MiB": {
			"job.conf": strings.Repeat("include \"a.conf\"\n", 5), "a.conf": "#" + strings.Repeat("x", 1<<20),
		},
	} {
		_, err := loadFiles(t, files)
		assert.ErrorContains(t, err, want)
	}
}
