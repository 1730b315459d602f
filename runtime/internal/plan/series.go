package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/internal/jobfile"
)

// Series describes a source that continues from run to run by what stays the same between those runs. A variable that
// holds a date is left out, unless it selects rows: then each date is a job of its own, which must see every row.
type Series struct {
	// Content describes the source and all that follows it, and Sinks the sinks alone.
	Content, Sinks string
	// Places names what the source reads and its sinks write. It is empty if no sink names a place.
	Places string
	// Dated has the variables whose dates were left out, named as in [jobfile.File.Uses].
	// Dates has those of them that bear on the result and are no secrets, and so can be stored.
	Dated, Dates map[string]string
	// Inherited describes the environment variables that bear on the result.
	Inherited string
	Outline   Outline
	// Refreshes and Appends are as in [connector.Series].
	Refreshes, Appends bool
}

var (
	date = regexp.MustCompile(`(^|\D)(19|20)\d\d([-_./]?(0[1-9]|1[0-2])[-_./]?[0-3]\d|[-_./](0[1-9]|1[0-2]))` +
		`([-_T ]?\d\d([-_:]?\d\d){0,2}(?:\.\d+)?(?:Z|\+\d\d:?\d\d|-\d\d:\d\d)?)?(\D|$)`)
	fullDate = regexp.MustCompile(`\d{4}[-_./]\d\d[-_./]\d\d`)
	timeName = regexp.MustCompile(`(?i:(^|[^a-z])(biz|run|exec|load)?` +
		`(date|(to|yester)?day|(date)?time(stamp)?|hour|month|dt|ds|ts|ymd|yyyymm(dd)?)([^a-z]|$))|` +
		`[a-z](Date|Day|Time|Hour|Month)`)
	// trigger is how Airflow begins the id of a run.
	trigger = regexp.MustCompile(`(scheduled|manual|backfill)__(\d{4}-)`)
	where   = regexp.MustCompile(`(?is)\bwhere\b.*`)
)

// Undated returns text without the dates in it.
func Undated(text string) string {
	return date.ReplaceAllString(trigger.ReplaceAllString(text, "${2}"), "${1}${8}")
}

// holdsDate reports whether a variable surely holds a date. Digits such as 20010203 may as well number a customer.
func holdsDate(name, value string) bool {
	return date.MatchString(value) && (fullDate.MatchString(value) || timeName.MatchString(name))
}

// withoutDate puts a variable's name in place of its value in text. What stands beside the date stays.
func withoutDate(text, name, value string) string {
	return strings.ReplaceAll(text, value, "${"+strings.TrimPrefix(name, jobfile.InheritedPrefix)+"}"+Undated(value))
}

// Resembles reports whether two jobs are the same, or with anyDate set, the same but for the dates in their sinks.
func (f Fingerprint) Resembles(other Fingerprint, anyDate bool) bool {
	if anyDate {
		f, other = f.undated(), other.undated()
	}
	return len(f.Diff(other)) == 0
}

func (f Fingerprint) undated() Fingerprint {
	f.Vertices = slices.Clone(f.Vertices)
	for i, v := range f.Vertices {
		if strings.HasPrefix(v.Key, sinkSection.noun()) {
			f.Vertices[i].Options = map[string]string{}
			for name, text := range v.Options {
				f.Vertices[i].Options[name] = Undated(text)
			}
		}
	}
	return f
}

// planSeries describes each source that continues.
func planSeries(file *jobfile.File, vertices []*vertex) {
	for _, v := range vertices {
		if v.source != nil && v.source.Info.Continues {
			v.source.Series = seriesOf(file, v.withDownstream(vertices))
		}
	}
}

// withDownstream returns v and the vertices that its rows reach, in the order of the job file.
func (v *vertex) withDownstream(all []*vertex) []*vertex {
	reached := []*vertex{v}
	for i := 0; i < len(reached); i++ {
		for _, next := range reached[i].consumers {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(other *vertex) bool { return !slices.Contains(reached, other) })
}

func seriesOf(file *jobfile.File, vertices []*vertex) *Series {
	s := &Series{Dated: map[string]string{}, Dates: map[string]string{}}
	values, used := map[string]string{}, map[string]bool{}
	maps.Copy(values, file.Variables)
	maps.Copy(values, file.Inherited)
	for name, value := range values {
		if holdsDate(name, value) && !selectsRows(file, name, value, vertices) {
			s.Dated[name] = value
		}
	}
	note := func(name, recorded string) {
		// A login is not recorded, and a list is recorded item by item.
		isShown := strings.Contains(recorded, values[name]) || strings.HasPrefix(values[name], "[")
		isMasked := file.Variables[name] != "" && jobfile.IsSecretName(name)
		used[name] = used[name] || isShown && !isMasked
	}
	for _, v := range vertices {
		described := &Vertex{Options: map[string]string{}, Entries: map[string]map[string]string{}}
		r := recorder{file: file, tables: v.tables, vertex: described, dated: s.Dated, note: note}
		r.block(described.Options, "", v.block.Options, v.specs)
		text := fmt.Sprintf("%s %q %q\n", v.offer.name, described.Options, described.Entries)
		if s.Content += text; v.sink == nil {
			continue
		}
		s.Sinks += text
		for _, output := range v.sink.Info.Writes {
			place := fmt.Sprintln(output.System, "/"+strings.Join(output.Path, "/"), output.Name)
			s.Places, s.Outline.Places = s.Places+place, append(s.Outline.Places, digest(Words(place)))
			s.Refreshes, s.Appends = s.Refreshes || output.Erases, s.Appends || !output.Erases
		}
	}
	source := vertices[0].source.Info
	s.Content += source.Consumer
	for _, input := range source.Reads {
		s.Content += "\n" + input.Name
		s.Outline.Inputs = append(s.Outline.Inputs, digest(input.Name))
	}
	s.Outline.Content, s.Outline.Variables = digest(s.Content), map[string]Variable{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		if _, isDated := s.Dated[name]; isDated {
			if used[name] && !jobfile.IsSecretName(name) {
				s.Dates[name] = value
			}
			s.Places, value = withoutDate(s.Places, name, value), Undated(value)
		}
		if !used[name] {
			continue
		}
		s.Outline.Variables[name] = Variable{digest(value), digest(Words(value)),
			selectsRows(file, name, values[name], vertices)}
		if _, isInherited := file.Inherited[name]; isInherited && value != "" {
			s.Inherited += fmt.Sprintf("%q=%q", name, value)
		}
	}
	return s
}

// selectsRows reports whether a variable can decide which rows reach a sink: the source uses it, or a WHERE does, or
// a transform does while another has a WHERE.
func selectsRows(file *jobfile.File, name, value string, vertices []*vertex) bool {
	var users, filters []*vertex
	for _, v := range vertices {
		for scalar := range scalarsOf(v.block.Options) {
			uses, condition := slices.Contains(file.Uses[scalar], name), where.FindString(scalar.Text)
			switch {
			case v.sink != nil:
				continue
			case uses && (v.source != nil || strings.Contains(condition, value)):
				return true
			case uses:
				users = append(users, v)
			}
			if condition != "" {
				filters = append(filters, v)
			}
		}
	}
	return slices.ContainsFunc(users, func(user *vertex) bool {
		return slices.ContainsFunc(filters, func(filter *vertex) bool { return filter != user })
	})
}
