package jobfile

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/culvert/culvert/runtime/connector/option"
)

// The limits on a job file.
const (
	// MaxBytes bounds the file together with all that it includes.
	MaxBytes        = 4 << 20
	MaxNesting      = 64
	MaxIncludeDepth = 16
	// MaxSubstitutionChain bounds how many values may depend on one another in a row.
	MaxSubstitutionChain = 1000
	// MaxValues and MaxExpandedBytes bound the values and the text made while reading and resolving.
	MaxValues        = 1_000_000
	MaxExpandedBytes = 64 << 20
)

// loader holds what the files of one job share while they are read and resolved.
type loader struct {
	settings Settings
	// isJob is unset for a lone block of options, in which source and sink are keys like any other.
	isJob    bool
	root     *node
	uses     map[*option.Value][]string
	unfilled map[*option.Value]string
	warnings []*option.Error

	// path leads to the key being read, and including to the file.
	path, including []string
	depth, lists    int
	chain           int

	bytesRead, values, bytesMade int
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (l *loader) load(name string, data []byte) (*option.Value, error) {
	l.root, l.uses = newObject(option.Position{File: name, Line: 1}), map[*option.Value][]string{}
	l.unfilled = map[*option.Value]string{}
	err := l.parse(name, data, func(key string, value *node) error {
		older := l.root.members[key]
		if l.isJob && older != nil && slices.Contains(pluginSections, key) && value.kind == nodeList && !value.appends {
			l.warn(value.position.Errorf("this %s section replaces the one at %s", key, older.position).
				WithFix("to keep both, put their blocks in one section"))
		}
		l.root.set(key, value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l.expand(l.root, 0)
}

func (l *loader) parse(name string, data []byte, add addMember) error {
	file := option.Position{File: name}
	if l.bytesRead += len(data); l.bytesRead > MaxBytes {
		return file.Errorf("a job may hold at most %d MiB, with the files that it includes", MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return file.Errorf("cannot decode the file: %w", err).WithFix("save it as UTF-8")
	}
	l.including = append(l.including, filepath.Clean(name))
	defer func() { l.including = l.including[:len(l.including)-1] }()
	p := parser{
		loader: l, scope: slices.Clone(l.path),
		lexer: lexer{file: name, rest: lineEnds.Replace(string(text)), line: 1},
	}
	return p.document(add)
}

// readLimited reads just enough of a file to show that it is too large.
func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

// warn keeps one warning per line.
func (l *loader) warn(warning *option.Error) {
	if last := len(l.warnings) - 1; last < 0 || l.warnings[last].Position != warning.Position {
		l.warnings = append(l.warnings, warning)
	}
}

func (l *loader) spend(position option.Position, values, bytes int) error {
	l.values += values
	l.bytesMade += bytes
	if l.values > MaxValues || l.bytesMade > MaxExpandedBytes {
		return position.Errorf("the job expands to more than %d values or %d MiB of text",
			MaxValues, MaxExpandedBytes>>20)
	}
	return nil
}

func tooDeep(position option.Position) error {
	return position.Errorf("blocks and lists are nested more than %d deep", MaxNesting)
}
