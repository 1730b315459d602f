package jobfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/culvert/culvert/runtime/connector/option"
)

const pathSeparator = "->"

// parser reads one file. The files that it includes share its loader.
type parser struct {
	*loader
	lexer lexer
	token token
	// scope is the path at which this file was included.
	scope []string
	// secretLine is where the latest value of a secret ended, or 0. inFragment is set while the members being read
	// follow an unquoted one with nothing between but commas.
	secretLine int
	inFragment bool
}

// addMember receives the members of an object as they are read.
type addMember func(key string, value *node) error

func into(object *node) addMember {
	return func(key string, value *node) error {
		object.set(key, value)
		return nil
	}
}

func (p *parser) advance() { p.token = p.lexer.next() }

func (p *parser) position() option.Position {
	return option.Position{File: p.lexer.file, Line: p.token.line}
}

func (p *parser) skipSpace() {
	for p.token.kind == tokenSpace {
		p.advance()
	}
}

// skipBlank passes spaces and line ends, and reports whether there was a line end.
func (p *parser) skipBlank() (newline bool) {
	for p.token.kind == tokenSpace || p.token.kind == tokenNewline {
		newline = newline || p.token.kind == tokenNewline
		p.advance()
	}
	return newline
}

// unexpected reports the current token, unless the lexer has a better explanation.
func (p *parser) unexpected(wanted, fix string) error {
	if p.token.kind == tokenMistake {
		return p.lexer.err
	}
	return p.position().Errorf("expected %s, found %s", wanted, p.token).WithFix(fix)
}

// document reads a whole file, whose outer braces are optional.
func (p *parser) document(add addMember) error {
	p.advance()
	p.skipBlank()
	var err error
	if p.token.is("{") {
		err = p.enclosed("}", func() (bool, error) { return p.member(add) })
	} else {
		err = p.sequence(func() (bool, error) { return p.member(add) })
	}
	if err != nil {
		return err
	}
	if p.skipBlank(); p.token.kind != tokenEnd {
		return p.unexpected("the end of the file", "remove it, or look for a missing opening bracket above")
	}
	return nil
}

// enclosed reads elements from the current opening bracket to its closing one.
func (p *parser) enclosed(closing string, element func() (bool, error)) error {
	start, opening := p.position(), p.token
	if p.depth++; p.depth > MaxNesting {
		return tooDeep(start)
	}
	p.advance()
	if err := p.sequence(element); err != nil {
		return err
	}
	if p.token.kind == tokenEnd {
		return start.Errorf("the %s on this line is never closed", opening).
			WithFix(fmt.Sprintf("add the missing '%s', here or in a block within", closing))
	}
	if !p.token.is(closing) {
		return p.unexpected("'"+closing+"'", fmt.Sprintf("close the %s of line %d first", opening, start.Line))
	}
	p.depth--
	p.advance()
	return nil
}

// sequence reads elements up to a closing bracket or the end. An element reports whether it is a block, which needs
// no separator after it.
func (p *parser) sequence(element func() (block bool, err error)) error {
	p.skipBlank()
	for !p.atClose() {
		block, err := element()
		if err != nil {
			return err
		}
		newline := p.skipBlank()
		switch {
		case p.token.is(",") || block && p.token.kind == tokenUnquoted && p.token.text == ";":
			p.advance()
			p.inFragment = p.inFragment && !newline && p.token.isText()
			p.skipBlank()
		case !newline && !block && !p.atClose():
			return p.unexpected("a comma or a new line",
				"a value that holds : or = needs double quotes, and each option needs a value and a line of its own")
		default:
			p.inFragment = false
		}
	}
	return nil
}

func (p *parser) atClose() bool {
	return p.token.kind == tokenEnd || p.token.is("}") || p.token.is("]")
}

func (p *parser) member(add addMember) (block bool, err error) {
	start := p.position()
	if p.atInclude() {
		return false, p.include(add)
	}
	path, err := p.keyPath()
	if err != nil {
		return false, err
	}
	if p.inFragment {
		p.fragments[path[0]] = true
	}
	// The rest of a secret may also have been wrapped on to the next line.
	doubtful := p.inFragment || p.inSecret() || p.secretLine > 0 && start.Line <= p.secretLine+1
	outer := len(p.path)
	p.path = append(p.path, path...)
	if len(p.path) > MaxNesting {
		return false, tooDeep(start)
	}
	var value *node
	switch p.skipBlank(); {
	case p.token.is("{"):
		block = true
		value, err = p.object()
	case p.token.is("=") || p.token.is(":") || p.token.is("+="):
		appends := p.token.is("+=")
		p.advance()
		p.skipBlank()
		if value, err = p.value(); appends {
			value = &node{kind: nodeList, items: []*node{value}, appends: true}
		}
	case p.token.kind == tokenMistake:
		err = p.lexer.err
	case doubtful:
		err = start.Errorf("%q is not followed by =, : or {", Mask).
			WithFix("write key = value; a secret that holds a comma needs double quotes")
	default:
		err = keyWithoutValue(start, strings.Join(path, pathSeparator))
	}
	if err != nil {
		return false, err
	}
	p.path = p.path[:outer]
	value.position = start
	for i := len(path) - 1; i > 0; i-- {
		parent := newObject(start)
		parent.set(path[i], value)
		value = parent
	}
	return block, add(path[0], value)
}

