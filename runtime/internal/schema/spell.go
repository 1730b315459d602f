package schema

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/row"
)

// mostQuoting bounds the rows within arrays and maps, each of which doubles the backslashes of those within it.
const mostQuoting = 4

var bareWord = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Spell writes fields as the object that a job file has after the word fields, one to a line. A value that is nested
// more deeply than a job file can say becomes a string, which holds its JSON.
func Spell(fields []row.Field, indent string) string { return spellLines(fields, indent, 0) }

func spellLines(fields []row.Field, indent string, depth int) string {
	var text strings.Builder
	text.WriteString("{\n")
	for _, field := range fields {
		fmt.Fprintf(&text, "%s  %s ", indent, word(field.Name))
		if field.Type.ID == row.Row && depth < maxNesting-1 {
			text.WriteString(spellLines(field.Type.Children, indent+"  ", depth+1))
		} else {
			fmt.Fprintf(&text, "= %s\n", word(spellType(field.Type, depth, 0)))
		}
	}
	return text.String() + indent + "}\n"
}

func spellType(t row.Type, depth, quoting int) string {
	switch {
	case len(t.Children) == 0:
		return t.String()
	case depth >= maxNesting-1 || t.ID == row.Row && quoting == mostQuoting:
		return row.String.String()
	}
	parts := make([]string, len(t.Children))
	for i, child := range t.Children {
		if t.ID != row.Row {
			parts[i] = spellType(child.Type, depth+1, quoting)
			continue
		}
		// Brackets in a name would be taken for those of the type around it.
		parts[i] = bracketEscapes.Replace(word(child.Name)) + " = " + word(spellType(child.Type, depth+1, quoting+1))
	}
	if t.ID == row.Row {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return t.ID.String() + "<" + strings.Join(parts, ", ") + ">"
}

var bracketEscapes = strings.NewReplacer(
	"<", `\u003c`, ">", `\u003e`, "(", `\u0028`, ")", `\u0029`, "{", `\u007b`, "}", `\u007d`)

func word(text string) string {
	if bareWord.MatchString(text) && text != "null" && text != "include" {
		return text
	}
	return Quote(text)
}

// Quote writes text as a string of a job file, which is a JSON string.
func Quote(text string) string { return string(jsonrow.AppendString(nil, []byte(text))) }
