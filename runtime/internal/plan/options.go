package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/spelling"
)

// These options are marked as tuning because a fingerprint records the wiring itself, not its names.
var (
	pluginName = option.String(jobfile.PluginName, "The plugin, if the block's key does not name it.").Tuning()
	outputName = option.String("plugin_output", "The name by which other blocks read this one.").
			Aliases("result_table_name").Tuning()
	inputNames = option.Strings("plugin_input", "The outputs that this block reads.").
			Aliases("source_table_name").Tuning()
	replicas = option.Int("multi_table_sink_replica", "The number of writer queues in each task of a sink.").
			Default(1).Check(option.Between(1, MaxParallelism)).Tuning()
	partitionedByKey = option.Bool("partitioned_by_key",
		"Declares that all rows of a sink's key come from one split, which allows env.shards.").Tuning()
)

// CommonOptions declares the options that any block may hold.
func CommonOptions() []option.Spec {
	return []option.Spec{
		pluginName, outputName, inputNames, parallelism, replicas, partitionedByKey, option.Ignored("dag-parsing.mode"),
	}
}

// setting is an option as written.
type setting struct {
	name  string
	value *option.Value
	// info is nil if the option is not declared.
	info *option.Info
}

// settingsOf matches the members of an object with declarations, whose dotted names may be written as nested objects.
func settingsOf(object *option.Value, specs []option.Spec) []setting {
	infos := make([]option.Info, len(specs))
	for i, spec := range specs {
		infos[i] = spec.Info()
	}
	return appendSettings(nil, "", object, infos)
}

func appendSettings(settings []setting, prefix string, object *option.Value, infos []option.Info) []setting {
	for _, field := range object.Fields {
		name := prefix + field.Key
		declared := slices.IndexFunc(infos, func(info option.Info) bool {
			family, isFamily := strings.CutSuffix(info.Name, "*")
			return slices.Contains(info.Names(), name) || isFamily && strings.HasPrefix(name, family)
		})
		encloses := func(info option.Info) bool {
			return slices.ContainsFunc(info.Names(), func(known string) bool {
				return strings.HasPrefix(known, name+".")
			})
		}
		switch {
		case field.Value.Kind == option.KindNull:
		case declared >= 0:
			settings = append(settings, setting{name, field.Value, &infos[declared]})
		case field.Value.Kind == option.KindObject && slices.ContainsFunc(infos, encloses):
			settings = appendSettings(settings, name+".", field.Value, infos)
		default:
			settings = append(settings, setting{name, field.Value, nil})
		}
	}
	return settings
}

// blocks returns the objects within the setting that have declarations of their own.
func (s setting) blocks() []*option.Value {
	switch {
	case s.info == nil || len(s.info.Nested) == 0:
		return nil
	case s.value.Kind == option.KindObject:
		return []*option.Value{s.value}
	}
	return slices.DeleteFunc(slices.Clone(s.value.Items), func(item *option.Value) bool {
		return item.Kind != option.KindObject
	})
}

func (s setting) isOneOfItsChoices() bool {
	return slices.ContainsFunc(s.info.Choices, func(choice string) bool {
		return strings.EqualFold(choice, s.value.Text)
	})
}

// checkOptions records unsupported options in set, and returns the unknown ones.
func checkOptions(file *jobfile.File, set *option.Set, specs []option.Spec) (unknown []*option.Error) {
	for _, s := range settingsOf(set.Value(), specs) {
		switch position := s.value.Position; {
		case s.info == nil && file.Fragments[s.name]:
			unknown = append(unknown, position.Errorf("unknown option %s", jobfile.Mask).
				WithFix("does the secret before it hold a comma, and so need double quotes?"))
		case s.info == nil:
			unknown = append(unknown,
				position.Errorf("unknown option %.80s", s.name).WithFix(didYouMean(s.name, usableNames(specs))))
		case s.info.Role == option.RoleUnsupported:
			set.Report(position.Errorf("%s is not supported: %s", s.name, s.info.Help))
		case s.info.Role == option.RoleIgnored && len(s.info.Choices) > 0 && !s.isOneOfItsChoices():
			set.Report(position.Errorf("%s is supported only as %s", s.name, strings.Join(s.info.Choices, " or ")).
				WithFix(s.info.Help))
		case s.info.Path && strings.ContainsFunc(s.value.Text, unicode.IsControl):
			set.Report(position.Errorf(`%s holds a control character, as \t or \n in a Windows path makes`, s.name).
				WithFix(`write a backslash as \\`))
		}
		for _, block := range s.blocks() {
			unknown = append(unknown, checkOptions(file, set.Nested(block), s.info.Nested)...)
		}
	}
	return unknown
}

// misplaced returns the root's members that belong within a section, as a misplaced brace leaves them.
func misplaced(file *jobfile.File, offers []offer) (unknown []*option.Error) {
	unused := &option.Value{Kind: option.KindObject, Fields: file.Unused}
	for _, s := range settingsOf(unused, EnvOptions()) {
		plugin := slices.IndexFunc(offers, func(o offer) bool {
			// A shared file may well keep the settings of a connection under jdbc or kafka.
			return o.name == s.name || o.section == transformSection && strings.EqualFold(o.name, s.name)
		})
		switch mistake := s.value.Position.Errorf("%s stands outside any section", s.name); {
		case plugin >= 0 && s.value.Kind == option.KindObject:
			unknown = append(unknown, mistake.WithFix("is the brace of its section closed too early?"))
		case s.info != nil && s.info.Role != option.RoleIgnored && strings.Contains(s.name, "."):
			unknown = append(unknown, mistake.WithFix("does it belong in env?"))
		}
	}
	return unknown
}

// refuseUnknown makes errors of unknown names, and says how to turn that off.
func refuseUnknown(set *option.Set, unknown []*option.Error) {
	for _, mistake := range unknown {
		const way = "--allow-unknown-options runs the job without it"
		if mistake.Fix == "" {
			set.Report(mistake.WithFix("remove it; " + way))
		} else {
			set.Report(mistake.WithFix(mistake.Fix + " If not, " + way))
		}
	}
}

func usableNames(specs []option.Spec) []string {
	var names []string
	for _, spec := range specs {
		if info := spec.Info(); info.Role != option.RoleIgnored && info.Role != option.RoleUnsupported {
			names = append(names, info.Names()...)
		}
	}
	return names
}

func didYouMean(name string, known []string) string {
	if nearest := spelling.Nearest(name, known); nearest != "" {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	return ""
}
