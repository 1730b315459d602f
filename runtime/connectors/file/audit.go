package file

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
)

// Audit implements [connector.Auditor]. Published files are many, so it looks for them only once in an attempt, and
// [committer.Replace] once more at the end. Those of a stream are its consumers' to take.
func (c *committer) Audit(ctx context.Context, published []connector.Published) error {
	of := func(p connector.Published) (destination, int) {
		return c.sink.targets[p.Target].destination(), p.Target
	}
	return forGroups(ctx, c, published, of, func(l *ledger, group []connector.Published) error {
		t := c.sink.targets[group[0].Target]
		var due []uint64
		for _, p := range group {
			due = append(due, p.Checkpoint)
		}
		err := c.audit(l, t, due, t.verifies && !l.audited)
		l.audited = l.audited || err == nil
		return err
	})
}

// audit checks that the commits of the due checkpoints, and all before them, are still here.
func (c *committer) audit(l *ledger, t *target, due []uint64, publishedToo bool) error {
	v, err := l.inventory()
	if err != nil {
		return err
	}
	switch top := latest(v.markers[l.attempt.Vertex]); {
	case top.epoch > l.attempt.Epoch:
		return l.fenced(top)
	case top.checkpoint == 0:
		return l.behind("this run has committed checkpoint %d, and %s shows none", slices.Max(due), l.dir())
	case top.checkpoint < slices.Max(due):
		return l.behind("this run has committed checkpoint %d, and %s shows %d",
			slices.Max(due), l.dir(), top.checkpoint)
	}
	files, err := l.standing(v)
	if err == nil {
		err = c.checkStatus(l, v, t)
	}
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(e entry) bool { return e.vertex() != l.attempt.Vertex })
	if err := l.checkReceipts(v, files, due); err != nil {
		return err
	}
	return l.checkFiles(v, files, func(entry) bool { return publishedToo })
}

// checkReceipts follows the commits of a refresh back to the first, since a file that has lost its receipt would never
// show. Due are checkpoints of this vertex.
func (l *ledger) checkReceipts(v *inventory, files []entry, due []uint64) error {
	if !v.phase.refreshes() {
		if slices.ContainsFunc(files, func(e entry) bool { return e.Waits }) {
			return l.behind("%s has lost the status of this run", l.dir())
		}
		return nil
	}
	type commit struct {
		vertex     string
		checkpoint uint64
	}
	var needed []commit
	for _, checkpoint := range due {
		needed = append(needed, commit{l.attempt.Vertex, checkpoint})
	}
	found := map[commit]bool{}
	for _, e := range files {
		found[commit{e.vertex(), e.Checkpoint}] = true
		needed = append(needed, commit{e.vertex(), e.Follows})
	}
	for _, c := range needed {
		if !found[c] && c.checkpoint >= max(v.floors[c.vertex], 1) {
			return l.behind("%s has lost the receipt of checkpoint %d", l.dir(), c.checkpoint)
		}
	}
	return nil
}

// checkFiles fails unless each file is whole, and staged or published. It looks for a published one only if wanted.
func (l *ledger) checkFiles(v *inventory, files []entry, wanted func(entry) bool) error {
	sizes := fileSizes{l, map[string]map[string]int64{}}
	for _, e := range files {
		name := path.Join(l.dir(), e.Staged)
		size, found := v.staged[e.Staged]
		mayShow := !e.Waits || v.phase != loading && e.Name != ""
		if !found && mayShow {
			if e.Name == "" || !wanted(e) {
				continue
			}
			var err error
			name = path.Join(l.root, string(e.Name))
			if size, found, err = sizes.of(name); err != nil {
				return err
			}
		}
		if found && size == e.Size {
			continue
		}
		fault := "is gone"
		if found {
			fault = fmt.Sprintf("has %d bytes instead of %d", size, e.Size)
		}
		err := l.behind("%s, which this run committed, %s", name, fault)
		if mayShow {
			return fmt.Errorf("%w. If a consumer takes files before the run ends, "+
				"set verify_published_files = false", err)
		}
		return err
	}
	return nil
}

// fileSizes lists each directory once, which on an object store costs far less than asking for each file.
type fileSizes struct {
	*ledger
	byDir map[string]map[string]int64
}

func (s fileSizes) of(name string) (size int64, found bool, err error) {
	dir := path.Dir(name)
	if s.byDir[dir] == nil {
		listed, err := s.fsys.List(dir)
		if unlessAbsent(err) != nil {
			return 0, false, classify(err)
		}
		s.byDir[dir] = make(map[string]int64, len(listed))
		for _, info := range listed {
			s.byDir[dir][info.Name()] = info.Size()
		}
	}
	if size, found = s.byDir[dir][path.Base(name)]; found {
		return size, true, nil
	}
	// The file system may spell it in another way.
	info, err := s.fsys.Stat(name)
	if err != nil {
		return 0, false, classify(unlessAbsent(err))
	}
	return info.Size(), true, nil
}

func (l *ledger) behind(format string, args ...any) error {
	return connector.Mark(fmt.Errorf("%s has lost commits of this run: %s. Put back what was removed; "+
		"or start over with --fresh, which writes every row again", l.root, fmt.Sprintf(format, args...)), connector.ErrTargetBehind)
}
