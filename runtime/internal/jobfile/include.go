package jobfile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
)

// atInclude tells the statement from an option that is named include.
func (p *parser) atInclude() bool {
	if p.token.kind != tokenUnquoted || p.token.text != "include" {
		return false
	}
	rest := strings.TrimLeftFunc(p.lexer.rest, isSpace)
	return rest != "" && !strings.ContainsAny(rest[:1], "=:{+\n")
}

// include reads include "name", with file( ) or required( ) around the name or not.
func (p *parser) include(add addMember) error {
	position := p.position()
	p.advance()
	wrappers := p.unquotedRun()
	if p.token.kind != tokenQuoted {
		return p.unexpected("a file name in double quotes", `write include "common.conf"`)
	}
	name := p.token.text
	p.advance()
	if p.unquotedRun() != strings.Repeat(")", strings.Count(wrappers, "(")) {
		return position.Errorf("the parentheses of this include do not match").
			WithFix(`write include required(file("common.conf"))`)
	}
	form := strings.TrimPrefix(wrappers, "required(")
	switch {
	case !p.settings.Includes:
		return position.Errorf("include is not allowed in this job").WithFix("put the included text in its place")
	case form != "" && form != "file(":
		return position.Errorf("only files can be included").WithFix(`write include "common.conf"`)
	case len(p.including) > MaxIncludeDepth:
		return position.Errorf("includes are nested more than %d deep", MaxIncludeDepth)
	case form == "" && !filepath.IsAbs(name):
		name = filepath.Join(filepath.Dir(p.lexer.file), name)
	}
	return p.includeFile(position, name, add)
}

func (p *parser) unquotedRun() string {
	var run strings.Builder
	for p.skipSpace(); p.token.kind == tokenUnquoted; p.skipSpace() {
		run.WriteString(p.token.text)
		p.advance()
	}
	return run.String()
}

func (l *loader) includeFile(position option.Position, name string, add addMember) error {
	candidates := []string{name}
	if filepath.Ext(name) == "" {
		candidates = []string{name + ".json", name + ".conf", name}
	}
	found := false
	for _, path := range candidates {
		if found && path == name {
			break
		}
		if slices.Contains(l.including, filepath.Clean(path)) {
			return position.Errorf("%s includes itself", path)
		}
		data, err := readLimited(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return position.Errorf("cannot include: %w", err)
		}
		found = true
		if err := l.parse(path, data, add); err != nil {
			return err
		}
	}
	if found {
		return nil
	}
	return position.Errorf("the included file %s does not exist", name).WithFix("create it, or remove the include")
}
