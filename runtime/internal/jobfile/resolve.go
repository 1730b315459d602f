package jobfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
)

// expand turns a node into a value with every substitution resolved. It returns nil for an unset ${?name}.
func (l *loader) expand(written *node, depth int) (*option.Value, error) {
	n, err := l.evaluate(written)
	switch {
	case err != nil || n == nil:
		return nil, err
	case n.expanding:
		return nil, written.position.Errorf("this value contains itself").WithFix("refer to another key")
	case depth > MaxNesting:
		return nil, tooDeep(written.position)
	}
	if err := l.spend(written.position, 1, len(n.text)); err != nil {
		return nil, err
	}
	n.expanding = true
	defer func() { n.expanding = false }()

	value := &option.Value{Kind: n.valueKind(), Position: written.position}
	if value.IsScalar() {
		value.Text = n.text
	}
	if len(n.variables) > 0 {
		l.uses[value] = n.variables
	}
	if d := n.doubts; len(d.Unfilled) > 0 || d.Emptied != "" || d.SingleQuoted {
		l.doubts[value] = d
	}
	for _, item := range n.items {
		child, err := l.expand(item, depth+1)
		if err != nil {
			return nil, err
		}
		if child != nil {
			value.Items = append(value.Items, child)
		}
	}
	for _, key := range n.keys {
		child, err := l.expand(n.members[key], depth+1)
		if err != nil {
			return nil, err
		}
		if child != nil {
			value.Fields = append(value.Fields, option.Field{Key: key, Value: child})
		}
	}
	return value, nil
}

func (n *node) valueKind() option.Kind {
	switch n.kind {
	case nodeList:
		return option.KindList
	case nodeObject:
		return option.KindObject
	default:
		return n.scalar
	}
}

// evaluate reduces a node to a scalar, a list, an object or nil, and leaves its children as they are. That lets one
// member of an object refer to another.
func (l *loader) evaluate(n *node) (*node, error) {
	switch {
	case n == nil || n.kind <= nodeObject:
		return n, nil
	case n.evaluated:
		return n.result, nil
	case l.chain >= MaxSubstitutionChain:
		return nil, n.position.Errorf("this value depends on a chain of more than %d others", MaxSubstitutionChain)
	}
	l.chain++
	defer func() { l.chain-- }()
	if n.evaluating {
		// A key that refers to itself sees its earlier value, if it has one.
		if n.kind == nodeOverride {
			return l.evaluate(n.items[0])
		}
		return nil, nil
	}
	var err error
	n.evaluating = true
	switch n.kind {
	case nodeReference:
		n.result, err = l.dereference(n)
	case nodeOverride:
		n.result, err = l.override(n.items[0], n.items[1])
	default:
		n.result, err = l.concatenate(n)
	}
	n.evaluating, n.evaluated = false, true
	return n.result, err
}

func (l *loader) dereference(n *node) (*node, error) {
	ref := n.reference
	for _, path := range [][]string{slices.Concat(ref.scope, ref.path), ref.path} {
		found, err := l.lookup(path)
		if err != nil {
			return nil, err
		}
		if found == nil {
			continue
		}
		if l.referenced[path[0]] = true; found.appends {
			return &node{kind: nodeList, position: found.position, items: found.items}, nil
		}
		return found, nil
	}
	name := strings.Join(ref.path, pathSeparator)
	switch found, err := l.external(n.position, name); {
	case found != nil || err != nil:
		return found, err
	case ref.optional:
		l.defaulted[name] = n.position
		return nil, nil
	case ref.secret:
		return nil, n.position.Errorf("${%s} has no value", Mask).
			WithFix(`pass it with -i or, if it is part of the secret, write "a$""{b}" for a${b}`)
	default:
		return nil, l.unresolved(n.position, name)
	}
}

func (l *loader) lookup(path []string) (*node, error) {
	n := l.root
	for _, key := range path {
		var err error
		if n, err = l.evaluate(n.members[key]); n == nil || err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (l *loader) override(olderNode, newerNode *node) (*node, error) {
	newer, err := l.evaluate(newerNode)
	if err != nil || newer != nil && newer.kind != nodeObject && !newer.appends {
		return newer, err
	}
	older, err := l.evaluate(olderNode)
	switch {
	case err != nil || newer == nil:
		return older, err
	case older != nil && older.kind == newer.kind:
		return l.join(newer.position, []*node{older, newer})
	case older != nil && newer.appends:
		return nil, newer.position.Errorf("+= adds to a list, and the earlier value is not one")
	}
	return newer, nil
}

func (l *loader) concatenate(n *node) (*node, error) {
	var pieces []*node
	containers := false
	for _, item := range n.items {
		piece, err := l.evaluate(item)
		if err != nil {
			return nil, err
		}
		if piece != nil && piece != item && piece.spelling != 0 {
			// How it was written elsewhere says nothing about this value.
			piece = new(*piece)
			piece.spelling = 0
		}
		if piece != nil {
			pieces = append(pieces, piece)
			containers = containers || piece.kind != nodeScalar
		}
	}
	if containers {
		pieces = slices.DeleteFunc(pieces, func(piece *node) bool { return piece.filler })
	}
	switch len(pieces) {
	case 0:
		return nil, nil
	case 1:
		return pieces[0], nil
	}
	return l.join(n.position, pieces)
}

// join makes one string of scalars, one list of lists, or one object of objects.
func (l *loader) join(position option.Position, pieces []*node) (*node, error) {
	joined := &node{kind: pieces[0].kind, position: position, scalar: option.KindString, appends: pieces[0].appends}
	if joined.kind == nodeObject {
		joined = newObject(position)
	}
	var text strings.Builder
	for _, piece := range pieces {
		if piece.kind != joined.kind {
			return nil, position.Errorf("text, lists and blocks cannot be joined into one value").
				WithFix("put a comma or a new line between them; text that holds brackets needs double quotes")
		}
		parts := len(piece.items) + len(piece.keys) + len(piece.variables) + len(piece.doubts.Unfilled)
		if err := l.spend(position, parts, len(piece.text)); err != nil {
			return nil, err
		}
		text.WriteString(piece.text)
		joined.variables = append(joined.variables, piece.variables...)
		joined.doubts.Unfilled = append(joined.doubts.Unfilled, piece.doubts.Unfilled...)
		joined.doubts.Emptied = cmp.Or(joined.doubts.Emptied, piece.doubts.Emptied)
		joined.items = append(joined.items, piece.items...)
		for _, key := range piece.keys {
			joined.set(key, piece.members[key])
		}
	}
	joined.text, joined.doubts.SingleQuoted = text.String(), pieces[0].doubts.SingleQuoted
	if embedded, found := embeddedJSON(pieces, joined.text); found {
		joined.text = embedded
	}
	return joined, nil
}
