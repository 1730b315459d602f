// Package store is a small key-value store on a write-ahead log, for state that must not be forgotten.
//
// All data is held in memory. A write is acknowledged, and becomes visible, only once it is durable; concurrent writes
// share one sync. Reads never wait for writes.
//
//	s, err := store.Open(vfs.LocalPrivate(), "state", store.Options{})
//	...
//	counters, err := s.Apply(ctx, new(store.Batch).IfCounter("epoch", epoch).Increment("checkpoint", 1))
//
// A write has three outcomes. No error means it is durable. An error that matches [ErrUnknown] means it may or may not
// take effect, now or later, whole. Any other error means it never will.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert/culvert/runtime/vfs"
)

const (
	defaultTimeout      = 60 * time.Second
	defaultSegmentBytes = 8 << 20
	queueLength         = 512
)

// Options tune a store. The zero value is ready to use.
type Options struct {
	// Timeout bounds every write, and Close. The default is 60 s.
	Timeout time.Duration
	// SegmentBytes is how much log a busy store writes between compactions, or the size of its live data if that is
	// more. The default is 8 MiB. A quiet store uses much smaller segments.
	SegmentBytes int64
}

// Store is an open store. It is safe for concurrent use.
type Store struct {
	deadlines   deadlines
	queue       chan *Future
	compactions chan chan<- error

	durable atomic.Pointer[View]
	refusal atomic.Pointer[error] // set once the store has failed or closed

	destroying atomic.Bool
	beginClose func()
	closing    chan struct{}
	stopped    chan struct{} // closed when the writer has gone
	closeErr   error         // written, like destroyed, before stopped is closed
	destroyed  bool
}

// Open opens the store in dir, creating it if need be, and recovers it after a crash. Files in dir that are not the
// store's are left alone. The error matches [vfs.ErrLocked] if the store is open elsewhere, and is a [*DamageError] if
// data that had been synced is unreadable.
func Open(fsys vfs.FS, dir string, options Options) (*Store, error) {
	s, err := open(directory{fsys, dir}, options)
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", dir, err)
	}
	return s, nil
}

func open(dir directory, options Options) (*Store, error) {
	if options.Timeout < 0 || options.SegmentBytes < 0 {
		return nil, fmt.Errorf("options must not be negative: %+v", options)
	}
	lock, err := dir.lock()
	if err != nil {
		return nil, err
	}
	log, tree, err := openLog(dir, cmp.Or(options.SegmentBytes, defaultSegmentBytes))
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s := &Store{
		deadlines:   deadlines{timeout: cmp.Or(options.Timeout, defaultTimeout), origin: time.Now()},
		queue:       make(chan *Future, queueLength),
		compactions: make(chan chan<- error),
		closing:     make(chan struct{}),
		stopped:     make(chan struct{}),
	}
	s.beginClose = sync.OnceFunc(func() { close(s.closing) })
	view := tree.freeze()
	s.durable.Store(&view)
	go (&writer{store: s, log: log, lock: lock, draft: draft{tree: tree}}).run()
	return s, nil
}

// Close finishes the writes that were appended before it, and releases the store. It reports the store's failure, if
// there was one. If the disk does not answer within the timeout Close returns, and the lock is held until it does.
func (s *Store) Close() error {
	s.beginClose()
	select {
	case <-s.stopped:
		return s.closeErr
	case <-time.After(s.deadlines.timeout):
		return fmt.Errorf("close store: %w", timeoutError(s.deadlines.timeout))
	}
}

// View returns the store as it is now. It fails only if the store has failed or is closed.
func (s *Store) View() (View, error) {
	if err := s.refused(); err != nil {
		return View{}, err
	}
	return *s.durable.Load(), nil
}

func (s *Store) refused() error {
	if err := s.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Get is [View.Get] on the current view.
func (s *Store) Get(key string) (value []byte, found bool, err error) {
	view, err := s.View()
	value, found = view.Get(key)
	return value, found, err
}

// Scan is [View.Scan] on the current view.
func (s *Store) Scan(prefix string) (iter.Seq2[string, []byte], error) {
	view, err := s.View()
	return view.Scan(prefix), err
}

// Put sets a key.
func (s *Store) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.applyStep(ctx, step{kind: stepPut, key: key, value: string(value)})
	return err
}

// Delete removes a key, if it is there.
func (s *Store) Delete(ctx context.Context, key string) error {
	_, err := s.applyStep(ctx, step{kind: stepDelete, key: key})
	return err
}

// CompareAndSwap sets a key that holds old, and otherwise fails with [ErrConflict]. To create a key that must not
// exist, use [Batch.IfAbsent].
func (s *Store) CompareAndSwap(ctx context.Context, key string, old, value []byte) error {
	_, err := s.Apply(ctx, new(Batch).IfEqual(key, old).Put(key, value))
	return err
}

// Increment adds to a counter and returns its new value.
func (s *Store) Increment(ctx context.Context, key string, delta int64) (int64, error) {
	counters, err := s.applyStep(ctx, step{kind: stepIncrement, key: key, number: delta})
	if err != nil {
		return 0, err
	}
	return counters[0], nil
}

// Apply appends a batch and waits for it. It returns the new value of each counter that the batch increments, in order.
func (s *Store) Apply(ctx context.Context, batch *Batch) (counters []int64, err error) {
	return s.Append(ctx, batch).Wait(ctx)
}

// applyStep is [Store.Apply] for one step, with no batch to allocate.
func (s *Store) applyStep(ctx context.Context, only step) (counters []int64, err error) {
	f := &Future{only: [1]step{only}, done: make(chan struct{})}
	f.steps = f.only[:]
	return s.enqueue(ctx, f).Wait(ctx)
}

// Append queues a batch and returns without waiting for the disk. Batches take effect in the order they were queued.
// If the queue is full it waits for room, until the timeout or the end of ctx.
func (s *Store) Append(ctx context.Context, batch *Batch) *Future {
	return s.enqueue(ctx, &Future{steps: batch.steps, done: make(chan struct{})})
}

func (s *Store) enqueue(ctx context.Context, f *Future) *Future {
	if err := cmp.Or(ctx.Err(), s.refused()); err != nil {
		f.resolve(nil, err)
		return f
	}
	s.deadlines.watch(f)
	select {
	case s.queue <- f: // much cheaper than the select below
	default:
		select {
		case s.queue <- f:
		case <-f.done:
		case <-ctx.Done():
			f.resolve(nil, ctx.Err())
		case <-s.stopped:
			f.resolve(nil, s.refused())
		}
	}
	select {
	case <-s.stopped:
		s.refuseQueued() // the writer may have left before f arrived
	default:
	}
	return f
}

func (s *Store) refuseQueued() {
	for {
		select {
		case f := <-s.queue:
			f.resolve(nil, s.refused())
		default:
			return
		}
	}
}
