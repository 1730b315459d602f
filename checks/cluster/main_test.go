package cluster

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/culvert/culvert/checks/internal/binary"
	"github.com/culvert/culvert/checks/internal/etcd"
	"github.com/culvert/culvert/checks/internal/served"
	"github.com/culvert/culvert/checks/internal/workers"
)

const (
	// shortLease is for a worker whose lease must really run out. It outlasts the stalls of a loaded machine.
	shortLease = 5 * time.Second
	// endlessLease outlasts every wait, so what happens under it owes nothing to an expiry.
	endlessLease = time.Hour
)

var sharedEtcd *etcd.Cluster

func TestMain(m *testing.M) {
	var err error
	if sharedEtcd, err = etcd.Start(etcd.Options{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := errors.Join(sharedEtcd.Stop(), binary.Remove()); err != nil {
		log.Fatal(err)
	}
}

// site is a test's own cluster, under its own prefix.
type site struct {
	*testing.T
	*workers.Fleet
}

func newSite(t *testing.T, lease time.Duration, names ...string) site {
	t.Parallel()
	culvert, dir := binary.Program(t), t.TempDir()
	fleet := &workers.Fleet{Program: culvert, Dir: dir, Etcd: sharedEtcd, Prefix: etcd.Prefix + dir, Lease: lease}
	s := site{t, fleet.StopAfter(t)}
	if len(names) > 0 {
		s.join(names...)
	}
	return s
}

func (s site) join(names ...string) []workers.Member {
	s.Helper()
	require.NoError(s, s.Start(names...))
	return s.members()
}

func (s site) members() []workers.Member {
	s.Helper()
	members, err := s.AwaitMembers()
	require.NoError(s, err)
	return members
}

// expire does what etcd does when a worker's lease runs out, at a moment that the test chooses.
func (s site) expire(name string) {
	s.Helper()
	found, err := s.Etcd.Client.Get(s.Context(), s.Prefix+"/live/workers/"+name)
	require.NoError(s, err)
	require.Len(s, found.Kvs, 1)
	_, err = s.Etcd.Client.Revoke(s.Context(), clientv3.LeaseID(found.Kvs[0].Lease))
	require.NoError(s, err)
}

func (s site) submit(id, text string) {
	s.Helper()
	require.NoError(s, s.Unharmed()[0].Submit(id, text))
}

func (s site) await(id string, met func(served.Job) bool) served.Job {
	s.Helper()
	job, err := s.AwaitJob(id, met)
	require.NoError(s, err)
	return job
}

func (s site) placed(id string, pipelines, standbys int) served.Job {
	s.Helper()
	job, err := s.AwaitPlacement(id, pipelines, standbys)
	require.NoError(s, err)
	return job
}

// owner returns the worker that runs a job's one pipeline.
func (s site) owner(id string, standbys int) *workers.Worker {
	s.Helper()
	return s.Worker(workers.Holders(s.placed(id, 1, standbys), workers.Running)[0])
}

// other returns an unharmed worker that is not w.
func (s site) other(w *workers.Worker) *workers.Worker {
	unharmed := s.Unharmed()
	if unharmed[0] == w {
		return unharmed[1]
	}
	return unharmed[0]
}

func (s site) stop(through *workers.Worker, id string, savepoint bool) {
	s.Helper()
	_, err := through.Call("/stop-job", fmt.Sprintf(`{"jobId": %q, "isStopWithSavePoint": %t}`, id, savepoint))
	require.NoError(s, err)
}

// state demands success of a `culvert state` command, and returns what it printed.
func (s site) state(args ...string) string {
	s.Helper()
	output, err := s.Command(append([]string{"state"}, args...)...).CombinedOutput()
	require.NoError(s, err, "%s", output)
	return string(output)
}

func (s site) serveArgs() []string { return s.Command("serve", "--listen", "127.0.0.1:0").Args[1:] }

// runToEnd runs a command that should end by itself, with no flags but those given.
func (s site) runToEnd(args ...string) (status int, output string) {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.Program, args...)
	cmd.Dir = s.Dir
	printed, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(printed)
}
