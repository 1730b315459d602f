package plan

import (
	"slices"

	"github.com/culvert/culvert/runtime/connector"
)

// placeIndex is a trie of places, so that a search costs only what it finds. Its first level is the system.
type placeIndex[T any] struct {
	here  []T
	below map[string]*placeIndex[T]
	// ordered holds the same nodes as below, so that the first conflict is always the same one.
	ordered []*placeIndex[T]
}

func stepsTo(place connector.Place) []string {
	return slices.Concat([]string{place.System}, place.Path)
}

func (x *placeIndex[T]) add(place connector.Place, entry T) {
	for _, step := range stepsTo(place) {
		if x.below == nil {
			x.below = map[string]*placeIndex[T]{}
		}
		if x.below[step] == nil {
			x.below[step] = new(placeIndex[T])
			x.ordered = append(x.ordered, x.below[step])
		}
		x = x.below[step]
	}
	x.here = append(x.here, entry)
}

// find returns the first wanted entry whose place overlaps this one.
func (x *placeIndex[T]) find(place connector.Place, wanted func(T) bool) (entry T, found bool) {
	for _, step := range stepsTo(place) {
		if i := slices.IndexFunc(x.here, wanted); i >= 0 {
			return x.here[i], true
		}
		if x = x.below[step]; x == nil {
			return entry, false
		}
	}
	return x.findWithin(wanted)
}

func (x *placeIndex[T]) findWithin(wanted func(T) bool) (entry T, found bool) {
	if i := slices.IndexFunc(x.here, wanted); i >= 0 {
		return x.here[i], true
	}
	for _, child := range x.ordered {
		if entry, found = child.findWithin(wanted); found {
			break
		}
	}
	return entry, found
}
