package postgres

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/row"
)

var (
	arrivingCodes = []uint32{pgtype.Int8OID, asText, numericAsText, pgtype.Int4OID, pgtype.BoolOID, pgtype.TimestampOID}
	arrivingTable = &row.Table{Columns: []row.Column{
		{Type: row.Type{ID: row.BigInt}}, {Type: row.Type{ID: row.String}}, {Type: row.Type{ID: row.Decimal}},
		{Type: row.Type{ID: row.Int}}, {Type: row.Type{ID: row.Boolean}}, {Type: row.Type{ID: row.Timestamp}},
	}}
)

// randomResult returns a result as a server sends it, with nulls, notices and rows that cannot be read.
func randomResult(t *testing.T, random *rand.Rand) (sent []byte) {
	send := func(message pgproto3.BackendMessage) {
		var err error
		sent, err = message.Encode(sent)
		require.NoError(t, err)
	}
	for range random.IntN(200) {
		values := [][]byte{
			binary.BigEndian.AppendUint64(nil, random.Uint64()), bytes.Repeat([]byte("D"), random.IntN(40)),
			[]byte("-1.25"), binary.BigEndian.AppendUint32(nil, random.Uint32()), {byte(random.IntN(2))},
			binary.BigEndian.AppendUint64(nil, random.Uint64()),
		}
		switch chance := random.IntN(30); {
		case chance < len(values):
			values[chance] = nil
		case chance == 10:
			values[2] = []byte("NaN")
		case chance == 12:
			values[5] = binary.BigEndian.AppendUint64(nil, math.MaxInt64)
		case chance == 11:
			send(&pgproto3.NoticeResponse{Message: "between two rows"})
		}
		send(&pgproto3.DataRow{Values: values})
	}
	send(&pgproto3.CommandComplete{})
	return sent
}

// readResult has the driver read each message, after beforeEach has had its chance at the wire.
func readResult(t *testing.T, server io.Reader, beforeEach func(*cursor, *row.Batch)) (_ *row.Batch, rejected int) {
	c, batch := &cursor{codes: arrivingCodes, wire: newWire(server)}, row.NewBatch(arrivingTable)
	driver := pgproto3.NewFrontend(c.wire, io.Discard)
	for {
		beforeEach(c, batch)
		message, err := driver.Receive()
		require.NoError(t, err)
		switch message := message.(type) {
		case *pgproto3.CommandComplete:
			return batch, rejected
		case *pgproto3.DataRow:
			c.values = message.Values
			batch.Len++
			for column := range batch.Columns {
				if c.Append(column, &batch.Columns[column]) != nil {
					batch.Truncate(batch.Len - 1)
					rejected++
					break
				}
			}
		}
	}
}

func FuzzRowsTakenFromTheWireEqualTheDrivers(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		sent := randomResult(t, random)
		want, wantRejected := readResult(t, bytes.NewReader(sent), func(*cursor, *row.Batch) {})

		var packets []io.Reader
		for packet := range slices.Chunk(sent, 1+random.IntN(3000)) {
			packets = append(packets, bytes.NewReader(packet))
		}
		got, rejected := readResult(t, io.MultiReader(packets...), func(c *cursor, batch *row.Batch) {
			mostRows, mostBytes := random.IntN(20), random.IntN(2000)
			rows, size := c.AppendArrived(batch, mostRows, mostBytes)
			require.LessOrEqual(t, rows, mostRows)
			require.LessOrEqual(t, size, mostBytes)
		})
		require.Equal(t, wantRejected, rejected)
		require.Equal(t, want.Len, got.Len)
		for c, column := range want.Columns {
			require.True(t, slices.Equal(column.Ints, got.Columns[c].Ints), "column %d", c)
			require.True(t, slices.EqualFunc(column.Bytes, got.Columns[c].Bytes, bytes.Equal), "column %d", c)
			require.True(t, slices.Equal(column.Instants, got.Columns[c].Instants), "column %d", c)
			for i := range want.Len {
				require.Equal(t, column.IsNull(i), got.Columns[c].IsNull(i), "column %d, row %d", c, i)
			}
		}
	})
}
