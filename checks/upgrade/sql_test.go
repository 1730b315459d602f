package upgrade

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
)

// leaveSQLTotals stops a job whose totals are of a product, which has not always had the same scale. The first group
// gets no more rows, so its results come from the stored state alone.
func leaveSQLTotals(w *workspace) {
	var input strings.Builder
	for id := range inputRows {
		fmt.Fprintf(&input, "%d,%d.0\n", min(id, 1), id+1)
	}
	w.write("in/a.csv", input.String())
	w.write("job.conf", env+`
		source { LocalFile { plugin_output = a
			path = in, file_format_type = csv, schema { fields { later = int, price = "decimal(9, 1)" } } } }
		transform {
			Sql { plugin_input = a, plugin_output = b, query = "SELECT later, price * 1.5 AS gross FROM a" }
			Aggregate { plugin_input = b, plugin_output = c, group_by = [later], aggregates = [
				{ function = sum, field = gross, name = total }, { function = min, field = gross, name = least }] } }
		sink { LocalFile { plugin_input = c, path = out, file_format_type = json } }`)
	w.suspendWithTotals()
}

func resumeSQLTotals(w *workspace) {
	assert.Less(w, w.finish("").Read, inputRows)
	assert.ElementsMatch(w, []string{
		`{"later":0,"total":1.50,"least":1.50}`, `{"later":1,"total":750748.50,"least":3.00}`,
	}, w.lines("out/*.json"))
}
