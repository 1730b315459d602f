package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
)

// Finish publishes a file without rows for each target that got none and asks for one.
func (c *committer) Finish(ctx context.Context, rows []int64) error {
	rowless := slices.DeleteFunc(c.allTargets(),
		func(i int) bool { return rows[i] > 0 || !c.sink.targets[i].emptyFile })
	return c.eachDestination(ctx, rowless, func(l *ledger, targets []int) error {
		// A table that was left out must not add to the old files.
		if v, err := l.inventory(); err != nil || v.phase == loading {
			return err
		}
		for _, i := range targets {
			if err := c.publishEmpty(l, i); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *committer) publishEmpty(l *ledger, target int) error {
	t := c.sink.targets[target]
	w := newWriter(l.fsys, t, c.attempt, 0)
	defer w.Close()
	if _, err := w.fileFor(""); err != nil {
		return err
	}
	m, err := w.prepare(fmt.Sprintf("T_%.40s_%s-%d_0_0", c.attempt.Run, c.attempt.Vertex, target))
	if err != nil {
		return err
	}
	// The name is the same if this is repeated, and then the file is there already.
	staged := path.Join(l.dir(), m.Files[0].Staged)
	if err = l.fsys.Publish(staged, path.Join(l.root, m.name(0))); errors.Is(err, fs.ErrExist) {
		err = l.fsys.Remove(staged)
	}
	return errors.Join(err, l.fsys.SyncDir(l.root))
}