func keyWithoutValue(position option.Position, key string) error {
	fix := "write key = value"
	switch {
	case strings.ContainsAny(key, "＝：｛｝，"):
		fix = "replace the full-width punctuation on this line with = : { } or ,"
	case strings.HasSuffix(key, ")") || strings.HasSuffix(key, ">"):
		fix = `a value that holds a comma needs double quotes, as in "decimal(10, 2)"`
	case strings.HasPrefix(key, "--") || strings.HasPrefix(key, ";"):
		fix = "start a comment with # or //"
	}
	// The rest may be a password that lacks its equals sign.
	if end := strings.IndexFunc(key, func(c rune) bool { return isSpace(c) || c == '＝' || c == '：' }); end > 0 {
		key = key[:end]
	}
	return position.Errorf("%.40q is not followed by =, : or {", key).WithFix(fix)
}

// keyPath reads a key. Dots are part of it, and only an unquoted -> nests.
func (p *parser) keyPath() ([]string, error) {
	if !p.token.isText() {
		return nil, p.unexpected("a key", "write key = value")
	}
	var path []string
	var part strings.Builder
	for space := ""; p.token.isText() || p.token.kind == tokenSpace; p.advance() {
		if p.token.kind == tokenSpace {
			space = p.token.text
			continue
		}
		part.WriteString(space)
		space = ""
		text := p.token.text
		for p.token.kind == tokenUnquoted && strings.Contains(text, pathSeparator) {
			var before string
			before, text, _ = strings.Cut(text, pathSeparator)
			path = append(path, part.String()+before)
			part.Reset()
		}
		part.WriteString(text)
	}
	return append(path, part.String()), nil
}

// value reads all that stands side by side on one line.
func (p *parser) value() (*node, error) {
	whole := &node{kind: nodeConcatenation, position: p.position()}
	for {
		piece, err := p.piece()
		if err != nil {
			return nil, err
		}
		if piece == nil {
			break
		}
		if err := p.spend(piece.position, 1, 0); err != nil {
			return nil, err
		}
		whole.items = append(whole.items, piece)
	}
	if len(whole.items) == 0 || p.token.kind == tokenMistake {
		return nil, p.unexpected("a value", `write "" for empty text`)
	}
	if last := whole.items[len(whole.items)-1]; last.filler && strings.TrimFunc(last.text, isSpace) == "" {
		whole.items = whole.items[:len(whole.items)-1]
	}
	if p.inSecret() {
		p.secretLine = p.token.line
		p.inFragment = whole.items[len(whole.items)-1].spelling == spelledBare
	}
	if len(whole.items) == 1 {
		return whole.items[0], nil
	}
	if p.inSecret() || p.inFragment {
		hideReferences(whole.items)
	}
	return whole, nil
}

// piece reads one part of a value, or returns nil if there is none.
func (p *parser) piece() (*node, error) {
	t, position := p.token, p.position()
	switch {
	case t.is("{"):
		return p.object()
	case t.is("["):
		return p.list()
	case t.is("${") || t.is("${?"):
		return p.substitution()
	case t.kind == tokenQuoted:
		p.advance()
		return p.fillQuoted(position, t.text, len(p.path) > 0 && p.path[0] == "sink")
	case t.kind == tokenUnquoted || t.kind == tokenSpace:
		p.advance()
		scalar := newString(position, t.text)
		scalar.scalar, scalar.spelling = classify(t.text), spelledBare
		scalar.doubts.SingleQuoted = strings.HasPrefix(t.text, "'")
		scalar.filler = !strings.ContainsFunc(t.text, func(c rune) bool {
			return unicode.IsLetter(c) || unicode.IsDigit(c)
		})
		return scalar, nil
	}
	return nil, nil
}

func classify(unquoted string) option.Kind {
	switch unquoted {
	case "true", "false":
		return option.KindBool
	case "null":
		return option.KindNull
	case leadingNumber(unquoted):
		return option.KindNumber
	default:
		return option.KindString
	}
}

func (p *parser) object() (*node, error) {
	if p.isJob && len(p.path) == 1 && p.lists == 0 && slices.Contains(pluginSections, p.path[0]) {
		return p.plugins()
	}
	object := newObject(p.position())
	return object, p.enclosed("}", func() (bool, error) { return p.member(into(object)) })
}

// plugins reads a section as a list, so that two blocks of one name stay apart.
func (p *parser) plugins() (*node, error) {
	list := &node{kind: nodeList, position: p.position()}
	add := func(name string, block *node) error {
		if block.kind == nodeScalar || block.kind == nodeList {
			return block.position.Errorf("%s stands outside any plugin's block", name).
				WithFix(fmt.Sprintf("write %s { Plugin { %s = ... } }", p.path[0], name))
		}
		named := newObject(block.position)
		named.set(PluginName, newString(block.position, name))
		list.items = append(list.items, newOverride(named, block))
		return nil
	}
	return list, p.enclosed("}", func() (bool, error) { return p.member(add) })
}

func (p *parser) list() (*node, error) {
	list := &node{kind: nodeList, position: p.position()}
	p.lists++
	defer func() { p.lists-- }()
	return list, p.enclosed("]", func() (bool, error) {
		item, err := p.value()
		list.items = append(list.items, item)
		return false, err
	})
}

func (p *parser) substitution() (*node, error) {
	n := &node{kind: nodeReference, position: p.position(), reference: &reference{scope: p.scope}}
	n.reference.optional = p.token.is("${?")
	p.advance()
	if p.skipSpace(); !p.token.isText() {
		return nil, p.unexpected("a name after ${", "write ${name}")
	}
	path, err := p.keyPath()
	if err != nil {
		return nil, err
	}
	if !p.token.is("}") {
		return nil, p.unexpected("'}'", `write ${name}, or "${name:default}" in double quotes`)
	}
	p.advance()
	n.reference.path = path
	return n, nil
}
