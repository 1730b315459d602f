package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStateThatHasAColumnInANarrowerTypeIsNotResumed(t *testing.T) {
	const job = `source { Reader { plugin_output = a, tables_configs = [
			{ schema { table = t, fields { i = int, x = double, price = "decimal(9, 2)" } } }] } }
		transform {
			Sql { plugin_input = a, plugin_output = b, query = "SELECT %s AS k, %s AS v FROM a" }
			Aggregate { plugin_input = b, plugin_output = c, group_by = [k]
				aggregates = [{ function = sum, field = v }] } }
		sink { Writer { plugin_input = c, path = out } }`
	for columns, isRefused := range map[[2]string]bool{
		{"i", "price * price"}:              false,
		{"price + 1", "COALESCE(price, 0)"}: false,
		{"price * price", "i"}:              true,
		{"i", "COALESCE(i, x)"}:             true,
		{"i", "MOD(price, 3) + 1"}:          true,
	} {
		text := fmt.Sprintf(job, columns[0], columns[1])
		now, earlier := fingerprintOf(t, text), stored(t, text)
		assert.Empty(t, now.Diff(earlier))
		for i := range earlier.Vertices {
			earlier.Vertices[i].Revised = false
		}
		assert.Equal(t, isRefused, len(now.Diff(earlier)) > 0, columns)
		assert.Empty(t, now.DiffOptions(earlier), "a finished run is still this job's")
	}
}
