package transform_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/row"
)

func rational(t *testing.T, text string) *big.Rat {
	value, ok := new(big.Rat).SetString(text)
	require.True(t, ok, text)
	return value
}

// TestDecimalArithmeticKeepsDigitsInEveryType draws the types too. Rows of nines need every digit of a result's type.
func TestDecimalArithmeticKeepsDigitsInEveryType(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	draw := func(of row.Type, alphabet string) string {
		digits := []byte(strings.Repeat("0", of.Precision+1))
		count := of.Precision
		if alphabet != "9" {
			count = 1 + r.IntN(count)
		}
		for i := range count {
			digits[len(digits)-1-i] = alphabet[r.IntN(len(alphabet))]
		}
		point := len(digits) - of.Scale
		return []string{"", "-"}[r.IntN(2)] + string(digits[:point]) + "." + string(digits[point:]) + "0"
	}
	for range 100 {
		var types [2]row.Type
		for i := range types {
			precision := 1 + r.IntN(45)
			types[i] = row.DecimalOf(precision, r.IntN(precision+1))
		}
		table := tableOf(t, fmt.Sprintf("fields { x = %q, y = %q }", types[0], types[1]))
		for i, compute := range []func(z, x, y *big.Rat) *big.Rat{
			(*big.Rat).Add, (*big.Rat).Sub, (*big.Rat).Mul, (*big.Rat).Quo,
		} {
			operator := "+-*/"[i : i+1]
			step := mustPlan(t, "Sql", queryOption("SELECT x "+operator+" y AS z"), table)
			result := step.Output.Columns[0].Type
			for _, alphabet := range []string{"9", "123456789", "15"} {
				x, y := draw(types[0], alphabet), draw(types[1], alphabet)
				sum := fmt.Sprintf("%s %s %s in %v", x, operator, y, types)
				want := compute(new(big.Rat), rational(t, x), rational(t, y))
				rows, _ := run(t, step, batchOf(t, table, fmt.Sprintf("[%q, %q]", x, y)))
				if operator == "/" {
					require.GreaterOrEqual(t, result.Scale, max(types[0].Scale, types[1].Scale)+6, sum)
					want = rational(t, want.FloatString(result.Scale))
				}
				if len(rows) == 0 {
					require.Equal(t, 38, result.Precision, sum)
					require.Greater(t, len(strings.Trim(want.FloatString(result.Scale), "-")), 38, sum)
					continue
				}
				got := strings.TrimSuffix(strings.TrimPrefix(rows[0], `{"z":`), "}")
				require.Equal(t, want.String(), rational(t, got).String(), sum)
			}
		}
	}
}

func TestASumOfDoublesIsRoundedOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	lists := [][]float64{{1e16, 1, -1e16}, {0x1p53, 1, 0x1p-60}, {0x1p53, 1, -0x1p-60}, {0.1, -0.1}}
	for range 200 {
		list := make([]float64, 1+r.IntN(20))
		for i := range list {
			list[i] = math.Ldexp(float64(r.IntN(2001)-1000), r.IntN(120)-60)
		}
		lists = append(lists, list)
	}
	for _, list := range lists {
		exact, texts := new(big.Rat), []string{}
		for _, value := range list {
			exact.Add(exact, new(big.Rat).SetFloat64(value))
			texts = append(texts, fmt.Sprint(value))
		}
		nearest, _ := exact.Float64()
		const sum = "group_by = [k], aggregates = [{ function = sum, field = v }]"
		want, _ := aggregate(t, sum, valuesOf(t, "double", fmt.Sprint(nearest)))
		got, _ := aggregate(t, sum, valuesOf(t, "double", texts...))
		assert.Equal(t, want, got, texts)
	}
	_, refused := aggregate(t, sumOfV, valuesOf(t, "double", "1e308", "1e308"))
	assert.Equal(t, []string{"v: sum: the total would not fit in a double"}, refused)
}
