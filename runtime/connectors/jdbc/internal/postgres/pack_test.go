package postgres

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/columnar"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// packedKind is a column of a table. Its values are added by add, and are refused by the column if bad is set.
type packedKind struct {
	from   row.TypeID
	to     dialect.Column
	add    func(v *row.Vector, random *rand.Rand, bad bool)
	canBad bool
}

func addIntegers(bits int) func(*row.Vector, *rand.Rand, bool) {
	return func(v *row.Vector, random *rand.Rand, bad bool) {
		greatest := int64(math.MaxInt64) >> (64 - bits)
		choices := []int64{greatest, -greatest - 1, int64(random.Uint64()) >> (64 - bits + random.IntN(bits))}
		if bad {
			choices = []int64{greatest + 1, -greatest - 2}
		}
		v.Ints = append(v.Ints, choices[min(random.IntN(40), len(choices)-1)])
	}
}

func addText(most int, badTexts ...string) func(*row.Vector, *rand.Rand, bool) {
	return func(v *row.Vector, random *rand.Rand, bad bool) {
		if bad {
			v.AppendString(badTexts[random.IntN(len(badTexts))])
		} else {
			v.AppendString(strings.Repeat([]string{"a", "b", "é"}[random.IntN(3)], random.IntN(most+1)))
		}
	}
}

func addInstant(v *row.Vector, random *rand.Rand, bad bool) {
	at := row.Instant{Seconds: random.Int64N(1<<36) - 1<<35, Nanos: random.Int32N(1e6) * 1000}
	if bad {
		at = []row.Instant{{Nanos: 1}, {Seconds: math.MaxInt64 / 1000}}[random.IntN(2)]
	}
	v.Instants = append(v.Instants, at)
}

func packedKinds() []packedKind {
	const fiveCharacters = 5 + 4
	return []packedKind{
		{row.Boolean, columnOf(pgtype.BoolOID, -1), func(v *row.Vector, random *rand.Rand, _ bool) {
			v.Ints = append(v.Ints, random.Int64N(2))
		}, false},
		{row.BigInt, columnOf(pgtype.Int2OID, -1), addIntegers(16), true},
		{row.BigInt, columnOf(pgtype.Int4OID, -1), addIntegers(32), true},
		{row.BigInt, columnOf(pgtype.Int8OID, -1), addIntegers(64), false},
		{row.Int, columnOf(pgtype.NumericOID, -1), addIntegers(32), false},
		{row.Timestamp, columnOf(pgtype.TimestampOID, -1), addInstant, true},
		{row.TimestampTZ, columnOf(pgtype.TimestamptzOID, -1), addInstant, true},
		{row.String, columnOf(pgtype.TextOID, -1), addText(40, "a\x00"), true},
		{row.String, columnOf(pgtype.TextOID, -1), addText(400, "\x00"), true},
		{row.String, columnOf(pgtype.VarcharOID, fiveCharacters), addText(5, "sixsix", "\x00"), true},
		{row.String, columnOf(pgtype.BPCharOID, fiveCharacters), addText(5, "sixsix", "\x00"), true},
	}
}

// packedColumn is a random column, with what its encoder makes of each value, or nil if it refuses one.
func (k packedKind) packedColumn(random *rand.Rand, rows int) (values row.Vector, fields [][]byte) {
	values = row.NewVector(row.Type{ID: k.from})
	nulls, bad := random.IntN(4), random.IntN(10*rows)
	for i := range rows {
		if random.IntN(3) < nulls {
			values.AppendNull()
		} else {
			k.add(&values, random, k.canBad && i == bad)
		}
		field, err := dialect.AppendField(nil, binaryEncoder(values.Type, k.to), &values, i)
		if err != nil {
			return values, nil
		}
		fields = append(fields, field)
	}
	return values, fields
}

func FuzzPackedColumnsEqualEncodedRows(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random, kinds := rand.New(rand.NewPCG(seed, 0)), packedKinds()
		var room dialect.Room
		var expander columnar.Expander
		for range 5 {
			var packed []byte
			columns, rows := 0, make([][]byte, 1+random.IntN(50))
			for range random.IntN(12) {
				kind := kinds[random.IntN(len(kinds))]
				values, fields := kind.packedColumn(random, len(rows))
				pack := new(conn).ColumnEncoder(values.Type, kind.to, binaryEncoder(values.Type, kind.to))
				longer, ok := pack(packed, &values, &room)
				require.Equal(t, fields != nil, ok, "%v to %v", kind.from, kind.to.Code)
				if ok {
					packed, columns = longer, columns+1
				}
				for i, field := range fields {
					rows[i] = append(rows[i], field...)
				}
			}
			var want []byte
			for _, fields := range rows {
				want = append(binary.BigEndian.AppendUint16(want, uint16(columns)), fields...)
			}
			got, err := expander.Expand(append(columnar.AppendHeader(nil, len(rows), columns), packed...), len(want))
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
