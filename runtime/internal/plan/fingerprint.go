package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/row"
)

const (
	fingerprintVersion = 1
	// A longer value is stored as its start and a digest.
	longestValue = 200
)

// entryNames are the options by which an entry of a table list names its table.
var entryNames = []string{"table_path", "schema.table", "table", "topic"}

// Fingerprint describes all that decides a job's result, and holds no secret. It can be stored as JSON.
type Fingerprint struct {
	Version   int      `json:"version"`
	Streaming bool     `json:"streaming"`
	Vertices  []Vertex `json:"vertices"`
}

// Vertex is the share of one block in a [Fingerprint].
type Vertex struct {
	Key    string `json:"key"`
	Plugin string `json:"plugin"`
	// Inputs holds the keys of the vertices that this one reads.
	Inputs []string `json:"inputs,omitempty"`
	// Options maps each option that changes the result to its value.
	Options map[string]string `json:"options,omitempty"`
	// Entries holds the options of each entry of a table list, by the table that it names.
	Entries map[string]map[string]string `json:"entries,omitempty"`
	// Listed is set when the tables come from a list, which may change.
	Listed bool `json:"listed,omitempty"`
	// Tables maps each table of a source to its columns and primary key, in words.
	Tables map[string][]string `json:"tables,omitempty"`
	// Revised is set when a keyed transform keeps a column in a type that Sql has not always given it.
	Revised bool `json:"revised,omitempty"`
}

func fingerprintOf(file *jobfile.File, env Env, vertices []*vertex) Fingerprint {
	f := Fingerprint{Version: fingerprintVersion, Streaming: env.Streaming}
	for _, v := range vertices {
		r := recorder{file: file, tables: v.tables, vertex: &Vertex{
			Key: v.key(), Plugin: v.offer.name, Options: map[string]string{}, Revised: v.keepsRevisedType(vertices),
			Entries: map[string]map[string]string{}, Tables: map[string][]string{},
		}}
		for _, input := range v.inputs {
			r.vertex.Inputs = append(r.vertex.Inputs, input.key())
		}
		r.block(r.vertex.Options, "", v.block.Options, v.specs)
		if v.section == sourceSection {
			for _, table := range v.tables {
				r.vertex.Tables[table.ID.String()] = describeTable(table)
			}
		}
		f.Vertices = append(f.Vertices, *r.vertex)
	}
	return f
}

func describeTable(table *row.Table) []string {
	var parts []string
	for _, column := range table.Columns {
		parts = append(parts, fmt.Sprintf("the column %q of type %s", column.Name, column.Type))
	}
	if len(table.PrimaryKey.Columns) > 0 {
		parts = append(parts, fmt.Sprintf("the primary key %q", table.PrimaryKey.Columns))
	}
	return parts
}

// recorder writes down the options of one vertex, so that other spellings of the same setting come out equal.
type recorder struct {
	file   *jobfile.File
	tables []*row.Table
	vertex *Vertex
	// dated has the values of variables to be recorded without their dates.
	dated map[string]string
	// note, if set, hears of each variable in a recorded value, and of that value.
	note func(name, recorded string)
}

func (r recorder) block(into map[string]string, prefix string, block *option.Value, specs []option.Spec) {
	for _, spec := range specs {
		info := spec.Info()
		s := setting{name: info.Name, value: block.Find(info.Names()...), info: &info}
		name := prefix + info.Name
		switch {
		case s.value == nil:
		case info.Role == option.RoleTableList:
			r.tableList(s)
		case info.Role != option.RoleResult:
		case len(s.blocks()) > 0:
			for i, nested := range s.blocks() {
				inner := name + "."
				if s.value.Kind == option.KindList {
					inner = fmt.Sprintf("%s[%d].", name, i)
				}
				r.block(into, inner, nested, info.Nested)
			}
		case s.holdsProperties():
			r.properties(into, name, s)
		default:
			if text, isDefault := r.canonical(s); !isDefault {
				into[name] = abridge(text)
			}
		}
	}
}

func (r recorder) tableList(list setting) {
	r.vertex.Listed = true
	entries := list.blocks()
	for i, entry := range entries {
		options := map[string]string{}
		r.block(options, "", entry, list.info.Nested)
		name := abridge(fmt.Sprint(options))
		if named := entry.Find(entryNames...); named != nil {
			name = named.Text
		} else if len(entries) == len(r.tables) {
			name = r.tables[i].ID.String()
		}
		for r.vertex.Entries[name] != nil {
			name += " (again)"
		}
		r.vertex.Entries[name] = options
	}
}

func (r recorder) properties(into map[string]string, name string, s setting) {
	holder := &option.Value{Kind: option.KindObject, Fields: []option.Field{{Key: s.name, Value: r.public(s.value)}}}
	entries, isMap := option.StringMap(s.name, "").Lookup(option.NewSet(holder))
	if !isMap {
		// Nothing says which part of it is secret, so none of it is shown.
		into[name] = digest(string(holder.JSON()))
		return
	}
	for key, text := range entries {
		if !jobfile.IsSecretName(key) && !userName.MatchString(key) {
			into[name+"."+key] = abridge(text)
		}
	}
}

var booleanType = option.Bool("", "").Info().Type

func (r recorder) canonical(s setting) (text string, isDefault bool) {
	value := r.public(s.value)
	if !value.IsScalar() {
		return string(value.JSON()), false
	}
	text, fallback := value.Text, s.info.Default
	if len(s.info.Choices) > 0 || s.info.Type == booleanType {
		text, fallback = strings.ToLower(strings.TrimSpace(text)), strings.ToLower(fallback)
	}
	return text, fallback != "" && text == fallback
}

// public returns a copy of value without the logins in its URLs, and without the variables named like a secret.
func (r recorder) public(value *option.Value) *option.Value {
	clean := &option.Value{Kind: value.Kind}
	clean.Text, _, _ = splitURL(value.Text)
	shown := clean.Text
	for _, name := range r.file.Uses[value] {
		if r.note != nil {
			r.note(name, shown)
		}
		text := r.file.Variables[name]
		if text != "" && jobfile.IsSecretName(name) {
			clean.Text = strings.ReplaceAll(clean.Text, text, "${"+name+"}")
		} else if dated, isDated := r.dated[name]; isDated {
			clean.Text = withoutDate(clean.Text, name, dated)
		}
	}
	for _, item := range value.Items {
		clean.Items = append(clean.Items, r.public(item))
	}
	clean.Fields = slices.Clone(value.Fields)
	for i, field := range value.Fields {
		clean.Fields[i].Value = r.public(field.Value)
	}
	return clean
}

// abridge also digests text that is not UTF-8, which would not survive JSON.
func abridge(text string) string {
	if valid := strings.ToValidUTF8(text, "?"); len(text) > longestValue || valid != text {
		return fmt.Sprintf("%.60s... (%s)", valid, digest(text))
	}
	return text
}

func digest(text string) string { return fmt.Sprintf("digest %.12x", sha256.Sum256([]byte(text))) }
