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
	// Dated lists the variables that were left out.
	Dated []string
	// Refreshes and Appends are as in [connector.Series].
	Refreshes, Appends bool
}

var (
	date = regexp.MustCompile(`(^|\D)(19|20)\d\d([-_./]?(0[1-9]|1[0-2])[-_./]?[0-3]\d|[-_./](0[1-9]|1[0-2]))` +
		`([-_T ]?\d\d([-_:]?\d\d){0,2})?(\D|$)`)
	where = regexp.MustCompile(`(?is)\bwhere\b.*`)
)

// Undated returns text without the dates in it.
func Undated(text string) string { return date.ReplaceAllString(text, "${1}${8}") }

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
	s := &Series{}
	for _, name := range slices.Sorted(maps.Keys(file.Variables)) {
		if date.MatchString(file.Variables[name]) && !selectsRows(file, name, vertices) {
			s.Dated = append(s.Dated, name)
		}
	}
	for _, v := range vertices {
		described := &Vertex{Options: map[string]string{}, Entries: map[string]map[string]string{}}
		r := recorder{file: file, tables: v.tables, vertex: described, dated: s.Dated}
		r.block(described.Options, "", v.block.Options, v.specs)
		text := fmt.Sprintf("%s %q %q\n", v.offer.name, described.Options, described.Entries)
		if s.Content += text; v.sink == nil {
			continue
		}
		s.Sinks += text
		for _, output := range v.sink.Info.Writes {
			s.Places += fmt.Sprintln(output.System, "/"+strings.Join(output.Path, "/"), output.Name)
			s.Refreshes, s.Appends = s.Refreshes || output.Erases, s.Appends || !output.Erases
		}
	}
	source := vertices[0].source.Info
	s.Content += source.Consumer
	for _, input := range source.Reads {
		s.Content += "\n" + input.Name
	}
	for _, name := range s.Dated {
		s.Places = strings.ReplaceAll(s.Places, file.Variables[name], "${"+name+"}")
	}
	return s
}

// selectsRows reports whether a variable can decide which rows reach a sink: the source uses it, or a WHERE does, or
// a transform does while another has a WHERE.
func selectsRows(file *jobfile.File, name string, vertices []*vertex) bool {
	var users, filters []*vertex
	for _, v := range vertices {
		for scalar := range scalarsOf(v.block.Options) {
			uses, condition := slices.Contains(file.Uses[scalar], name), where.FindString(scalar.Text)
			switch {
			case v.sink != nil:
				continue
			case uses && (v.source != nil || strings.Contains(condition, file.Variables[name])):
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
