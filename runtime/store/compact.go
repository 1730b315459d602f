package store

import (
	"context"
	"time"
)

// Compact returns once no file of the store holds a value that was deleted or replaced before the call. It rewrites all
// live data, and writes wait meanwhile, so it is meant for getting rid of secrets.
func (s *Store) Compact(ctx context.Context) error {
	done := make(chan error, 1)
	overdue := time.NewTimer(s.deadlines.timeout)
	defer overdue.Stop()
	for requests := s.compactions; ; requests = nil {
		select {
		case requests <- done:
		case err := <-done:
			return err
		case <-s.stopped:
			return s.refused()
		case <-ctx.Done():
			return ctx.Err()
		case <-overdue.C:
			return timeoutError(s.deadlines.timeout)
		}
	}
}

// compact answers a request, and all that are waiting with it.
func (w *writer) compact(first chan<- error) {
	waiting := []chan<- error{first}
	for more := true; more; {
		select {
		case done := <-w.store.compactions:
			waiting = append(waiting, done)
		default:
			more = false
		}
	}
	w.attempt(func() error { return w.log.startAfresh(*w.store.durable.Load()) })
	for _, done := range waiting {
		done <- w.failure
	}
}

// startAfresh leaves only a snapshot and a new segment.
func (l *log) startAfresh(durable View) error {
	if l.busy {
		if err := l.finishChore(<-l.chores); err != nil {
			return err
		}
	}
	// A segment that was made ready may be a recycled one, with its old bytes.
	if next := l.next; next != nil {
		l.next = nil
		if err := next.file.Close(); err != nil {
			return err
		}
		if err := l.dir.fs.Remove(l.dir.name(next.number, segmentKind)); err != nil {
			return err
		}
	}
	fresh, err := l.dir.createSegment(l.current.number+1, l.capacityFor(0, durable))
	if err != nil {
		return err
	}
	old := l.current
	l.current, l.retired, l.started = fresh, nil, time.Now()
	if err := old.file.Close(); err != nil {
		return err
	}
	if err := compact(l.dir, fresh.number, l.sequence, durable, ""); err != nil {
		return err
	}
	return l.dir.fs.SyncDir(l.dir.path)
}
