package sqlite

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

func (c *conn) List(ctx context.Context, _ string) ([]dialect.Listed, error) {
	rows, err := c.Texts(ctx, `SELECT name, type <> 'view' FROM pragma_table_list
		WHERE schema = 'main' AND type <> 'shadow' AND name NOT GLOB 'sqlite_*' ORDER BY name`)
	listed := make([]dialect.Listed, len(rows))
	for i, r := range rows {
		listed[i] = dialect.Listed{Name: dialect.Name{Schema: Schema, Table: r[0]}, Stored: r[1] == "1"}
	}
	return listed, err
}

// Vet finds the collations of the unique indexes, since SQLite does not tell whether they are those of the columns.
func (c *conn) Vet(ctx context.Context, name dialect.Name, _ *dialect.Relation) (dialect.Collations, error) {
	parts, err := c.Texts(ctx, `SELECT l.name, x.name, x.coll FROM pragma_index_list(?1) l, pragma_index_xinfo(l.name) x
		WHERE x.key AND l."unique" AND NOT l.partial ORDER BY l.name, x.seqno`, dialect.Text(name.Table))
	var indexes []string
	columns, collations := map[string][]string{}, map[string][]string{}
	for _, r := range parts {
		indexes = append(indexes, r[0])
		columns[r[0]], collations[r[0]] = append(columns[r[0]], r[1]), append(collations[r[0]], r[2])
	}
	return func(key []string) []string {
		i := slices.IndexFunc(indexes, func(index string) bool { return slices.Equal(columns[index], key) })
		if i >= 0 {
			return collations[indexes[i]]
		}
		return nil
	}, err
}

// files numbers the database files that were asked for their identity. Only the system can tell whether two paths lead
// to one file, through links, mounts or names that differ in case.
var files struct {
	sync.Mutex
	seen []os.FileInfo
}

func (c *conn) Identity(context.Context) (string, error) {
	info, err := os.Stat(c.path)
	if err != nil {
		return "", err
	}
	files.Lock()
	defer files.Unlock()
	number := slices.IndexFunc(files.seen, func(seen os.FileInfo) bool { return os.SameFile(seen, info) })
	if number < 0 {
		number, files.seen = len(files.seen), append(files.seen, info)
	}
	return dialect.Identity(dialect.SQLite, fmt.Sprint(number), true), nil
}
