package file

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/storage"
)

// swapSuffix ends the spare name of a directory that has a [storage.StandIn].
const swapSuffix = ".culvert-swap"

// unit is a directory whose files are replaced as one: a destination, or a partition of it.
type unit struct {
	*ledger
	// dir is where the directory is now. Other names are relative to it.
	dir string
	// files are the new ones. Kept holds their names and those of nested destinations, by [alike] name.
	files map[string]entry
	kept  map[string][]string
	// above holds the directories that lead to what is kept, by [alike] name.
	above map[string]bool
	old   []oldEntry
	// hasNested is set when another table's destination lies within, which a stand-in would hide from its writers.
	hasNested bool
	standIn   storage.StandIn
}

// oldEntry is something that has to go, with what it holds.
type oldEntry struct {
	name    string
	isDir   bool
	entries []oldEntry
}

// newUnit finds the old files in a directory of the destination, and changes nothing. Nested is relative to the root.
func (l *ledger) newUnit(dir string, nested []string, files map[string]entry) (*unit, error) {
	u := &unit{
		ledger: l, dir: path.Join(l.root, dir), files: files, kept: map[string][]string{}, above: map[string]bool{},
	}
	for name := range files {
		u.keep(name)
	}
	for _, name := range nested {
		if name == dir {
			return nil, connector.Permanent(fmt.Errorf("%s is a partition of one table and the path of another; "+
				"give the tables paths that do not lie within each other", u.dir))
		}
		if isWithin(name, dir) {
			u.keep(strings.TrimPrefix(name, dir+"/"))
			u.hasNested = true
		}
	}
	if l.onDisk {
		if u.standIn = l.standInFor(dir); files != nil && !u.hasNested && u.standIn.Showing() {
			u.dir = u.standIn.Spare()
		}
	}
	var err error
	u.old, err = u.survey(".")
	return u, err
}

// standInFor keeps the spare name outside the directory, and that of a partition away from readers of the destination.
func (l *ledger) standInFor(dir string) storage.StandIn {
	resolved := storage.Resolve(path.Join(l.root, dir))
	home, known := l.dir(), dir
	if dir == "." {
		home, known = path.Dir(resolved), path.Base(resolved)
	}
	spare := fmt.Sprintf(".%.8x%s", sha256.Sum256([]byte(known)), swapSuffix)
	return storage.NewStandIn(l.fsys, resolved, path.Join(home, spare))
}

func (u *unit) keep(name string) {
	u.kept[alike(name)] = append(u.kept[alike(name)], name)
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		u.above[alike(dir)] = true
	}
}

// isKept also knows an entry that the file system spells in another way.
func (u *unit) isKept(name string, info fs.FileInfo) bool {
	for _, kept := range u.kept[alike(name)] {
		if _, isFile := u.files[kept]; isFile && info.IsDir() {
			continue
		}
		if kept == name || u.isSame(kept, info) {
			return true
		}
	}
	return false
}

func (u *unit) isSame(name string, info fs.FileInfo) bool {
	other, err := u.fsys.Stat(path.Join(u.dir, name))
	return err == nil && os.SameFile(info, other)
}

// survey spares the hidden entries at the top: they are other jobs' staged files and markers, or no data at all.
func (u *unit) survey(dir string) ([]oldEntry, error) {
	listed, err := u.fsys.List(path.Join(u.dir, dir))
	if err != nil {
		return nil, classify(unlessMissing(err))
	}
	var old []oldEntry
	for _, info := range listed {
		e := oldEntry{name: path.Join(dir, info.Name())}
		isSpare := u.hasNested && strings.HasSuffix(e.name, swapSuffix)
		if dir == "." && isHidden(e.name) || isSpare || u.isKept(e.name, info) {
			continue
		}
		full := path.Join(u.dir, e.name)
		if e.isDir = info.IsDir() && (!u.onDisk || !storage.IsLink(full)); e.isDir && u.onDisk {
			if err := unlessMissing(storage.CheckRemovable(full)); err != nil {
				return nil, connector.Mark(fmt.Errorf("the files in %s cannot be replaced: %w; move that away, "+
					"or give the sink another directory", u.root, err), connector.ErrUnsafe)
			}
		}
		if e.isDir {
			if e.entries, err = u.survey(e.name); err != nil {
				return nil, err
			}
		}
		old = append(old, e)
	}
	return old, nil
}

// makeWay removes the old entries that have the name of a new file or of a directory above one, and cannot serve as it.
func (u *unit) makeWay(old []oldEntry) error {
	for _, e := range old {
		var err error
		if _, isFile := u.files[e.name]; isFile {
			err = u.remove([]oldEntry{e}, dirtyDirs{})
		} else if u.above[alike(e.name)] {
			// A file or a link goes, and a directory with entries stays.
			if err = u.fsys.Remove(path.Join(u.dir, e.name)); errors.Is(err, fs.ErrExist) {
				err = u.makeWay(e.entries)
			}
		}
		if unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}

// moveIn publishes the files that are still staged. One that has an old file's name takes its place in one step, so
// that no attempt ever deletes a name that a new file may have.
func (u *unit) moveIn(v *inventory) error {
	if err := u.makeWay(u.old); err != nil {
		return err
	}
	changed := dirtyDirs{}
	for name, e := range u.files {
		final := path.Join(u.dir, name)
		if changed[path.Dir(final)] = u.fsys; !v.isStaged(e) {
			continue
		}
		if err := u.checkDistinct(name); err != nil {
			return err
		}
		if err := u.moveInto(u.fsys.Rename, path.Join(u.ledger.dir(), e.Staged), final); err != nil {
			return err
		}
	}
	return changed.sync()
}

// checkDistinct fails if the file system takes the name for that of another new file.
func (u *unit) checkDistinct(name string) error {
	for _, other := range u.kept[alike(name)] {
		if other == name {
			continue
		}
		if info, err := u.fsys.Stat(path.Join(u.dir, name)); err == nil && u.isSame(other, info) {
			return connector.Permanent(fmt.Errorf("%s cannot hold both %s and %s; give the files names that differ in "+
				"more than case", u.root, name, other))
		}
	}
	return nil
}

func (u *unit) removeOld() error {
	changed := dirtyDirs{}
	if err := u.remove(u.old, changed); err != nil {
		return err
	}
	return changed.sync()
}

// remove tries each directory before its entries, so that a link is never followed.
func (u *unit) remove(old []oldEntry, changed dirtyDirs) error {
	for _, e := range old {
		name := path.Join(u.dir, e.name)
		if _, isFile := u.files[e.name]; isFile {
			// A directory had the name. If a file has it now, that is the new one.
			if info, err := u.fsys.Stat(name); err == nil && !info.IsDir() {
				continue
			}
		}
		changed[path.Dir(name)] = u.fsys
		err := u.fsys.Remove(name)
		if errors.Is(err, fs.ErrExist) {
			if err = u.remove(e.entries, changed); err == nil {
				err = u.fsys.Remove(name)
			}
		}
		if unlessAbsent(err) != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
