package plan_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/internal/transform"
	"github.com/culvert/culvert/runtime/row"
)

var (
	errOutage = errors.New("connection refused")

	behaviour = option.String("behaviour", "").Tuning()
	entries   = option.Objects("tables_configs", "", schema.Option, option.String("query", "")).TableList()
	path      = option.String("path", "").Path()
	size      = option.Int("batch_size", "").Tuning()

	sharedSpecs = []option.Spec{
		behaviour, size, option.String("url", ""), option.String("query", ""), option.String("password", "").Secret(),
		option.String("user", "").Aliases("username").Tuning(), option.StringMap("properties", ""),
		option.Enum("format", "", "csv", "json").Default("csv").Aliases("old_format"),
		option.Unsupported("xa", "there is no XA"), option.Ignored("driver"),
		option.IgnoredAt("mode", "use another", "plain"),
	}
)

type testSource struct {
	connector.Source
	config connector.SourceConfig
	info   connector.SourceInfo
}

func (s testSource) Describe() connector.SourceInfo { return s.info }

type fileSource struct{ testSource }

func (fileSource) Partition(split connector.Split) (string, int) { return split.ID, -1 }

type testSink struct {
	connector.Sink
	config connector.SinkConfig
	info   connector.SinkInfo
}

func (s testSink) Describe() connector.SinkInfo { return s.info }

func misbehave(options *option.Set) error {
	size.Get(options)
	switch behaviour.Get(options) {
	case "panic":
		panic("boom")
	case "outage":
		return errOutage
	case "permanent":
		return connector.Permanent(errors.New("no such table"))
	}
	return options.Err()
}

func newSource(_ context.Context, config connector.SourceConfig) (connector.Source, error) {
	info := connector.SourceInfo{Unbounded: behaviour.Get(config.Options) == "unbounded"}
	info.Multiplexed = behaviour.Get(config.Options) == "log"
	sets := entries.Get(config.Options)
	if sets == nil {
		sets = []*option.Set{config.Options}
	}
	for _, set := range sets {
		table := schema.Table(set, config.Output)
		if table == nil {
			table = &row.Table{
				ID:      schema.DefaultTableID(config.Output),
				Columns: []row.Column{{Name: "id", Type: row.Type{ID: row.Int}}},
			}
		}
		info.Tables = append(info.Tables, table)
	}
	if behaviour.Get(config.Options) == "failed table" {
		info.Failed = []connector.FailedTable{{ID: row.TableID{Name: "lost"}, Err: errOutage}}
	}
	if behaviour.Get(config.Options) == "files" {
		return fileSource{testSource{info: info}}, nil
	}
	return testSource{config: config, info: info}, misbehave(config.Options)
}

var settings = plan.Settings{
	Plugins: []connector.Plugin{
		connector.SourcePlugin{Name: "Reader", New: newSource, Options: append(sharedSpecs, schema.Option, entries)},
		connector.SinkPlugin{
			Name: "Writer", Options: append(sharedSpecs, path, option.Strings("keys", ""),
				option.String("file_name", "").Template()),
			New: func(_ context.Context, config connector.SinkConfig) (connector.Sink, error) {
				var info connector.SinkInfo
				switch behaviour.Get(config.Options) {
				case "erases":
					info.Writes = erases("fs/out")
				case "keyed":
					info.Keys = [][]int{{0}}
				}
				return testSink{config: config, info: info}, misbehave(config.Options)
			},
		},
	},
	Transforms: append(transform.Plugins(), transform.Plugin{
		Name: "Pass",
		Plan: func(_ *option.Set, inputs []*row.Table) ([]transform.Step, error) {
			steps := make([]transform.Step, len(inputs))
			for i, input := range inputs {
				steps[i].Output = input
			}
			return steps, nil
		},
	}),
}

func parse(t *testing.T, text string, variables ...string) *jobfile.File {
	t.Helper()
	values, err := jobfile.ParseVariables(variables)
	require.NoError(t, err)
	file, err := jobfile.Parse("job.conf", []byte(text), jobfile.Settings{Variables: values})
	require.NoError(t, err)
	return file
}

func build(t *testing.T, text string, variables ...string) *plan.Job {
	t.Helper()
	job, err := plan.Build(t.Context(), parse(t, text, variables...), settings)
	require.NoError(t, err)
	return job
}

func buildError(t *testing.T, text string) error {
	t.Helper()
	_, err := plan.Build(t.Context(), parse(t, text), settings)
	require.Error(t, err)
	return err
}

// simple returns a job with the env on line 1, the source on line 2 and the sink on line 3.
func simple(env, source, sink string) string {
	return fmt.Sprintf("env { %s }\nsource { Reader { %s } }\nsink { Writer { %s } }", env, source, sink)
}

// drawing renders the routes of each pipeline.
func drawing(job *plan.Job) []string {
	var pipelines []string
	for _, pipeline := range job.Pipelines {
		var sources []string
		for _, source := range pipeline.Sources {
			sources = append(sources, source.Key+drawRoutes(source.Routes))
		}
		pipelines = append(pipelines, fmt.Sprintf("%d: %s", pipeline.ID, strings.Join(sources, " ")))
	}
	return pipelines
}

func drawRoutes(routes []plan.Route) string {
	var parts []string
	for _, route := range routes {
		if route.Sink != nil {
			parts = append(parts, route.Sink.Key)
		} else {
			parts = append(parts, route.Transform.Name+drawRoutes(route.Next))
		}
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func warnings(job *plan.Job) []string {
	var texts []string
	for _, warning := range job.Warnings {
		texts = append(texts, warning.Error())
	}
	return texts
}
