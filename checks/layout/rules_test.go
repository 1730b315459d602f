package layout

import (
	"fmt"
	"go/ast"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

// rules each list their offences. Each has files that break it, to show that it can fail.
var rules = map[string]struct {
	offences  func([]file) []string
	offenders map[string]string
}{
	"runtime has no raw mutex but its leaf locks": {rawMutexes, map[string]string{
		"runtime/engine/a.go":        `import "sync"; type t struct{ sync.Mutex }`,
		"runtime/engine/b.go":        `import s "sync"; func f() { _ = new(s.RWMutex) }`,
		"runtime/vfs/memfs/memfs.go": `import "sync"; var listed sync.Mutex; var second sync.Mutex`,
	}},
	"only fsm imports stateless": {statelessOutsideFSM, map[string]string{
		"runtime/engine/a_test.go": `import "github.com/qmuntal/stateless"`,
	}},
	"gen and fsm import nothing of runtime": {generatorImports, map[string]string{
		"gen/replay/a_test.go": `import "` + module + `runtime/row"`,
		"fsm/a.go":             `import "` + module + `runtime/row"`,
	}},
	"imports within runtime point down": {upwardImports, map[string]string{
		"runtime/engine/a.go":          `import "` + module + `runtime/connectors/file"`,
		"runtime/connectors/file/a.go": `import "` + module + `runtime/engine"`,
		"runtime/connectors/file/b.go": `import "` + module + `runtime/internal/plan"`,
		"runtime/internal/schema/a.go": `import "` + module + `runtime/internal/sink"`,
		"runtime/row/a.go":             `import "` + module + `runtime/vfs"`,
		"runtime/unplaced/a.go":        ``,
	}},
	"no public signature of runtime names a type of fsm": {exposedFSM, map[string]string{
		"runtime/engine/field.go":  `import "` + module + `fsm"; type Options struct{ Observer fsm.Observer }`,
		"runtime/engine/method.go": `import m "` + module + `fsm/task"; func (r *Run) State() []m.State`,
		"runtime/engine/alias.go":  `import "` + module + `fsm"; type stamp = fsm.Stamp; func Stamp() stamp`,
		"runtime/engine/embed.go":  `import "` + module + `fsm"; type Log struct{ a }; type a struct{ fsm.Record }`,
		"runtime/engine/value.go":  `import "` + module + `fsm"; const Taken = fsm.Taken`,
	}},
}

func TestTheTreeKeepsEveryRule(t *testing.T) {
	files := parse(t, os.DirFS("../.."))
	for name, rule := range rules {
		assert.Empty(t, rule.offences(files), name)
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(leafLocks)), slices.Collect(maps.Keys(mutexes(files))),
		"leafLocks lists other files than those that have a mutex")
}

func TestEveryRuleCatchesItsOffenders(t *testing.T) {
	for name, rule := range rules {
		for offender, text := range rule.offenders {
			offences := rule.offences(parse(t, fstest.MapFS{offender: {Data: []byte("package p; " + text)}}))
			if assert.Len(t, offences, 1, "%s: %s", name, offender) {
				assert.Contains(t, offences[0], offender)
			}
		}
	}
}

// leafLocks gives the reason for each file that may have one mutex. Any other lock is declared in spec/, where its
// rank is checked.
var leafLocks = map[string]string{
	"runtime/cmd/culvert/terminal.go":                "keeps a write and the erasing of the status line together",
	"runtime/connectors/iceberg/internal/lake/s3.go": "guards each bucket's connection; connecting happens outside it",
	"runtime/connectors/jdbc/pool.go":                "guards idle connections and confined tables; waits happen outside it",
	"runtime/connectors/jdbc/snapshot.go":            "guards the instant, and closes its pools under it",
	"runtime/engine/comparison.go":                   "guards the findings; rows are compared outside it",
	"runtime/engine/snapshots.go":                    "guards an attempt's snapshots, and releases them under it",
	"runtime/internal/checkpoint/tables.go":          "guards the list of isolated tables; logging happens outside it",
	"runtime/internal/source/ledger.go":              "guards where each split is; looks up isolated tables under it",
	"runtime/internal/manager/manager.go":            "guards the registry of tasks",
	"runtime/internal/server/solo.go":                "guards the map of jobs",
	"runtime/store/deadlines.go":                     "guards the queue of waiting appends",
	"runtime/vfs/memfs/memfs.go":                     "guards the tree in memory; hooks run outside it",

	"runtime/connectors/kafka/internal/cluster/sender.go": "guards the last acknowledged message of each partition",
	"runtime/connectors/jdbc/internal/sqlite/tables.go":   "guards the list of files that were identified",
}

