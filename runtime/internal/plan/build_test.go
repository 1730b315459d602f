package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/plan"
)

func TestEnvDefaults(t *testing.T) {
	job := build(t, simple("spark.app.name = x, execution { parallelism = 9 }, flink.x = 1", "", ""))
	assert.Equal(t, plan.Env{
		Parallelism: 1, CheckpointInterval: 10 * time.Second, CheckpointTimeout: time.Minute, MaxRetained: 3,
		RetryTimes: 3, RetryInterval: 3 * time.Second, Shards: 1,
	}, job.Env)
	assert.Equal(t, "job", job.Name)
	assert.Empty(t, job.Warnings)
}

func TestEnvOptions(t *testing.T) {
	job := build(t, simple(`job { mode = streaming, name = n, retry { times = 0, interval.seconds = 7 } }
		parallelism = "4", checkpoint { interval = 500, timeout = 900 }, min-pause = 20, checkpoint.trigger-retries = 2
		checkpoint.tolerable-failures = 5, checkpoint.max-retained = 1, read_limit.rows_per_second = 100
		read_limit.bytes_per_second = 10, sink.flush.interval = 250
		multi_table { failure_policy = CONTINUE_OTHER_TABLES }
		dead_letter { path = bad, max_rows = 8 }`, "", ""))
	assert.Equal(t, plan.Env{
		Streaming: true, Parallelism: 4, CheckpointInterval: 500 * time.Millisecond,
		CheckpointTimeout: 900 * time.Millisecond, MinPause: 20 * time.Millisecond, TriggerRetries: 2,
		TolerableFailures: 5, MaxRetained: 1, RetryInterval: 7 * time.Second, RowsPerSecond: 100, BytesPerSecond: 10,
		FlushInterval: 250 * time.Millisecond, ContinueOtherTables: true, Shards: 1,
		DeadLetter: &plan.DeadLetter{Path: "bad", MaxRows: 8},
	}, job.Env)
	assert.Equal(t, "n", job.Name)
	assert.Empty(t, job.Warnings)
	source := job.Pipelines[0].Sources[0].Connector.(testSource).config
	assert.EqualValues(t, 5, source.ChunkRows)
	assert.EqualValues(t, 1, source.ChunkBytes)
	assert.True(t, job.Pipelines[0].Sinks[0].Connector.(testSink).config.TimedFlush)
}

func TestChainsNeedNoNames(t *testing.T) {
	const through = "1: source-0(Transform[0]-Pass(sink-0))"
	for _, c := range []struct{ source, transform, sink, want, warning string }{
		{want: through},
		{source: "result_table_name = a", transform: "plugin_output = a", sink: "source_table_name = a", want: through},
		{sink: "plugin_input = nothing", want: through, warning: `no output is named "nothing"`},
		{
			source: "plugin_output = a", transform: "result_table_name = a, plugin_output = b",
			sink: "source_table_name = a, plugin_input = b", want: through,
		},
	} {
		job := build(t, simple("", c.source, c.sink)+"\ntransform { Pass { "+c.transform+" } }")
		assert.Equal(t, []string{c.want}, drawing(job), c)
		assert.Equal(t, c.warning == "", len(job.Warnings) == 0, c)
		assert.Contains(t, strings.Join(warnings(job), "\n"), c.warning)
	}
}

const graph = `env { parallelism = 2 }
source {
  reader { plugin_output = a }
  Reader { plugin_output = alone, tables_configs = [
    { schema { table = t, fields { x = int } } }, { schema { table = u, fields { y = int } } }] }
  Reader { plugin_output = b, parallelism = 3 }
}
transform {
  Pass { plugin_input = both, plugin_output = late, parallelism = 50 }
  Pass { plugin_input = "a,b", plugin_output = both }
}
sink {
  Writer { plugin_input = alone, multi_table_sink_replica = 3, parallelism = 7 }
  Writer { plugin_input = late }
  Writer { plugin_input = [a] }
}`

func TestUnionsFanOutAndPipelines(t *testing.T) {
	job := build(t, graph)
	assert.Equal(t, []string{
		"1: source-0(Transform[1]-Pass(Transform[0]-Pass(sink-1)) sink-2) " +
			"source-2(Transform[1]-Pass(Transform[0]-Pass(sink-1)))",
		"2: source-1(sink-0)",
	}, drawing(job))
	first := job.Pipelines[0].Sources[0]
	assert.Equal(t, []string{"Source[0]-reader", "Reader"}, []string{first.Name, first.Plugin})
	assert.Equal(t, []string{
		"Sink[1]-Writer-a 5x1", "Sink[2]-Writer-a 2x1", "Sink[0]-Writer-MultiTableSink 2x3",
	}, describeSinks(job))
}

func describeSinks(job *plan.Job) []string {
	var sinks []string
	for _, pipeline := range job.Pipelines {
		for _, sink := range pipeline.Sinks {
			sinks = append(sinks, fmt.Sprintf("%s %dx%d", sink.Name, sink.Parallelism, sink.Replicas))
		}
	}
	return sinks
}

func TestParallelismOverrideReplacesEverySource(t *testing.T) {
	overridden := settings
	overridden.Parallelism = 1
	job, err := plan.Build(t.Context(), parse(t, graph), overridden)
	require.NoError(t, err)
	assert.Equal(t, 1, job.Pipelines[0].Sources[1].Parallelism)
	assert.Equal(t, "Sink[1]-Writer-a 2x1", describeSinks(job)[0])
}

