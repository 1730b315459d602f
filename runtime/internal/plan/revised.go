package plan

import (
	"slices"

	"github.com/culvert/culvert/runtime/internal/transform"
)

const revisedTypes = "its state was stored by a release in which Sql gave a column that it keeps a narrower type; " +
	"finish the run with that release, or start over"

// keepsRevisedType reports whether v keeps state of a column whose type was narrower in runs that do not record this.
func (v *vertex) keepsRevisedType(all []*vertex) bool {
	if v.transform == nil || v.transform.Parallelism == 0 {
		return false
	}
	return slices.ContainsFunc(all, func(before *vertex) bool {
		if before.transform == nil {
			return false
		}
		for table, step := range before.transform.Steps {
			misreads := func(revised transform.RevisedType) bool {
				keyed := v.transform.Steps[table].Keyed
				return keyed != nil && keyed.Misreads(revised)
			}
			if len(step.Revised) > 0 && slices.Contains(before.withDownstream(all), v) &&
				slices.ContainsFunc(step.Revised, misreads) {
				return true
			}
		}
		return false
	})
}
