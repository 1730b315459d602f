package s3

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/culvert/culvert/runtime/vfs"
)

const (
	leaseVersion = 1
	leaseTerm    = 15 * time.Second
	renewEvery   = 3 * time.Second
)

// holder is the content of a lock. It needs no checksum: one that cannot be read just runs out.
type holder struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	// Namespace tells apart containers that share a host name. PID means something only within it.
	Namespace string `json:"namespace"`
	PID       int    `json:"pid"`
	// Token tells this lease from every other, and Serial each renewal from the last.
	Token  string `json:"token"`
	Serial int    `json:"serial"`
}

func newHolder() holder {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return holder{Version: leaseVersion, Host: host, Namespace: namespace, PID: os.Getpid(), Token: rand.Text()}
}

// seesDead reports whether other was a process of this machine that has ended.
func (h holder) seesDead(other holder) bool {
	return other.Version == h.Version && other.Host == h.Host && other.Namespace == h.Namespace && other.PID > 0 &&
		errors.Is(syscall.Kill(other.PID, 0), syscall.ESRCH)
}

// lease is a lock that this process holds.
type lease struct {
	fs      *FS
	key     string
	holder  holder
	version string
	// kept is set once the bucket has refused to discard an earlier version.
	kept bool

	stop    context.CancelFunc
	stopped chan struct{}
}

// Lock takes a lease and renews it in the background. When a holder dies its lock is free at once on the same machine,
// and elsewhere after 15 s. A server without conditional writes is refused with [errors.ErrUnsupported].
func (f *FS) Lock(name string) (io.Closer, error) {
	l := &lease{fs: f, key: keyOf(name), holder: newHolder(), stopped: make(chan struct{})}
	err := l.take()
	if err == nil {
		// The lock of a holder that has come between is not ours to delete.
		if err = l.checkConditions(); err != nil && !errors.Is(err, vfs.ErrLocked) {
			err = errors.Join(err, f.delete(l.key))
		}
	}
	if errors.Is(err, errNoConditions) {
		err = fmt.Errorf("%w, so it cannot keep two owners apart; keep the state on another server or on a disk", err)
	}
	if err != nil {
		return nil, f.pathError("lock", l.key, err)
	}
	ctx, stop := context.WithCancel(f.open)
	l.stop = stop
	go l.keep(ctx)
	return l, nil
}

func (l *lease) take() error {
	if err := l.fs.checkDir(parentOf(l.key)); err != nil {
		return err
	}
	for range tries {
		object, err := l.fs.load(l.fs.open, l.key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if other := holderOf(object); err == nil && object.age <= leaseTerm && !l.holder.seesDead(other) {
			return fmt.Errorf("%w (pid %d on %s; if it has died, its lease ends within %v)",
				vfs.ErrLocked, other.PID, other.Host, leaseTerm)
		}
		l.version = object.version
		if err := l.claim(); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return vfs.ErrLocked
}

func holderOf(object loaded) (h holder) {
	_ = json.Unmarshal(object.content, &h)
	return h
}

func (l *lease) nextContent() []byte {
	l.holder.Serial++
	content, _ := json.Marshal(l.holder)
	return content
}

func (l *lease) write() error {
	version, err := l.fs.Swap(l.fs.open, l.key, l.version, l.nextContent())
	if err == nil {
		l.moveTo(version)
	}
	return err
}

// moveTo discards the version before, for a versioned bucket would keep every renewal.
func (l *lease) moveTo(version string) {
	_, old := splitVersion(l.version)
	if _, id := splitVersion(version); id != old && !l.kept {
		l.kept = !l.fs.discard(l.key, l.version)
	}
	l.version = version
}

// claim is a write that also finds out how the server wants If-Match. Some versions of Ceph compare it with the ETag
// quotes and all, and so refuse a write although the object is unchanged.
func (l *lease) claim() error {
	bare := l.fs.bareETags.Load()
	refusal := l.write()
	if !errors.Is(refusal, fs.ErrExist) {
		return refusal
	}
	object, err := l.fs.load(l.fs.open, l.key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	found, _ := splitVersion(object.version)
	if expected, _ := splitVersion(l.version); err != nil || found != expected {
		return refusal
	}
	if bare {
		return errNoConditions
	}
	l.fs.bareETags.Store(true)
	return l.claim()
}

// checkConditions makes a write that the server must accept, and two that it must refuse: as if the lock were absent,
// and at a wrong version.
func (l *lease) checkConditions() error {
	if err := l.claim(); errors.Is(err, fs.ErrExist) {
		return vfs.ErrLocked
	} else if err != nil {
		return err
	}
	for _, version := range []string{"", "00000000000000000000000000000000"} {
		_, outcome := l.fs.putIf(l.fs.open, l.key, version, l.nextContent())
		if err := mustBeRefused(outcome); err != nil {
			return err
		}
	}
	l.fs.guards.Store(true)
	return nil
}

// renew fails with vfs.ErrLocked if the lease has passed to another.
func (l *lease) renew() error {
	if err := l.write(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A renewal that seemed to fail may have been stored.
	object, err := l.fs.load(l.fs.open, l.key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if holderOf(object).Token != l.holder.Token {
		return vfs.ErrLocked
	}
	l.moveTo(object.version)
	return l.write()
}

func (l *lease) keep(ctx context.Context) {
	defer close(l.stopped)
	ticks := time.NewTicker(renewEvery)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
			if errors.Is(l.renew(), vfs.ErrLocked) {
				return
			}
		}
	}
}

// Close renews the lease before deleting it, so that it does not delete a successor's.
func (l *lease) Close() error {
	l.stop()
	<-l.stopped
	err := l.renew()
	if err == nil {
		err = l.fs.delete(l.key)
	}
	if err == nil {
		l.moveTo("")
	}
	if errors.Is(err, vfs.ErrLocked) {
		return nil
	}
	return l.fs.pathError("unlock", l.key, err)
}
