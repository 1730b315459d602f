package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert/culvert/runtime/internal/manager"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
	"github.com/culvert/culvert/runtime/internal/state"
	"github.com/culvert/culvert/runtime/internal/task"
)

// Identity is how a worker is known to the others, and how it calls them.
type Identity struct {
	Name, URL string
	// Token is the bearer token that every worker takes, if any.
	Token  string
	Client *http.Client
}

// validName is compiled on use: its counted repeat would slow the start of every command.
const validName = `^[A-Za-z0-9_.:\[\]-]{1,128}$`

// Worker is this process's part in a cluster. It is a [jobs.Holder] for every job there.
type Worker struct {
	cluster *Cluster
	config  jobs.Config
	self    Identity
	tasks   *manager.Manager[*work]
	plans   plans
	wake    chan struct{}
	// joined is set while the worker is a member.
	joined atomic.Bool

	// leaving ends when the worker is asked to stop, and halted when its tasks have had their time.
	leaving, halted context.Context
	leave, halt     context.CancelFunc
	left            chan struct{}
}

// Join starts a worker. The configuration's State is one that [Cluster.State] returned.
func (c *Cluster) Join(config jobs.Config, self Identity) (*Worker, error) {
	if !regexp.MustCompile(validName).MatchString(self.Name) {
		return nil, fmt.Errorf("%q is no name for a worker: use up to 128 letters, digits and characters of _.:-",
			self.Name)
	}
	config.Run.LocalDir = cmp.Or(config.Run.LocalDir, state.DefaultRoot())
	w := &Worker{cluster: c, config: config, self: self, wake: make(chan struct{}, 1), left: make(chan struct{})}
	w.tasks = manager.New[*work](w.poke)
	w.leaving, w.leave = context.WithCancel(context.Background())
	w.halted, w.halt = context.WithCancel(context.Background())
	context.AfterFunc(w.leaving, w.poke)
	context.AfterFunc(w.halted, w.poke)
	go w.run()
	return w, nil
}

func (w *Worker) poke() { task.Wake(w.wake) }

// Close hands every task over at a checkpoint, or cancels it once ctx ends, and leaves the cluster.
func (w *Worker) Close(ctx context.Context) error {
	defer w.halt()
	defer context.AfterFunc(ctx, w.halt)()
	w.leave()
	<-w.left
	return nil
}

// Unready says why no job should be sent here.
func (w *Worker) Unready() string {
	switch {
	case w.leaving.Err() != nil:
		return "shutting down"
	case !w.joined.Load():
		return "not a member of the cluster"
	default:
		return ""
	}
}

// run joins again after each lost lease.
func (w *Worker) run() {
	defer close(w.left)
	defer w.plans.keep(nil)
	var tidying sync.WaitGroup
	defer tidying.Wait()
	tidying.Go(w.removeUnusedState)
	for w.leaving.Err() == nil {
		granted, err := w.cluster.grant(w.leaving)
		if err == nil {
			err = (&session{Worker: w, lease: granted}).run()
		}
		if w.leaving.Err() == nil {
			w.cluster.Log.Warn("rejoining the cluster", "cause", err)
			pause(w.leaving, retryPause)
		}
	}
}

// removeUnusedState frees the local copies of pipelines that have moved away, or ended elsewhere.
func (w *Worker) removeUnusedState() {
	const every, unusedFor = 10 * time.Minute, time.Hour
	for pause(w.leaving, every) {
		if err := state.RemoveUnused(w.config.Run.LocalDir, unusedFor); err != nil {
			w.cluster.Log.Warn("cannot delete unused local state", "cause", err)
		}
	}
}
