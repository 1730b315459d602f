package elementary_test

import (
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/transform/expression/elementary"
)

// Each function is paired with that of package math.
var (
	unary = map[string][2]func(float64) float64{
		"Sin": {elementary.Sin, math.Sin}, "Cos": {elementary.Cos, math.Cos}, "Tan": {elementary.Tan, math.Tan},
		"Asin": {elementary.Asin, math.Asin}, "Acos": {elementary.Acos, math.Acos},
		"Atan": {elementary.Atan, math.Atan},
		"Sinh": {elementary.Sinh, math.Sinh}, "Cosh": {elementary.Cosh, math.Cosh},
		"Tanh": {elementary.Tanh, math.Tanh},
		"Exp":  {elementary.Exp, math.Exp}, "Ln": {elementary.Ln, math.Log}, "Log10": {elementary.Log10, math.Log10},
		"Cot": {elementary.Cot, func(x float64) float64 { return 1 / math.Tan(x) }},
	}
	binary = map[string][2]func(float64, float64) float64{
		"Atan2": {elementary.Atan2, math.Atan2}, "Pow": {elementary.Pow, math.Pow}, "Log": {elementary.Log, nil},
	}
)

func TestResultsAreTheNearestDouble(t *testing.T) {
	table, err := os.ReadFile("testdata/exact.txt")
	require.NoError(t, err)
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		words := strings.Fields(line)
		var numbers []float64
		for _, word := range words[1:] {
			number, err := strconv.ParseFloat(word, 64)
			require.NoError(t, err)
			numbers = append(numbers, number)
		}
		var got float64
		if len(numbers) == 2 {
			got = unary[words[0]][0](numbers[0])
		} else {
			got = binary[words[0]][0](numbers[0], numbers[1])
		}
		assert.Zero(t, got-numbers[len(numbers)-1], "%s, not %v", line, got)
	}
}

func TestSpecialValuesAreThoseOfPackageMath(t *testing.T) {
	specials := []float64{
		0, math.Copysign(0, -1), 1, -1, 2, -2, 0.5, 1e-300, 1000, -1000, math.Inf(1), math.Inf(-1), math.NaN(),
	}
	check := func(got, want float64, call ...any) {
		if math.IsNaN(want) || math.IsInf(want, 0) || want == 0 {
			assert.Equal(t, strconv.FormatFloat(want, 'g', -1, 64), strconv.FormatFloat(got, 'g', -1, 64), "%v", call)
		} else {
			assert.InEpsilon(t, want, got, 1e-12, "%v", call)
		}
	}
	for _, x := range specials {
		for name, f := range unary {
			check(f[0](x), f[1](x), name, x)
		}
		for _, y := range specials {
			for _, name := range []string{"Atan2", "Pow"} {
				check(binary[name][0](x, y), binary[name][1](x, y), name, x, y)
			}
		}
	}
}
