package parquet

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// The slots of the tables in Arrow's Message.fbs and Schema.fbs, and the numbers of two types.
const (
	messageHeader, schemaFields, durationUnit          = 2, 1, 0
	fieldName, fieldTypeCode, fieldType, fieldChildren = 0, 2, 3, 5
	arrowStruct, arrowDuration                         = 13, 18
)

// arrowNote is the schema that Arrow's writers leave in a footer, a flatbuffer. The library allocates whatever its
// counts claim, so one damaged byte would end the process. Here, all that lies outside the note reads as 0.
type arrowNote struct {
	content []byte
	// work is how much more may be looked at. Damage can make fields contain themselves.
	work      int
	durations []duration
}

// durationsIn passes over what it cannot read, as the file is whole without the note.
func durationsIn(notes metadata.KeyValueMetadata) []duration {
	text := notes.FindValue("ARROW:schema")
	if text == nil {
		return nil
	}
	message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*text, "="))
	// Its length comes first, since Arrow 0.15 after a mark.
	if message = bytes.TrimPrefix(message, []byte("\xff\xff\xff\xff")); err != nil || len(message) < 4 {
		return nil
	}
	n := arrowNote{content: message[4:], work: 64 * len(message)}
	schema := n.follow(n.slot(n.number(0, 4), messageHeader))
	n.eachField(n.slot(schema, schemaFields), func(field int, name string) { n.visit(field, name, name, 0) })
	return n.durations
}

func (n *arrowNote) visit(field int, column, path string, depth int) {
	const maxDepth = 512
	if n.work -= len(path); depth > maxDepth {
		return
	}
	code := n.scalar(field, fieldTypeCode, 0)
	if code == arrowDuration {
		unit := n.scalar(n.follow(n.slot(field, fieldType)), durationUnit, int(arrow.Millisecond))
		n.durations = append(n.durations, duration{column, path, arrow.TimeUnit(min(unit, int(arrow.Nanosecond)))})
	}
	n.eachField(n.slot(field, fieldChildren), func(child int, name string) {
		if code == arrowStruct {
			n.visit(child, column, path+"."+name, depth+1)
		} else {
			// Writers differ in what they call an element.
			n.visit(child, column, path, depth+1)
		}
	})
}

func (n *arrowNote) eachField(slot int, visit func(field int, name string)) {
	const fieldWork = 64
	start, count := n.vector(slot)
	for i := 0; i < count && n.work > 0; i++ {
		field := n.follow(start + 4*i)
		at, size := n.vector(n.slot(field, fieldName))
		n.work -= fieldWork + size
		visit(field, string(n.content[at:at+size]))
	}
}

func (n *arrowNote) number(at, size int) int {
	var word [4]byte
	if at >= 0 && at+size <= len(n.content) {
		copy(word[:], n.content[at:at+size])
	}
	return int(int32(binary.LittleEndian.Uint32(word[:])))
}

// slot returns where a table has a value, or 0.
func (n *arrowNote) slot(table, index int) int {
	slots, entry := table-n.number(table, 4), 4+2*index
	if offset := n.number(slots+entry, 2); table > 0 && entry < n.number(slots, 2) && offset > 0 {
		return table + offset
	}
	return 0
}

// scalar returns a value of a table that is below 256.
func (n *arrowNote) scalar(table, index, otherwise int) int {
	if at := n.slot(table, index); at > 0 {
		return n.number(at, 1)
	}
	return otherwise
}

func (n *arrowNote) follow(slot int) int {
	if slot <= 0 {
		return 0
	}
	return slot + n.number(slot, 4)
}

// vector returns the start and the length of a list or a string, which is cut to the bytes that are left.
func (n *arrowNote) vector(slot int) (start, count int) {
	at := n.follow(slot)
	if at <= 0 || at+4 > len(n.content) {
		return 0, 0
	}
	return at + 4, max(min(n.number(at, 4), len(n.content)-at-4), 0)
}
