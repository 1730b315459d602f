package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/plan"
)

const users = `schema { table = src.public.users, fields { id = int, code = string, ssn = string, tags = "array<string>" }
	primaryKey { columnNames = [id] } }`

func through(transform string) string {
	return simple("", users, "") + "\ntransform { " + transform + " }"
}

// refusal returns why a job is refused, or "" if it is not.
func refusal(t *testing.T, text string, variables ...string) string {
	t.Helper()
	_, err := plan.Build(t.Context(), parse(t, text, variables...), settings)
	if err == nil {
		return ""
	}
	require.ErrorAs(t, err, new(*option.Error), text)
	return err.Error()
}

func assertRefusals(t *testing.T, wanted map[string]string, variables ...string) {
	t.Helper()
	for text, want := range wanted {
		if got := refusal(t, text, variables...); want == "" {
			assert.Empty(t, got, text)
		} else {
			assert.Contains(t, got, want, text)
		}
	}
}

func TestUnknownNamesAreErrorsUnlessAllowed(t *testing.T) {
	lenient := settings
	lenient.AllowUnknown = true
	plain := simple("", "", "")
	for text, want := range map[string]string{
		simple("job { mdoe = BATCH }", "", ""):                        "job.conf:1: unknown option job.mdoe; did you mean job.mode?",
		simple("", "schema { tabel = t, fields { a = int } }", ""):    "job.conf:2: unknown option tabel; did you mean table?",
		simple("", "tables_configs = [{ url = x }]", ""):              "job.conf:2: unknown option url",
		simple("", "", "zzz = 1"):                                     "job.conf:3: unknown option zzz",
		simple("", "password = ab,Hunter=2", ""):                      "job.conf:2: unknown option ******",
		through("Filter { exclude_fields = [ssn], table_regex = x }"): "unknown option table_regex",
		plain + "\ntransforms { Filter {} }":                          "job.conf:4: unknown section transforms; did you mean transform?",
		through("Pass {}") + "\ntransforms { Filter {} }":             "unknown section transforms",
		plain + "\nFilter { exclude_fields = [ssn] }":                 "job.conf:4: Filter stands outside any section",
		plain + "\njob.mode = STREAMING":                              "job.conf:4: job.mode stands outside any section",
		simple("", "", `path = "${days:all}"`):                        "unknown variable day, while ${days} has no value",
	} {
		got := refusal(t, text, "day=1")
		assert.Contains(t, got, want)
		assert.Contains(t, got, "--allow-unknown-options", want)
		job, err := plan.Build(t.Context(), parse(t, text, "day=1"), lenient)
		require.NoError(t, err, want)
		assert.Contains(t, strings.Join(warnings(job), "\n"), want)
	}
	assertRefusals(t, map[string]string{
		"sources { url = u }, reader { a = 1 }\n" + simple("spark.x = 1", "url = ${sources->url}, driver = d", ""): "",

		simple("", "mode = PLAIN", ""):                         "",
		simple("", "mode = fancy", ""):                         "mode is supported only as plain; use another",
		through("TableRename { row_error_handle_way = FAIL }"): "",
		through("TableRename { row_error_handle_way = SKIP }"): "env.dead_letter",
	})
}