func TestMistakes(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(graph, from, to, 1) }
	for want, text := range map[string]string{
		"job.conf:3: reader has no plugin_output":                 edit("plugin_output = a", ""),
		"job.conf:15: Writer has no plugin_input":                 edit("plugin_input = [a]", ""),
		`"a" is already the output of the block at job.conf:3`:    edit("plugin_output = b", "plugin_output = a"),
		`no output is named "ltae"; did you mean late?`:           edit("plugin_input = late", "plugin_input = ltae"),
		`job.conf:9: plugin_output: nothing reads "late"`:         edit("plugin_input = late", "plugin_input = a"),
		"reads its own output":                                    edit(`"a,b"`, `"a,b,late"`),
		`"a" is named twice`:                                      edit("[a]", "[a, a]"),
		`"alone" has several tables`:                              edit("[a]", "[a, alone]"),
		`{id = int}, but "b" has {id = time}`:                     edit("parallelism = 3", "schema->fields->id = time"),
		"two tables are named t":                                  edit("table = u", "table = t"),
		"job.conf:3: unknown source Raeder; did you mean Reader?": edit("reader", "Raeder"),
		"MySQL-CDC is not supported":                              edit("reader", "MySQL-CDC"),
		"SeaTunnel's Redis source is not supported":               edit("reader", "Redis"),
		"Writer is available as a sink, not as a source":          edit("reader", "Writer"),
		"job.conf:2: xa is not supported: there is no XA":         simple("", "xa = true", ""),
		"job.conf:2: this Reader source never ends":               simple("", "behaviour = unbounded", ""),
		"job.conf:3: Writer: no such table":                       simple("", "", "behaviour = permanent"),
		"job.conf:1: dead_letter: needs a path":                   simple("dead_letter { max_rows = 1 }", "", ""),
		"job.conf:3: path holds a control character":              simple("", "", `path = "C:\temp"`),
		"unknown option pth; did you mean path?":                  simple("", "", "pth = x, behaviour = permanent"),
	} {
		err := buildError(t, text)
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*option.Error), want)
	}
}

func TestIndependentMistakesComeTogetherAndOnce(t *testing.T) {
	err := buildError(t, `env { parallelism = 0 }
		source { Reader { plugin_output = a, batch_size = x }, Reader { plugin_output = b } }
		sink { Writer { plugin_input = a }, Writer { plugin_input = b, xa = 1 } }`)
	assert.EqualError(t, err, `job.conf:1: parallelism: must be from 1 to 1024, not 0
job.conf:2: batch_size: expected a whole number, found "x"
job.conf:3: xa is not supported: there is no XA`)
}

func TestOutagesAreNotMistakes(t *testing.T) {
	for behaviour, want := range map[string]string{
		"outage":       "Source[0]-Reader: connection refused",
		"failed table": "Source[0]-Reader: table lost: connection refused",
		"panic":        "Source[0]-Reader: panic while planning: boom",
	} {
		err := buildError(t, simple("", "behaviour = "+behaviour, ""))
		assert.EqualError(t, err, want)
		assert.False(t, errors.As(err, new(*option.Error)), behaviour)
	}
}

func TestOtherTablesMayContinue(t *testing.T) {
	job := build(t, simple("multi_table.failure_policy = CONTINUE_OTHER_TABLES", "behaviour = failed table", ""))
	assert.Len(t, job.Pipelines[0].Sources[0].Info.Failed, 1)
}

func TestDiamondsAreBounded(t *testing.T) {
	var text strings.Builder
	for i := range 40 {
		fmt.Fprintf(&text, "Pass { plugin_input = n%d, plugin_output = side%d }\n", i, i)
		fmt.Fprintf(&text, "Pass { plugin_input = [n%d, side%d], plugin_output = n%d }\n", i, i, i+1)
	}
	err := buildError(t, simple("", "plugin_output = n0", "plugin_input = n40")+"\ntransform {"+text.String()+"}")
	assert.ErrorContains(t, err, "in more than 1000 ways")
}

func TestPlaceholdersAreFilledPerTable(t *testing.T) {
	job := build(t, simple("", `tables_configs = [
		{ schema { table = d.s.t, fields { a = int, b = int }, primaryKey { columnNames = [b, a] } } }
		{ schema { table = u, fields { c = int } } }]`,
		`path = "out/${database_name:none}/${table_name}", keys = ["${primary_key}"]
		query = "${table_full_name}|${schema_full_name:}|${schema_name:}|${field_names}", url = "${primary_key:none}"`))
	config := job.Pipelines[0].Sinks[0].Connector.(testSink).config
	assert.JSONEq(t, `{"plugin_name": "Writer", "path": "out/d/t", "keys": ["b", "a"],
		"query": "d.s.t|d.s|s|a,b", "url": "b,a"}`, string(config.Targets[0].Options.Value().JSON()))
	assert.JSONEq(t, `{"plugin_name": "Writer", "path": "out/none/u", "keys": ["${primary_key}"],
		"query": "u|||c", "url": "none"}`, string(config.Targets[1].Options.Value().JSON()))
	assert.Contains(t, path.Get(config.Options), "${table_name}")
}

func TestTableNamesCannotMoveAPath(t *testing.T) {
	for _, name := range []string{"a/b", `a\\b`, "..", "."} {
		source := `plugin_output = "` + name + `"`
		assert.ErrorContains(t, buildError(t, simple("", source, `path = "out/${table_name}"`)),
			"cannot be part of a path")
		assert.Empty(t, build(t, simple("", source, `query = "${table_name}"`)).Warnings)
	}
	assert.ErrorContains(t, buildError(t, simple("", "plugin_output = t", `path = "${schema_name:}/x"`)),
		"lacks the part of its name")
}
