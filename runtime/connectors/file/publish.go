package file

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// alike is equal for two names that some file systems take for one.
func alike(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// commit checks the files of a checkpoint, moves the marker, writes the receipt, and only then lets the files show.
// The target is nil if the job no longer writes to the destination.
func (c *committer) commit(l *ledger, t *target, checkpoint uint64, files []entry) error {
	v := newInventory(l.attempt.Run)
	if !c.sink.streaming {
		var err error
		if v, err = l.inventory(); err != nil {
			return err
		}
		if err := c.checkStatus(l, v, t); err != nil {
			return err
		}
	}
	gone, err := l.checkAll(files)
	if err == nil {
		err = l.advance(checkpoint)
	}
	if err == nil {
		files, err = l.enlist(v, files, gone)
	}
	if err != nil {
		return err
	}
	changed := dirtyDirs{}
	clear(l.justPublished)
	for _, e := range files {
		if e.Waits {
			continue
		}
		// Also the directory of a file that was published before, since its name may not be durable yet.
		changed[path.Join(l.root, e.dir())] = l.fsys
		if !gone[e.Staged] {
			if err := l.publish(v, e); err != nil {
				return classify(err)
			}
			l.justPublished[e.Staged] = true
		}
	}
	if err := changed.sync(); err != nil {
		return err
	}
	// A staged name that came back after a power cut would be published again, if its file had been taken away.
	return l.fsys.SyncDir(l.dir())
}

// checkAll returns the files that are no longer staged, and fails if one cannot have been published.
func (l *ledger) checkAll(files []entry) (gone map[string]bool, err error) {
	if !l.owned {
		if err := l.takeOver(true); err != nil {
			return nil, err
		}
	}
	gone = map[string]bool{}
	for _, e := range files {
		if gone[e.Staged], err = l.check(e.stagedFile, e.Checkpoint); err != nil {
			return nil, err
		}
	}
	return gone, nil
}

// enlist decides when and under which name each file is to show, unless a receipt has. It leaves out retracted ones.
func (l *ledger) enlist(v *inventory, files []entry, gone map[string]bool) ([]entry, error) {
	earlier, err := l.entries(v)
	if err != nil {
		return nil, err
	}
	known := make(map[string]entry, len(earlier))
	for _, e := range earlier {
		// A former attempt may still be retracting the file, so its name is not given again.
		if known[e.Staged] = e; e.Series != nil && e.Name != "" && !e.Waits {
			l.taken[alike(string(e.Name))] = true
		}
	}
	var added []entry
	for i, e := range files {
		if before, ok := known[e.Staged]; ok {
			files[i] = before
			continue
		}
		if e.Waits = v.phase.refreshes(); !e.Waits && e.Name == "" && !gone[e.Staged] {
			if e.Name, err = l.freeName(e); err != nil {
				return nil, classify(err)
			}
		}
		files[i], added = e, append(added, e)
	}
	if v.phase != unrecorded {
		err = l.record(added)
	}
	return slices.DeleteFunc(files, v.isRetracted), err
}

// nextName goes through the names of a file's series, passing over those that the run has used.
func (l *ledger) nextName(e entry) fileName {
	first := alike(path.Join(e.dir(), e.Series.name(0)))
	for {
		name := path.Join(e.dir(), e.Series.name(l.numbers[first]))
		if l.numbers[first]++; !l.taken[alike(name)] {
			return fileName(name)
		}
	}
}

func (l *ledger) freeName(e entry) (fileName, error) {
	for {
		name := l.nextName(e)
		if _, err := l.fsys.Stat(path.Join(l.root, string(name))); err != nil {
			return name, unlessMissing(err)
		}
	}
}

func (l *ledger) publish(v *inventory, e entry) error {
	staged, final := path.Join(l.dir(), e.Staged), path.Join(l.root, string(e.Name))
	err := l.moveInto(l.fsys.Publish, staged, final)
	switch {
	case !errors.Is(err, fs.ErrExist):
		return err
	case e.Named:
		return l.dropEqual(staged, final, e.Size)
	case e.Series == nil:
		return l.dropTwin(staged, final, e.Size)
	}
	if e.Name, err = l.freeName(e); err == nil && v.phase != unrecorded {
		err = l.record([]entry{e})
	}
	if err != nil {
		return err
	}
	return l.publish(v, e)
}

// moveInto moves a file, and makes its directory if need be.
func (l *ledger) moveInto(move func(from, to string) error, from, to string) error {
	err := move(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.fsys.MkdirAll(path.Dir(to)); err == nil {
			return move(from, to)
		}
	}
	return err
}
