package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
)

const concurrentEnds = 16

var errSavepointCutShort = errors.New(
	"a worker was lost before the savepoint was complete; the job can be restored from its last checkpoint")

// jobVersion is a job's key as it was at one revision.
type jobVersion struct {
	name    string
	changed int64
}

// concludeEnded records the ends of jobs off the leader's loop, which a slow state directory must not hold up.
func (l leader) concludeEnded(v *view) {
	over := map[jobVersion]bool{}
	for name, job := range v.jobs {
		version := jobVersion{name, job.changed}
		var ends []manager.End
		if ends, over[version] = endsOf(v, name); !over[version] || l.concluding[version] != nil {
			continue
		}
		ctx, stop := context.WithCancel(l.lease.life)
		l.concluding[version] = stop
		go l.keepConcluding(ctx, *job, manager.Conclude(ends))
	}
	for version, stop := range l.concluding {
		if !over[version] {
			stop()
			delete(l.concluding, version)
		}
	}
}

func (l leader) keepConcluding(ctx context.Context, job jobView, end manager.End) {
	for delay := retryPause; l.turns.Acquire(ctx, 1) == nil; delay = min(2*delay, requestTimeout) {
		err := l.conclude(&job, end)
		if l.turns.Release(1); err == nil || !pause(ctx, delay) {
			return
		}
		l.cluster.Log.Warn("cannot record the end of a job yet", "job", job.ID, "cause", err)
	}
}

// checkSavepoint fails a job of which a pipeline does not rest at a last checkpoint that is wholly committed.
func (l leader) checkSavepoint(name string, end manager.End) (manager.End, error) {
	shared := l.config.Run.State
	_, overviews, err := runs.At(shared.FS, shared.Dir).Inspect(name)
	for _, overview := range overviews {
		if latest, stored := overview.Latest(); stored && (!latest.Last() || !overview.Committed) {
			end = manager.End{Status: runs.Failed, Err: errSavepointCutShort}
		}
	}
	return end, err
}

// endsOf returns how each pipeline of a job has ended, if all have. Where a job was stopped, one that nobody owns rests
// at its last checkpoint.
func endsOf(v *view, name string) (ends []manager.End, over bool) {
	job := v.jobs[name]
	for i := range job.Stateful {
		s := v.slot(manager.ID{Job: name, Pipeline: i + 1})
		end := manager.End{Status: cmp.Or(s.end.Status, job.stopsAs())}
		if s.owner != "" || end.Status == "" {
			return nil, false
		}
		if end.Status == runs.Suspended {
			end.Status = cmp.Or(job.stopsAs(), end.Status)
		}
		if s.end.Error != "" {
			end.Err = errors.New(s.end.Error)
		}
		ends = append(ends, end)
	}
	return ends, true
}

// conclude records the end of a job in its run, and then moves the job to the history. Either step may be repeated.
func (l leader) conclude(job *jobView, end manager.End) (err error) {
	name, record := nameOf(job.ID), job.Record
	if end.Status == runs.Suspended && job.Admitted {
		if end, err = l.checkSavepoint(name, end); err != nil {
			return err
		}
	}
	record.Status, record.Ended = string(end.Status), time.Now()
	cause := causeOf(end)
	over := when(unchanged(jobKey(name), job.changed), absent(pipelinesKey(liveOwners, name)).WithPrefix())
	account, err := l.lastAccount(name, record, cause)
	if err == nil {
		err = l.closeRun(job, over, end.Status, cause)
	}
	if err != nil {
		return err
	}
	ops := []clientv3.Op{
		clientv3.OpPut(history+name, plain(record)), clientv3.OpPut(accounts+name, account),
		deleteUnder(pipelinesKey(livePlaced, name)), deleteUnder(pipelinesKey(liveEnded, name)),
		deleteUnder(pipelinesKey(reports, name)), clientv3.OpDelete(jobKey(name)),
	}
	if end.Status == runs.Finished {
		// First, so that a crash cannot leave the keys with nobody to remove them.
		if err := keyringOf(l.config, name).destroy(); err != nil {
			return err
		}
		ops = append(ops, clientv3.OpDelete(files+name))
	}
	if reply, err := l.cluster.txn(l.lease.life, l.inOffice(over...), ops...); err != nil || !reply.Succeeded {
		return cmp.Or(err, errors.New("the job has changed meanwhile"))
	}
	l.cluster.Log.Info("job ended", "job", job.ID, "status", end.Status, "cause", cause)
	if err := l.forgetOld(); err != nil {
		l.cluster.Log.Warn("cannot forget old jobs", "cause", err)
	}
	return nil
}

