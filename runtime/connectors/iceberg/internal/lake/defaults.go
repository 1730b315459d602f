package lake

import (
	"bytes"
	"encoding/json"

	"github.com/apache/iceberg-go"
)

// Default is the InitialDefault of each field that has one, as JSON. The library would read its numbers as floats, and
// so round them.
type Default string

// declaredType is the part of a type's JSON that leads to defaults.
type declaredType struct {
	Fields []struct {
		Type    declaredType
		Default json.RawMessage `json:"initial-default"`
	}
	Element, Key, Value *declaredType
}

func (d *declaredType) UnmarshalJSON(text []byte) error {
	// A primitive type is a string.
	if text[0] != '{' {
		return nil
	}
	type members declaredType
	return json.Unmarshal(text, (*members)(d))
}

// exactSchema is a schema whose defaults are each a [Default].
type exactSchema struct{ *iceberg.Schema }

func (s *exactSchema) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, &s.Schema); err != nil || !bytes.Contains(text, []byte(`"initial-default"`)) {
		return err
	}
	var declared declaredType
	if err := json.Unmarshal(text, &declared); err != nil {
		return err
	}
	top := &iceberg.StructType{FieldList: s.Fields()}
	declared.restore(top)
	s.Schema = iceberg.NewSchemaWithIdentifiers(s.ID, s.IdentifierFieldIDs, top.FieldList...)
	return nil
}

func (d *declaredType) restore(parsed iceberg.Type) {
	switch parsed := parsed.(type) {
	case *iceberg.StructType:
		for i, declared := range d.Fields {
			field := &parsed.FieldList[i]
			declared.Type.restore(field.Type)
			// Compact, so that types compare equal whichever writer laid them out.
			var text bytes.Buffer
			if field.InitialDefault != nil && json.Compact(&text, declared.Default) == nil {
				field.InitialDefault = Default(text.String())
			}
		}
	case *iceberg.ListType:
		d.Element.restore(parsed.Element)
	case *iceberg.MapType:
		d.Key.restore(parsed.KeyType)
		d.Value.restore(parsed.ValueType)
	}
}
