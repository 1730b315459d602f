package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/server"
	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
	"github.com/culvert/culvert/runtime/vfs"
)

// firstLines copies each line that it has not seen before, so its output shows lost rows and lost state alike.
const firstLines = `env { job.mode = STREAMING, checkpoint.interval = 100, standby.replicas = 1 }
	source { LocalFile { path = "${dir}/in", file_format_type = text, scan_interval = 50ms, file_min_age = 0s } }
	transform { Deduplicate { keys = [content] } }
	sink { LocalFile { path = "${dir}/out", file_format_type = text } }`

// fleet is workers in this process, where the race detector sees them, with one job.
type fleet struct {
	*testing.T
	dir, endpoint string
	lines         []string
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{T: t, dir: t.TempDir(), endpoint: embeddedEtcd(t)}
	require.NoError(t, os.Mkdir(f.path("in"), 0o700))
	return f
}

func (f *fleet) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fleet) start(name string) *Worker {
	c := connect(f.T, f.endpoint)
	plugins := []connector.Plugin{file.Local().Source(), file.Local().Sink()}
	config := jobs.Config{
		Planner: jobs.NewPlanner(engine.LoadOptions{Plugins: plugins, Log: c.Log}, nil), MaxRunning: 1, History: 1,
	}
	config.Run.State = c.State(engine.State{FS: vfs.LocalPrivate(), Dir: f.path("state")})
	config.Run.LocalDir = f.path("local-" + name)
	web := httptest.NewUnstartedServer(nil)
	self := Identity{Name: name, URL: "http://" + web.Listener.Addr().String(), Client: http.DefaultClient}
	w, err := c.Join(config, self)
	require.NoError(f, err)
	web.Config.Handler = server.New(config, w).Handler(server.Guard{})
	web.Start()
	f.Cleanup(web.Close)
	f.Cleanup(func() { f.leave(w, 0) })
	return w
}

func (f *fleet) join(name string) *Worker {
	w := f.start(name)
	f.eventually(func(t *assert.CollectT) { assert.Empty(t, w.Unready()) })
	return w
}

func (f *fleet) leave(w *Worker, stopTimeout time.Duration) {
	ctx, stop := context.WithTimeout(context.Background(), stopTimeout)
	defer stop()
	closed := make(chan error, 1)
	go func() { closed <- w.Close(ctx) }()
	select {
	case err := <-closed:
		assert.NoError(f, err)
	case <-time.After(stopTimeout + time.Minute):
		assert.Fail(f, "the worker does not leave")
	}
}

func (f *fleet) eventually(check func(*assert.CollectT)) {
	f.Helper()
	require.EventuallyWithT(f, check, time.Minute, 20*time.Millisecond)
}

func (f *fleet) submit(w *Worker) {
	sent := jobs.Submission{File: "job.conf", Content: []byte(firstLines), Variables: []string{"dir=" + f.dir}}
	planned, err := w.config.Planner.Plan(f.Context(), sent, "")
	require.NoError(f, err)
	record := jobs.Record{ID: "job", Status: api.Running}
	require.NoError(f, w.Enter(f.Context(), jobs.Candidate{Record: record, Sent: sent, Planned: planned}))
}

func (f *fleet) await(asked *Worker, check func(*assert.CollectT, api.Job)) {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		records, err := asked.List(f.Context())
		require.NoError(t, err)
		described, err := asked.Accounts(f.Context(), records)
		require.NoError(t, err)
		require.Len(t, described, 1)
		check(t, described[0].Info)
	})
}

// awaitPlacement takes each task as its worker and state, the active one first.
func (f *fleet) awaitPlacement(asked *Worker, want ...string) {
	f.Helper()
	f.await(asked, func(t *assert.CollectT, job api.Job) {
		var tasks []string
		for _, task := range job.Placement {
			tasks = append(tasks, task.Worker+" "+task.State)
		}
		assert.Equal(t, want, tasks)
	})
}

// drop gives the job a new line, and every earlier one again.
func (f *fleet) drop() {
	line := fmt.Sprint("line", len(f.lines))
	f.lines = append(f.lines, line)
	require.NoError(f, os.WriteFile(f.path("next"), []byte(strings.Join(f.lines, "\n")+"\n"), 0o600))
	require.NoError(f, os.Rename(f.path("next"), f.path("in/"+line)))
}

