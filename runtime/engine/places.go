package engine

import (
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/storage"
)

// CheckState returns an error that matches [ErrBadJob] if a source of the job would read the files of a state
// directory, or a sink would erase them. [Job.Start] checks that too.
func (j *Job) CheckState(state State) error {
	dir := state.directory()
	place := state.Place
	if place.System == "" {
		place = storage.PlaceIn(dir.FS, dir.Path)
	}
	if err := j.plan.Places.CheckDirectory(place, "jobs", "job", "000000000001.log"); err != nil {
		err = fmt.Errorf("the state directory is in the job's way: %w; choose another with --state-dir", err)
		return j.secrets.error(connector.Mark(err, ErrBadJob))
	}
	return nil
}
