package file

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/culvert/culvert/runtime/internal/storage"
)

// replacement changes what readers see. Every step can be repeated, and no old file goes before all new ones show.
type replacement struct {
	*ledger
	inventory *inventory
	units     []*unit
	// exclusive is set under the lock, without which a former attempt could exchange a directory at any time.
	exclusive bool
}

func (r replacement) run(ctx context.Context) error {
	// The old files were listed before this, so they include none that a successor has published.
	if err := r.takeOver(false); err != nil {
		return err
	}
	built := r.buildStandIns()
	if err := r.enter(r.inventory, replacing); err != nil {
		return err
	}
	shown, err := r.show(built)
	if err != nil {
		return err
	}
	for _, step := range []func(*unit) error{
		func(u *unit) error { return u.moveIn(r.inventory) },
		(*unit).removeOld,
	} {
		for _, u := range r.units {
			if err := errors.Join(ctx.Err(), step(u)); err != nil {
				return err
			}
		}
	}
	return r.withdraw(shown)
}

func (u *unit) isOutOfSight() bool { return u.onDisk && u.dir == u.standIn.Spare() }

func (r replacement) buildStandIns() (built []*unit) {
	for _, u := range r.units {
		// A single rename or removal needs none.
		oneStep := len(u.files)+len(u.old) <= 1 && (len(u.old) == 0 || !u.old[0].isDir)
		if !r.exclusive || u.hasNested || u.isOutOfSight() || oneStep && len(r.units) == 1 {
			continue
		}
		present := make(map[string]string, len(u.files))
		for name, e := range u.files {
			present[name] = r.whereIs(r.inventory, e)
		}
		err := u.standIn.Remove(stagingDir)
		if err == nil {
			err = u.standIn.Build(present)
		}
		if err != nil {
			r.doWithout(u, err)
			continue
		}
		built = append(built, u)
	}
	return built
}

func (r replacement) doWithout(u *unit, cause error) {
	r.attempt.Log.Info("the directory cannot be exchanged, so its files are replaced one by one", "directory", u.dir,
		"cause", errors.Join(cause, u.standIn.Remove(stagingDir)))
}

// show does nothing between the exchanges, so that the partitions change as nearly together as they can.
func (r replacement) show(built []*unit) (shown []*unit, err error) {
	failures := make([]error, len(built))
	for i, u := range built {
		failures[i] = u.standIn.Exchange()
	}
	var exchanged []storage.StandIn
	for i, u := range built {
		if failures[i] != nil {
			r.doWithout(u, failures[i])
			continue
		}
		u.dir, shown, exchanged = u.standIn.Spare(), append(shown, u), append(exchanged, u.standIn)
	}
	return shown, storage.Settle(exchanged)
}

// withdraw brings back each directory that is out of sight, also after a crash, and removes all stand-ins.
func (r replacement) withdraw(shown []*unit) error {
	if !r.onDisk {
		return nil
	}
	var exchanged []storage.StandIn
	for _, u := range r.units {
		if !u.isOutOfSight() {
			continue
		}
		if slices.Contains(shown, u) {
			if err := u.dropTaken(); err != nil {
				return err
			}
		}
		if err := u.standIn.Exchange(); err != nil {
			return err
		}
		exchanged = append(exchanged, u.standIn)
	}
	if err := storage.Settle(exchanged); err != nil {
		return err
	}
	for _, u := range r.units {
		if err := u.standIn.Remove(stagingDir); err != nil {
			return err
		}
	}
	return nil
}

// dropTaken removes the files that a consumer has already taken from the stand-in, and would otherwise get again.
func (u *unit) dropTaken() error {
	for name, e := range u.files {
		_, err := u.fsys.Stat(path.Join(u.root, string(e.Name)))
		if errors.Is(err, fs.ErrNotExist) {
			err = u.fsys.Remove(path.Join(u.dir, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
