package plan

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

// doubts finds the values that cannot be what their author meant, such as the text ${name} of a forgotten -i.
type doubts struct {
	of map[*option.Value]jobfile.Doubts
	// secret holds the names that stand within a secret, and may be a part of it.
	secret map[string]bool
}

func doubtsOf(file *jobfile.File, settings Settings) doubts {
	d := doubts{file.Doubts, map[string]bool{}}
	if len(d.of) == 0 {
		return d
	}
	for _, secret := range Secrets(file, settings) {
		for _, name := range jobfile.Required(secret) {
			d.secret[name] = true
		}
	}
	return d
}

// check records the mistakes in a block, and reports whether there were none. A sink's own options may hold
// placeholders, but those of the blocks within it may not.
func (d doubts) check(block *option.Set, specs []option.Spec, isSink bool) (sound bool) {
	sound = true
	for _, s := range settingsOf(block.Value(), specs) {
		if s.info == nil || s.info.Role == option.RoleIgnored {
			continue
		}
		if blocks := s.blocks(); len(blocks) > 0 {
			for _, nested := range blocks {
				sound = d.check(block.Nested(nested), s.info.Nested, false) && sound
			}
			continue
		}
		if mistake := d.mistakeIn(block, s, isSink); mistake != nil {
			block.Report(mistake)
			sound = false
		}
	}
	return sound
}

func (d doubts) mistakeIn(block *option.Set, s setting, isSink bool) *option.Error {
	isTemplate := s.info.Template && (s.info.TemplateIf == nil || s.info.TemplateIf(block))
	for value := range scalarsOf(s.value) {
		// A list holds names, which are looked up, or the samples of a FakeSource.
		if d.of[value].SingleQuoted && s.value.Kind != option.KindList {
			return value.Position.Errorf("the single quotes in %s would be part of its value", s.name).
				WithFix(`use double quotes; if they are meant, write "'text'"`)
		}
		for _, name := range d.of[value].Unfilled {
			if !isTemplate && (!isSink || !s.takesPlaceholder(block.Value(), name)) {
				return d.unfilled(value.Position, s.name, name)
			}
		}
	}
	return nil
}

// takesPlaceholder reports whether the planner fills a name in, within this option of a sink.
func (s setting) takesPlaceholder(block *option.Value, name string) bool {
	switch {
	case block.Field(s.name) != s.value || s.info.Role == option.RoleSecret:
		return false
	case s.value.IsScalar():
		return slices.Contains(jobfile.Placeholders, name)
	default:
		return slices.Contains(listPlaceholders, name) &&
			len(s.value.Items) == 1 && s.value.Items[0].Text == "${"+name+"}"
	}
}

func (d doubts) unfilled(at option.Position, in, name string) *option.Error {
	fix := "placeholders are filled only in a sink's own strings, not in lists or blocks"
	if d.secret[name] {
		name = "NAME"
	}
	if !slices.Contains(jobfile.Placeholders, name) {
		fix = fmt.Sprintf("pass -i %.80s=VALUE, since within quotes the environment is not read", name)
	}
	return at.Errorf("${%.80s} in %s has no value", name, in).
		WithFix(fix + fmt.Sprintf(`; for the text itself, write "$""{%.80s}"`, name))
}

// checkErasedPaths keeps an unset shell variable from turning the erasure of one directory into that of its parent.
func (d doubts) checkErasedPaths(v *vertex) {
	if !slices.ContainsFunc(v.sink.Info.Writes, func(o connector.Output) bool { return o.Erases }) {
		return
	}
	for _, s := range settingsOf(v.block.Options, v.specs) {
		name, path := d.of[s.value].Emptied, s.value.Text
		if _, rest, isURL := strings.Cut(path, "://"); isURL {
			path = strings.TrimPrefix(rest, "/")
		}
		if name != "" && s.info != nil && s.info.Path && strings.Contains(path+"/", "//") {
			v.options.Errorf(s.name, "${%s} is empty, so the sink would erase another directory than is meant", name).
				WithFix("give it a value")
		}
	}
}

func scalarsOf(value *option.Value) iter.Seq[*option.Value] {
	return func(yield func(*option.Value) bool) { yieldScalars(value, yield) }
}

func yieldScalars(value *option.Value, yield func(*option.Value) bool) bool {
	if value.IsScalar() {
		return yield(value)
	}
	return !slices.ContainsFunc(value.Items, func(item *option.Value) bool { return !yieldScalars(item, yield) }) &&
		!slices.ContainsFunc(value.Fields, func(field option.Field) bool { return !yieldScalars(field.Value, yield) })
}
