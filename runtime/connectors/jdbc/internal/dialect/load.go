package dialect

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/culvert/culvert/runtime/row"
)

// Operation is what is done with a run of encoded rows.
type Operation uint8

// The operations. Their numbers are stored.
const (
	Insert Operation = iota + 1
	Upsert
	// Delete has rows that hold the key alone.
	Delete
	// Execute runs the user's statement for each row.
	Execute
)

// Load says where encoded rows go. It is stored with them, as JSON.
type Load struct {
	// Name and Columns are those of the target table. Keys holds positions in Columns.
	Name    Name     `json:"name"`
	Columns []string `json:"columns,omitempty"`
	Keys    []int    `json:"keys,omitempty"`
	// Statement takes the table's place.
	Statement string `json:"statement,omitempty"`
	// Codes holds the types for which the values were encoded, if their form depends on that. See [Column].
	Codes     []uint32 `json:"codes,omitempty"`
	BaseCodes []uint32 `json:"base_codes,omitempty"`
	// Bulk is as in [Relation].
	Bulk bool `json:"bulk,omitempty"`
	// Exact holds the positions of the key's columns in which a row must equal, byte for byte, the one that it
	// replaces.
	Exact []int `json:"exact,omitempty"`
	// Equality says, for a message, by what the table could take two keys for one.
	Equality string `json:"equality,omitempty"`
	// Overrules is set when the table itself asks for a row that clashes to be dropped, or to replace the other.
	Overrules bool `json:"overrules,omitempty"`
}

// KeyNames returns the names of the key's columns.
func (l *Load) KeyNames() []string { return Pick(l.Columns, l.Keys) }

// FieldNames returns the columns that the rows of an operation hold. A statement has none.
func (l *Load) FieldNames(operation Operation) []string {
	if operation == Delete {
		return l.KeyNames()
	}
	return l.Columns
}

// Pick returns the values at the given positions.
func Pick[T any](values []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = values[position]
	}
	return picked
}

// Encoder appends value i, which is not null, in the form that [Conn.Load] takes. Goroutines may share it.
type Encoder func(dst []byte, from *row.Vector, i int) ([]byte, error)

// ColumnEncoder appends a whole column in the form of package columnar, to the same effect as its [Encoder]. It reports
// false for a column that it leaves to the Encoder, as it must if that refuses a value. Goroutines may share it.
type ColumnEncoder func(dst []byte, from *row.Vector, room *Room) (_ []byte, ok bool)

// Room is memory that a [ColumnEncoder] uses during a call.
type Room struct {
	Sizes, Numbers []int64
	Values         []byte
}

// Blocks yields encoded rows.
//
// Rows are framed as in PostgreSQL's binary COPY: two bytes for the number of fields, and then for each field four
// bytes for its length, or -1 for a null, and its data. The numbers are big-endian.
type Blocks interface {
	// Next returns whole rows, which are valid until the next call, or io.EOF.
	Next() ([]byte, error)
}

// SplitRow appends the fields of the first row of block to fields, with nil for a null, and returns the other rows.
func SplitRow(fields [][]byte, block []byte) (_ [][]byte, rest []byte) {
	count := binary.BigEndian.Uint16(block)
	block = block[2:]
	for range count {
		length := int32(binary.BigEndian.Uint32(block))
		block = block[4:]
		if length < 0 {
			fields = append(fields, nil)
			continue
		}
		fields, block = append(fields, block[:length]), block[length:]
	}
	return fields, block
}

// EachBlock calls visit with every block.
func EachBlock(rows Blocks, visit func(block []byte) error) error {
	for {
		block, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(block); err != nil {
			return err
		}
	}
}

// Statement returns the SQL that applies an operation to a number of rows. For [Execute] that number is 1.
func (d *Dialect) Statement(load *Load, operation Operation, rows int) string {
	if operation == Execute {
		return load.Statement
	}
	if operation == Delete {
		return "DELETE FROM " + d.Table(load.Name) + " WHERE " + d.anyKey(load.KeyNames(), rows)
	}
	var sql strings.Builder
	verb, alias := "INSERT INTO ", ""
	if load.Overrules {
		verb = "INSERT OR ABORT INTO "
	}
	if operation == Upsert {
		alias = d.upsertAlias(load)
	}
	sql.WriteString(verb + d.Table(load.Name) + alias + " (" + d.QuoteAll(load.Columns) + ") ")
	sql.WriteString(d.InsertModifier + "VALUES ")
	for r := range rows {
		if r > 0 {
			sql.WriteString(", ")
		}
		separator := "("
		for c := range load.Columns {
			sql.WriteString(separator)
			sql.WriteString(d.Placeholder(r*len(load.Columns) + c + 1))
			separator = ", "
		}
		sql.WriteByte(')')
	}
	if operation == Upsert {
		sql.WriteString(d.upsertClause(load))
	}
	return sql.String()
}

func (d *Dialect) anyKey(keys []string, rows int) string {
	matches := make([]string, rows)
	for r := range matches {
		terms := make([]string, len(keys))
		for k, key := range keys {
			terms[k] = d.Quote(key) + " = " + d.Placeholder(r*len(keys)+k+1)
		}
		matches[r] = strings.Join(terms, " AND ")
	}
	return strings.Join(matches, " OR ")
}

// AppendField appends value i as a field of a row.
func AppendField(dst []byte, encode Encoder, from *row.Vector, i int) ([]byte, error) {
	dst = append(dst, 0xff, 0xff, 0xff, 0xff)
	if from.IsNull(i) {
		return dst, nil
	}
	start := len(dst)
	dst, err := encode(dst, from, i)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, err
}
