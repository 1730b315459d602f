package parquetfile

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// OptionalKey names the first field of a list's elements if the file calls that list a map, but allows null keys.
// The format forbids that and the library refuses it, but Presto and Hive wrote it.
const OptionalKey = "\x00key"

// maxDepth bounds the groups around a column. A list takes two.
const maxDepth = 256

// node is an element of a footer's schema, which lists them depth first.
type node struct {
	// source is the element's place in the stored list, or -1 for a group that was added.
	source     int
	name       string
	repetition parquet.Repetition
	// annotation is List, Map or None.
	annotation schema.ConvertedType
	children   []node
}

// standardize gives every list the three levels of today's format, by its rules for older files. Only required groups
// are added, and they count in no page's levels. It also drops the logical types that the library does not know, so
// that their columns are read by their physical types.
func (f Footer) standardize() error {
	elements := f.FileMetaData.FileMetaData.Schema
	next := 0
	root, err := f.readNode(&next, 0)
	if err != nil {
		return err
	}
	root.annotation = schema.ConvertedTypes.None
	standard := elements[:0:0]
	for _, n := range root.standard().appendTo(nil) {
		element := *elements[max(n.source, 0)]
		if n.source < 0 {
			element.Type, element.FieldID = nil, nil
		}
		element.Name = n.name
		assign(&element.RepetitionType, int64(n.repetition))
		if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() == 0 {
			element.LogicalType = nil
		}
		if len(n.children) > 0 {
			element.NumChildren, element.LogicalType, element.ConvertedType = new(int32(len(n.children))), nil, nil
			if n.annotation != schema.ConvertedTypes.None {
				assign(&element.ConvertedType, int64(n.annotation))
			}
		}
		standard = append(standard, &element)
	}
	f.FileMetaData.FileMetaData.Schema = standard
	return nil
}

func assign[T ~int64](pointer **T, value int64) { *allocate(pointer) = T(value) }

func (f Footer) readNode(next *int, depth int) (node, error) {
	elements := f.FileMetaData.FileMetaData.Schema
	if *next == len(elements) {
		return node{}, errors.New("its schema ends too soon")
	}
	if depth > maxDepth {
		return node{}, fmt.Errorf("its schema is nested more than %d groups deep", maxDepth)
	}
	element, kinds := elements[*next], schema.ConvertedTypes
	n := node{*next, element.Name, parquet.Repetition(element.GetRepetitionType()), kinds.None, nil}
	converted := kinds.None
	if element.ConvertedType != nil {
		converted = schema.ConvertedType(*element.ConvertedType)
	}
	switch logical := element.LogicalType; {
	case converted == kinds.List || logical != nil && logical.IsSetLIST():
		n.annotation = kinds.List
	case converted == kinds.Map || converted == kinds.MapKeyValue || logical != nil && logical.IsSetMAP():
		n.annotation = kinds.Map
	}
	*next++
	for range element.GetNumChildren() {
		child, err := f.readNode(next, depth+1)
		if err != nil {
			return n, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func (n node) isRepeated() bool { return n.repetition == parquet.Repetitions.Repeated }

func (n node) required() node {
	n.repetition = parquet.Repetitions.Required
	return n
}

// listOf returns the middle level of a list.
func listOf(element node) []node {
	element.name = "element"
	return []node{{-1, "list", parquet.Repetitions.Repeated, schema.ConvertedTypes.None, []node{element}}}
}

// standard restates what lies within a node, whatever its own repetition is.
func (n node) standard() node {
	kinds := schema.ConvertedTypes
	if n.annotation == kinds.None || len(n.children) != 1 || !n.children[0].isRepeated() {
		fields := make([]node, len(n.children))
		for i, field := range n.children {
			if fields[i] = field.standard(); field.isRepeated() {
				// A repeated field by itself is a list that is never null, of elements that are never null.
				fields[i] = node{-1, field.name, parquet.Repetitions.Required, kinds.List, listOf(fields[i].required())}
			}
		}
		n.annotation, n.children = kinds.None, fields
		return n
	}
	middle := n.children[0]
	switch single := len(middle.children) == 1 && !middle.children[0].isRepeated(); {
	case n.annotation == kinds.Map && len(middle.children) == 2:
		middle.annotation = kinds.None
		middle = middle.standard()
		if key := &middle.children[0]; key.repetition == parquet.Repetitions.Optional {
			key.name = OptionalKey
			n.annotation, n.children = kinds.List, listOf(middle.required())
		} else {
			n.children = []node{middle}
		}
	case single && (n.annotation == kinds.Map || middle.name != "array" && middle.name != n.name+"_tuple"):
		// A map without values is a list of its keys.
		n.annotation, n.children = kinds.List, listOf(middle.children[0].standard())
	default:
		n.annotation, n.children = kinds.List, listOf(middle.standard().required())
	}
	return n
}

func (n node) appendTo(all []node) []node {
	all = append(all, n)
	for _, child := range n.children {
		all = child.appendTo(all)
	}
	return all
}
