package cluster

import (
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/runs"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
)

// format is the version of every key and value below.
const format, formatKey = "1", "format"

// directoryKey holds the name of the file that marks the cluster's state directory.
const directoryKey = "directory"

// The keys under live hold plain JSON, and change only when a worker, a job or a placement does.
const (
	live = "live/"

	liveWorkers = live + "workers/"
	liveJobs    = live + "jobs/"
	livePlaced  = live + "placed/"
	liveOwners  = live + "owners/"
	liveWarm    = live + "warm/"
	liveEnded   = live + "ended/"
)

// Nobody mirrors these. History is plain JSON, and the others' values are packed.
const (
	files    = "files/"
	reports  = "reports/"
	history  = "history/"
	accounts = "accounts/"
	states   = "state/"
	locks    = "locks/"
)

type entry = mvccpb.KeyValue

// nameOf returns what a job is called in keys, which is also the name of its directory.
func nameOf(id string) string { return runs.Identify(id, "", nil).Job }

func jobKey(job string) string { return liveJobs + job }

func stateKey(job string) string { return states + job + "/" }

func pipelinesKey(kind, job string) string { return kind + job + "/" }

func pipelineKey(kind string, id manager.ID) string {
	return fmt.Sprint(pipelinesKey(kind, id.Job), id.Pipeline)
}

func warmKey(id manager.ID, worker string) string { return pipelineKey(liveWarm, id) + "/" + worker }

// member is a worker's value. It lasts as long as the worker's lease.
type member struct {
	URL     string `json:"url"`
	Leaving bool   `json:"leaving,omitempty"`
}

// liveJob is the value of a job that has not ended.
type liveJob struct {
	jobs.Record
	// Admitted is set once its turn has come.
	Admitted bool `json:"admitted,omitempty"`
	// Stateful has an entry for each pipeline.
	Stateful []bool `json:"stateful"`
	Standbys int    `json:"standbys,omitempty"`
}

// placed is where the leader wants a pipeline.
type placed struct {
	Active   string   `json:"active"`
	Standbys []string `json:"standbys,omitempty"`
}

// ended is how a pipeline's last owner saw it end.
type ended struct {
	Status runs.Status `json:"status"`
	Error  string      `json:"error,omitempty"`
}

// causeOf cuts an error to a length that every worker can afford to mirror.
func causeOf(end manager.End) string {
	const maxLength = 16 << 10
	if end.Err == nil {
		return ""
	}
	return fmt.Sprintf("%.*s", maxLength, end.Err)
}

func when(guards ...clientv3.Cmp) []clientv3.Cmp { return guards }

func absent(key string) clientv3.Cmp { return clientv3.Compare(clientv3.CreateRevision(key), "=", 0) }

// unchanged also holds for a key that is absent, given revision 0.
func unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

// held fails once the lease has expired, since the key goes with it.
func held(key string, by clientv3.LeaseID) clientv3.Cmp {
	return clientv3.Compare(clientv3.LeaseValue(key), "=", by)
}

func under(prefix string) clientv3.Op { return clientv3.OpGet(prefix, clientv3.WithPrefix()) }

func deleteUnder(prefix string) clientv3.Op { return clientv3.OpDelete(prefix, clientv3.WithPrefix()) }
