package file

import (
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/row"
)

// checkKinds refuses a row that deletes. It is no bad row: setting it aside would leave the row that it takes back.
func checkKinds(batch *row.Batch) error {
	for _, kind := range batch.Kinds {
		if kind == row.Delete || kind == row.UpdateBefore {
			return connector.Permanent(fmt.Errorf("table %s has a row of kind %s, which a file would show like an "+
				"insert; keep the kind as a column with the RowKindExtractor transform, or drop such rows with "+
				"FilterRowKind", batch.Table.ID, kind))
		}
	}
	return nil
}