func TestUnfilledVariablesAreErrors(t *testing.T) {
	replace := func(more string) string {
		return through(`Replace { replace_field = code, pattern = "(?<c>.)", ` + more + " }")
	}
	assertRefusals(t, map[string]string{
		simple("", "", `path = "${table_name}/${day}"`):         "job.conf:3: ${day} in path has no value; pass -i day=VALUE",
		simple(`job.name = "${day}"`, "", ""):                   "job.conf:1: ${day} in job.name has no value",
		simple("", `password = "a${s3cret}"`, ""):               "${NAME} in password has no value",
		simple("", `url = "jdbc:x://h?password=a${k9}"`, ""):    "${NAME} in url has no value",
		simple("", `properties { a = "${x}" }`, ""):             "${x} in properties has no value",
		simple("", `tables_configs = [{ query = "${x}" }]`, ""): "${x} in query has no value",
		simple("", `query = "${table_name}"`, ""):               "placeholders are filled only in a sink's own strings",
		simple("", "", `keys = ["${table_name}"]`):              "placeholders are filled only",
		simple("", "", `properties { a = "${table_name:t}" }`):  "placeholders are filled only",
		simple("", "", `path = 'out'`):                          "the single quotes in path would be part of its value",
		replace(`replacement = "${day}"`):                       "${day} in replacement has no value",
		replace(`replacement = "${day}", is_regex = true`):      "pass -i name=VALUE",
		replace(`replacement = "${c}", is_regex = true`):        "",

		`key = "${key}"` + "\n" + simple("", "", `keys = [id, "a"${key}]`):            "${key} in keys has no value",
		`t = "${table_name}"` + "\n" + simple("", "", `path = ${t}`):                  "",
		simple("", `driver = "${jar}", url = "${host:here}"`, `file_name = "${now}"`): "",
	})
	job := build(t, simple("", "", `path = "a${day}b", query = "$""{day}", url = select 'x'`), "day=")
	assert.JSONEq(t, `{"plugin_name": "Writer", "path": "ab", "query": "${day}", "url": "select 'x'"}`,
		string(job.Pipelines[0].Sinks[0].Connector.(testSink).config.Targets[0].Options.Value().JSON()))
}

func TestNothingEmptyMovesATarget(t *testing.T) {
	sink := func(options string) string { return simple("", "plugin_output = t", options) }
	assertRefusals(t, map[string]string{
		sink(`path = "out/${database_name}"`):               "path: ${database_name} is empty for the table t",
		sink(`path = "out/${schema_full_name}_x"`):          "${schema_full_name} is empty",
		sink(`path = "${primary_key}"`):                     "${primary_key} is empty",
		sink(`query = "${schema_name}.${table_name}"`):      "query: ${schema_name} is empty",
		sink(`query = "on conflict (${unique_key})"`):       "${unique_key} is empty",
		sink(`path = "out/${day}", behaviour = erases`):     "${day} is empty, so the sink would erase another directory",
		sink(`path = "out/"${day}"/x", behaviour = erases`): "${day} is empty",
		sink(`path = "out/x${day}", behaviour = erases`):    "",
		sink(`path = "out/${day}"`):                         "",
		sink(`path = "out/${schema_name:}/${table_name}"`):  "",
		sink(`keys = "${primary_key}"`):                     "",
	}, "day=")
}

func TestEveryRuleMustMatchATable(t *testing.T) {
	rule := func(path string) string {
		return "Filter { table_transform = [{ table_path = " + path + ", exclude_fields = [ssn] }] }"
	}
	assertRefusals(t, map[string]string{
		through(`Filter { table_match_regex = users, exclude_fields = [ssn] }`): `"users" matches the whole id of no ` +
			"table; the tables are src.public.users",
		through(`Deduplicate { table_match_regex = x, keys = [id] }`):               "matches the whole id of no table",
		through(`Filter { table_match_regex = ".*users", exclude_fields = [ssn] }`): "",
		through(`Filter { table_transform = [] }`):                                  "would have no effect",

		through(rule("users")):            `table_path: no table has the id "users"; the tables are src.public.users`,
		through(rule("src.public.users")): "",
		simple("multi_table.failure_policy = CONTINUE_OTHER_TABLES", "behaviour = failed table", "") +
			"\ntransform { " + rule("lost") + " }": "",
	})
}

func TestAChainMayNotPassItsTransformByOrLackAnInput(t *testing.T) {
	assertRefusals(t, map[string]string{
		simple("", "plugin_output = a", "plugin_input = a") + "\ntransform { Pass {} }": "would have no effect",
		simple("", "plugin_output = a", "plugin_input = [a, b]"):                        "the union would lack its rows",
	})
}

