package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// wire connects each block to its inputs, and returns the blocks with every one after its inputs.
func wire(vertices []*vertex) []*vertex {
	counts := map[section]int{}
	for _, v := range vertices {
		counts[v.section]++
	}
	if counts[sourceSection] == 1 && counts[transformSection] <= 1 && counts[sinkSection] == 1 {
		wireChain(vertices)
		return vertices
	}
	wireByName(vertices)
	return sortByInputs(vertices)
}

func (v *vertex) read(input *vertex) {
	v.inputs = append(v.inputs, input)
	input.consumers = append(input.consumers, v)
}

// wireChain connects a source, at most one transform and a sink, which need no names.
func wireChain(chain []*vertex) {
	outputs := map[string]*vertex{}
	for i, v := range chain[1:] {
		previous := chain[i]
		outputs[outputName.Get(previous.options)] = previous
		var unknown []string
		for _, name := range inputNames.Get(v.options) {
			if input := outputs[name]; input == nil {
				unknown = append(unknown, name)
			} else if !slices.Contains(v.inputs, input) {
				v.read(input)
			}
		}
		switch {
		case len(unknown) == 0:
		case len(v.inputs)+len(unknown) > 1:
			inputNames.Errorf(v.options, "no output is named %q, so the union would lack its rows", unknown[0]).
				WithFix("correct the name, or remove it")
		default:
			v.warnings = append(v.warnings,
				v.position().Errorf("no output is named %q, so this block reads the one before it", unknown[0]))
		}
		if len(v.inputs) == 0 {
			v.read(previous)
		}
		if len(previous.consumers) == 0 {
			previous.options.Errorf("", "this transform would have no effect, because the sink reads the source").
				WithFix("give the sink this block's plugin_output as its plugin_input, or remove the block")
		}
	}
}

const needsNames = "a job with several sources, transforms or sinks names them all"

func wireByName(vertices []*vertex) {
	outputs := map[string]*vertex{}
	for _, v := range vertices {
		switch name := outputName.Get(v.options); {
		case v.section == sinkSection:
		case name == "":
			v.options.Errorf("", "%s has no plugin_output", v.block.Plugin).WithFix(needsNames)
		case outputs[name] != nil:
			outputName.Errorf(v.options, "%q is already the output of the block at %s", name, outputs[name].position()).
				WithFix("choose another name")
		default:
			outputs[name] = v
		}
	}
	known := slices.Sorted(maps.Keys(outputs))
	for _, v := range vertices {
		if v.section != sourceSection {
			v.readNamed(outputs, known)
		}
	}
	if slices.ContainsFunc(vertices, func(v *vertex) bool { return v.miswired }) {
		return
	}
	for name, v := range outputs {
		if len(v.consumers) == 0 {
			outputName.Errorf(v.options, "nothing reads %q", name).
				WithFix("name it in a plugin_input, or remove the block")
		}
	}
}

func (v *vertex) readNamed(outputs map[string]*vertex, known []string) {
	names := inputNames.Get(v.options)
	if len(names) == 0 {
		v.options.Errorf("", "%s has no plugin_input", v.block.Plugin).WithFix(needsNames)
	}
	for _, name := range names {
		switch input := outputs[name]; {
		case input == nil:
			fix := didYouMean(name, known)
			if fix == "" && len(known) > 0 {
				fix = fmt.Sprintf("the outputs are %.200s", strings.Join(known, ", "))
			}
			inputNames.Errorf(v.options, "no output is named %q", name).WithFix(fix)
		case slices.Contains(v.inputs, input):
			inputNames.Errorf(v.options, "%q is named twice", name)
		default:
			v.read(input)
		}
	}
	v.miswired = len(names) == 0 || len(v.inputs) < len(names)
}

func sortByInputs(vertices []*vertex) []*vertex {
	var sorted []*vertex
	done := map[*vertex]bool{}
	var visit func(v *vertex)
	visit = func(v *vertex) {
		if finished, seen := done[v]; seen {
			if !finished {
				inputNames.Errorf(v.options, "this transform reads its own output, directly or through others")
				v.miswired = true
			}
			return
		}
		done[v] = false
		for _, input := range v.inputs {
			visit(input)
		}
		done[v] = true
		sorted = append(sorted, v)
	}
	for _, v := range vertices {
		visit(v)
	}
	return sorted
}

// pipelinesOf groups planned vertices into connected parts, in the order of their first sources.
func pipelinesOf(vertices []*vertex) []*Pipeline {
	var pipelines []*Pipeline
	owners := map[*vertex]*Pipeline{}
	var claim func(v *vertex, pipeline *Pipeline)
	claim = func(v *vertex, pipeline *Pipeline) {
		if owners[v] == nil {
			owners[v] = pipeline
			for _, neighbour := range slices.Concat(v.inputs, v.consumers) {
				claim(neighbour, pipeline)
			}
		}
	}
	for _, v := range vertices {
		if owners[v] == nil {
			pipelines = append(pipelines, &Pipeline{ID: len(pipelines) + 1})
			claim(v, pipelines[len(pipelines)-1])
		}
		switch pipeline := owners[v]; v.section {
		case sourceSection:
			v.source.Routes = v.routes()
			pipeline.Sources = append(pipeline.Sources, v.source)
		case sinkSection:
			pipeline.Sinks = append(pipeline.Sinks, v.sink)
		case transformSection:
		}
	}
	return pipelines
}

func (v *vertex) routes() []Route {
	var routes []Route
	for _, consumer := range v.consumers {
		if next := consumer.routes(); consumer.sink != nil || len(next) > 0 {
			routes = append(routes, Route{Transform: consumer.transform, Next: next, Sink: consumer.sink})
		}
	}
	return routes
}
