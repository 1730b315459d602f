package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/plan"
)

const original = `env { parallelism = 2 }
source { Reader {
  url = "jdbc:x://ann:hunter1@host:1/db?password=hunter2&ssl=true", user = ann, password = hunter3, format = json
  properties { password = hunter4, zone = UTC, sasl.jaas.config = "Login required password='hunter5';" }
  tables_configs = [
    { query = one, schema { table = t, fields { a = int } } }
    { query = two, schema { table = u, fields { b = int, password = string } } }
  ]
} }
sink { Writer { path = out, batch_size = 1, secret_key = hunter6 } }`

// fingerprintOf allows unknown options, which may be secrets too.
func fingerprintOf(t *testing.T, text string, variables ...string) plan.Fingerprint {
	t.Helper()
	lenient := settings
	lenient.AllowUnknown = true
	job, err := plan.Build(t.Context(), parse(t, text, variables...), lenient)
	require.NoError(t, err)
	return job.Fingerprint
}

func stored(t *testing.T, text string, variables ...string) plan.Fingerprint {
	t.Helper()
	data, err := json.Marshal(fingerprintOf(t, text, variables...))
	require.NoError(t, err)
	assert.NotContains(t, string(data), "hunter")
	var fingerprint plan.Fingerprint
	require.NoError(t, json.Unmarshal(data, &fingerprint))
	return fingerprint
}

func edited(t *testing.T, from, to string) plan.Fingerprint {
	t.Helper()
	require.Contains(t, original, from)
	return fingerprintOf(t, strings.ReplaceAll(original, from, to))
}

func TestHarmlessEditsResume(t *testing.T) {
	saved := stored(t, original)
	for from, to := range map[string]string{
		"parallelism = 2":   "parallelism = 8, checkpoint.interval = 50",
		"hunter":            "rotated",
		"ann":               "bob",
		"password=hunter2&": "",
		"batch_size = 1":    "batch_size = 2, unknown = 1, format = CSV",
		"format = json":     "old_format = JSON",
		"Writer":            "writer",
		"{ query = one,":    "{ schema { table = v, fields { z = int } } }\n{ query = one,",

		"{ query = one, schema { table = t, fields { a = int } } }": "",
	} {
		assert.Empty(t, edited(t, from, to).Diff(saved), "%s -> %s", from, to)
	}
}

func TestAFinishedJobIsKnownByWhatItSays(t *testing.T) {
	saved := stored(t, original)
	for from, to := range map[string]string{"parallelism = 2": "shards = 2", "hunter": "rotated"} {
		assert.Empty(t, edited(t, from, to).DiffOptions(saved), to)
	}
	for from, to := range map[string]string{
		"path = out": "path = other", "query = one": "query = three",
		"{ query = one, schema { table = t, fields { a = int } } }": "",
	} {
		assert.Len(t, edited(t, from, to).DiffOptions(saved), 1, to)
	}
	changed := stored(t, original)
	changed.Vertices[0].Tables["t"] = []string{"a column that the source has gained since"}
	assert.Empty(t, changed.DiffOptions(saved))
}

func TestOtherEditsAreDescribed(t *testing.T) {
	saved := stored(t, original)
	for _, c := range []struct{ from, to, want string }{
		{"parallelism = 2", "job.mode = STREAMING", "job.mode was BATCH and is now STREAMING"},
		{"path = out", "path = other", `sink-0 (Writer): path was "out" and is now "other"`},
		{"/db?", "/db2?", `url was "jdbc:x://host:1/db?ssl=true" and is now "jdbc:x://host:1/db2?ssl=true"`},
		{"zone = UTC", "zone = CET", `properties.zone was "UTC" and is now "CET"`},
		{", format = json", "", `format was "json" and is now unset`},
		{"query = two", "query = three", `the entry for u: query was "two" and is now "three"`},
		{"a = int", "a = bigint", `table t: the column "a" of type bigint is new`},
		{"b = int, password = string", "password = string, b = int", "table u: the columns are in another order"},
		{"sink {", "transform { Pass {} }\nsink {", "transform-0 (Pass): this block is new"},
		{"sink {", "transform { Pass {} }\nsink {", "it read source-0 and now reads transform-0"},
	} {
		assert.Contains(t, strings.Join(edited(t, c.from, c.to).Diff(saved), "\n"), c.want)
	}
	assert.Contains(t, saved.Diff(edited(t, "sink {", "transform { Pass {} }\nsink {")),
		"transform-0 (Pass): this block was removed")
}

func TestLongValuesDifferAtTheirEnd(t *testing.T) {
	query := func(end string) string { return simple("", "query = "+strings.Repeat("x", 500)+end, "") }
	assert.Len(t, stored(t, query("a")).Diff(stored(t, query("b"))), 1)
}

func TestRenamingTheOnlyTableIsAChange(t *testing.T) {
	saved := stored(t, simple("", "plugin_output = a", ""))
	assert.Equal(t, []string{"source-0 (Reader): its table was a and is now b"},
		stored(t, simple("", "plugin_output = b", "")).Diff(saved))
}

func TestSameSink(t *testing.T) {
	saved := stored(t, original)
	assert.True(t, edited(t, "sink {", "transform { Pass {} }\nsink {").SameSink(saved, "sink-0"))
	assert.False(t, edited(t, "path = out", "path = other").SameSink(saved, "sink-0"))
	assert.False(t, saved.SameSink(saved, "sink-1"))
}

func TestSecrets(t *testing.T) {
	assert.Equal(t, []string{
		"Login required password='hunter5';", "hunter1", "hunter2", "hunter3", "hunter4", "hunter5", "hunter6",
	}, plan.Secrets(parse(t, original), settings))
}

func TestCredentials(t *testing.T) {
	text := "alias = ${a}\n" + simple("",
		`password = ${alias}, url = "jdbc:x://${host}/db?password=${b}", properties { token = "${c}", zone = ${zone} }`,
		`password = ${both}, path = "${both}/${day}", query = "call(${api_token})"`)
	variables := "a=hunter1,b=hunter2,c=hunter3,api_token=hunter4,host=h,zone=UTC,both=x,day=1,DB_PASSWORD=hunter5"
	assert.Equal(t, []string{"DB_PASSWORD", "a", "api_token", "b", "c"},
		plan.Credentials(parse(t, text, variables), settings))
	assert.Empty(t, stored(t, text, variables).Diff(stored(t, text, strings.ReplaceAll(variables, "hunter", "new"))))
}
