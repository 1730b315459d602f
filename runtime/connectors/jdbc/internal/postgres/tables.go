package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

const listQuery = `SELECT n.nspname, c.relname, c.relkind IN ('r', 'p')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'm', 'v', 'f')
	AND (n.nspname = $1 OR $1 = '' AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema') ORDER BY 1, 2`

const heirsQuery = `SELECT c.oid, n.nspname, c.relname, c.relispartition, pn.nspname, p.relname
FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_class p ON p.oid = i.inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't' ORDER BY c.oid, i.inhseqno`

// doubtsQuery finds the columns that hold nulls in spite of NOT NULL, and the unique indexes that tell values apart
// which the column's own collation or type takes for equal.
const doubtsQuery = `SELECT 'column', a.attname FROM pg_constraint k
JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = k.conkey[1]
WHERE k.conrelid = $1::regclass AND k.contype = 'n' AND NOT k.convalidated
UNION SELECT 'index', c.relname FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]
JOIN pg_opclass o ON o.oid = i.indclass[k]
WHERE i.indrelid = $1::regclass AND i.indisunique AND NOT i.indisprimary AND (
	i.indcollation[k] <> a.attcollation
		AND EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic)
	OR EXISTS (SELECT FROM pg_type t
		JOIN pg_opclass own ON own.opcdefault AND own.opcmethod = o.opcmethod AND own.oid <> o.oid
			AND own.opcintype IN (t.oid, t.typbasetype, o.opcintype)
		JOIN pg_amop ours ON ours.amopfamily = own.opcfamily AND ours.amopstrategy = 3
			AND ours.amoplefttype = own.opcintype AND ours.amoprighttype = own.opcintype
		WHERE t.oid = a.atttypid
			AND NOT EXISTS (SELECT FROM pg_amop WHERE amopfamily = o.opcfamily AND amopopr = ours.amopopr)))`

// identityFacts holds the microsecond at which the server started. A server that was restored from another's backup has
// that one's system identifier.
const identityFacts = "extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_setting('port')"

func identityOf(facts string) string { return dialect.Identity(dialect.Postgres, facts, false) }

func (c *conn) Identity(ctx context.Context) (string, error) {
	rows, err := c.Texts(ctx, "SELECT "+identityFacts)
	if err != nil {
		return "", err
	}
	return identityOf(rows[0][0]), nil
}

func (c *conn) List(ctx context.Context, schema string) ([]dialect.Listed, error) {
	rows, err := c.Texts(ctx, listQuery, dialect.Text(schema))
	listed := make([]dialect.Listed, len(rows))
	for i, r := range rows {
		listed[i] = dialect.Listed{Name: dialect.Name{Schema: r[0], Table: r[1]}, Stored: r[2] == yes}
	}
	return listed, err
}

func (c *conn) Heirs(ctx context.Context) ([]dialect.Heir, error) {
	rows, err := c.Texts(ctx, heirsQuery)
	heirs := make([]dialect.Heir, len(rows))
	for i, r := range rows {
		heirs[i] = dialect.Heir{
			ID: r[0], Name: dialect.Name{Schema: r[1], Table: r[2]}, Partition: r[3] == yes,
			Parent: dialect.Name{Schema: r[4], Table: r[5]},
		}
	}
	return heirs, err
}

func (c *conn) DescribeAlone(ctx context.Context, name dialect.Name, relation *dialect.Relation) error {
	id, err := c.lookUp(ctx, "SELECT $1::regclass::oid", syntax.Table(name))
	if err != nil {
		return err
	}
	relation.PrimaryKey, relation.Constraints = row.Key{}, nil
	relation.Omitted = slices.DeleteFunc(relation.Omitted, func(what string) bool {
		return strings.HasPrefix(what, "index ")
	})
	return c.addIndexes(ctx, relation, id[0][0], false)
}

func (c *conn) Vet(ctx context.Context, name dialect.Name, relation *dialect.Relation) (dialect.Collations, error) {
	doubts, err := c.lookUp(ctx, doubtsQuery, syntax.Table(name))
	for _, r := range doubts {
		if i := relation.Index(r[1]); r[0] == "column" && i >= 0 {
			relation.Columns[i].NotNull = false
			relation.Omitted = append(relation.Omitted, "NOT NULL of column "+r[1]+", which is not validated")
		}
		i := slices.IndexFunc(relation.Constraints, func(index row.Constraint) bool { return index.Name == r[1] })
		if r[0] == "index" && i >= 0 {
			relation.Constraints = slices.Delete(relation.Constraints, i, i+1)
			relation.Omitted = append(relation.Omitted, "index "+r[1])
		}
	}
	return nil, err
}
