package jobfile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/spelling"
)

// checkRepeatedSections refuses a section that drops the blocks of an earlier one.
func (l *loader) checkRepeatedSections() error {
	for _, key := range pluginSections {
		written := l.sections[key]
		if len(written) < 2 {
			continue
		}
		final, err := l.evaluate(l.root.members[key])
		if err != nil {
			return err
		}
		kept := map[*node]bool{}
		for _, block := range final.blocks() {
			kept[block] = true
		}
		for i, earlier := range written[:len(written)-1] {
			section, err := l.evaluate(earlier)
			if err != nil {
				return err
			}
			if blocks := section.blocks(); len(blocks) > 0 && !kept[blocks[0]] {
				return written[i+1].position.Errorf("this %s section would drop the one at %s", key, earlier.position).
					WithFix("put their blocks in one section, or remove one")
			}
		}
	}
	return nil
}

func (n *node) blocks() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

// unusedKeys returns the root's members that are no section, and that nothing substitutes.
func (l *loader) unusedKeys(root *option.Value) []option.Field {
	return slices.DeleteFunc(slices.Clone(root.Fields), func(field option.Field) bool {
		return slices.Contains(sections, field.Key) || l.referenced[field.Key]
	})
}

// checkUnusedVariables looks for a -i that had no effect where it was surely meant to have one. Others pass, because a
// scheduler hands every job the same variables.
func (l *loader) checkUnusedVariables(job *option.Set) (misspelled []*option.Error) {
	defaulted := slices.Sorted(maps.Keys(l.defaulted))
	for _, name := range slices.Sorted(maps.Keys(l.settings.Variables)) {
		if l.usedVariables[name] {
			continue
		}
		if own := job.Value().Field(name); l.referenced[name] && own != nil && own.Text != l.settings.Variables[name] {
			job.Report(own.Position.Errorf("-i %s has no effect, because ${%[1]s} takes the value on this line", name).
				WithFix(fmt.Sprintf(`remove the line, or write %s = "${%[1]s:DEFAULT}"`, name)))
		} else if nearest := spelling.Nearest(name, defaulted); nearest != "" {
			misspelled = append(misspelled, l.defaulted[nearest].
				Errorf("unknown variable %s, while ${%s} has no value", name, nearest).
				WithFix(fmt.Sprintf("did you mean -i %s?", nearest)))
		}
	}
	return misspelled
}
