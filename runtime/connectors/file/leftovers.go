package file

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/vfs"
)

// abandonedAfter is how long a batch run may leave a destination untouched before another clears up after it.
const abandonedAfter = 30 * 24 * time.Hour

// tidy removes what other batch runs have left: the staged files of those that are abandoned, or whose refresh is
// superseded, and the receipts that nobody will read. What cannot be removed is left for the next run.
func (l *ledger) tidy(others map[string]*inventory, superseded func(*inventory) bool) {
	for _, v := range others {
		idle := time.Since(v.touched) > abandonedAfter
		var err error
		switch {
		case v.phase == unrecorded:
			// A stream, or a run whose status an interrupted clean-up has removed.
			if idle {
				err = l.removeAll(v.receipts, v.retractions)
			}
		case v.phase == discarded:
			err = l.removeContent(v)
		case v.phase == loading && idle, (v.phase == loading || v.phase == replacing) && superseded(v):
			err = l.discard(v)
		case v.phase == replacing:
			// Only the rest of its files can make the destination whole.
		case len(v.staged) > 0 && idle:
			err = l.discard(v)
		case len(v.staged) == 0 && (idle || v.job == l.job()):
			err = l.removeAll(v.statuses, v.receipts, v.retractions)
		}
		if err != nil {
			l.attempt.Log.Warn("could not clear up after another run", "directory", l.dir(), "run", v.run, "cause", err)
		}
	}
}

// discard changes the status first, so that the run either has begun to replace the files or never will.
func (l *ledger) discard(v *inventory) error {
	if err := l.enter(v, discarded); err != nil {
		return err
	}
	return l.removeContent(v)
}

func (l *ledger) removeContent(v *inventory) error {
	return l.removeAll(slices.Collect(maps.Keys(v.staged)), v.receipts, v.retractions)
}

func (l *ledger) removeAll(names ...[]string) error {
	for _, name := range slices.Concat(names...) {
		if err := unlessMissing(l.fsys.Remove(path.Join(l.dir(), name))); err != nil {
			return err
		}
	}
	return nil
}

// removeSpares removes the partitions that a crash had left out of sight, once the whole destination is replaced.
func (l *ledger) removeSpares() {
	entries, err := l.list()
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), swapSuffix) {
			err = errors.Join(err, vfs.RemoveAll(l.fsys, path.Join(l.dir(), entry.Name())))
		}
	}
	if err != nil {
		l.attempt.Log.Warn("could not clear up after another run", "directory", l.dir(), "cause", err)
	}
}
