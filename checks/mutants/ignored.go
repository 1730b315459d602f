package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// engineTests must notice when a lifecycle drops an event. Any of them may be the one to do so.
var engineTests = goTest{
	Package: "./runtime/engine", Short: true,
	Expect: `(?m)--- FAIL: \S+|^panic: .{0,60}|^fatal error: .*`,
}

// ignoredEvents makes, for each lifecycle, mutants that ignore an event which the spec handles. A machine that only
// looked on while the engine decided would let them live.
func ignoredEvents(specDir string, sample int, seed uint64) ([]mutant, error) {
	files, err := filepath.Glob(filepath.Join(specDir, "*.yaml"))
	if err != nil {
		return nil, err
	}
	var mutants []mutant
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		all, err := ignoreEach(filepath.Base(file), string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		mutants = append(mutants, all[:min(sample, len(all))]...)
	}
	return mutants, nil
}

func ignoreEach(file, text string) ([]mutant, error) {
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(text, "\n")
	var mutants []mutant
	for _, state := range entries(child(parsed.Docs[0].Body, "states")) {
		for _, cell := range entries(child(state.Value, "on")) {
			// The cell runs from its key to the next line that is indented no further.
			at := cell.Key.GetToken().Position
			indent, end := strings.Repeat(" ", at.Column-1), at.Line
			for end < len(lines) && strings.HasPrefix(lines[end], indent+" ") {
				end++
			}
			event := cell.Key.String()
			ignored := append(append(lines[:at.Line-1:at.Line-1], indent+event+": {ignore: A mutant.}"), lines[end:]...)
			mutants = append(mutants, mutant{
				name:      path.Join(ignoredName, strings.TrimSuffix(file, ".yaml"), state.Key.String(), event),
				Edits:     []edit{{File: "spec/" + file, Old: text, New: strings.Join(ignored, "\n")}},
				unchecked: true,
				Go:        []goTest{engineTests},
			})
		}
	}
	return mutants, nil
}

func entries(node ast.Node) []*ast.MappingValueNode {
	if mapping, ok := node.(*ast.MappingNode); ok {
		return mapping.Values
	}
	return nil
}

func child(node ast.Node, key string) ast.Node {
	for _, entry := range entries(node) {
		if entry.Key.String() == key {
			return entry.Value
		}
	}
	return nil
}

// partOf deals the mutants out in turn, so that each part reaches across the lifecycles.
func partOf(all []mutant, part, parts uint) (dealt []mutant) {
	for i := part % parts; i < uint(len(all)); i += parts {
		dealt = append(dealt, all[i])
	}
	return dealt
}
