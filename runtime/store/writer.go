package store

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/culvert/culvert/runtime/internal/panics"
)

const (
	// A group takes no more appends once it has this many, or this many bytes.
	maxGroupAppends = 4096
	maxGroupBytes   = 1 << 20
	// maxYields is how often in a row the writer gives way to other goroutines, in vain, before it syncs.
	maxYields = 32
	// markDelay is how long the last append may go without a frame that vouches for it.
	markDelay = time.Second
)

var errWriterExited = errors.New("the writer's goroutine was ended by a callback")

// writer is the only goroutine that writes the log. It lives until Close, so that even after a failure every append
// is answered.
type writer struct {
	store *Store
	log   *log
	lock  io.Closer

	failure error

	crowd     int       // how many appends were under way at the end of the last sync
	regroupBy time.Time // when waiting for them to return would have cost more than another sync

	group []member // the appends that will share a sync
	draft draft
}

// member holds the outcome of an append until the sync. Even a refusal must wait, since it may rest on earlier members.
type member struct {
	future   *Future
	counters []int64
	err      error
}

func (w *writer) run() {
	defer w.stop()
	// Selecting on a timer's own channel would put it into the scheduler's heap, and take it out, for every append.
	markDue, markTimed := make(chan struct{}, 1), true
	markTimer := time.AfterFunc(markDelay, func() { markDue <- struct{}{} })
	defer markTimer.Stop()
	for {
		select {
		case f := <-w.store.queue:
			w.commit(f)
			if !markTimed {
				markTimer.Reset(markDelay)
				markTimed = true
			}
		case result := <-w.log.chores:
			w.fail(w.log.finishChore(result))
			w.attempt(w.maintain)
		case done := <-w.store.compactions:
			w.compact(done)
		case <-markDue:
			markTimed = false
			w.draft.frame, w.draft.undo = nil, nil // a large batch must not pin memory
			w.attempt(w.log.mark)
		case <-w.store.closing:
			w.refuse(ErrClosed)
			for len(w.store.queue) > 0 {
				w.commit(<-w.store.queue)
			}
			return
		}
	}
}

// commit writes first, and whatever else is waiting, as one frame.
func (w *writer) commit(first *Future) {
	if w.failure != nil {
		first.resolve(nil, w.failure)
		return
	}
	w.draft.frame = newFrame(w.draft.frame)
	w.stage(first)
	w.gather()
	if hasRecords(w.draft.frame) {
		w.attempt(w.append)
	}
	w.acknowledge()
	w.attempt(w.maintain)
}

// gather adds the waiting appends to the group. Callers that were just answered tend to come straight back, so while
// some are missing it lets them run. Otherwise they would split into two crowds that pay for a sync each.
func (w *writer) gather() {
	for yields := 0; len(w.group) < maxGroupAppends && len(w.draft.frame) < maxGroupBytes; {
		select {
		case f := <-w.store.queue:
			w.stage(f)
			yields = 0
		default:
			if yields++; len(w.group) >= w.crowd || yields > maxYields || time.Now().After(w.regroupBy) {
				return
			}
			runtime.Gosched()
		}
	}
}

func (w *writer) stage(f *Future) {
	w.group = append(w.group, member{future: f}) // first, so that stop finds it if a callback ends the goroutine
	m := &w.group[len(w.group)-1]
	m.counters, m.err = w.draft.add(f.steps)
}

func (w *writer) append() error {
	start := time.Now()
	if err := w.log.append(w.draft.frame); err != nil {
		return err
	}
	end := time.Now()
	w.regroupBy = end.Add(end.Sub(start))
	durable := w.draft.tree.freeze()
	w.store.durable.Store(&durable)
	return nil
}

func (w *writer) acknowledge() {
	w.crowd = len(w.group) + len(w.store.queue)
	for _, m := range w.group {
		switch {
		case w.failure == nil:
			m.future.resolve(m.counters, m.err)
		case m.err == nil:
			m.future.resolve(nil, unknown(w.failure))
		default:
			m.future.resolve(nil, w.failure)
		}
	}
	clear(w.group)
	w.group = w.group[:0]
}

func (w *writer) maintain() error { return w.log.maintain(*w.store.durable.Load()) }

// attempt touches the log unless it has failed. A sync that is repeated may succeed without saving what the first lost.
func (w *writer) attempt(run func() error) {
	if w.failure == nil {
		w.fail(panics.Catch(run))
	}
}

func (w *writer) fail(cause error) {
	if cause != nil && w.failure == nil {
		w.failure = fmt.Errorf("%w: %w", ErrFailed, cause)
		w.refuse(w.failure)
	}
}

func (w *writer) refuse(err error) { w.store.refusal.Store(&err) }

func (w *writer) stop() {
	if len(w.group) > 0 || w.store.refused() == nil {
		w.fail(errWriterExited)
		w.acknowledge()
	}
	err := panics.Catch(func() error { return w.log.close(w.failure != nil) })
	if err = errors.Join(w.failure, err); err == nil && w.store.destroying.Load() {
		w.store.closeErr, w.store.destroyed = panics.Catch(w.log.dir.destroy), true
		_ = w.lock.Close() // its file is gone, which HDFS calls an error
	} else {
		w.store.closeErr = errors.Join(err, w.lock.Close())
	}
	close(w.store.stopped)
	w.store.refuseQueued()
	w.store.deadlines.expire()
}
