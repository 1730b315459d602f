package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

const (
	// swapTries is for a table that can be rewritten instead, and recreateTries for one that cannot.
	swapTries, recreateTries = 2, 20
	// swapPause lets the readers that a try has held up go by.
	swapPause = 700 * time.Millisecond
)

// pendingRefresh is a destination whose new rows are all in its staging table.
type pendingRefresh struct {
	*target
	dialect.Refresh
	record refreshRecord
	// altered is set if the table's definition has changed since the staging table was made.
	altered bool
}

// Replace implements [connector.Replacer].
func (c *committer) Replace(ctx context.Context, indexes []int) error {
	if err := c.auditEmptied(ctx); err != nil {
		return err
	}
	complete := map[*target]bool{}
	for _, i := range indexes {
		complete[c.sink.targets[i]] = true
	}
	var ready, waiting []*target
	for _, t := range c.sink.destinations() {
		if t.awaitsOthers || slices.ContainsFunc(t.sharers, func(sharer *target) bool { return !complete[sharer] }) {
			waiting = append(waiting, t)
		} else if t.refreshes {
			ready = append(ready, t)
		}
	}
	// The triggers of a table that is replaced later could change those that are replaced now.
	if triggered, err := c.anyTriggered(ctx, waiting); triggered || err != nil {
		return err
	}
	return c.replace(ctx, ready)
}

func (c *committer) replace(ctx context.Context, destinations []*target) error {
	var failures []error
	failed := map[*target]bool{}
	// fail returns only an error that concerns every table.
	fail := func(t *target, err error) error {
		if err != nil && concernsOneTable(c.sink.dialect, err) {
			failed[t] = true
			err = fmt.Errorf("%w; the table keeps its old rows; mend the source or the target, and run the job again",
				t.failure("replace the rows of", err))
			failures = append(failures, &connector.TargetError{Target: t.index, Err: err})
			return nil
		}
		return t.failure("replace the rows of", err)
	}
	for _, together := range groupBy(destinations, (*target).reach) {
		var pending []*pendingRefresh
		for _, t := range together {
			p, err := c.findPending(ctx, t)
			if err := fail(t, err); err != nil {
				return err
			}
			if p != nil {
				pending = append(pending, p)
			}
		}
		if err := c.replaceTogether(ctx, pending, fail); err != nil {
			return err
		}
	}
	// What other runs had staged is out of date now.
	done := slices.DeleteFunc(destinations, func(t *target) bool { return failed[t] })
	if err := c.dropStagings(ctx, done, stagingsOf); err != nil {
		return err
	}
	return errors.Join(failures...)
}

// findPending returns nil if the table has its new rows.
func (c *committer) findPending(ctx context.Context, t *target) (pending *pendingRefresh, err error) {
	if err := c.own(ctx, t.place(), true); err != nil {
		return nil, err
	}
	m := c.marker(t.place())
	err = c.do(ctx, t.place(), func(conn dialect.Conn) error {
		// Without a record, the run emptied the table itself before it loaded it.
		record, err := m.readRefresh(ctx, conn, t.name.Table)
		if err != nil || record == nil {
			return err
		}
		p := &pendingRefresh{target: t, Refresh: t.refresh(record.Staging), record: *record}
		if swapped, err := c.wasSwapped(ctx, conn, p); swapped || err != nil {
			return err
		}
		if err := t.findColumns(ctx, conn, &p.Refresh); err != nil {
			return err
		}
		if err := m.checkTally(ctx, conn, t.name, p.Staging); err != nil {
			return err
		}
		_, definition, err := c.inspect(ctx, conn, t)
		if err == nil && p.Recreated == nil {
			p.Triggered, err = conn.MayHaveTriggers(ctx, t.name)
		}
		if p.altered = definition != record.Definition; err == nil {
			pending = p
		}
		return err
	})
	return pending, err
}

// wasSwapped completes a replacement that has taken effect. Where a swap is a step of its own, the old table under its
// new name is the evidence until the record has caught up.
func (c *committer) wasSwapped(ctx context.Context, conn dialect.Conn, p *pendingRefresh) (bool, error) {
	retirer, stepwise := conn.(dialect.Retirer)
	if !stepwise || p.record.Staging == "" {
		return p.record.Replaced, nil
	}
	if !p.record.Replaced {
		if _, err := conn.Describe(ctx, p.Retired()); errors.Is(err, dialect.ErrNoTable) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if err := c.recording(ctx, conn, []*pendingRefresh{p})(func() error { return nil }); err != nil {
			return false, err
		}
	}
	return true, retirer.Retire(ctx, p.Refresh)
}

