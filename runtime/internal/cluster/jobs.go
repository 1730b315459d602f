package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
)

// These methods read etcd itself and not the worker's mirror, so that what one worker has answered shows on all.

// Find returns a job, or nil.
func (w *Worker) Find(ctx context.Context, id string) (*jobs.Record, error) {
	records, err := w.records(ctx, clientv3.OpGet(jobKey(nameOf(id))), clientv3.OpGet(history+nameOf(id)))
	if len(records) == 0 {
		return nil, err
	}
	return &records[0], err
}

// List returns every job, the newest first.
func (w *Worker) List(ctx context.Context) ([]jobs.Record, error) {
	records, err := w.records(ctx, under(liveJobs), under(history))
	slices.SortFunc(records, jobs.NewestFirst)
	return records, err
}

func (w *Worker) records(ctx context.Context, gets ...clientv3.Op) (records []jobs.Record, _ error) {
	found, err := w.cluster.read(ctx, gets...)
	if err != nil {
		return nil, err
	}
	for _, e := range slices.Concat(found...) {
		job, err := decode[liveJob](e)
		if err != nil {
			return nil, err
		}
		if job.Status == api.Running && !job.Admitted {
			job.Status = api.Pending
		}
		records = append(records, job.Record)
	}
	return records, nil
}

// Submission returns a job's file, or nil.
func (w *Worker) Submission(ctx context.Context, id string) (*jobs.Submission, error) {
	found, err := w.cluster.read(ctx, clientv3.OpGet(files+nameOf(id)))
	if err != nil || len(found[0]) == 0 {
		return nil, err
	}
	return keyringOf(w.config, nameOf(id)).open(found[0][0])
}

// Enter begins or resumes the job's run, and then shows the job to the cluster, both under the job's lock.
func (w *Worker) Enter(ctx context.Context, c jobs.Candidate) error {
	file, key, err := seal(c.Sent)
	if err != nil {
		return jobs.Refuse(fmt.Errorf("the job file is too large for a cluster: %w", err))
	}
	if err := w.mayEnter(ctx, c.Record); err != nil {
		return err
	}
	name, options := nameOf(c.Record.ID), w.config.Run
	options.JobID = c.Record.ID
	show := func(works []manager.Work) error {
		job := liveJob{Record: c.Record}
		for _, work := range works {
			job.Stateful, job.Standbys = append(job.Stateful, work.Traits().Stateful), work.Traits().Standbys
		}
		keys := keyringOf(w.config, name)
		if err := keys.add(key); err != nil {
			return fmt.Errorf("store the key to the job's file: %w", err)
		}
		reply, err := w.cluster.txn(ctx, when(absent(jobKey(name))),
			clientv3.OpPut(files+name, file, clientv3.WithPrevKV()), clientv3.OpPut(jobKey(name), plain(job)),
			clientv3.OpDelete(history+name), clientv3.OpDelete(accounts+name))
		switch {
		case err != nil:
			return fmt.Errorf("job %s may or may not have been submitted: %w", job.ID, err)
		case !reply.Succeeded:
			return errors.Join(engine.ErrOwned, keys.drop(&entry{Value: []byte(file)}))
		}
		if err := keys.drop(reply.Responses[0].GetResponsePut().PrevKv); err != nil {
			w.cluster.Log.Warn("the key to the job's former file stays until it finishes", "job", job.ID, "cause", err)
		}
		return nil
	}
	_, err = c.Planned.Start(manager.WithHost(ctx, manager.Host{Place: show}), options)
	if errors.Is(err, engine.ErrOwned) || errors.Is(err, engine.ErrMismatch) {
		return jobs.Refuse(err)
	}
	return err
}

func (w *Worker) mayEnter(ctx context.Context, record jobs.Record) error {
	if w.leaving.Err() != nil {
		return jobs.ErrDraining
	}
	before, err := w.Find(ctx, record.ID)
	if err != nil {
		return err
	}
	if err := record.MayReplace(before); err != nil {
		return err
	}
	count := func(prefix string) clientv3.Op {
		return clientv3.OpGet(prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	}
	reply, err := w.cluster.txn(ctx, nil, count(liveJobs), count(liveWorkers))
	if err != nil {
		return err
	}
	entered, workers := reply.Responses[0].GetResponseRange().Count, reply.Responses[1].GetResponseRange().Count
	if int(entered) >= max(1, int(workers))*w.config.MaxRunning+w.config.MaxPending {
		return jobs.ErrFull
	}
	return nil
}

// Stop stores a request to stop, which the job's workers then see.
func (w *Worker) Stop(ctx context.Context, id, how string) error {
	key := jobKey(nameOf(id))
	for {
		found, err := w.cluster.read(ctx, clientv3.OpGet(key))
		if err != nil || len(found[0]) == 0 {
			return err
		}
		job, err := decode[liveJob](found[0][0])
		if err != nil {
			return err
		}
		job.RequestStop(how)
		reply, err := w.cluster.txn(ctx, when(unchanged(key, found[0][0].ModRevision)), clientv3.OpPut(key, plain(job)))
		if err != nil || reply.Succeeded {
			return err
		}
	}
}
