package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
)

// SetUp applies the save modes to every directory before it claims any, for one may lie within another.
func (c *committer) SetUp(ctx context.Context, targets []int) error {
	inUse := map[destination]bool{}
	for _, i := range c.others(targets) {
		inUse[c.sink.targets[i].destination()] = true
	}
	var ready []int
	begins := map[*ledger]bool{}
	failed := c.eachDestination(ctx, targets, func(l *ledger, sharing []int) error {
		t := c.sink.targets[sharing[0]]
		v, err := l.inventory()
		if err == nil {
			err = l.takeOver(false)
		}
		// A table that shares the directory may have been left out before it could set it up.
		begins[l] = l.marker.checkpoint == 0 && (!inUse[t.destination()] || len(v.markers) == 0)
		if err == nil && begins[l] {
			err = classify(c.applySaveModes(ctx, l, t))
		}
		if err == nil {
			ready = append(ready, sharing...)
		}
		return err
	})
	return errors.Join(failed, c.eachDestination(ctx, ready, func(l *ledger, sharing []int) error {
		if begins[l] && !c.sink.streaming {
			if err := l.begin(c.sink.targets[sharing[0]]); err != nil {
				return classify(err)
			}
		}
		return l.takeOver(true)
	}))
}

// begin gives a batch run its status. That comes before the marker, which alone would mean an older build's run.
func (l *ledger) begin(t *target) error {
	v, others, err := l.inventories()
	if err == nil {
		err = l.takeOver(false)
	}
	if err != nil {
		return err
	}
	l.tidy(others, func(other *inventory) bool { return other.job == l.job() && other.phase == loading })
	if t.refreshes {
		return l.enter(v, loading)
	}
	return l.enter(v, appending)
}

// applySaveModes leaves hidden entries alone: they are other jobs' staged files and markers, or no data at all.
func (c *committer) applySaveModes(ctx context.Context, l *ledger, t *target) error {
	fsys, root := l.fsys, t.location.Path
	_, err := fsys.Stat(root)
	switch {
	case errors.Is(err, fs.ErrNotExist) && t.schemaMode == requireSchema:
		return connector.Permanent(fmt.Errorf("%s does not exist, and schema_save_mode is %s", root, requireSchema))
	case err != nil:
		return unlessMissing(err)
	case t.refreshes && t.dataMode != replacePartitions && l.onDisk:
		// What would stop the replacement is better found before the rows are written.
		_, err := l.newUnit(".", c.sink.nestedIn(t.location), nil)
		return err
	case t.refreshes:
	case t.erases():
		return l.empty(c.sink.nestedIn(t.location))
	case t.dataMode == refuseData:
		name, err := c.foreignFile(ctx, l, nil)
		if name != "" {
			return connector.Permanent(fmt.Errorf("%s exists, and data_save_mode is %s", name, refuseData))
		}
		return err
	}
	return nil
}

// foreignFile returns a file of data that is neither among the own ones nor in another table's destination, or "".
func (c *committer) foreignFile(ctx context.Context, l *ledger, own map[string]bool) (string, error) {
	nested := c.sink.nestedIn(l.location)
	files, err := filter{recursive: true, firstOnly: len(own)+len(nested) == 0}.list(ctx, l.fsys, l.root, c.attempt.Log)
	for _, f := range files {
		name := string(f.Name)
		holds := func(dir string) bool { return isWithin(name, path.Join(l.root, dir)) }
		if !own[name] && !slices.ContainsFunc(nested, holds) {
			return name, nil
		}
	}
	return "", err
}

// empty clears the directory of a stream, which has no end at which to replace the files. It deletes only what it had
// listed before it saw that no newer attempt has the target. So an attempt that is paused here and replaced cannot
// delete what its successor publishes.
func (l *ledger) empty(nested []string) error {
	u, err := l.newUnit(".", nested, nil)
	if err == nil {
		err = l.takeOver(false)
	}
	if err != nil {
		return err
	}
	return u.removeOld()
}
