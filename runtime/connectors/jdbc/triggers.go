package jdbc

import (
	"context"
	"slices"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// A trigger that fires in a rewrite may change other tables of the job, as one that keeps an audit table does. So the
// tables with triggers are replaced first and together, and what their triggers do to the others is then replaced too.

// triggeredFirst joins the groups that have a table with triggers, and puts that group first and those tables first in
// it.
func triggeredFirst(groups []*refreshGroup) []*refreshGroup {
	joined := &refreshGroup{}
	var plain []*pendingRefresh
	groups = slices.DeleteFunc(groups, func(group *refreshGroup) bool {
		if !group.triggered() {
			return false
		}
		for _, p := range group.members {
			if p.Triggered {
				joined.members = append(joined.members, p)
			} else {
				plain = append(plain, p)
			}
		}
		joined.foreignKeys = append(joined.foreignKeys, group.foreignKeys...)
		return true
	})
	if joined.members = append(joined.members, plain...); len(joined.members) == 0 {
		return groups
	}
	return slices.Insert(groups, 0, joined)
}

func (g *refreshGroup) triggered() bool {
	return slices.ContainsFunc(g.members, func(p *pendingRefresh) bool { return p.Triggered })
}

// anyTriggered reports whether one of the destinations will fire triggers when it is replaced.
func (c *committer) anyTriggered(ctx context.Context, destinations []*target) (found bool, err error) {
	for _, t := range destinations {
		if found || !t.isStaged() || t.schemaMode == recreateSchema {
			continue
		}
		err := c.do(ctx, t.place(), func(conn dialect.Conn) (err error) {
			if _, err = conn.Describe(ctx, t.name); err == nil {
				found, err = conn.MayHaveTriggers(ctx, t.name)
			}
			return err
		})
		if err != nil && !concernsOneTable(c.sink.dialect, err) {
			return false, judge(c.sink.dialect, err)
		}
	}
	return found, nil
}
