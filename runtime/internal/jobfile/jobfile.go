// Package jobfile reads job files in SeaTunnel's dialect of HOCON, of which its JSON form is a subset.
//
// Every error about a file's content is an [*option.Error], or several of them joined.
package jobfile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/spelling"
)

// PluginName is the option that names a block's plugin.
const PluginName = "plugin_name"

// InheritedPrefix sets the name of an environment variable apart from those of -i.
const InheritedPrefix = "$"

var (
	pluginSections = []string{"source", "transform", "sink"}
	sections       = append([]string{"env"}, pluginSections...)
	shadedKeys     = []string{"username", "password", "auth", "token"}

	// Shade and ShadeOptions are the env options that say how credentials are encoded, and which further ones are.
	Shade = option.Enum("shade.identifier", "How username, password, auth and token are encoded.", "default", "base64").
		Default("default").Tuning()
	ShadeOptions = option.Strings("shade.options", "Further options that are encoded.").Tuning()
)

// Settings says what a job file may draw on.
type Settings struct {
	// Variables holds the values of -i.
	Variables map[string]string
	// Environment looks up an environment variable, as os.LookupEnv does. If nil, the job sees none.
	Environment func(name string) (string, bool)
	// Includes lets the job include other files.
	Includes bool
	// Unshaded says that the credentials are in clear, whatever the job's shade.identifier.
	Unshaded bool
}

// File is a job file with its variables resolved. It is read-only.
type File struct {
	Name string
	// Env is the env block, which may be empty.
	Env                        *option.Value
	Sources, Transforms, Sinks []Block
	// Variables holds the values of -i, and Inherited those that came from the environment, each name after
	// [InheritedPrefix]. Uses has the names of both that went into each scalar.
	Variables, Inherited map[string]string
	Uses                 map[*option.Value][]string
	// Doubts has an entry for each scalar that may not be what its author meant.
	Doubts map[*option.Value]Doubts
	// Unused holds the root's other members that nothing substitutes.
	Unused []option.Field
	// Unknown holds the sections and variables that seem to be misspelled.
	Unknown []*option.Error
	// Fragments holds the keys that follow an unquoted secret and a comma, and so may be the rest of that secret.
	Fragments map[string]bool
}

// Doubts is what may be wrong with a scalar. Only the planner can tell, since it knows the option.
type Doubts struct {
	// Unfilled names the variables and placeholders that stay in the text for want of a value.
	Unfilled []string
	// Emptied is the first variable that was filled with nothing.
	Emptied string
	// SingleQuoted is set when the text begins with a single quote outside double ones.
	SingleQuoted bool
}

// Block is one source, transform or sink.
type Block struct {
	// Plugin is spelled as in the file.
	Plugin  string
	Options *option.Value
}

// Load reads the job file at path.
func Load(path string, settings Settings) (*File, error) {
	data, err := readLimited(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, option.Position{File: path}.Errorf("cannot read the job file: %w", err)
	}
	return Parse(path, data, settings)
}

// Parse reads a job from data. Errors carry name, and includes are relative to it.
func Parse(name string, data []byte, settings Settings) (*File, error) {
	if strings.EqualFold(filepath.Ext(name), ".sql") {
		return nil, option.Position{File: name}.Errorf("the SQL form of a job is not supported").
			WithFix("write the job in HOCON or JSON")
	}
	if err := checkVariables(settings.Variables); err != nil {
		return nil, err
	}
	l := &loader{settings: settings, isJob: true}
	root, err := l.load(name, data)
	if err != nil {
		return nil, err
	}
	if len(root.Fields) == 0 {
		return nil, option.Position{File: name}.Errorf("the job file is empty")
	}
	job := option.NewSet(root)
	file := &File{
		Name: name, Variables: settings.Variables, Inherited: l.inherited, Uses: l.uses, Doubts: l.doubts,
		Unused: l.unusedKeys(root), Unknown: l.checkUnusedVariables(job), Fragments: l.fragments,
		Env:     &option.Value{Kind: option.KindObject, Position: root.Position},
		Sources: readBlocks(job, "source"), Transforms: readBlocks(job, "transform"), Sinks: readBlocks(job, "sink"),
	}
	if env := option.Object("env", "").Get(job); env != nil {
		file.Env = env.Value()
		if !settings.Unshaded {
			file.unshade(env)
		}
	}
	file.checkSections(job)
	if err := job.Err(); err != nil {
		return nil, err
	}
	return file, nil
}

// Options reads text as the inside of one block.
func Options(text string) (*option.Set, error) {
	root, err := new(loader).load("options", []byte(text))
	if err != nil {
		return nil, err
	}
	return option.NewSet(root), nil
}

// MustOptions is [Options] for tests. It panics if text is malformed.
func MustOptions(text string) *option.Set {
	set, err := Options(text)
	if err != nil {
		panic(err)
	}
	return set
}

func readBlocks(job *option.Set, section string) []Block {
	var blocks []Block
	for _, set := range option.Objects(section, "").Get(job) {
		blocks = append(blocks, Block{Plugin: option.String(PluginName, "").Required().Get(set), Options: set.Value()})
	}
	return blocks
}

// checkSections looks for sections that are missing or misspelled. Other root keys are there to be substituted.
func (f *File) checkSections(job *option.Set) {
	misspelled := map[string]*option.Error{}
	for _, field := range f.Unused {
		if nearest := spelling.Nearest(field.Key, sections); nearest != "" && !field.Value.IsScalar() {
			misspelled[nearest] = field.Value.Position.Errorf("unknown section %s", field.Key).
				WithFix(fmt.Sprintf("did you mean %s?", nearest))
			f.Unknown = append(f.Unknown, misspelled[nearest])
		}
	}
	if job.Err() != nil {
		return
	}
	require := func(section string, blocks []Block) {
		switch {
		case len(blocks) > 0:
		case misspelled[section] != nil:
			job.Report(misspelled[section])
		default:
			job.Errorf("", "the job has no %s", section).
				WithFix(fmt.Sprintf("add %s { Plugin { ... } }, outside the other sections", section))
		}
	}
	require("source", f.Sources)
	require("sink", f.Sinks)
}
