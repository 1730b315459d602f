package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
)

// solo is the [jobs.Holder] of a server that is in no cluster.
type solo struct {
	jobs.Config
	// records is nil if it only watches a job of someone else's.
	records *records
	// slots is taken by each running job, in the order of submission.
	slots *queue
	// draining ends when the server is asked to stop, and halted when its jobs have had their time.
	draining, halted context.Context
	drain, halt      context.CancelFunc
	living           sync.WaitGroup

	mu   sync.Mutex
	jobs map[string]*job
}

func newSolo(config jobs.Config) *solo {
	s := &solo{Config: config, slots: newQueue(config.MaxRunning), jobs: map[string]*job{}}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.halted, s.halt = context.WithCancel(context.Background())
	return s
}

// Solo takes the state directory over, and resumes the jobs that were running or waiting.
func Solo(config jobs.Config) (jobs.Holder, error) {
	s := newSolo(config)
	records, saved, err := openRecords(config.Run.State)
	if err != nil {
		return nil, err
	}
	s.records = records
	for _, r := range saved {
		s.jobs[r.ID] = newJob(r)
	}
	s.dropPrunedFiles()
	s.living.Go(s.watchForPruning)
	for _, j := range slices.Backward(s.list()) {
		if !api.Ended(j.record().Status) {
			s.living.Add(1)
			go s.live(j, nil, s.slots.join())
		}
	}
	return s, nil
}

// Watch returns a read-only server for a run that the caller started.
func Watch(id string, planned *engine.Job, run *engine.Run) *Server {
	s := newSolo(jobs.Config{MaxRunning: 1})
	watched := jobs.Record{ID: id, Name: planned.Name(), Status: api.Running, Created: time.Now()}
	s.jobs[id] = newJob(record{Record: watched})
	s.jobs[id].running.Store(&running{planned, run})
	return &Server{config: s.Config, holder: s, readOnly: true}
}

func (s *solo) Close(ctx context.Context) error {
	s.mu.Lock()
	s.drain()
	s.mu.Unlock()
	defer s.halt()
	defer context.AfterFunc(ctx, s.halt)()
	s.living.Wait()
	return s.records.Close()
}

func (s *solo) Unready() string {
	if s.draining.Err() != nil {
		return "shutting down"
	}
	if s.records != nil {
		if _, err := s.records.View(); err != nil {
			return "the store has failed"
		}
	}
	return ""
}

func (s *solo) Workers(context.Context) (api.Workers, error) {
	worker := api.Worker{Name: "local", Leader: true, Leaving: s.draining.Err() != nil}
	for _, report := range s.Here("", jobs.Figures) {
		worker.Active += len(report.Pipelines)
	}
	return api.Workers{Workers: []api.Worker{worker}}, nil
}

// find returns a job, or nil.
func (s *solo) find(id string) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs[id]
}

// list returns the jobs, newest first.
func (s *solo) list() []*job {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.jobs))
	s.mu.Unlock()
	slices.SortFunc(all, func(a, b *job) int { return jobs.NewestFirst(a.record().Record, b.record().Record) })
	return all
}

func (s *solo) Find(_ context.Context, id string) (found *jobs.Record, _ error) {
	if j := s.find(id); j != nil {
		found = new(j.shown(j.running.Load()).Record)
	}
	return found, nil
}

func (s *solo) List(context.Context) (records []jobs.Record, _ error) {
	for _, j := range s.list() {
		records = append(records, j.shown(j.running.Load()).Record)
	}
	return records, nil
}

func (s *solo) Accounts(_ context.Context, records []jobs.Record) ([]jobs.Account, error) {
	accounts := make([]jobs.Account, len(records))
	for i, r := range records {
		if j := s.find(r.ID); j != nil {
			accounts[i] = j.account()
		} else {
			accounts[i] = jobs.Describe(r, jobs.Report{})
		}
	}
	return accounts, nil
}

func (s *solo) Here(id string, detail jobs.Detail) map[string]jobs.Report {
	reports := map[string]jobs.Report{}
	for _, j := range s.list() {
		if r := j.record(); !api.Ended(r.Status) && (id == "" || id == r.ID) {
			reports[r.ID] = j.report(j.running.Load(), detail)
		}
	}
	return reports
}

func (s *solo) Submission(_ context.Context, id string) (*jobs.Submission, error) {
	return s.records.submission(id)
}

func (s *solo) Enter(_ context.Context, c jobs.Candidate) error {
	j := newJob(record{Record: c.Record})
	replaced, err := s.admit(j)
	if err != nil {
		return err
	}
	if err := s.change(j, &c.Sent, func(*record) {}); err != nil {
		s.replace(j, replaced)
		s.living.Done()
		return fmt.Errorf("store the job: %w", err)
	}
	go s.live(j, c.Planned, s.slots.join())
	return nil
}

func (s *solo) Stop(_ context.Context, id, how string) error {
	j := s.find(id)
	if j == nil {
		return nil
	}
	defer j.heed(how)
	return s.change(j, nil, func(r *record) { r.RequestStop(how) })
}

// admit enters a job, in place of an ended one of that id if it is a restore. It returns what it replaced.
func (s *solo) admit(j *job) (replaced *job, err error) {
	r := j.record()
	s.mu.Lock()
	defer s.mu.Unlock()
	if replaced = s.jobs[r.ID]; replaced != nil {
		err = r.MayReplace(&replaced.record().Record)
	}
	switch {
	case s.draining.Err() != nil:
		return nil, jobs.ErrDraining
	case err != nil:
		return nil, err
	case s.slots.length() >= s.MaxRunning+s.MaxPending:
		return nil, jobs.ErrFull
	}
	s.jobs[r.ID] = j
	s.living.Add(1)
	return replaced, nil
}

// replace puts next, or nothing if that is nil, where a job is.
func (s *solo) replace(j, next *job) bool {
	id := j.record().ID
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[id] != j {
		return false
	}
	if delete(s.jobs, id); next != nil {
		s.jobs[id] = next
	}
	return true
}

// forgetOld drops the jobs that ended longest ago, beyond the history's length.
func (s *solo) forgetOld() {
	ended := slices.DeleteFunc(s.list(), func(j *job) bool { return !api.Ended(j.record().Status) })
	slices.SortFunc(ended, func(a, b *job) int { return b.record().Ended.Compare(a.record().Ended) })
	for _, j := range ended[min(len(ended), s.History):] {
		if !s.replace(j, nil) {
			continue
		}
		if err := s.records.remove(*j.record()); err != nil {
			s.Planner.Log.Warn("cannot forget an old job", "job", j.record().ID, "error", err)
		}
	}
}
