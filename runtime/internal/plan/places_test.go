package plan_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
)

// place reads system/step/step.
func place(name string) connector.Place {
	steps := strings.Split(name, "/")
	return connector.Place{System: steps[0], Path: steps[1:], Name: name}
}

func reads(name string) []connector.Input    { return []connector.Input{{Place: place(name)}} }
func appends(name string) []connector.Output { return []connector.Output{{Place: place(name)}} }

func erases(name string) []connector.Output {
	return []connector.Output{{Place: place(name), Erases: true}}
}

func overwrites(name string) []connector.Output {
	return []connector.Output{{Place: place(name), Overwrites: true}}
}

// planPlaces plans two pipelines, of which only the first reads anything.
func planPlaces(t *testing.T, env string, inputs []connector.Input, outputs ...[]connector.Output) (*plan.Job, error) {
	t.Helper()
	number := option.Int("number", "")
	source := func(_ context.Context, config connector.SourceConfig) (connector.Source, error) {
		info := connector.SourceInfo{Tables: []*row.Table{{ID: row.TableID{Name: "t"}}}}
		if config.Output == "a" {
			info.Reads = inputs
		}
		return testSource{info: info}, nil
	}
	sink := func(_ context.Context, config connector.SinkConfig) (connector.Sink, error) {
		return testSink{info: connector.SinkInfo{Writes: append(outputs, nil)[number.Get(config.Options)]}}, nil
	}
	return plan.Build(t.Context(), parse(t, "env { "+env+` }
		source { S { plugin_output = a }, S { plugin_output = b } }
		sink { W { plugin_input = a, number = 0 }
		W { plugin_input = b, number = 1 } }`), plan.Settings{Plugins: []connector.Plugin{
		connector.SourcePlugin{Name: "S", New: source},
		connector.SinkPlugin{Name: "W", New: sink, Options: []option.Spec{number}},
	}})
}

func TestSinksMayNotHarmSourcesOrEachOther(t *testing.T) {
	unlessErased := []connector.Input{{Place: place("fs/d"), Spared: func(o connector.Output) bool { return !o.Erases }}}
	for name, c := range map[string]struct {
		inputs        []connector.Input
		first, second []connector.Output
		want          string
	}{
		"its own source": {
			reads("pg/db/t"), erases("pg/db/t"), nil,
			"job.conf:3: Sink[0]-W would erase pg/db/t, and Source[0]-S reads pg/db/t",
		},
		"another pipeline's": {reads("pg/db/t"), nil, appends("pg/db/t"), "job.conf:4: Sink[1]-W would write to pg/db/t"},
		"within the source":  {reads("fs/d"), appends("fs/d/x/out"), nil, "would write to fs/d/x/out"},
		"around the source":  {reads("fs/d/x/in"), erases("fs/d"), nil, "would erase fs/d"},
		"a whole system":     {reads("fs/d"), erases("fs"), nil, "would erase fs,"},
		"a longer name":      {reads("fs/d"), erases("fs/d2"), erases("other/d"), ""},
		"spared":             {unlessErased, appends("fs/d"), nil, ""},
		"not spared":         {unlessErased, erases("fs/d"), nil, "would erase fs/d"},
		"both append":        {nil, appends("pg/t"), appends("pg/t"), ""},
		"one sink, twice":    {nil, append(erases("pg/t"), erases("pg/t")...), nil, ""},
		"the first erases":   {nil, erases("fs/o"), appends("fs/o/x"), "Sink[0]-W would erase fs/o, and Sink[1]-W writes"},
		"the second erases":  {nil, overwrites("pg/t"), erases("pg/t"), "Sink[1]-W would erase pg/t, and Sink[0]-W writes"},
		"the first upserts":  {nil, overwrites("pg/t"), appends("pg/t"), "primary_keys; otherwise set enable_upsert = false"},
		"the second upserts": {nil, appends("pg/t"), overwrites("pg/t"), "Sink[0]-W and Sink[1]-W both write to pg/t"},
	} {
		_, err := planPlaces(t, "shards = 2", c.inputs, c.first, c.second)
		if c.want == "" {
			assert.NoError(t, err, name)
			continue
		}
		assert.ErrorContains(t, err, c.want, name)
		assert.ErrorAs(t, err, new(*option.Error), name)
	}
}

func TestDeadLettersMayBeNeitherReadNorErased(t *testing.T) {
	t.Chdir(t.TempDir())
	in, out := storage.PlaceIn(vfs.Local(), "in"), storage.PlaceIn(vfs.Local(), "out/rows")
	for path, want := range map[string]string{
		"in/bad": "dead_letter.path: Source[0]-S reads in", "./x/../in": "would take the files",
		"out/rows/bad": "dead_letter.path: Sink[0]-W would erase out/rows", "out": "", "bad": "",
	} {
		_, err := planPlaces(t, `dead_letter.path = "`+path+`"`,
			[]connector.Input{{Place: in}}, []connector.Output{{Place: out, Erases: true}})
		if want == "" {
			assert.NoError(t, err, path)
		} else {
			assert.ErrorContains(t, err, want, path)
		}
	}
}

// A comparison of all pairs would take minutes.
func TestPlacesOfManyTablesAreComparedOnlyWhereTheyOverlap(t *testing.T) {
	const tables = 50_000
	var inputs []connector.Input
	var first, second []connector.Output
	for i := range tables {
		inputs = append(inputs, reads(fmt.Sprint("pg/db/in/", i))...)
		first = append(append(first, erases(fmt.Sprint("pg/db/out/", i))...), appends("fs/shared")...)
		second = append(second, appends("fs/shared")...)
	}
	_, err := planPlaces(t, "", inputs, first, second)
	require.NoError(t, err)
	_, err = planPlaces(t, "", inputs, first, append(second, appends("pg/db/in/49999")...))
	assert.ErrorContains(t, err, "would write to pg/db/in/49999")
}
