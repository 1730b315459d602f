package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/deadletter"
	"github.com/culvert/culvert/runtime/internal/sink"
)

// startOver stores a checkpoint in which the changed tables have read nothing, if every sink can take their rows back.
// The pending commit comes first, so that each sink knows what it holds.
func (p *pipeline) startOver(ctx context.Context, from restoration, changed map[string]bool) error {
	tables := maps.Clone(changed)
	var retracting map[string][]string
	p.tables.Restore(from.checkpoint.Isolated)
	config := p.committerConfig(from, p.plan.Sinks, func() {})
	err := p.withCommitter(config, "start-over", func(committer *sink.Committer) (err error) {
		if err := committer.Recover(ctx); err != nil {
			return err
		}
		retracting, err = committer.Retractions(ctx, tables, from.orphans)
		return err
	})
	if errors.Is(err, connector.ErrUnsafe) {
		return cannotStartOver(changed, err)
	}
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(tables))
	enumerators := map[string][]byte{}
	for _, source := range p.plan.Sources {
		snapshot, own := from.snapshots.of(source), names
		if snapshot == nil {
			return cannotStartOver(changed, fmt.Errorf("their rows are mixed with those of %s", source.Name))
		}
		if len(p.plan.Sources) > 1 {
			own = slices.Collect(maps.Keys(tableNames(source.Info)))
		}
		if enumerators[source.Key], err = snapshot.Forget(own); err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	if p.deadLetters != nil {
		retracting[deadletter.Key] = names
	}
	p.log.Warn("rows that were already copied have changed in the source, so their tables start over",
		"tables", someOf(names))
	return from.journal.Store(ctx, from.checkpoint.Settle(nil).StartOver(tables, enumerators, retracting))
}

func cannotStartOver(changed map[string]bool, cause error) error {
	return connector.Mark(fmt.Errorf("rows of %s that this run has copied have since changed in the source, so going "+
		"on would mix two instants, and the copy cannot start over: %w. Run with --fresh once the target is cleared; "+
		"or with --fresh and data_save_mode = DROP_DATA, which replaces its rows; "+
		"or set snapshot = false in the source to go on regardless",
		someOf(slices.Sorted(maps.Keys(changed))), cause), connector.ErrUnsafe)
}

func someOf(tables []string) string {
	const most = 5
	if len(tables) <= most {
		return strings.Join(tables, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(tables[:most], ", "), len(tables)-most)
}
