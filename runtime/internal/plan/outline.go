package plan

import (
	"regexp"
	"slices"
	"strings"
)

// Outline is what can show that two series of one job file are different jobs. It holds digests only, and can be stored
// as JSON.
type Outline struct {
	// Content is that of the [Series].
	Content string `json:"content"`
	// Inputs has what the source reads, and Places the [Words] of each place that its sinks write.
	Inputs []string `json:"inputs,omitempty"`
	Places []string `json:"places,omitempty"`
	// Variables has those that bear on the result.
	Variables map[string]Variable `json:"variables,omitempty"`
}

// Variable is the share of one variable in an [Outline].
type Variable struct {
	Value string `json:"value"`
	Words string `json:"words"`
	// Selects is set if it can decide which rows reach a sink.
	Selects bool `json:"selects,omitempty"`
}

var (
	word = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\pL\pN]+`)
	// counting matches a word that may change from one run of a job to the next.
	counting = regexp.MustCompile(`(?i)\d|^(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|` +
		`sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?)$`)
)

// Words returns the words of text, but for those with digits and the names of months and days.
func Words(text string) string {
	return strings.Join(slices.DeleteFunc(word.FindAllString(text, -1), counting.MatchString), " ")
}

// IsApart reports whether two series are surely different jobs: they share no input, or a variable selects other rows,
// or they share no place and are named differently, by a variable or as otherID says.
func (o Outline) IsApart(other Outline, otherID bool) bool {
	selects := o.differs(other, func(a, b Variable) bool { return a.Selects && b.Selects })
	named := otherID || o.differs(other, func(a, b Variable) bool { return a.Words != b.Words })
	// Series with the same options can only differ in the addresses of their targets.
	return !overlap(o.Inputs, other.Inputs) || selects || named && !overlap(o.Places, other.Places) ||
		o.Content == other.Content
}

// Agrees reports whether the variables that both have hold the same values.
func (o Outline) Agrees(other Outline) bool {
	return !o.differs(other, func(_, _ Variable) bool { return true })
}

// Selection describes the variables that select rows. It is empty if there are none.
func (o Outline) Selection() (text string) {
	for _, name := range sortedKeys(o.Variables) {
		if v := o.Variables[name]; v.Selects {
			text += v.Value
		}
	}
	return text
}

func (o Outline) differs(other Outline, counts func(a, b Variable) bool) bool {
	for name, a := range o.Variables {
		if b, isShared := other.Variables[name]; isShared && a.Value != b.Value && counts(a, b) {
			return true
		}
	}
	return false
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
