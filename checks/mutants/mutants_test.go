package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const top = "../.."

// Running the mutants takes minutes. This tells at once when a change has left one behind.
func TestEveryMutantStillApplies(t *testing.T) {
	mutants, err := readMutants(filepath.Join(top, faultsDir))
	require.NoError(t, err)
	require.NotEmpty(t, mutants)
	for _, m := range append(mutants, mutant{name: "withoutChecks", Edits: []edit{withoutChecks}}) {
		t.Run(m.name, func(t *testing.T) {
			edited := map[string][]byte{}
			for _, e := range m.Edits {
				if edited[e.File] == nil {
					edited[e.File], err = os.ReadFile(filepath.Join(top, e.File))
					require.NoError(t, err)
				}
				edited[e.File], err = e.apply(edited[e.File])
				require.NoError(t, err)
			}
		})
	}
}

func TestOnlyTheExpectedFailureCounts(t *testing.T) {
	assert.NoError(t, failsAs("a test", "Lost[A-Z]", "property LostRow broken", false))
	assert.ErrorContains(t, failsAs("a test", "LostRow", "property LostRow holds", true), "it got past a test")
	assert.ErrorContains(t, failsAs("a test", "LostRow", "nil dereference", false), `failed, but not with "LostRow"`)
	assert.NotRegexp(t, testFailure, "x.go:1: undefined: LostRow\nFAIL\tpkg [build failed]")
	assert.ErrorContains(t, mutant{Edits: []edit{{}}, Go: []goTest{{Package: "."}}}.validate(), "needs expect")
}

func TestThePartsHoldEachMutantOnce(t *testing.T) {
	all, err := ignoredEvents(filepath.Join(top, "spec"), 2, 1)
	require.NoError(t, err)
	var dealt []mutant
	for part := range uint(3) {
		one := partOf(all, 1000+part, 3)
		assert.InDelta(t, len(all)/3, len(one), 1)
		dealt = append(dealt, one...)
	}
	assert.ElementsMatch(t, all, dealt)
}

func TestAStallIsEndedWellAfterTheUsualTime(t *testing.T) {
	assert.Equal(t, 70*time.Second, timeoutAfter("ok  \ta\t12.5s\nok  \tb\t0.1s\n"))
	assert.Equal(t, longestTimeout, timeoutAfter("ok  \ta\t100.0s\n"))
	assert.Equal(t, longestTimeout, timeoutAfter("a form that is not known"))
}

func TestNarrowingKeepsEveryInvariantAndTheExpectedProperty(t *testing.T) {
	config := []byte("INVARIANTS\n  Safe\nPROPERTIES\n  Ends\n  EndsSoon\nCHECK_DEADLOCK\n  FALSE\n")
	assert.Equal(t, "INVARIANTS\n  Safe\nPROPERTY Ends\nCHECK_DEADLOCK\n  FALSE\n", string(narrowed(config, "Ends")))
	assert.Equal(t, "INVARIANTS\n  Safe\nCHECK_DEADLOCK\n  FALSE\n", string(narrowed(config, "Safe")))
}

func TestIgnoringReplacesOneWholeCell(t *testing.T) {
	const door = `machine: door
states:
  shut:
    on:
      push:
        - {if: [locked], do: [rattle]}
        - {to: open}
      turn: {do: [set locked]}
  open: {final: true}
`
	mutants, err := ignoreEach("door.yaml", door)
	require.NoError(t, err)
	require.Len(t, mutants, 2)
	assert.Equal(t, "ignored/door/shut/push", mutants[0].name)
	assert.Contains(t, mutants[0].Edits[0].New, "    on:\n      push: {ignore: A mutant.}\n      turn: {do")
	assert.Equal(t, strings.Replace(door, "{do: [set locked]}", "{ignore: A mutant.}", 1), mutants[1].Edits[0].New)
}
