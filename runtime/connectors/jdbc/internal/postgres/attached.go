package postgres

import (
	"context"
	"encoding/json"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// The function sees the partitions as they are now, and the catalog's tables as they were at the snapshot. One that was
// made since has no row that the snapshot could see.
const attachedQuery = `SELECT t.relid::regclass FROM json_array_elements_text($1) name
JOIN pg_class p ON p.oid = to_regclass(name) AND p.relkind = 'p', pg_partition_tree(p.oid) t
JOIN pg_class c ON c.oid = t.relid
WHERE t.level > 0 AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = t.relid AND inhparent = t.parentrelid)`

func (c *conn) Attached(ctx context.Context, tables []dialect.Name) ([]string, error) {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = syntax.Table(table)
	}
	list, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	return dialect.FirstColumn(ctx, c, attachedQuery, dialect.Text(string(list)))
}
