//go:build integration

package sql_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

type column struct {
	name, culvertType, postgresType string
	// draw returns a random value as text.
	draw func(*rand.Rand) string
}

var columns = []column{
	{"i", "int", "int", integer(2_000_000)},
	{"j", "int", "int", func(r *rand.Rand) string { return fmt.Sprint((1 + r.IntN(40)) * (1 - 2*r.IntN(2))) }},
	{"n", "int", "int", func(r *rand.Rand) string { return fmt.Sprint(r.IntN(13)) }},
	{"big", "bigint", "bigint", integer(1 << 61)},
	{"x", "double", "float8", double}, {"y", "double", "float8", double},
	{"p", "decimal(38, 10)", "numeric(38, 10)", decimal(1e17, 10)},
	{"q", "decimal(12, 4)", "numeric(12, 4)", decimal(1e5, 4)},
	{"r", "decimal(6, 2)", "numeric(6, 2)", decimal(1e4, 2)},
	{"w", "decimal(45, 25)", "numeric(45, 25)", decimal(1e18, 25)},
	{"f", "float", "float4", func(r *rand.Rand) string { return fmt.Sprint(r.Float32() * 1000) }},
	{"s", "string", "text", text("aaabbcAé жЖ😀%_", 9)}, {"t", "string", "text", text("abé", 2)},
	{"pattern", "string", "text", text("%%%__abé", 4)}, {"digits", "string", "text", text("0123456789-x", 5)},
	{"a", "boolean", "boolean", boolean}, {"b", "boolean", "boolean", boolean},
	{"d", "date", "date", moment(time.DateOnly)}, {"e", "date", "date", moment(time.DateOnly)},
	{"u", "timestamp", "timestamp", moment(microseconds)}, {"v", "timestamp", "timestamp", moment(microseconds)},
}

const microseconds = "2006-01-02 15:04:05.000000"

// magnitude favours small numbers, among which the edge cases lie.
func magnitude(r *rand.Rand, bound int64) int64 {
	return r.Int64N(max(bound>>r.IntN(64), min(bound, 12)))
}

func sign(r *rand.Rand) string { return []string{"", "-"}[r.IntN(2)] }

func integer(bound int64) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return sign(r) + fmt.Sprint(magnitude(r, bound)) }
}

func double(r *rand.Rand) string { return fmt.Sprint(r.Float64()*1998 - 999) }

// decimal never draws zero, and often ends in a 5, where rounding has to choose.
func decimal(bound int64, scale int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		fraction := text("0123456789", scale-1)(r) + string("5551234678"[r.IntN(10)])
		return fmt.Sprintf("%s%d.%s", sign(r), magnitude(r, bound), fraction)
	}
}

func text(alphabet string, longest int) func(*rand.Rand) string {
	letters := []rune(alphabet)
	return func(r *rand.Rand) string {
		drawn := make([]rune, r.IntN(longest+1))
		for i := range drawn {
			drawn[i] = letters[r.IntN(len(letters))]
		}
		return string(drawn)
	}
}

func boolean(r *rand.Rand) string { return fmt.Sprint(r.IntN(2) == 0) }

// moment draws from the years 1890 to 2110, and half the time from the days around the start of a month.
func moment(layout string) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		day := []int{r.IntN(31), r.IntN(5) - 2}[r.IntN(2)]
		date := time.Date(1890+r.IntN(221), time.Month(1+r.IntN(12)), day, 0, 0, 0, 0, time.UTC)
		return date.Add(time.Duration(r.Int64N(int64(24 * time.Hour)))).Format(layout)
	}
}

// randomRows returns JSON lines in which a tenth of the values are null.
func randomRows(seed uint64, count int) (string, error) {
	r := rand.New(rand.NewPCG(seed, seed))
	var lines strings.Builder
	for id := range count {
		values := map[string]string{"id": fmt.Sprint(id)}
		for _, c := range columns {
			if r.IntN(10) > 0 {
				values[c.name] = c.draw(r)
			}
		}
		if err := json.NewEncoder(&lines).Encode(values); err != nil {
			return "", err
		}
	}
	return lines.String(), nil
}
