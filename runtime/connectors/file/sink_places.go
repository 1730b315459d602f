package file

import (
	"path"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/storage"
)

func (k *sink) writes() []connector.Output {
	outputs := make([]connector.Output, len(k.targets))
	for i, t := range k.targets {
		example, within := t.place, t.exampleName()
		example.Path = slices.Concat(example.Path, strings.Split(within, "/"))
		example.Name = strings.TrimSuffix(example.Name, "/") + "/" + within
		outputs[i] = connector.Output{Place: t.place, Example: example, Erases: t.erases()}
	}
	return outputs
}

// exampleName is like the name of a published file, relative to the root.
func (t *target) exampleName() string {
	if _, named := t.output.(format.Assembler); named {
		return "file"
	}
	var dir string
	if t.router != nil {
		for _, step := range t.router.steps {
			if dir += step.text; step.format != nil {
				dir += "0"
			}
		}
	}
	return path.Join(dir, t.naming.series("T_0_0_0_000001").name(0))
}

// findNested notes the destinations that lie within others, so that one table's save mode leaves another's files alone.
func (k *sink) findNested() {
	type spot struct{ system, path string }
	at := map[spot][]destination{}
	for _, t := range k.targets {
		if key := (spot{t.place.System, path.Join(t.place.Path...)}); !slices.Contains(at[key], t.destination()) {
			at[key] = append(at[key], t.destination())
		}
	}
	k.nested = map[destination][]string{}
	for _, t := range k.targets {
		for depth := range t.place.Path {
			for _, outer := range at[spot{t.place.System, path.Join(t.place.Path[:depth]...)}] {
				k.nested[outer] = append(k.nested[outer], path.Join(t.place.Path[depth:]...))
			}
		}
	}
}

// nestedIn returns the destinations below a location, relative to it.
func (k *sink) nestedIn(location storage.Location) []string {
	return k.nested[destination{location.System, location.Path}]
}
