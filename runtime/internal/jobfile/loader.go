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
	isJob     bool
	root      *node
	uses      map[*option.Value][]string
	inherited map[string]string
	doubts    map[*option.Value]Doubts
	// sections holds each value that was written for source, transform and sink.
	sections map[string][]*node
	// referenced holds the root keys that were substituted, and usedVariables the -i variables.
	referenced, usedVariables map[string]bool
	// defaulted says where each variable without a value was allowed to have none.
	defaulted map[string]option.Position
	fragments map[string]bool

	// path leads to the key being read, and including to the file.
	path, including []string
	depth, lists    int
	chain           int

	bytesRead, values, bytesMade int
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (l *loader) load(name string, data []byte) (*option.Value, error) {
	l.inherited = map[string]string{}
	l.root, l.uses = newObject(option.Position{File: name, Line: 1}), map[*option.Value][]string{}
	l.doubts, l.sections = map[*option.Value]Doubts{}, map[string][]*node{}
	l.referenced, l.usedVariables, l.fragments = map[string]bool{}, map[string]bool{}, map[string]bool{}
	l.defaulted = map[string]option.Position{}
	err := l.parse(name, data, func(key string, value *node) error {
		if l.isJob && slices.Contains(pluginSections, key) {
			l.sections[key] = append(l.sections[key], value)
		}
		l.root.set(key, value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	root, err := l.expand(l.root, 0)
	if err != nil {
		return nil, err
	}
	return root, l.checkRepeatedSections()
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
