package file

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/storage"
)

// Replace implements [connector.Replacer]. Where there is nothing to replace, it checks the published files.
func (c *committer) Replace(ctx context.Context, targets []int) error {
	if c.sink.streaming || c.sink.awaitsOthers {
		return nil
	}
	complete := c.others(c.sharing(c.others(targets)))
	return c.eachDestination(ctx, complete, func(l *ledger, sharing []int) error {
		return c.replace(ctx, l, c.sink.targets[sharing[0]])
	})
}

// Discard implements [connector.Replacer]. A replacement that has begun is completed, since old files may be gone.
func (c *committer) Discard(ctx context.Context) error {
	return c.eachDestination(ctx, c.allTargets(), func(l *ledger, sharing []int) error {
		v, err := l.inventory()
		if err == nil && v.phase == replacing {
			err = c.replace(ctx, l, c.sink.targets[sharing[0]])
			if err == nil || errors.Is(err, connector.ErrTargetBehind) {
				v, err = l.inventory()
			}
		}
		if err == nil {
			err = l.takeOver(false)
		}
		if err != nil || v.phase < loading || v.phase == replaced && len(v.staged) == 0 {
			return err
		}
		return l.discard(v)
	})
}

func (c *committer) replace(ctx context.Context, l *ledger, t *target) error {
	exclusive := false
	if t.refreshes && l.onDisk {
		lock, err := l.lock(ctx)
		if err != nil {
			return err
		}
		if exclusive = lock != nil; exclusive {
			defer lock.Close()
		}
	}
	v, others, err := l.inventories()
	if err != nil {
		return err
	}
	files, err := c.checkComplete(l, v, t)
	waits := func(e entry) bool { return e.Waits && v.isStaged(e) }
	if err != nil || !v.phase.refreshes() || v.phase == replaced && !slices.ContainsFunc(files, waits) {
		return err
	}
	if err := l.nameAll(v, files); err != nil {
		return err
	}
	r := replacement{ledger: l, inventory: v, exclusive: exclusive}
	if r.units, err = l.units(t, c.sink.nestedIn(l.location), files); err != nil {
		return err
	}
	if err := r.run(ctx); err != nil {
		// A later attempt may have moved the same files.
		return errors.Join(classify(err), l.takeOver(false))
	}
	if err := l.conclude(v, files, t.verifies && !exclusive); err != nil {
		return err
	}
	if t.dataMode != replacePartitions {
		l.tidy(others, func(other *inventory) bool { return !other.began.After(v.began) })
		if exclusive {
			l.removeSpares()
		}
	}
	return nil
}

// checkComplete returns the files of all shards. It fails if one is lost, or if a later attempt has taken over.
func (c *committer) checkComplete(l *ledger, v *inventory, t *target) ([]entry, error) {
	if err := l.takeOver(false); err != nil {
		return nil, err
	}
	if err := c.checkStatus(l, v, t); err != nil {
		return nil, err
	}
	files, err := l.standing(v)
	if err == nil {
		err = l.checkReceipts(v, files, nil)
	}
	if err != nil {
		return nil, err
	}
	// The last commit has ended the run as far as a consumer can tell.
	return files, l.checkFiles(v, files, func(e entry) bool { return t.verifies && !l.justPublished[e.Staged] })
}

// nameAll numbers the files of each series from 0, whatever the old ones are called, and records that.
func (l *ledger) nameAll(v *inventory, files []entry) error {
	holders := map[fileName]entry{}
	for _, e := range files {
		if e.Name == "" {
			continue
		}
		if holder, ok := holders[e.Name]; ok && v.isStaged(e) {
			if err := l.checkSameContent(v, holder, e); err != nil {
				return err
			}
		}
		holders[e.Name], l.taken[alike(string(e.Name))] = e, true
	}
	var named []entry
	for i, e := range files {
		if e.Name == "" && e.Waits {
			files[i].Name = l.nextName(e)
			named = append(named, files[i])
		}
	}
	return l.record(named)
}

func (l *ledger) checkSameContent(v *inventory, a, b entry) error {
	equal, err := l.areEqual(l.whereIs(v, a), l.whereIs(v, b))
	if err != nil || equal {
		return err
	}
	return connector.Permanent(fmt.Errorf("%s: two files of this run are named %s, with different content; "+
		"give them different names, and start over with --fresh", l.root, b.Name))
}

func (l *ledger) whereIs(v *inventory, e entry) string {
	if v.isStaged(e) {
		return path.Join(l.dir(), e.Staged)
	}
	return path.Join(l.root, string(e.Name))
}

// units returns the whole destination, or each partition that has a new file.
func (l *ledger) units(t *target, nested []string, files []entry) ([]*unit, error) {
	byDir := map[string]map[string]entry{}
	if t.dataMode != replacePartitions {
		byDir["."] = map[string]entry{}
	}
	// Two names may lead to one directory, through a link or by their case.
	firstName, leadsTo := map[string]string{}, map[string]string{}
	for _, e := range files {
		dir, name := ".", string(e.Name)
		if t.dataMode == replacePartitions {
			if leadsTo[e.dir()] == "" {
				resolved, err := l.resolve(e.dir())
				if err != nil {
					return nil, err
				}
				if leadsTo[e.dir()] = resolved; firstName[resolved] == "" {
					firstName[resolved], byDir[e.dir()] = e.dir(), map[string]entry{}
				}
			}
			dir, name = firstName[leadsTo[e.dir()]], path.Base(name)
		}
		if _, twice := byDir[dir][name]; twice && !e.Named {
			return nil, connector.Permanent(fmt.Errorf("%s and %s are one directory, so their files would replace "+
				"each other; remove the link", path.Join(l.root, dir), path.Join(l.root, e.dir())))
		}
		byDir[dir][name] = e
	}
	var units []*unit
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		u, err := l.newUnit(dir, nested, byDir[dir])
		if err != nil {
			return nil, err
		}
		units = append(units, u)
	}
	return units, nil
}

func (l *ledger) resolve(dir string) (string, error) {
	if !l.onDisk {
		return dir, nil
	}
	name := path.Join(l.root, dir)
	err := l.fsys.MkdirAll(name)
	return storage.Resolve(name), classify(err)
}

// conclude marks the files as replaced. Without a lock another run may have been replacing them too, so it looks again.
func (l *ledger) conclude(v *inventory, files []entry, verify bool) error {
	now, err := l.inventory()
	for _, e := range files {
		// Of two equal files that have one name, one is left over.
		if err == nil && now.isStaged(e) {
			err = unlessMissing(l.fsys.Remove(path.Join(l.dir(), e.Staged)))
			delete(now.staged, e.Staged)
		}
	}
	if err == nil && verify {
		err = l.checkFiles(now, files, func(entry) bool { return true })
	}
	if err == nil {
		err = l.takeOver(false)
	}
	if err != nil {
		return err
	}
	return l.enter(v, replaced)
}
