package engine

import (
	"context"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/deadletter"
	"github.com/culvert/culvert/runtime/internal/plan"
)

// deadLetters is a pipeline's side of env.dead_letter. A job without it has none, and the methods accept nil.
type deadLetters struct {
	folder deadletter.Folder
	count  deadletter.Count
}

func (r *Run) newDeadLetters(pipeline int) *deadLetters {
	wanted := r.job.plan.Env.DeadLetter
	if wanted == nil {
		return nil
	}
	r.tally.Limit = wanted.MaxRows
	return &deadLetters{
		folder: deadletter.Folder{
			FS: r.job.letterFS, Dir: wanted.Path, Prefix: fmt.Sprintf("%s-%d", r.record.Run, pipeline),
		},
		count: deadletter.Count{Tally: &r.tally},
	}
}

// restore counts the dead letters that the run has up to a checkpoint, without those of tables that start over.
func (d *deadLetters) restore(ctx context.Context, journal *checkpoint.Journal, from checkpoint.Checkpoint) error {
	if d == nil {
		return nil
	}
	if tables := from.Retracting[deadletter.Key]; len(tables) > 0 {
		if err := journal.Permit(func() error { return d.folder.Withdraw(ctx, tables) }); err != nil {
			return fmt.Errorf("dead_letter.path: %w", err)
		}
	}
	if err := d.folder.Recount(); err != nil {
		return fmt.Errorf("dead_letter.path: %w", err)
	}
	rows := d.committed(from.Sinks)
	for _, prepared := range from.Sinks[deadletter.Key].Prepared {
		rows += prepared.Rows
	}
	d.count.Reset(rows)
	return nil
}

func (d *deadLetters) committed(sinks map[string]checkpoint.SinkState) int64 {
	if d == nil {
		return 0
	}
	total := d.folder.Refused.Load()
	for _, amount := range sinks[deadletter.Key].Committed {
		total += amount.Rows
	}
	return total
}

func (p *pipeline) newOffice(from restoration, requestCheckpoint func()) *deadletter.Office {
	if p.deadLetters == nil {
		return nil
	}
	return &deadletter.Office{
		Count: &p.deadLetters.count, Epoch: from.journal.Epoch,
		Mask: p.owner.job.secrets.mask, RequestCheckpoint: requestCheckpoint,
	}
}

// setAside returns a sink's [connector.SinkAttempt.SetAside].
func (p *pipeline) setAside(office *deadletter.Office, sink *plan.Sink) func(int, string, []*connector.BadRow) error {
	if office == nil {
		return nil
	}
	return func(target int, name string, rows []*connector.BadRow) error {
		var table string
		if target >= 0 {
			table = p.tables.Names[target]
		}
		return p.deadLetters.folder.SetAside(office, table, sink.Name, name, rows)
	}
}
