package transform_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIntegersAndLiteralsAreComputedExactly(t *testing.T) {
	table := tableOf(t, "fields { c = int, q = int, g = bigint, x = double }")
	for _, c := range casesOf(`
		ROUND(c * 1.15) => double => 58.0
		c * 1.15 => double => 57.5
		CAST(q * 1.005 AS DECIMAL(12, 2)) => decimal(12, 2) => 232.16
		CAST(g * 0.01 AS DECIMAL(20, 2)) => decimal(20, 2) => 169938767207598.69
		g * 0.01 => decimal(21, 2) => 169938767207598.69
		g + 0.5 => decimal(21, 1) => 16993876720759869.5
		g / 100.0 => decimal(36, 16) => 169938767207598.6900000000000000
		FLOOR(q / 7.7) => int => 30
		q % 0.1 => double => 0.0
		c + 0.1 + 0.2 => double => 50.3
		-(c * 1.1) * 3 => double => -165.0
		c / 75.0 => double => 0.6666666666666666
		c / 150000000.0 => double => 3.3333333333333335E-7
		c / 150.0 * 3 => double => 1.0
		CAST(c / 150.0 * 3 AS INT) => int => 1
		q * 100.0 / c => double => 462.0
		CAST(c / 3.0 AS DECIMAL(30, 18)) => decimal(30, 18) => 16.666666666666666667
		CAST(c * 1.10 AS STRING) => string => "55.0"
		c * 1.1 = 55 => boolean => true
		x * 1.15 => double => 57.49999999999999
		g * 1e0 => double => 1.6993876720759868E16`) {
		step := mustPlan(t, "Sql", queryOption("SELECT "+c[0]+" AS z"), table)
		assert.Equal(t, c[1], step.Output.Columns[0].Type.String(), c[0])
		rows := mustRun(t, step, batchOf(t, table, "[50, 231, 16993876720759869, 50]"))
		assert.Equal(t, []string{`{"z":` + c[2] + "}"}, rows, c[0])
	}
}
