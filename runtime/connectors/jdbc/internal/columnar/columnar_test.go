package columnar_test

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/columnar"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// Blocks are stored, so these bytes must stay readable. They hold the rows (-1, "ab", 7) and (300, null, null).
const (
	storedBlock = "02000000 0300" +
		"01 0400000000000000 00 ffffffffffffffff 02 0000 2d01" +
		"00 ffffffffffffffff 01 03 00 6162" +
		"01 ffffffffffffffff 01 03 00 0000000000000000 01 07 00"
	storedRows = "0003 00000004 ffffffff 00000002 6162 00000002 0007" + "0003 00000004 0000012c ffffffff ffffffff"
)

func unhex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return data
}

func TestTheStoredForm(t *testing.T) {
	block, _ := columnar.AppendIntegers(columnar.AppendHeader(nil, 2, 3), 4, nil, []int64{-1, 300})
	block = append(columnar.AppendSizes(block, []int64{2, columnar.Null}), "ab"...)
	block, _ = columnar.AppendIntegers(block, 2, []int64{2, columnar.Null}, []int64{7, 0})
	assert.Equal(t, unhex(t, storedBlock), block)

	want := unhex(t, storedRows)
	rows, err := new(columnar.Expander).Expand(unhex(t, storedBlock), len(want))
	require.NoError(t, err)
	assert.Equal(t, want, rows)
	assert.GreaterOrEqual(t, columnar.MostRowsSize(len(block), 2, 3), len(rows))
}

func TestIntegersMustFitTheirSize(t *testing.T) {
	for value, fits := range map[int64]bool{
		math.MinInt16 - 1: false, math.MinInt16: true, math.MaxInt16: true, math.MaxInt16 + 1: false,
	} {
		_, ok := columnar.AppendIntegers(nil, 2, nil, []int64{0, value})
		assert.Equal(t, fits, ok, value)
	}
}

func TestABlockThatIsCutShortOrTooLargeIsRefused(t *testing.T) {
	var e columnar.Expander
	block := unhex(t, storedBlock)
	for size := range block {
		_, err := e.Expand(block[:size], math.MaxInt32)
		require.Error(t, err, "%d bytes", size)
	}
	_, err := e.Expand(block, len(unhex(t, storedRows))-1)
	require.Error(t, err)
	_, err = e.Expand(columnar.AppendHeader(nil, math.MaxInt32, math.MaxUint16), math.MaxInt32)
	require.Error(t, err)
}

func FuzzAnyBlockGivesWholeRowsOrAnError(f *testing.F) {
	stored := unhex(f, storedBlock)
	for i := range stored {
		for _, flip := range []byte{0x01, 0x08, 0xff} {
			block := append([]byte{}, stored...)
			block[i] ^= flip
			f.Add(block)
		}
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		const limit = 1 << 16
		rows, err := new(columnar.Expander).Expand(block, limit)
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(rows), limit)
		for rows = rows[:len(rows):len(rows)]; len(rows) > 0; {
			require.NotPanics(t, func() { _, rows = dialect.SplitRow(nil, rows) })
		}
	})
}