// lastAccount leaves the figures out if they are damaged or too large, rather than keep the job from ending.
func (l leader) lastAccount(name string, record jobs.Record, cause string) (string, error) {
	found, err := l.cluster.read(l.lease.life, under(pipelinesKey(reports, name)))
	if err != nil {
		return "", err
	}
	describe := func(report jobs.Report) (string, error) {
		account := jobs.Describe(record, report)
		account.Info.ErrorMsg = cause
		return pack(account)
	}
	report, err := addUp(found[0])
	packed, tooLarge := describe(report)
	if err = cmp.Or(err, tooLarge); err != nil {
		l.cluster.Log.Warn("cannot keep a job's last figures", "job", record.ID, "cause", err)
		return describe(jobs.Report{})
	}
	return packed, nil
}

func addUp(stored []*entry) (sum jobs.Report, _ error) {
	for _, e := range stored {
		report, err := unpack[jobs.Report](e)
		if err != nil {
			return sum, err
		}
		sum.Add(report)
	}
	return sum, nil
}

func (l leader) closeRun(job *jobView, over []clientv3.Cmp, status runs.Status, cause string) (err error) {
	free := func(string) []clientv3.Cmp { return slices.Clone(over) }
	shared := withKeepers(l.config.Run.State, keepers{Cluster: l.cluster, life: l.lease.life, free: free})
	owned, err := runs.At(shared.FS, shared.Dir).Own(nameOf(job.ID), l.cluster.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, owned.Close()) }()
	run, found, err := owned.Record()
	if !found {
		return err
	}
	run.Status, run.Error = status, cause
	if err := owned.Save(l.lease.life, run); err != nil || status != runs.Finished {
		return err
	}
	for i, stateful := range job.Stateful {
		if stateful {
			owned.RemoveChangelog(run, i+1)
		}
	}
	return nil
}

// forgetOld drops the jobs that ended longest ago, beyond the history's length.
func (l leader) forgetOld() error {
	found, err := l.cluster.read(l.lease.life, clientv3.OpGet(history, clientv3.WithPrefix(), clientv3.WithKeysOnly(),
		clientv3.WithSort(clientv3.SortByModRevision, clientv3.SortDescend)))
	if err != nil {
		return err
	}
	for _, old := range found[0][min(len(found[0]), l.config.History):] {
		name := strings.TrimPrefix(string(old.Key), history)
		if err := l.forget(name, old.ModRevision); err != nil {
			return err
		}
	}
	return nil
}

// forget drops an ended job, unless it has been restored since a revision.
func (l leader) forget(name string, revision int64) error {
	unrestored := l.inOffice(unchanged(history+name, revision))
	// The key goes before the file, so that a failure leaves the job to be forgotten again. A restore has its own key.
	reply, err := l.cluster.txn(l.lease.life, unrestored, clientv3.OpGet(files+name))
	if err != nil || !reply.Succeeded {
		return err
	}
	for _, file := range reply.Responses[0].GetResponseRange().Kvs {
		if err := keyringOf(l.config, name).drop(file); err != nil {
			return err
		}
	}
	_, err = l.cluster.txn(l.lease.life, unrestored,
		clientv3.OpDelete(history+name), clientv3.OpDelete(accounts+name), clientv3.OpDelete(files+name))
	return err
}
