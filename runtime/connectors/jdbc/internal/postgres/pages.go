package postgres

import (
	"context"
	"fmt"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// A partition's pages are numbered from 0 like any table's, so a range of addresses spans them all.
const pagesQuery = `WITH RECURSIVE family (oid) AS (
	SELECT $1::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
) SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int,
	md5(string_agg(coalesce(pg_relation_filenode(oid), 0)::text, ',' ORDER BY oid)) FROM family`

func (c *conn) Pages(ctx context.Context, name dialect.Name) (int64, string, error) {
	rows, err := c.lookUp(ctx, pagesQuery, syntax.Table(name))
	if err != nil {
		return 0, "", err
	}
	return dialect.Number(rows[0][0]), rows[0][1], nil
}

func (c *conn) PageStart(page int64) dialect.Value { return dialect.Text(fmt.Sprintf("(%d,0)", page)) }
