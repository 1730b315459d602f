//go:build integration

package objects

import (
	"fmt"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyThePartitionsThatGetRowsAreReplaced(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		s, dir := shell{t: t, dir: t.TempDir()}, newDir()
		s.write("job.conf", fmt.Sprintf(`source { LocalFile { path = in.csv, file_format_type = csv
			schema { fields { id = int, month = int } } } }
			sink { %s { path = %q, partition_by = [month], data_save_mode = REPLACE_PARTITIONS, batch_size = 1
			is_enable_transaction = false, file_name_expression = part, %s } }`, p.name(), dir, p.options))
		run := func(rows string, status int) {
			s.write("in.csv", rows)
			s.start("run", "job.conf", "--fresh").exits(status)
		}
		month := func(n int) []string { return p.published(t, path.Join(dir, fmt.Sprint("month=", n))) }
		run("1,1\n2,2\n3,2\n", 0)
		run("4,2\nbad,2\n", 1)
		assert.ElementsMatch(t, []string{"2", "3"}, month(2))
		run("5,2\n6,3\n", 0)
		assert.Equal(t, [][]string{{"1"}, {"5"}, {"6"}}, [][]string{month(1), month(2), month(3)})
		assert.Empty(t, p.staged(t, dir))
	})
}
