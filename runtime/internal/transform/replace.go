package transform

import (
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/transform/javaregex"
	"github.com/culvert/culvert/runtime/row"
)

var (
	replaceFields  = option.Strings("replace_field", "One column or several.").Aliases("replace_fields").Required()
	replacePattern = option.String("pattern", "The text to find.").Required()
	replaceWith    = option.String("replacement", "The new text. With is_regex, $1 is a group.").
			Required().TemplateIf(replaceIsRegex)
	replaceIsRegex = option.Bool("is_regex", "Reads pattern as a regular expression.").Default(false)
	replaceFirst   = option.Bool("replace_first", "With is_regex, replaces the first match alone.").Default(false)
)

func planReplace(rule *option.Set, input *row.Table) Step {
	replacer, ok := readReplacer(rule)
	count := -1
	if replaceFirst.Get(rule) && replaceIsRegex.Get(rule) {
		count = 1
	}
	result := shapeOf(input)
	var sources []int
	for _, name := range replaceFields.Get(rule) {
		index := findColumn(rule, keyOf(rule, replaceFields), input, name)
		if index < 0 {
			return Step{}
		}
		column := input.Columns[index]
		if column.Type.ID != row.String {
			column = row.Column{Name: name, Type: stringType, NotNull: column.NotNull, Comment: column.Comment}
		}
		result.put(result.compute(column))
		sources = append(sources, index)
	}
	if !ok {
		return Step{}
	}
	return result.step(func() filler {
		matcher := replacer.Pattern().Matcher()
		var readers []textReader
		for _, source := range sources {
			readers = append(readers, newTextReader(input, source))
		}
		var buffer []byte
		return func(in *row.Batch, computed []row.Vector) (drops []drop) {
			for c := range computed {
				from, to := readers[c](in, &drops), &computed[c]
				for i := range in.Len {
					var err error
					switch {
					case from.IsNull(i):
						to.AppendNull()
					case matcher.Find(from.Bytes[i], count) == 0:
						to.AppendBytes(from.Bytes[i])
					default:
						buffer, err = replacer.Append(buffer[:0], matcher)
						to.AppendBytes(buffer)
					}
					if err != nil {
						drops = append(drops, drop{i, result.computed[c].Name, err})
					}
				}
			}
			return drops
		}
	})
}

func readReplacer(rule *option.Set) (*javaregex.Replacer, bool) {
	source, replacement := replacePattern.Get(rule), replaceWith.Get(rule)
	if !replaceIsRegex.Get(rule) {
		source, replacement = javaregex.Quote(source), javaregex.QuoteReplacement(replacement)
	}
	pattern, err := javaregex.Compile(source)
	if err != nil {
		replacePattern.Errorf(rule, "%w", err)
		return nil, false
	}
	replacer, err := pattern.Replacer(replacement)
	if err != nil {
		mistake := replaceWith.Errorf(rule, "%w", err)
		if strings.Contains(replacement, "${") {
			mistake.WithFix("if ${name} is a variable, pass -i name=VALUE")
		}
	}
	return replacer, err == nil
}
