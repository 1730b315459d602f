package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/spelling"
)

// Placeholders are the names that a sink's options may use for the parts of an upstream table.
var Placeholders = []string{
	"database_name", "schema_name", "table_name", "schema_full_name", "table_full_name",
	"primary_key", "unique_key", "field_names",
}

var inlinePattern = regexp.MustCompile(`\$\{[^:{}]+(:[^{}]*)?\}`)

// Fill replaces each ${name} and ${name:default} in text. Where lookup has nothing or only empty text for a name, the
// default is used. Without one, the placeholder stays as written if lookup returned false.
func Fill(text string, lookup func(name string) (string, bool)) string {
	return inlinePattern.ReplaceAllStringFunc(text, func(written string) string {
		name, fallback, hasDefault := strings.Cut(written[2:len(written)-1], ":")
		value, known := lookup(name)
		switch {
		case value == "" && hasDefault:
			return strings.TrimSpace(fallback)
		case known:
			return value
		}
		return written
	})
}

// Required returns the name of each ${name} in text that has no default.
func Required(text string) (names []string) {
	for _, written := range inlinePattern.FindAllString(text, -1) {
		if name := written[2 : len(written)-1]; !strings.Contains(name, ":") {
			names = append(names, name)
		}
	}
	return names
}

// ParseVariables reads the arguments of -i. Each holds key=value pairs, separated by commas outside "..." and [...].
func ParseVariables(arguments []string) (map[string]string, error) {
	variables := map[string]string{}
	for i, argument := range arguments {
		for _, pair := range splitCommas(argument) {
			if strings.TrimSpace(pair) == "" {
				continue
			}
			name, value, ok := strings.Cut(pair, "=")
			if name = strings.TrimSpace(name); !ok || name == "" {
				// The text is left out, because it may be the tail of a password.
				return nil, fmt.Errorf(`-i argument %d holds something other than key=value; `+
					`put a value with commas in double quotes, as in -i 'key="a,b"'`, i+1)
			}
			variables[name] = unquote(value)
		}
	}
	return variables, checkVariables(variables)
}

func checkVariables(variables map[string]string) error {
	var errs []error
	for _, name := range Placeholders {
		if _, set := variables[name]; set {
			errs = append(errs, option.Position{}.Errorf("the variable %s has the name of a sink placeholder", name).
				WithFix("give it another name"))
		}
	}
	return errors.Join(errs...)
}

func splitCommas(text string) []string {
	var parts []string
	start, depth, quoted := 0, 0, false
	for i, c := range text {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[':
			depth++
		case c == ']' && depth > 0:
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

func unquote(text string) string {
	if len(text) >= 2 && text[0] == '"' && strings.IndexByte(text[1:], '"') == len(text)-2 {
		return text[1 : len(text)-1]
	}
	return text
}

// fillQuoted puts -i variables into a quoted string. In a sink, placeholders are left for the planner.
func (l *loader) fillQuoted(position option.Position, text string, inSink bool) (*node, error) {
	n := newString(position, "")
	n.spelling = spelledQuoted
	var err error
	n.text = inlinePattern.ReplaceAllStringFunc(text, func(written string) string {
		name, _, hasDefault := strings.Cut(written[2:len(written)-1], ":")
		value, given := l.settings.Variables[name]
		switch {
		case err != nil:
		case inSink && slices.Contains(Placeholders, name), !given && !hasDefault:
			n.doubts.Unfilled = append(n.doubts.Unfilled, name)
			return written
		case !given:
			l.defaulted[name] = position
		default:
			n.variables, l.usedVariables[name] = append(n.variables, name), true
			if value == "" && !hasDefault {
				n.doubts.Emptied = cmp.Or(n.doubts.Emptied, name)
			}
			err = l.spend(position, 0, len(value))
		}
		if err != nil {
			return written
		}
		return Fill(written, func(string) (string, bool) { return value, given })
	})
	return n, err
}

// external finds the value of an unquoted ${name} that the file does not define.
func (l *loader) external(position option.Position, name string) (*node, error) {
	text, found := l.settings.Variables[name]
	variables := []string{name}
	if l.settings.Environment != nil {
		if inherited, set := l.settings.Environment(name); set {
			if found && inherited != text {
				return nil, position.Errorf("${%s} has one value in the environment and another in -i", name).
					WithFix(fmt.Sprintf(`write "${%s}" in quotes to use that of -i, or give only one`, name))
			}
			text, found, variables = inherited, true, []string{InheritedPrefix + name}
			l.inherited[InheritedPrefix+name] = inherited
		}
	}
	if !found {
		return nil, nil
	}
	l.usedVariables[name] = true
	scalar := func(text string) *node {
		n := newString(position, text)
		if n.variables = variables; text == "" {
			n.doubts.Emptied = name
		}
		return n
	}
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") {
		return scalar(text), nil
	}
	list := &node{kind: nodeList, position: position}
	for _, item := range splitCommas(text[1 : len(text)-1]) {
		if item = strings.TrimSpace(item); item != "" {
			list.items = append(list.items, scalar(unquote(item)))
		}
	}
	return list, nil
}

func (l *loader) unresolved(position option.Position, name string) error {
	if l.root.members[name] != nil {
		return position.Errorf("${%s} depends on itself", name).WithFix(fmt.Sprintf("pass -i %s=VALUE", name))
	}
	fix := fmt.Sprintf("pass -i %s=VALUE", name)
	known := slices.Concat(l.root.keys, slices.Sorted(maps.Keys(l.settings.Variables)))
	if nearest := spelling.Nearest(name, known); nearest != "" {
		fix += fmt.Sprintf(", or did you mean ${%s}?", nearest)
	}
	if slices.Contains(Placeholders, name) {
		fix = "put a sink placeholder inside double quotes"
	}
	return position.Errorf("${%s} has no value", name).WithFix(fix)
}
