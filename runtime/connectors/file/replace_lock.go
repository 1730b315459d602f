package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/culvert/culvert/runtime/vfs"
)

const (
	lockName     = "replace.lock"
	lockPatience = time.Minute
)

// lock keeps other runs and attempts from replacing files here. It returns nil if the file system has no locks.
func (l *ledger) lock(ctx context.Context) (io.Closer, error) {
	name := path.Join(l.dir(), lockName)
	for deadline := time.Now().Add(lockPatience); ; {
		held, err := l.fsys.Lock(name)
		switch {
		case err == nil:
			return replaceLock{held, l.fsys, name}, nil
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK):
			return nil, nil //nolint:nilnil // The caller does without.
		case !errors.Is(err, vfs.ErrLocked):
			return nil, classify(err)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%w; it has been replacing the files for over %v, so end it if it is stuck", err,
				lockPatience)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

type replaceLock struct {
	held io.Closer
	fsys vfs.FS
	name string
}

func (r replaceLock) Close() error {
	defer r.held.Close()
	return r.fsys.Remove(r.name)
}
