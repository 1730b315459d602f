package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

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
	return c.eachDestination(ctx, targets, func(l *ledger, _ []int) error { return classify(c.retract(l)) })
}

// retract removes only what it had listed before it saw that no newer attempt has the target, and no such name is given
// again. So an attempt that is paused here and replaced cannot remove what its successor commits.
func (c *committer) retract(l *ledger) error {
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
	floor := l.marker.checkpoint + 1
	if floor > v.floors[l.attempt.Vertex] {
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
	if err == nil {
		err = l.takeOver(false)
	}
	if err != nil {
		return err
	}
	return c.remember(l, floor)
}

// retractionNote begins the name of an empty file in the state directory, which ends in the floor. Until the next
// commit nothing else would tell a destination that has been restored to before the retraction.
func retractionNote(l *ledger) string {
	return fmt.Sprintf("%s.retracted.%.8x.", l.attempt.Run, sha256.Sum256([]byte(l.location.System+l.root)))
}

func (c *committer) remember(l *ledger, floor uint64) error {
	c.retractions = nil
	note, err := createIn(c.scratch, c.scratchDir, fmt.Sprint(retractionNote(l), floor))
	if err == nil {
		err = note.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return c.scratch.SyncDir(c.scratchDir)
}

// checkRetractions fails if rows that the run has taken back have returned.
func (c *committer) checkRetractions(l *ledger, v *inventory) error {
	if c.retractions == nil && c.scratch != nil {
		notes, err := c.scratch.List(c.scratchDir)
		if unlessMissing(err) != nil {
			return err
		}
		c.retractions = append([]fs.FileInfo{}, notes...)
	}
	for _, note := range c.retractions {
		text, ours := strings.CutPrefix(note.Name(), retractionNote(l))
		if floor, _ := strconv.ParseUint(text, 10, 64); ours && floor > v.floors[l.attempt.Vertex] {
			return l.behind("%s does not show that the run has started over", l.dir())
		}
	}
	return nil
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
