package file

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

const rewrittenInAMoment = 16 << 20

// clearer moves or deletes the files whose rows are committed.
type clearer struct {
	source  *source
	systems mounts
	log     *slog.Logger
	refresh bool
}

// clearingSource is a source that hears of commits. The engine takes such a source's input for used up by a refresh.
type clearingSource struct{ *source }

func (s *source) orClearing() connector.Source {
	if slices.ContainsFunc(s.tables, func(t *sourceTable) bool { return t.continuous || t.afterCommit != keepFile }) {
		return clearingSource{s}
	}
	return s
}

func (s clearingSource) NewAcknowledgement(_ context.Context, attempt connector.Attempt,
) (connector.Acknowledgement, error) {
	return &clearer{source: s.source, systems: mounts{}, log: attempt.Log, refresh: attempt.Refresh}, nil
}

// clearing is the work on one table for one checkpoint.
type clearing struct {
	locator
	refresh bool
	changed dirtyDirs
}

func (c *clearer) Acknowledge(ctx context.Context, unfinished, finished []connector.Split) error {
	reading, err := c.beingRead(unfinished)
	if err != nil {
		return err
	}
	changed, tables := dirtyDirs{}, map[*sourceTable]*clearing{}
	err = c.each(finished, func(t *sourceTable, at position) error {
		if at.Abandoned || at.Serial > 0 && (!at.Clear || reading[at.Serial]) {
			return nil
		}
		if tables[t] == nil {
			fsys, err := c.systems.get(ctx, t.location)
			if err != nil {
				return err
			}
			tables[t] = &clearing{locator{table: t, fsys: fsys, log: c.log}, c.refresh, changed}
		}
		return tables[t].clear(ctx, at)
	})
	if err != nil {
		return fmt.Errorf("post_sync_action: %w", err)
	}
	return changed.sync()
}

// beingRead returns the serial numbers of the files that have rows left in a split. A file's splits end in any order.
func (c *clearer) beingRead(unfinished []connector.Split) (map[int64]bool, error) {
	reading := map[int64]bool{}
	if !slices.ContainsFunc(c.source.tables, func(t *sourceTable) bool { return t.continuous }) {
		return reading, nil
	}
	return reading, c.each(unfinished, func(_ *sourceTable, at position) error {
		reading[at.Serial] = reading[at.Serial] || !at.Done
		return nil
	})
}

