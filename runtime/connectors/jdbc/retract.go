package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// Retractable implements [connector.Retractor].
func (c *committer) Retractable(ctx context.Context, indexes []int, committed []int64) (all []int, err error) {
	emptied, err := c.filesAfter(c.receiptPrefix(emptiedReceipt))
	if err != nil {
		return nil, err
	}
	for _, together := range groupBy(dialect.Pick(c.sink.targets, indexes), (*target).destination) {
		t := together[0]
		var rows int64
		for _, sharer := range t.sharers {
			all, rows = append(all, sharer.index), rows+committed[sharer.index]
		}
		_, ours := emptied[c.destinationReceipt(emptiedReceipt, t)]
		switch {
		case t.isStaged():
		case ours:
			err = c.checkAllRowsAreOurs(ctx, t, rows)
		case rows == 0 && c.sink.staged():
		case t.statement != "":
			err = refusef("what the sink's query has done cannot be taken back")
		default:
			err = refusef("%s was there before this run, so its rows cannot be told from the copied ones", t)
		}
		if err != nil {
			return nil, judge(c.sink.dialect, err)
		}
	}
	slices.Sort(all)
	return all, nil
}

// checkAllRowsAreOurs cannot count for a sink that is not exactly-once, whose table may have rows twice.
func (c *committer) checkAllRowsAreOurs(ctx context.Context, t *target, committed int64) error {
	if !c.sink.staged() {
		return nil
	}
	return c.do(ctx, t.place(), func(conn dialect.Conn) error {
		found, err := countUpTo(ctx, conn, c.sink.dialect, t.name, committed+1)
		if err == nil && found > committed {
			return refusef("%s has more rows than the %d that this run committed, so others have written to it", t, committed)
		}
		return err
	})
}

// Retract implements [connector.Retractor].
func (c *committer) Retract(ctx context.Context, indexes []int) error {
	emptied, err := c.filesAfter(c.receiptPrefix(emptiedReceipt))
	if err != nil {
		return err
	}
	for _, together := range groupBy(dialect.Pick(c.sink.targets, indexes), (*target).destination) {
		t := together[0]
		_, ours := emptied[c.destinationReceipt(emptiedReceipt, t)]
		if !t.isStaged() && !ours {
			continue
		}
		if c.sink.marked {
			err = c.own(ctx, t.place(), true)
		}
		if err == nil && t.isStaged() {
			err = c.stage(ctx, t, discardRows)
		} else if err == nil {
			err = c.do(ctx, t.place(), func(conn dialect.Conn) error {
				return c.fenced(ctx, []place{t.place()}, func() error {
					if err := c.forget(ctx, conn, t); err != nil {
						return err
					}
					_, err := conn.Exec(ctx, c.sink.dialect.Truncate+c.sink.dialect.Table(t.name))
					return err
				})
			})
		}
		if err == nil && c.sink.marked {
			err = c.noteRetraction(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("start over: %w", t.failure("empty", err))
		}
	}
	return c.syncReceipts()
}

func retractionStream(t *target) string { return "retracted-" + digest(t.name.Table) }

// noteRetraction leaves evidence on both sides. Until the table's next commit no stream could show that the target has
// gone back to a time when it had the rows that were taken back.
func (c *committer) noteRetraction(ctx context.Context, t *target) error {
	err := c.do(ctx, t.place(), func(conn dialect.Conn) error {
		_, err := c.marker(t.place()).raise(ctx, conn, retractionStream(t), "", "epoch", c.attempt.Epoch, 0)
		return err
	})
	if err != nil {
		return err
	}
	return c.writeReceipt(fmt.Sprintf("%s-%d", c.destinationReceipt(retractedReceipt, t), c.attempt.Epoch))
}

func (c *committer) auditRetractions(ctx context.Context) error {
	receipts, err := c.filesAfter(c.receiptPrefix(retractedReceipt))
	latest := map[string]uint64{}
	for name, destination := range receipts {
		latest[destination] = max(latest[destination], uint64(dialect.Number(name[strings.LastIndex(name, "-")+1:])))
	}
	for _, t := range c.sink.destinations() {
		epoch, m := latest[destinationDigest(t)], c.marker(t.place())
		if epoch == 0 || err != nil {
			continue
		}
		err = c.do(ctx, t.place(), func(conn dialect.Conn) error {
			shown, err := m.greatest(ctx, conn, "SELECT epoch FROM @ WHERE sink = ? AND stream = ?",
				dialect.Text(retractionStream(t)))
			if err = m.unlessMissing(ctx, conn, err); err == nil && shown < epoch {
				return behindf("%s does not show that the copy of %s started over", m.name(), t)
			}
			return err
		})
	}
	return judge(c.sink.dialect, err)
}
