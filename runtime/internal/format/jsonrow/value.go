package jsonrow

// Kind is one of JSON's kinds of value.
type Kind uint8

// The kinds. NaN and the infinities are numbers.
const (
	Null Kind = iota
	Boolean
	Number
	String
	Array
	Object
)

// Value is JSON that was read without a type to read it as.
type Value struct {
	Kind Kind
	// Name is set for a member of an object.
	Name string
	// Text is a number or a word as it is written, or the content of a string.
	Text  string
	Parts []Value
}

// Parse reads one value, and accepts just the text that a [Decoder] does.
func Parse(text []byte) (Value, error) {
	s := &scanner{text: text}
	v, err := s.value()
	if err != nil {
		return v, err
	}
	return v, s.end()
}

func (s *scanner) value() (v Value, err error) {
	switch first := s.peek(); first {
	case '"':
		text, _, err := s.string()
		return Value{Kind: String, Text: string(text)}, err
	case '[':
		v.Kind = Array
		err = s.elements(']', func(int) error {
			part, err := s.value()
			v.Parts = append(v.Parts, part)
			return err
		})
		return v, err
	case '{':
		v.Kind = Object
		err = s.elements('}', func(int) error {
			key, _, err := s.key()
			if err != nil {
				return err
			}
			name := string(key)
			part, err := s.value()
			part.Name = name
			v.Parts = append(v.Parts, part)
			return err
		})
		return v, err
	case 'n':
	case 't', 'f':
		v.Kind = Boolean
	default:
		v.Kind = Number
	}
	text, err := s.literal()
	v.Text = string(text)
	return v, err
}