// each visits the splits of the tables that are cleared.
func (c *clearer) each(splits []connector.Split, visit func(*sourceTable, position) error) error {
	for _, split := range splits {
		t := c.source.byID[split.Table]
		if t == nil || t.afterCommit == keepFile {
			continue
		}
		at, err := decode[position](split.Position)
		if err == nil {
			err = visit(t, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clear takes a file away, provided that it is still the one that was read, holds no more, and has no writer. A drop
// folder asks again for one that is left.
func (c *clearing) clear(ctx context.Context, at position) error {
	if err := c.putBack(at); err != nil {
		return err
	}
	isRead := func(file *openFile) (bool, error) { return at.isOf(ctx, file) }
	file, err := c.firstOf([]version{at.version}, isRead)
	if file == nil && err == nil && !c.table.continuous {
		file, err = c.itself(ctx, at.version, isRead)
	}
	if file == nil {
		return err
	}
	defer file.close()
	if file.Size == at.Size && file.inspection().Writers != vfs.WritersPresent {
		if cleared, err := c.takeAway(ctx, file, at); cleared || err != nil {
			return err
		}
	}
	if c.table.continuous || c.refresh || at.Content.Length == 0 {
		return nil
	}
	return c.table.leaveBookmark(ctx, c.fsys, file.version, at.Content)
}

// isOf reports whether a file is the one that was read, whether or not it has grown.
func (p position) isOf(ctx context.Context, file *openFile) (bool, error) {
	switch {
	case p.Content.Length == 0:
		// Format 1 kept no more than this.
		return file.looksLike(p.version), nil
	case file.Node != p.Node || file.inspection().Birth != p.Birth:
		// A drop folder judges a copy itself. A batch job meets one after a restore, or when rsync has added rows.
		if p.Serial > 0 || file.Name != p.Name || file.Size <= p.Size && file.Modified != p.Modified {
			return false, nil
		}
	case file.version == p.version:
		return true, nil
	case p.Birth == 0 && file.Size == p.Size && file.Modified != p.Modified && p.Serial > 0:
		// A drop folder takes it for a new delivery.
		return false, nil
	}
	return file.beginsWith(ctx, p.Content)
}

// takeAway reports false if the file was written to, opened or replaced at the last moment. Looking first and deleting
// after would lose that write, so the file is renamed first. An object cannot be, and has only just been looked at.
func (c *clearing) takeAway(ctx context.Context, file *openFile, at position) (bool, error) {
	if now, err := file.stat(); err != nil || now != file.version {
		return false, err
	}
	name := string(file.Name)
	c.changed[path.Dir(name)] = c.fsys
	if file.Node != 0 {
		name = asideName(at.version)
		if err := c.fsys.Rename(string(file.Name), name); err != nil {
			return true, unlessMissing(err)
		}
		if unchanged, err := c.isUnchanged(ctx, name, file, at.Content); !unchanged || err != nil {
			return false, errors.Join(unlessMissing(err), c.putBack(at))
		}
	}
	if err := c.dispose(name, file.version); err != nil {
		return false, errors.Join(unlessMissing(err), c.putBack(at))
	}
	if at.Bookmarked {
		return true, unlessMissing(c.fsys.Remove(bookmarkName(at.version)))
	}
	return true, nil
}

// isUnchanged reports whether what was set aside is the file that was checked. The renaming has changed its revision,
// so only its content shows a write that has restored its time. Nobody rewrites a large file in that moment.
func (c *clearing) isUnchanged(ctx context.Context, name string, checked *openFile, content digest) (bool, error) {
	aside, err := c.table.open(c.fsys, version{Name: fileName(name)})
	if err != nil {
		return false, err
	}
	defer aside.close()
	if aside.inspection().Writers == vfs.WritersPresent || aside.Node != checked.Node || !aside.looksLike(checked.version) {
		return false, nil
	}
	if aside.codec = checked.codec; content.Length > rewrittenInAMoment {
		return true, nil
	}
	return aside.beginsWith(ctx, content)
}

// putBack undoes the renaming of a file that has not been cleared away after all.
func (c *clearing) putBack(at position) error {
	if at.Node == 0 {
		return nil
	}
	aside, err := c.fsys.Stat(asideName(at.version))
	if err != nil {
		return unlessMissing(err)
	}
	return putBackAll(c.fsys, []version{versionOf(asideName(at.version), aside)})
}

func (c *clearing) dispose(name string, file version) error {
	t := c.table
	if t.afterCommit == deleteFile {
		return c.fsys.Remove(name)
	}
	backup := path.Join(t.backup, t.relative(string(file.Name)))
	if dir := path.Dir(backup); c.changed[dir] == nil {
		if err := c.fsys.MkdirAll(dir); err != nil {
			return err
		}
		c.changed[dir] = c.fsys
	}
	return moveTo(c.fsys, name, backup, file)
}

// adviseOnHeader adds the likely cause to a fault in the header of a file. The rest of a file may come at any time
// after its first part was cleared away, or in another run, so nothing remembers that.
func (t *sourceTable) adviseOnHeader(err error) error {
	var bad *connector.BadRow
	if t.afterCommit == keepFile || t.appendable == nil || !errors.As(err, &bad) {
		return err
	}
	return fmt.Errorf("%w. If its producer closes the file between writes, post_sync_action has cleared its first part "+
		"away with the header: put the header back at its top; and have such files written as NAME.part and renamed "+
		"when they are complete, or set file_min_age above the longest pause", err)
}

func (c *clearer) Close() error { return c.systems.Close() }