func (f *fleet) awaitEachLineOnce() {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		published, err := filepath.Glob(f.path("out/[^.]*"))
		require.NoError(t, err)
		var lines []string
		for _, name := range published {
			content, err := os.ReadFile(name)
			require.NoError(t, err)
			lines = slices.AppendSeq(lines, strings.FieldsSeq(string(content)))
		}
		assert.ElementsMatch(t, f.lines, lines)
	})
}

func TestJobOutlivesALostLeaseAndAHandOver(t *testing.T) {
	f := newFleet(t)
	a := f.join("a")
	f.drop()
	f.submit(a)
	f.awaitEachLineOnce()
	b := f.join("b")
	f.awaitPlacement(b, "a running_active", "b running_standby")

	v, err := b.look(t.Context(), under(liveWorkers))
	require.NoError(t, err)
	f.drop()
	_, err = b.cluster.client.Revoke(t.Context(), v.workers["a"].lease)
	require.NoError(t, err)
	f.drop()
	f.awaitEachLineOnce()
	// If the former owner is back before the leader has placed its pipeline anew, it keeps it.
	owner, standby := a, b
	f.await(b, func(t *assert.CollectT, job api.Job) {
		require.Len(t, job.Placement, 2)
		require.Equal(t, "running_active", job.Placement[0].State)
		require.Equal(t, "running_standby", job.Placement[1].State)
		if job.Placement[0].Worker == "b" {
			owner, standby = b, a
		}
	})

	f.drop()
	f.leave(owner, time.Minute)
	f.drop()
	f.awaitPlacement(standby, standby.self.Name+" running_active")
	f.awaitEachLineOnce()
	require.NoError(t, standby.Stop(t.Context(), "job", api.DoingSavepoint))
	f.await(standby, func(t *assert.CollectT, job api.Job) { assert.EqualValues(t, engine.Suspended, job.JobStatus) })
	f.awaitEachLineOnce()
}

func TestWorkerSaysThatItsLocalDirIsUnwritableAndRunsTheJobOnceItIsNot(t *testing.T) {
	f := newFleet(t)
	// A file in its place stops root too, as a mode would not.
	require.NoError(t, os.WriteFile(f.path("local-a"), nil, 0o600))
	a := f.join("a")
	f.drop()
	f.submit(a)
	f.await(a, func(t *assert.CollectT, job api.Job) {
		assert.Regexp(t, `^a: .*--local-dir: .*local-a`, job.ErrorMsg)
		assert.Empty(t, job.Placement)
	})

	require.NoError(t, os.Remove(f.path("local-a")))
	f.awaitEachLineOnce()
	f.await(a, func(t *assert.CollectT, job api.Job) { assert.Empty(t, job.ErrorMsg) })
}

func TestWorkerThatCannotReadTheClusterStillLeaves(t *testing.T) {
	f := newFleet(t)
	_, err := connect(t, f.endpoint).client.Put(t.Context(), liveJobs+"damaged", "not JSON")
	require.NoError(t, err)
	a := f.start("a")
	f.eventually(func(t *assert.CollectT) {
		granted, err := a.cluster.client.Leases(f.Context())
		require.NoError(t, err)
		assert.NotEmpty(t, granted.Leases)
	})
	assert.Equal(t, "not a member of the cluster", a.Unready())
	f.leave(a, 0)
}

func TestCancelledRunIsPrunedFromEtcdAndALiveOneIsNot(t *testing.T) {
	f := newFleet(t)
	a := f.join("a")
	// With no rows it can have no pending commit, which would keep it.
	f.submit(a)
	f.awaitPlacement(a, "a running_active")
	prune := func() (pruned, keysLeft int) {
		later := time.Now().Add(time.Hour)
		removed, err := a.config.Run.State.Prune(t.Context(), later, engine.Running, engine.Cancelled)
		require.NoError(t, err)
		found, err := a.cluster.read(t.Context(), under(states))
		require.NoError(t, err)
		return len(removed), len(found[0])
	}
	pruned, keysLeft := prune()
	assert.Zero(t, pruned)
	assert.NotZero(t, keysLeft)

	require.NoError(t, a.Stop(t.Context(), "job", api.Cancelling))
	f.await(a, func(t *assert.CollectT, job api.Job) { assert.EqualValues(t, engine.Cancelled, job.JobStatus) })
	pruned, keysLeft = prune()
	assert.Equal(t, 1, pruned)
	assert.Zero(t, keysLeft)
}
