package jobfile

import "github.com/culvert/culvert/runtime/connector/option"

type nodeKind uint8

const (
	nodeScalar nodeKind = iota
	nodeList
	nodeObject
	// The remaining kinds turn into one of the above when they are evaluated.
	nodeReference
	nodeConcatenation
	// nodeOverride is a key that was set twice. Its items are the older value and the newer one.
	nodeOverride
)

// spelled says how a piece of a value was written. It is 0 for one that was substituted or joined.
type spelled uint8

const (
	spelledBare spelled = iota + 1
	spelledQuoted
)

// node is a value as written, before substitutions are resolved.
type node struct {
	kind     nodeKind
	position option.Position

	scalar option.Kind
	text   string
	// filler marks unquoted space or punctuation, which means nothing beside a list or an object.
	filler bool
	// variables names the -i variables that went into a scalar.
	variables []string
	spelling  spelled
	doubts    Doubts

	items []*node
	// appends marks the list that += made.
	appends bool

	keys    []string
	members map[string]*node

	reference *reference

	evaluating, evaluated, expanding bool
	result                           *node
}

type reference struct {
	path []string
	// scope is where the file that holds the reference was included. The path is tried there first.
	scope    []string
	optional bool
	// secret keeps the path out of messages.
	secret bool
}

func newObject(position option.Position) *node {
	return &node{kind: nodeObject, position: position, members: map[string]*node{}}
}

func newString(position option.Position, text string) *node {
	return &node{kind: nodeScalar, position: position, scalar: option.KindString, text: text}
}

func newOverride(older, newer *node) *node {
	return &node{kind: nodeOverride, position: newer.position, items: []*node{older, newer}}
}

// set adds a member. A key that is already there keeps its place.
func (n *node) set(key string, value *node) {
	older := n.members[key]
	switch {
	case older == nil:
		n.keys = append(n.keys, key)
	case value.kind != nodeScalar:
		value = newOverride(older, value)
	}
	n.members[key] = value
}
