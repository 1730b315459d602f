package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs"
)

// Places is what a job's sources read and its sinks write, in all of its pipelines.
type Places struct {
	inputs  placeIndex[input]
	outputs placeIndex[output]
	// exclusive holds the outputs that erase or overwrite, and so tolerate no other.
	exclusive placeIndex[output]
}

type input struct {
	connector.Input
	source string
}

type output struct {
	connector.Output
	sink string
}

func (o output) isExclusive() bool { return o.Erases || o.Overwrites }

// checkPlaces refuses each sink that would change what a source reads, or destroy what another sink writes.
func checkPlaces(vertices []*vertex) *Places {
	p := new(Places)
	for _, v := range vertices {
		if v.source != nil {
			for _, read := range v.source.Info.Reads {
				p.inputs.add(read.Place, input{read, v.name()})
			}
		}
	}
	for _, v := range vertices {
		if v.sink != nil {
			p.addSink(v)
		}
	}
	return p
}

// addSink reports one conflict at most, since a sink of a thousand tables tends to have the same one for each.
func (p *Places) addSink(v *vertex) {
	for _, written := range v.sink.Info.Writes {
		if conflict := p.conflict(output{written, v.name()}); conflict != nil {
			conflict.Position = v.position()
			v.options.Report(conflict)
			break
		}
	}
	// Only now, because a sink answers for its own targets.
	for _, written := range v.sink.Info.Writes {
		added := output{written, v.name()}
		if p.outputs.add(added.Place, added); added.isExclusive() {
			p.exclusive.add(added.Place, added)
		}
	}
}

func (p *Places) conflict(o output) *option.Error {
	var nowhere option.Position
	if read, harmed := p.harmed(o.Output); harmed {
		verb := "write to"
		if o.Erases {
			verb = "erase"
		}
		return nowhere.Errorf("%s would %s %s, and %s reads %s", o.sink, verb, o.Name, read.source, read.Name).
			WithFix("give the sink a place that no source of the job reads")
	}
	rivals := &p.exclusive
	if o.isExclusive() {
		rivals = &p.outputs
	}
	other, found := rivals.find(o.Place, func(output) bool { return true })
	if !found {
		return nil
	}
	if other.Erases || !o.isExclusive() {
		o, other = other, o
	}
	if o.Erases {
		return nowhere.Errorf("%s would erase %s, and %s writes to %s", o.sink, o.Name, other.sink, other.Name).
			WithFix("give each sink a place of its own, or let one sink read both inputs")
	}
	return nowhere.Errorf("%s and %s both write to %s, and their rows would replace each other by a key that the "+
		"job does not name", other.sink, o.sink, o.Name).
		WithFix("if equal keys mean the same row, name them in primary_keys; otherwise set enable_upsert = false")
}

func (p *Places) harmed(by connector.Output) (input, bool) {
	return p.inputs.find(by.Place, func(read input) bool { return read.Spared == nil || !read.Spared(by) })
}

// CheckDirectory says why the engine cannot keep files of its own in a directory: a source would read them, or a sink
// would erase them. Example leads from the directory to such a file.
func (p *Places) CheckDirectory(directory connector.Place, example ...string) error {
	own := connector.Output{Place: directory, Example: directory}
	own.Example.Path = slices.Concat(directory.Path, example)
	var errs []error
	if read, harmed := p.harmed(own); harmed {
		errs = append(errs, fmt.Errorf("%s reads %s, and would take the files in %s for input",
			read.source, read.Name, directory.Name))
	}
	eraser, erased := p.exclusive.find(directory, func(o output) bool { return o.Erases && o.Holds(own.Example) })
	if erased {
		errs = append(errs, fmt.Errorf("%s would erase %s, and %s with it", eraser.sink, eraser.Name, directory.Name))
	}
	return errors.Join(errs...)
}

func (p *Places) checkDeadLetters(env Env, options *option.Set) {
	if env.DeadLetter == nil || env.DeadLetter.Path == "" {
		return
	}
	if err := p.CheckDirectory(storage.PlaceIn(vfs.Local(), env.DeadLetter.Path), "rejected.jsonl"); err != nil {
		deadLetterPath.Errorf(options, "%w", err).WithFix("choose another directory")
	}
}
