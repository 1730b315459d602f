package file

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
)

// Retractable implements [connector.Retractor].
func (c *committer) Retractable(ctx context.Context, targets []int, committed []int64) ([]int, error) {
	all := c.sharing(targets)
	return all, c.eachDestination(ctx, all, func(l *ledger, sharing []int) error {
		hasRows := slices.ContainsFunc(sharing, func(i int) bool { return committed[i] > 0 })
		return c.retractable(ctx, l, hasRows)
	})
}

func (c *committer) retractable(ctx context.Context, l *ledger, hasRows bool) error {
	v, err := l.inventory()
	if err != nil {
		return err
	}
	files, err := l.entries(v)
	refuse := func(format string, args ...any) error {
		return connector.Permanent(fmt.Errorf("%s%s", l.root, fmt.Sprintf(format, args...)))
	}
	switch {
	case err != nil || v.phase == loading || !hasRows:
		return err
	case v.phase.refreshes():
		return refuse(" already shows this run's files in place of the old ones")
	case v.phase != appending:
		return refuse(" has no list of the files that this run has published")
	}
	own := map[string]bool{}
	for _, e := range files {
		if own[path.Join(l.root, string(e.Name))] = true; e.Named {
			return refuse(" holds files that are named by their rows, and another run may have written the same")
		}
	}
	switch name, err := c.foreignFile(ctx, l, own); {
	case err != nil:
		return err
	case name != "":
		return refuse(" holds files that this run did not write, such as %s", name)
	}
	// Whoever has taken a file would get its rows again.
	return l.checkFiles(v, slices.DeleteFunc(files, v.isRetracted), func(entry) bool { return true })
}

// Retract implements [connector.Retractor].
func (c *committer) Retract(ctx context.Context, targets []int) error {
	return c.eachDestination(ctx, targets, func(l *ledger, _ []int) error { return classify(l.retract()) })
}

// retract removes only what it had listed before it saw that no newer attempt has the target, and no such name is given
// again. So an attempt that is paused here and replaced cannot remove what its successor commits.
func (l *ledger) retract() error {
	v, err := l.inventory()
	if err != nil {
		return err
	}
	files, err := l.entries(v)
	if err == nil {
		err = l.takeOver(false)
	}
	if err != nil || len(files) == 0 {
		return err
	}
	if floor := l.marker.checkpoint + 1; floor > v.floors[l.attempt.Vertex] {
		err = l.touch(fmt.Sprintf("%s.%s.%s.x%d", l.attempt.Run, l.attempt.Vertex, batchFormat, floor))
	}
	if err == nil {
		err = l.fsys.SyncDir(l.dir())
	}
	changed := dirtyDirs{l.dir(): l.fsys}
	for _, e := range files {
		if err != nil || e.vertex() != l.attempt.Vertex {
			continue
		}
		// The staged name goes first, or a former attempt could publish it in between.
		err = unlessMissing(l.fsys.Remove(path.Join(l.dir(), e.Staged)))
		if err == nil && !e.Waits && e.Name != "" {
			err = l.unpublish(string(e.Name), changed)
		}
	}
	if err == nil {
		err = changed.sync()
	}
	if err != nil {
		return err
	}
	return l.takeOver(false)
}

// unpublish removes a file, and the partitions that this leaves empty.
func (l *ledger) unpublish(name string, changed dirtyDirs) error {
	err := unlessMissing(l.fsys.Remove(path.Join(l.root, name)))
	for dir := path.Dir(name); err == nil; dir = path.Dir(dir) {
		full := path.Join(l.root, dir)
		changed[full] = l.fsys
		if entries, listErr := l.fsys.List(full); dir == "." || listErr != nil || len(entries) > 0 {
			break
		}
		_ = l.fsys.Remove(full) // An empty directory holds no row.
	}
	return err
}