// recording returns the transaction of a [dialect.Replacement].
func (c *committer) recording(ctx context.Context, conn dialect.Conn, group []*pendingRefresh) func(func() error) error {
	var places []place
	for _, together := range groupBy(group, (*pendingRefresh).place) {
		places = append(places, together[0].place())
	}
	return func(work func() error) error {
		return c.fenced(ctx, places, func() error {
			err := work()
			for _, p := range group {
				if record := p.record; err == nil {
					record.Replaced = true
					err = c.marker(p.place()).writeRefresh(ctx, conn, p.name.Table, record)
				}
			}
			return err
		})
	}
}

// replaceTogether takes tables that one connection reaches. Those that foreign keys tie are replaced in one step.
func (c *committer) replaceTogether(ctx context.Context, pending []*pendingRefresh, fail func(*target, error) error,
) error {
	if len(pending) == 0 {
		return nil
	}
	var keys []dialect.ForeignKey
	var olderReaders bool
	err := c.do(ctx, pending[0].place(), func(conn dialect.Conn) (err error) {
		if keys, err = conn.ForeignKeys(ctx); err == nil {
			olderReaders, err = conn.HasOlderReaders(ctx)
		}
		return err
	})
	if err != nil {
		return judge(c.sink.dialect, err)
	}
	var held error
	for _, group := range triggeredFirst(tiedByForeignKeys(pending, keys)) {
		err := held
		if err == nil {
			err = c.replaceGroup(ctx, group, olderReaders)
		}
		if group.triggered() {
			held = err
		}
		for _, p := range group.members {
			if err := fail(p.target, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceGroup is not repeated after an outage, whose outcome only the next attempt's look at the records can tell.
func (c *committer) replaceGroup(ctx context.Context, group *refreshGroup, olderReaders bool) error {
	first, d, l := group.members[0], c.sink.dialect, c.lanes[0]
	conn, err := l.open(ctx, first.database)
	if err != nil {
		return err
	}
	replacement := dialect.Replacement{ForeignKeys: group.foreignKeys, Transact: c.recording(ctx, conn, group.members)}
	for _, p := range group.members {
		replacement.Refreshes = append(replacement.Refreshes, p.Refresh)
	}
	if first.Recreated != nil {
		for _, p := range group.members {
			if olderReaders && err == nil {
				err = l.transact(ctx, func() error { return conn.Seal(ctx, p.Staging) })
			}
		}
		if err != nil {
			return err
		}
		return c.swap(ctx, conn, replacement, recreateTries)
	}
	altered := slices.ContainsFunc(group.members, func(p *pendingRefresh) bool { return p.altered })
	if !olderReaders && !altered && !group.triggered() {
		err = c.swap(ctx, conn, replacement, swapTries)
		if class := d.Class(err); err == nil || class != dialect.Refusal && class != dialect.Contention {
			return err
		}
		c.attempt.Log.Debug("the table is rewritten, since it could not be swapped", "table", first.name.String(), "why", err)
	}
	return conn.Rewrite(ctx, replacement)
}

func (c *committer) swap(ctx context.Context, conn dialect.Conn, replacement dialect.Replacement, tries int) error {
	err := conn.Swap(ctx, replacement)
	for ; tries > 1 && err != nil && c.sink.dialect.Class(err) == dialect.Contention; tries-- {
		select {
		case <-time.After(swapPause):
		case <-ctx.Done():
			return ctx.Err()
		}
		err = conn.Swap(ctx, replacement)
	}
	return err
}

// refreshGroup is refreshes that foreign keys tie together, with the keys from and to their tables.
type refreshGroup struct {
	members     []*pendingRefresh
	foreignKeys []dialect.ForeignKey
}

func tiedByForeignKeys(pending []*pendingRefresh, keys []dialect.ForeignKey) (groups []*refreshGroup) {
	first := pending[0].target
	of := map[dialect.Name]*refreshGroup{}
	for _, p := range pending {
		of[first.folded(p.name)] = &refreshGroup{members: []*pendingRefresh{p}}
	}
	for _, key := range keys {
		child, parent := of[first.folded(key.Child)], of[first.folded(key.Parent)]
		switch {
		case child == nil && parent == nil:
			continue
		case child == nil:
			child = parent
		case parent != nil && parent != child:
			child.members = append(child.members, parent.members...)
			child.foreignKeys = append(child.foreignKeys, parent.foreignKeys...)
			for _, p := range parent.members {
				of[first.folded(p.name)] = child
			}
		}
		child.foreignKeys = append(child.foreignKeys, key)
	}
	for _, p := range pending {
		if group := of[first.folded(p.name)]; group.members[0] == p {
			groups = append(groups, group)
		}
	}
	return groups
}
