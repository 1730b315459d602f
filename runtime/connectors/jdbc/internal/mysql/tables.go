package mysql

import (
	"context"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

func (c *conn) List(ctx context.Context, schema string) ([]dialect.Listed, error) {
	rows, err := c.Texts(ctx, `SELECT TABLE_NAME FROM information_schema.TABLES
		WHERE TABLE_SCHEMA = ? AND TABLE_TYPE <> 'SEQUENCE' ORDER BY CAST(TABLE_NAME AS BINARY)`, dialect.Text(schema))
	listed := make([]dialect.Listed, len(rows))
	for i, r := range rows {
		listed[i].Table = r[0]
	}
	return listed, err
}

// Identity tells containers with equal settings apart by the second at which the server started, which is the upper
// part of a short UUID.
func (c *conn) Identity(ctx context.Context) (string, error) {
	facts := "@@hostname, @@port, hex(@@datadir), UUID_SHORT() >> 24"
	if !c.maria {
		facts += ", @@server_uuid"
	}
	rows, err := c.Texts(ctx, "SELECT concat_ws(' ', "+facts+"), @@lower_case_table_names")
	if err != nil {
		return "", err
	}
	return dialect.Identity(dialect.MySQL, rows[0][0], rows[0][1] != "0"), nil
}
