package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
	"github.com/culvert/culvert/runtime/store"
	"github.com/culvert/culvert/runtime/vfs"
)

const recordVersion = 1

// record is what the server remembers of a job across restarts.
type record struct {
	Version int `json:"version"`
	jobs.Record
	// Info and Checkpoints are the last replies of a job that has ended.
	Info        *api.Job         `json:"info,omitempty"`
	Checkpoints *api.Checkpoints `json:"checkpoints,omitempty"`
}

// records keeps records and submissions in a store in the state directory. Its lock keeps a second server out.
type records struct{ *store.Store }

const (
	recordPrefix     = "job/"
	submissionPrefix = "file/"
)

func openRecords(state engine.State) (*records, []record, error) {
	s, err := store.Open(state.FS, path.Join(state.Dir, "server"), store.Options{})
	if errors.Is(err, vfs.ErrLocked) {
		err = connector.Mark(fmt.Errorf("another server has the state directory: %w", err), engine.ErrOwned)
	}
	if err != nil {
		return nil, nil, err
	}
	saved, err := readRecords(s)
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return &records{s}, saved, nil
}

func readRecords(s *store.Store) (saved []record, _ error) {
	values, err := s.Scan(recordPrefix)
	if err != nil {
		return nil, err
	}
	for key, value := range values {
		var r record
		if err := json.Unmarshal(value, &r); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		if r.Version != recordVersion {
			return nil, fmt.Errorf("%s has format version %d and this build reads %d: use a newer Culvert",
				key, r.Version, recordVersion)
		}
		saved = append(saved, r)
	}
	return saved, nil
}

// save stores a record, and with it a new submission if there is one.
func (s *records) save(r record, sent *jobs.Submission) error {
	r.Version = recordVersion
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, hadFile, _ := s.Get(submissionPrefix + r.ID) // Apply fails whenever Get does.
	batch, finished := new(store.Batch).Put(recordPrefix+r.ID, value), r.Status == string(engine.Finished)
	if finished {
		batch.Delete(submissionPrefix + r.ID)
	} else if sent != nil {
		if value, err = json.Marshal(sent); err != nil {
			return err
		}
		batch.Put(submissionPrefix+r.ID, value)
	}
	return s.apply(batch, hadFile && (finished || sent != nil))
}

// apply also takes a job file that the batch drops out of the store's log, since it holds the job's secrets. After a
// crash in between, opening the store does that.
func (s *records) apply(batch *store.Batch, dropsFile bool) error {
	if _, err := s.Apply(context.Background(), batch); err != nil || !dropsFile {
		return err
	}
	return s.Compact(context.Background())
}

func (s *records) submission(id string) (sent *jobs.Submission, err error) {
	value, found, err := s.Get(submissionPrefix + id)
	if found {
		err = json.Unmarshal(value, &sent)
	}
	return sent, err
}

// remove forgets a job, unless its id has been submitted again meanwhile.
func (s *records) remove(r record) error { return s.drop(r, recordPrefix, submissionPrefix) }

// drop deletes what is kept of a job under these prefixes, on the same condition.
func (s *records) drop(r record, prefixes ...string) error {
	value, _, err := s.Get(recordPrefix + r.ID)
	var stored record
	if err = errors.Join(err, json.Unmarshal(value, &stored)); err != nil || !stored.Created.Equal(r.Created) {
		return err
	}
	batch := new(store.Batch).IfEqual(recordPrefix+r.ID, value)
	for _, prefix := range prefixes {
		batch.Delete(prefix + r.ID)
	}
	if err = s.apply(batch, stored.Status != string(engine.Finished)); errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}