func TestShardsMayNotReorderTheRowsOfAKey(t *testing.T) {
	const reordered = "an older row of a key could reach this Writer sink after a newer one"
	sharded := func(source, sink string) string { return simple("shards = 2", source, "behaviour = keyed, "+sink) }
	assertRefusals(t, map[string]string{
		sharded("", ""):                          reordered,
		sharded(users+", behaviour = files", ""): reordered,
		sharded(users, "") + `transform { Sql { query = "select id / 2 as id from t" } }`: reordered,

		sharded(users, ""):                       "",
		sharded("behaviour = log", ""):           "",
		sharded("", "partitioned_by_key = true"): "",
	})
	for item, want := range map[string]string{"id": "", "id / 2 as id": reordered} {
		assertRefusals(t, map[string]string{sharded("plugin_output = a", "plugin_input = c") + `transform {
			Deduplicate { plugin_input = a, plugin_output = b, keys = [id], partitioned_by_key = true }
			Sql { plugin_input = b, plugin_output = c, query = "select ` + item + `, 1 as n from b" } }`: want})
	}
}

func TestAKeyIsTrustedOnlyWhileItIsProvablyUnique(t *testing.T) {
	query := func(text string) string { return fmt.Sprintf("Sql { query = %q }", "select "+text) }
	for transform, unproven := range map[string]bool{
		"Filter { exclude_fields = [ssn] }":         false,
		"FieldMapper { field_mapper { id = key } }": false,
		"Copy { fields { ssn = id } }":              false,
		query("id, upper(code) as code from t"):     false,
		query("cast(id as bigint) as id from t"):    false,

		query("id % 2 as id from t"):                                                   true,
		query("cast(id as float) as id from t"):                                        true,
		query("cast(code as bigint) as id from t"):                                     true,
		query("* from t lateral view explode(tags) as id"):                             true,
		"Replace { replace_field = id, pattern = 1, replacement = 2 }":                 true,
		"Split { split_field = code, separator = x, output_fields = [id] }":            true,
		`JsonPath { columns = [{ src_field = code, path = "$.a", dest_field = id }] }`: true,
		"RowKindExtractor {}":                                                          true,
	} {
		job := build(t, through(transform))
		assert.Equal(t, unproven, job.Pipelines[0].Sinks[0].Tables[0].KeysUnproven, transform)
		assert.False(t, job.Pipelines[0].Sources[0].Info.Tables[0].KeysUnproven, transform)
	}

	job := build(t, simple("", `schema { fields { code = string }, constraintKeys = [{ constraintType = UNIQUE_KEY
		constraintColumns = [{ columnName = code }] }] }`, "")+"transform {"+query("upper(code) as code from t")+"}")
	assert.True(t, job.Pipelines[0].Sinks[0].Tables[0].KeysUnproven)

	for transform, unproven := range map[string]bool{
		"Pass {": true, "Filter { exclude_fields = [ssn],": true, "TableRename { prefix = x,": true,
		"Deduplicate { keys = [code],": true, "Deduplicate { keys = [id], ttl = 1h,": true,
		"Deduplicate { keys = [id],": false, "Aggregate { group_by = [id], aggregates = [{ function = count }],": false,
	} {
		job := build(t, fmt.Sprintf(`source { Reader { plugin_output = a, %[1]s }, Reader { plugin_output = b, %[1]s } }
			transform { %s plugin_input = [a, b], plugin_output = c } }
			sink { Writer { plugin_input = c }, Writer { plugin_input = [a, b] }, Writer { plugin_input = a } }`,
			users, transform))
		for i, want := range []bool{unproven, true, false} {
			assert.Equal(t, want, job.Pipelines[0].Sinks[i].Tables[0].KeysUnproven, "%s, sink %d", transform, i)
		}
	}
}
