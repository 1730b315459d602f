package engine

import (
	"context"
	"errors"

	"github.com/culvert/culvert/runtime/internal/panics"
	"github.com/culvert/culvert/runtime/internal/sink"
	"github.com/culvert/culvert/runtime/internal/task"
)

// audit checks the targets of a pipeline that finished in an earlier start of the run. The run's success vouches for
// those rows too.
func (p *pipeline) audit(ctx context.Context, from restoration) error {
	return p.withCommitter(p.committerConfig(from, p.plan.Sinks, func() {}), "audit",
		func(committer *sink.Committer) error { return committer.Audit(ctx) })
}

// withCommitter lends a committer outside an attempt, and closes what it has opened.
func (p *pipeline) withCommitter(config sink.CommitterConfig, purpose string, use func(*sink.Committer) error) error {
	committer := sink.NewCommitter(config)
	scope := task.NewScope(func(error) {})
	err := panics.Catch(func() error { return use(committer) })
	path := p.path(config.Journal.Epoch) + "/" + purpose
	return errors.Join(err, scope.Close(path, p.owner.observer, err, nil, committer.Resources()))
}
