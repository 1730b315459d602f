package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

type destination struct{ system, root string }

func (t *target) destination() destination { return destination{t.location.System, t.location.Path} }

type committer struct {
	sink    *sink
	attempt connector.Attempt
	systems mounts
	ledgers map[destination]*ledger

	scratch    vfs.FS
	scratchDir string
	// retractions is the listing of the scratch directory, or nil if that has to be read.
	retractions []fs.FileInfo
}

func (k *sink) NewCommitter(ctx context.Context, attempt connector.SinkAttempt) (connector.Committer, error) {
	c := &committer{
		sink: k, attempt: attempt.Attempt, scratch: attempt.Scratch, scratchDir: attempt.ScratchDir,
		systems: mounts{}, ledgers: map[destination]*ledger{},
	}
	// A target that cannot be taken over now fails at its next use, where the failure can be tied to its table.
	_ = c.eachDestination(ctx, c.allTargets(), func(l *ledger, _ []int) error { return l.takeOver(false) })
	return c, nil
}

func (c *committer) allTargets() []int {
	all := make([]int, len(c.sink.targets))
	for i := range all {
		all[i] = i
	}
	return all
}

// sharing returns the targets together with all that have their destinations.
func (c *committer) sharing(targets []int) []int {
	chosen := map[destination]bool{}
	for _, i := range targets {
		chosen[c.sink.targets[i].destination()] = true
	}
	return slices.DeleteFunc(c.allTargets(), func(i int) bool { return !chosen[c.sink.targets[i].destination()] })
}

// others returns the targets that are not among the given ones.
func (c *committer) others(targets []int) []int {
	sorted := slices.Sorted(slices.Values(targets))
	return slices.DeleteFunc(c.allTargets(), func(i int) bool {
		_, found := slices.BinarySearch(sorted, i)
		return found
	})
}

func (c *committer) ledger(ctx context.Context, d destination) (*ledger, error) {
	if l := c.ledgers[d]; l != nil {
		return l, nil
	}
	i := slices.IndexFunc(c.sink.targets, func(t *target) bool { return t.location.System == d.system })
	if i < 0 {
		return nil, connector.Permanent(
			fmt.Errorf("files wait in %s%s, which the job no longer writes to", d.system, d.root))
	}
	fsys, err := c.systems.get(ctx, c.sink.targets[i].location)
	if err != nil {
		return nil, err
	}
	location := c.sink.targets[i].location
	location.Path = d.root
	c.ledgers[d] = newLedger(fsys, location, c.attempt)
	return c.ledgers[d], nil
}

// eachDestination calls do once for each directory of the targets, with those that share it.
func (c *committer) eachDestination(ctx context.Context, targets []int, do func(*ledger, []int) error) error {
	return forGroups(ctx, c, targets, func(i int) (destination, int) { return c.sink.targets[i].destination(), i }, do)
}

// forGroups calls do with the items of each destination, in order. A failure counts against their targets alone.
func forGroups[T any](ctx context.Context, c *committer, items []T, of func(T) (destination, int),
	do func(*ledger, []T) error,
) error {
	var order []destination
	groups := map[destination][]T{}
	for _, item := range items {
		d, _ := of(item)
		if groups[d] == nil {
			order = append(order, d)
		}
		groups[d] = append(groups[d], item)
	}
	var failures []error
	for _, d := range order {
		if err := ctx.Err(); err != nil {
			return err
		}
		l, err := c.ledger(ctx, d)
		if err == nil {
			err = do(l, groups[d])
		}
		if err == nil {
			continue
		}
		blamed := map[int]bool{}
		for _, item := range groups[d] {
			_, target := of(item)
			if target < 0 || errors.Is(err, errFenced) || errors.Is(err, connector.ErrTargetAhead) {
				return err
			}
			if !blamed[target] {
				blamed[target] = true
				failures = append(failures, &connector.TargetError{Target: target, Err: err})
			}
		}
	}
	return errors.Join(failures...)
}

func (c *committer) Commit(ctx context.Context, commit connector.Commit) error {
	all, err := deliveries(commit.Prepared)
	if err != nil {
		return err
	}
	of := func(d delivery) (destination, int) { return destination{d.System, string(d.Root)}, d.target }
	return forGroups(ctx, c, all, of, func(l *ledger, group []delivery) error {
		var t *target
		var files []entry
		for _, d := range group {
			if files = append(files, d.entries()...); d.target >= 0 {
				t = c.sink.targets[d.target]
			}
		}
		return c.commit(l, t, commit.Checkpoint, files)
	})
}

func (c *committer) Sweep(ctx context.Context, checkpoint uint64, keep []connector.Prepared) error {
	waiting, err := deliveries(keep)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, d := range waiting {
		for _, f := range d.Files {
			kept[f.Staged] = true
		}
	}
	return c.eachDestination(ctx, c.allTargets(), func(l *ledger, _ []int) error {
		markers, staged, err := l.survey()
		switch top := latest(markers); {
		case err != nil:
			return err
		case top.checkpoint > checkpoint:
			return fmt.Errorf("%s shows checkpoint %d of this run, and the state has %d: %w",
				l.markerName(top), top.checkpoint, checkpoint, connector.ErrTargetAhead)
		case !l.owned || top.epoch != c.attempt.Epoch:
			if err := l.takeOver(false); err != nil {
				return err
			}
		}
		l.wasRemoved = checkpoint > 0 && len(markers)+len(staged) == 0
		return l.sweep(staged, kept)
	})
}

// sweep removes the staged files of lower epochs, but for those that are kept or committed.
func (l *ledger) sweep(staged map[string]uint64, kept map[string]bool) error {
	if len(staged) == 0 {
		return nil
	}
	v, err := l.inventory()
	if err != nil {
		return err
	}
	committed, err := l.standing(v)
	if err != nil {
		return err
	}
	var abandoned []entry
	for _, e := range committed {
		if epoch, found := staged[e.Staged]; e.Waits {
			delete(staged, e.Staged)
		} else if found && epoch < l.attempt.Epoch && !kept[e.Staged] && !l.shows(e) {
			e.Abandoned = true
			abandoned = append(abandoned, e)
		}
	}
	if len(abandoned) > 0 {
		// The audit would otherwise miss them.
		if err := errors.Join(l.record(abandoned), l.fsys.SyncDir(l.dir())); err != nil {
			return err
		}
	}
	for name, epoch := range staged {
		if epoch < l.attempt.Epoch && !kept[name] {
			err = errors.Join(err, unlessMissing(l.fsys.Remove(path.Join(l.dir(), name))))
		}
	}
	return err
}

// shows reports whether a file may be published. After a power cut it can be staged as well.
func (l *ledger) shows(e entry) bool {
	_, err := l.fsys.Stat(path.Join(l.root, string(e.Name)))
	return e.Name == "" || err == nil || unlessAbsent(err) != nil
}

func (c *committer) Close() error { return c.systems.Close() }
