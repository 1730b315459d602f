package dialect

import (
	"context"
	"fmt"
	"slices"
)

// RewriteAll empties and fills the tables of a replacement within its transaction. Those with triggers come first, and
// are all emptied before one is filled. It fails if the triggers leave a table with other than the staged number of
// rows.
func (d *Dialect) RewriteAll(ctx context.Context, conn Conn, refreshes []Refresh, empty, fill func(Refresh) error) error {
	plain := slices.IndexFunc(refreshes, func(r Refresh) bool { return !r.Triggered })
	if plain < 0 {
		plain = len(refreshes)
	}
	triggered := refreshes[:plain]
	count := func(r Refresh) error { return d.compareCounts(ctx, conn, r) }
	for _, step := range []struct {
		tables []Refresh
		do     func(Refresh) error
	}{{triggered, empty}, {triggered, fill}, {refreshes[plain:], empty}, {refreshes[plain:], fill}, {triggered, count}} {
		for _, refresh := range step.tables {
			if err := step.do(refresh); err != nil {
				return fmt.Errorf("in %s: %w", refresh.Name, err)
			}
		}
	}
	return nil
}

func (d *Dialect) compareCounts(ctx context.Context, conn Conn, refresh Refresh) error {
	counts, err := conn.Texts(ctx,
		"SELECT (SELECT count(*) FROM "+d.Table(refresh.Name)+"), (SELECT count(*) FROM "+d.Table(refresh.Staging)+")")
	if err == nil && counts[0][0] != counts[0][1] {
		return Errorf(Misfit, "triggers or rules would leave it with %s rows, and the job has %s; disable them for the load",
			counts[0][0], counts[0][1])
	}
	return err
}
