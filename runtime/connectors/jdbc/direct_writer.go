package jdbc

import (
	"context"
	"fmt"
	"time"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// maxBufferedBytes bounds what the writers of a queue hold together, however many tables there are.
const maxBufferedBytes = 8 << 20

// directWriter delivers rows at least once, in a transaction for each flush.
type directWriter struct {
	session *session
	index   int
	target  *target
	binding *binding

	blocks []byte
	rows   int
	// since is the time of the last flush, or of the first row.
	since time.Time
	// keysMeet is as in [habits].
	keysMeet bool
}

func (w *directWriter) Write(ctx context.Context, batch *row.Batch) error {
	return w.session.write(w.target, w.binding, batch, func(blocks []byte) error { return w.hold(ctx, batch, blocks) })
}

// hold keeps nothing of a batch after a failure, so that its Write can be repeated.
func (w *directWriter) hold(ctx context.Context, batch *row.Batch, blocks []byte) (err error) {
	if w.since.IsZero() {
		w.since = time.Now()
	}
	w.blocks = append(w.blocks, blocks...)
	w.rows += batch.Len
	w.session.buffered += len(blocks)

	s := w.session.sink
	due := w.rows >= s.batchSize || s.batchInterval > 0 && time.Since(w.since) >= s.batchInterval
	// Between the halves of an update the row would be missing.
	if due && batch.Kind(batch.Len-1) != row.UpdateBefore || w.session.buffered > maxBufferedBytes {
		if err = w.Flush(ctx); err != nil {
			w.blocks = w.blocks[:len(w.blocks)-len(blocks)]
			w.rows -= batch.Len
			w.session.buffered -= len(blocks)
		}
	}
	return err
}

func (w *directWriter) Flush(ctx context.Context) error {
	if len(w.blocks) == 0 {
		return nil
	}
	s, db := w.session, w.target.database
	deliver := func(load loader) error {
		return w.target.turns.take(ctx, db.dialect, func() error {
			return s.lane.transact(ctx, func() (err error) {
				to := &w.binding.load
				if w.binding.redirected {
					m := marker{db.dialect, to.Name.Schema, s.attempt.Attempt}
					// Rows of a former owner would otherwise turn up among those of a copy that has started over.
					if err := m.fence(ctx, s.lane.conn); err != nil {
						return err
					}
					if to, err = m.redirect(ctx, s.lane.conn, *to); err != nil {
						return err
					}
				}
				s.lane.blocks.ResetBytes(w.blocks)
				return load(ctx, &s.lane, to)
			})
		})
	}
	name := fmt.Sprintf("%d-%d-flush%d", s.attempt.Epoch, s.queue, s.sink.serial.Add(1))
	err := s.lane.do(ctx, db, 1+s.sink.maxRetries, func(dialect.Conn) error {
		err := hoping(db.dialect, &w.keysMeet, func(h *hope) error { return deliver(h.load) })
		if s.attempt.SetAside != nil && db.dialect.Class(err).BlamesRow() {
			err = deliver(newSieve(s.attempt, w.index, name, w.target.upstream.ID.String()).load)
		}
		return err
	})
	if err != nil {
		return w.target.failure("write to", err)
	}
	w.since = time.Now()
	return w.Close()
}

func (w *directWriter) Prepare(ctx context.Context, _ uint64) ([]byte, error) {
	return nil, w.Flush(ctx)
}

// Close drops the rows that the writer holds.
func (w *directWriter) Close() error {
	w.session.buffered -= len(w.blocks)
	w.blocks, w.rows = nil, 0
	return nil
}
