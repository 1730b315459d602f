package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// generatedKey is the column that MySQL adds to a table without a primary key, under
// sql_generate_invisible_primary_key.
const generatedKey = "my_row_id"

func (c *conn) List(ctx context.Context, schema string) ([]dialect.Listed, error) {
	rows, err := c.Texts(ctx, `SELECT TABLE_NAME, TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')
		FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_TYPE <> 'SEQUENCE'
		ORDER BY CAST(TABLE_NAME AS BINARY)`, dialect.Text(schema))
	listed := make([]dialect.Listed, len(rows))
	for i, r := range rows {
		listed[i] = dialect.Listed{Name: dialect.Name{Schema: schema, Table: r[0]}, Stored: r[1] == "1"}
	}
	return listed, err
}

func (c *conn) Identity(context.Context) (string, error) { return c.identity, nil }

// identify tells containers with equal settings apart by the second at which the server started, which is the upper
// part of a short UUID.
func (c *conn) identify(ctx context.Context) error {
	facts := "@@hostname, @@port, hex(@@datadir), UUID_SHORT() >> 24"
	if !c.maria {
		facts += ", @@server_uuid"
	}
	rows, err := c.Texts(ctx, "SELECT concat_ws(' ', "+facts+"), @@lower_case_table_names")
	if err == nil {
		c.identity = dialect.Identity(dialect.MySQL, rows[0][0], rows[0][1] != "0")
	}
	return err
}

func (c *conn) Vet(ctx context.Context, name dialect.Name, relation *dialect.Relation) (dialect.Collations, error) {
	// The catalog shows only the columns to which the user has some right.
	err := c.Try(ctx, "SELECT * FROM "+syntax.Table(name))
	if number := errorNumber(err); number == errTableDenied || number == errColumnDenied {
		err = fmt.Errorf("the user may not read every column (%w); grant SELECT on the whole table, "+
			"or name the columns in a query", err)
	}
	if err != nil || !slices.Equal(relation.PrimaryKey.Columns, []string{generatedKey}) {
		return nil, err
	}
	invisible, err := c.Texts(ctx, `SELECT 1 FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?
		AND COLUMN_NAME = ? AND EXTRA LIKE '%auto_increment%INVISIBLE%'`,
		dialect.Text(name.Schema), dialect.Text(name.Table), dialect.Text(generatedKey))
	if i := relation.Index(generatedKey); len(invisible) > 0 && i >= 0 {
		// It numbers the rows of this table alone, so it serves to resume and is not copied.
		relation.Address, relation.PrimaryKey = new(relation.Columns[i]), row.Key{}
		relation.Columns = slices.Delete(relation.Columns, i, i+1)
		relation.Constraints = slices.DeleteFunc(relation.Constraints, func(index row.Constraint) bool {
			return slices.Contains(dialect.ColumnNames(index), generatedKey)
		})
	}
	return nil, err
}
