package plan

import (
	"fmt"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

// unfilled finds the options that a forgotten -i has left with the text ${name}.
type unfilled struct {
	names map[*option.Value]string
	// secret holds the names that stand within a secret, and may be a part of it.
	secret map[string]bool
}

func unfilledOf(file *jobfile.File, settings Settings) unfilled {
	u := unfilled{file.Unfilled, map[string]bool{}}
	if len(u.names) == 0 {
		return u
	}
	for _, secret := range Secrets(file, settings) {
		jobfile.Fill(secret, func(name string) (string, bool) {
			u.secret[name] = true
			return "", false
		})
	}
	return u
}

func (u unfilled) warnings(block *option.Value, specs []option.Spec) (warnings []*option.Error) {
	for _, s := range settingsOf(block, specs) {
		if s.info == nil || s.info.Template || s.info.Role == option.RoleIgnored {
			continue
		}
		if blocks := s.blocks(); len(blocks) > 0 {
			for _, nested := range blocks {
				warnings = append(warnings, u.warnings(nested, s.info.Nested)...)
			}
			continue
		}
		found := u.first(s.value)
		if found == nil {
			continue
		}
		name := u.names[found]
		if u.secret[name] {
			name = "NAME"
		}
		warnings = append(warnings, found.Position.
			Errorf("${%.80s} in %s has no value, so it stays as written", name, s.name).
			WithFix(fmt.Sprintf("pass -i %.80s=VALUE; within quotes the environment is not read", name)))
	}
	return warnings
}

func (u unfilled) first(value *option.Value) *option.Value {
	if u.names[value] != "" {
		return value
	}
	for _, item := range value.Items {
		if found := u.first(item); found != nil {
			return found
		}
	}
	for _, field := range value.Fields {
		if found := u.first(field.Value); found != nil {
			return found
		}
	}
	return nil
}
