package jdbc

import (
	"context"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// Somebody may empty a table while a batch job loads it. Counting every table at the end would be slow, and would fail
// a job whose rows are taken away as they arrive. So only a table that was truncated or rewritten is counted, and where
// the database cannot tell that, only one that the run made or emptied itself.

// mayBeEmptied leaves out a staging table, which is always counted.
func (c *committer) mayBeEmptied(p part) bool {
	return !c.sink.streaming && !p.Redirected && p.Load.Statement == ""
}

// unknownStorage is the version of every table of a database that has none.
const unknownStorage = "unknown"

func (c *committer) storageOf(ctx context.Context, at place, name dialect.Name) (version string, err error) {
	err = c.do(ctx, at, func(conn dialect.Conn) (err error) {
		if pager, ok := conn.(dialect.Pager); ok {
			_, version, err = pager.Pages(ctx, name)
		}
		return err
	})
	// What is wrong with the table itself is for its load to report.
	if version == "" && (err == nil || concernsOneTable(c.sink.dialect, err)) {
		return unknownStorage, nil
	}
	return version, err
}

func (c *committer) auditEmptied(ctx context.Context) error {
	emptied, err := c.filesAfter(c.receiptPrefix(emptiedReceipt))
	if err != nil {
		return err
	}
	for _, t := range c.sink.destinations() {
		loaded := c.habits[t.destination()]
		// A table that was whole after one commit is its users' to empty, as it is after the run.
		if loaded == nil || loaded.storage == "" || loaded.commits < 2 {
			continue
		}
		now, err := c.storageOf(ctx, t.place(), t.name)
		_, ours := emptied[c.destinationReceipt(emptiedReceipt, t)]
		if err == nil && (now != loaded.storage || now == unknownStorage && ours) {
			err = c.auditRows(ctx, t)
		}
		if err != nil && !concernsOneTable(c.sink.dialect, err) {
			return judge(c.sink.dialect, err)
		}
	}
	return nil
}
