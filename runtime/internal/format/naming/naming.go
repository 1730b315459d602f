// Package naming matches the names in users' data to columns, by one rule for every format.
package naming

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/culvert/culvert/runtime/internal/spelling"
)

// Fold returns what is left of a name without its case, its padding and its choice of Unicode form.
func Fold(name string) string {
	name = strings.TrimSpace(name)
	// Every file's header passes here, and the tables of Unicode take longer than reading a small file.
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return norm.NFC.String(cases.Fold().String(name))
}

// Alike reports whether two names differ in nothing but what [Fold] takes away.
func Alike(a, b string) bool { return Fold(a) == Fold(b) }

// Index finds the fields of a file by name.
type Index struct {
	all    []string
	folded map[string][]int
}

// IndexOf indexes names.
func IndexOf(names []string) Index {
	n := Index{names, make(map[string][]int, len(names))}
	for i, name := range names {
		key := Fold(name)
		n.folded[key] = append(n.folded[key], i)
	}
	return n
}

// Has reports whether any field has this name.
func (n Index) Has(name string) bool { return n.folded[Fold(name)] != nil }

// Places returns where the fields of this name are. An exact name beats one in another case.
func (n Index) Places(name string) []int {
	places := n.folded[Fold(name)]
	if exact := slices.DeleteFunc(slices.Clone(places), func(i int) bool { return n.all[i] != name }); len(exact) > 0 {
		return exact
	}
	return places
}

// Find returns the place of the one field of this name.
func (n Index) Find(name string) (int, error) {
	switch places := n.Places(name); len(places) {
	case 1:
		return places[0], nil
	case 0:
		if nearest := spelling.Nearest(name, n.all); nearest != "" {
			return -1, fmt.Errorf("there is no %q; is it %q?", name, nearest)
		}
		return -1, fmt.Errorf("there is no %q among %.200q", name, strings.Join(n.all, ", "))
	default:
		return -1, fmt.Errorf("%q is there twice, in places %d and %d", name, places[0]+1, places[1]+1)
	}
}

// Pair returns for each wanted name its place among those present, or -1. No place is given twice: exact names pair
// first, and of the rest those that are alike to just one other.
func Pair(wanted, present []string) []int {
	places, taken := make([]int, len(wanted)), make([]bool, len(present))
	found := IndexOf(present)
	unpaired := map[string]int{}
	for w, name := range wanted {
		if alike := found.Places(name); len(alike) > 0 && present[alike[0]] == name {
			places[w], taken[alike[0]] = alike[0], true
		} else {
			places[w] = -1
			unpaired[Fold(name)]++
		}
	}
	for w, name := range wanted {
		if key := Fold(name); places[w] < 0 && unpaired[key] == 1 {
			free := slices.DeleteFunc(slices.Clone(found.folded[key]), func(i int) bool { return taken[i] })
			if len(free) == 1 {
				places[w] = free[0]
			}
		}
	}
	return places
}
