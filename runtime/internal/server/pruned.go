package server

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/server/api"
)

// pruneInterval is how often a server looks for state that `culvert state prune` has removed behind its back.
const pruneInterval = time.Minute

func (s *solo) watchForPruning() {
	for {
		select {
		case <-s.draining.Done():
			return
		case <-time.After(pruneInterval):
			s.dropPrunedFiles()
		}
	}
}

// dropPrunedFiles forgets the files, and so the secrets, of the jobs that have run and whose state is gone. They can no
// longer be restored.
func (s *solo) dropPrunedFiles() {
	for _, j := range s.list() {
		r := *j.record()
		if !api.Ended(r.Status) || r.Checkpoints == nil || len(r.Checkpoints.Pipelines) == 0 {
			continue
		}
		_, hasFile, err := s.records.Get(submissionPrefix + r.ID)
		if hasFile && isPruned(s.Run.State, r.ID) {
			err = s.records.drop(r, submissionPrefix)
		}
		if err != nil {
			s.Planner.Log.Warn("cannot forget the file of a pruned job", "job", r.ID, "error", err)
		}
	}
}

// checkPruned says why a job that has run has no file, if that is because its state is gone.
func (s *Server) checkPruned(ctx context.Context, id string) error {
	if isPruned(s.config.Run.State, id) {
		return s.checkNeverRan(ctx, id)
	}
	return nil
}

func isPruned(state engine.State, id string) bool {
	// A run that is there but damaged has a name.
	saved, err := state.Run(id)
	return saved.Job == "" && errors.Is(err, fs.ErrNotExist)
}
