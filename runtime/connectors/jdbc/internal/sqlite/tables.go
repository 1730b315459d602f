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
	rows, err := c.Texts(ctx, `SELECT name FROM pragma_table_list
		WHERE schema = 'main' AND type <> 'shadow' AND name NOT GLOB 'sqlite_*' ORDER BY name`)
	listed := make([]dialect.Listed, len(rows))
	for i, r := range rows {
		listed[i].Table = r[0]
	}
	return listed, err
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