// mutexes counts them by file.
func mutexes(files []file) map[string]int {
	counts := map[string]int{}
	for _, f := range files {
		if !f.shipsInRuntime() {
			continue
		}
		for node := range ast.Preorder(f.syntax) {
			if pkg, name := f.qualified(node); pkg == "sync" && (name == "Mutex" || name == "RWMutex") {
				counts[f.name]++
			}
		}
	}
	return counts
}

func rawMutexes(files []file) (offences []string) {
	for name, count := range mutexes(files) {
		if leafLocks[name] == "" || count > 1 {
			offences = append(offences, name+" has a mutex that is not a listed leaf lock")
		}
	}
	return offences
}

func forbiddenImports(files []file, forbidden func(from file, imported string) bool) (offences []string) {
	for _, f := range files {
		for _, imported := range f.imports() {
			if forbidden(f, imported) {
				offences = append(offences, fmt.Sprintf("%s imports %s", f.name, imported))
			}
		}
	}
	return offences
}

func statelessOutsideFSM(files []file) []string {
	return forbiddenImports(files, func(from file, imported string) bool {
		return within(imported, "github.com/qmuntal/stateless") && !within(from.name, "fsm")
	})
}

func generatorImports(files []file) []string {
	return forbiddenImports(files, func(from file, imported string) bool {
		return within(from.name, "gen", "fsm") && layerOf(imported) != unplaced
	})
}

// The layers of runtime/, from the top.
const (
	unplaced = iota
	waysIn
	connectors
	engine
	engineInternals
	sharedInternals
	connectorAPI
	storage
	rows
)

// layers places each directory of runtime/, and all below it that has no entry of its own.
var layers = map[string]int{
	"cmd": waysIn, "internal/server": waysIn, "internal/cluster": waysIn,
	"connectors": connectors,
	"engine":     engine,
	"internal":   engineInternals,

	"internal/format": sharedInternals, "internal/jobfile": sharedInternals, "internal/literal": sharedInternals,
	"internal/schema": sharedInternals, "internal/spelling": sharedInternals, "internal/envelope": sharedInternals,
	"internal/lane": sharedInternals, "internal/storage": sharedInternals,
	// The test suite reads options as job-file text and rows as JSON. Like a connector, it may not use the engine.
	"connector/connectortest": sharedInternals,

	"connector": connectorAPI,
	"store":     storage, "vfs": storage,
	"row": rows, "internal/panics": rows, "internal/gate": rows,
}

func layerOf(pkg string) int {
	closest := ""
	for dir := range layers {
		if within(pkg, "runtime/"+dir) && len(dir) > len(closest) {
			closest = dir
		}
	}
	return layers[closest]
}

func upwardImports(files []file) []string {
	offences := forbiddenImports(files, func(from file, imported string) bool {
		above, below := layerOf(from.dir()), layerOf(imported)
		return from.shipsInRuntime() && below != unplaced &&
			(below < above || above == connectors && (below == engine || below == engineInternals))
	})
	for _, f := range files {
		if f.shipsInRuntime() && layerOf(f.dir()) == unplaced {
			offences = append(offences, f.name+" belongs to no layer")
		}
	}
	return offences
}
