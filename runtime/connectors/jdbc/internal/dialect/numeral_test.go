package dialect

import (
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/row"
)

func TestANumeralIsTheNumberThatItSpells(t *testing.T) {
	const alphabet = "0000011599.e-"
	grammar := regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)(e-?(\d+))?$`)
	random := rand.New(rand.NewPCG(1, 0))
	texts := []string{"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809"}
	for range 50_000 {
		text := make([]byte, random.IntN(22))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		texts = append(texts, string(text))
	}
	for _, text := range texts {
		n, ok := ParseNumeral([]byte(text))
		parts := grammar.FindStringSubmatch(text)
		require.Equal(t, parts != nil, ok, text)
		if !ok || len(parts[3]) > 3 {
			continue
		}
		want, _ := new(big.Rat).SetString(text)
		places, _ := want.FloatPrec()
		require.Equal(t, places, max(n.Places(), 0), text)

		whole, fits := n.Int()
		require.Equal(t, want.IsInt() && want.Num().IsInt64(), fits, text)
		if fits {
			require.Equal(t, want.Num().Int64(), whole, text)
		}
		for _, bits := range []int{32, 64} {
			value, same := n.Float(bits)
			shown, finite := new(big.Rat).SetString(strconv.FormatFloat(value, 'e', -1, bits))
			require.Equal(t, finite && shown.Cmp(want) == 0, same, text)
		}
	}
}

func TestChecksOfValuesThatFitDoNotAllocate(t *testing.T) {
	for text, check := range map[string]Check{
		"1234.50":                      FitCheck(textType, Column{Column: row.Column{Type: row.DecimalOf(9, 2)}}),
		"0.30000000000000004":          FitCheck(textType, Column{Column: row.Column{Type: row.Type{ID: row.Double}}}),
		`{"a": [{"a": 1}], "b": "a:"}`: KeysCheck(Column{}),
	} {
		values := &row.Vector{Type: textType, Bytes: [][]byte{[]byte(text)}}
		require.NoError(t, check(values, 0))
		assert.Zero(t, testing.AllocsPerRun(10, func() { _ = check(values, 0) }), text)
	}
}
