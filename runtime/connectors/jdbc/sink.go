package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/internal/gate"
)

type sink struct {
	dialect *dialect.Dialect
	targets []*target
	info    connector.SinkInfo
	// marked is set when the sink uses the marker table, and streaming when the job is a stream.
	marked, streaming bool

	stagingLimit   int64
	commitAttempts int
	batchSize      int
	batchInterval  time.Duration
	maxRetries     int

	// serial numbers staged files and flushes, so that no two sessions choose the same name.
	serial atomic.Uint64
	// brake keeps writers from using up their staging room while lanes are loading. What is left is work for the time
	// in which the server waits: for the slowest lane, for its log and for the next checkpoint.
	brake   gate.Gate
	spares  spares
	parking parking
}

func newSink(ctx context.Context, config connector.SinkConfig) (connector.Sink, error) {
	options := config.Options
	s := &sink{
		stagingLimit: stagingLimit.Get(options) << 20, commitAttempts: max(commitAttempts.Get(options), 1),
		batchSize: batchSize.Get(options), batchInterval: batchInterval.Get(options),
		maxRetries: maxRetries.Get(options), spares: make(spares, mostSpares), streaming: config.Streaming,
	}
	for _, given := range config.Targets {
		s.targets = append(s.targets, newTarget(given))
		if err := given.Options.Err(); err != nil {
			return nil, err
		}
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	if len(s.targets) == 0 {
		return nil, connector.Permanent(errors.New("there is no table to write"))
	}
	s.refuseCutNames()
	if !slices.ContainsFunc(s.targets, func(t *target) bool { return t.err == nil }) {
		return nil, options.Errorf("", "table %s: %w", s.targets[0].upstream.ID, s.targets[0].err)
	}
	s.dialect = s.targets[0].database.dialect

	var planning link
	defer planning.close()
	err := s.findSchemas(ctx, &planning)
	if err == nil {
		err = s.identify(ctx, &planning)
	}
	if err != nil {
		return nil, judge(s.dialect, err)
	}
	if err := s.share(config); err != nil {
		return nil, err
	}
	for i, t := range s.targets {
		t.index, t.refreshes = i, t.erases() && !config.Streaming
		s.info.Keys = append(s.info.Keys, t.keys)
	}
	s.info.Notes, s.info.Writes = s.notes(), s.outputs()
	beyond, err := s.sideEffects(ctx, &planning)
	if err != nil {
		return nil, judge(s.dialect, err)
	}
	s.info.Writes = append(s.info.Writes, beyond...)
	if err := s.chooseGuarantee(ctx, &planning, config); err != nil {
		return nil, err
	}
	s.parking.park(&planning)
	return s, nil
}

func (s *sink) Describe() connector.SinkInfo { return s.info }

func (s *sink) staged() bool { return s.info.Guarantee == connector.ExactlyOnce }

// findSchemas gives its connection's default schema to each target that names none.
func (s *sink) findSchemas(ctx context.Context, l *link) error {
	defaults := map[place]string{}
	for _, t := range s.targets {
		if !s.dialect.Schemas {
			t.name.Schema = t.database.Database
		}
		if t.name.Schema != "" || !s.dialect.Schemas {
			continue
		}
		schema, known := defaults[t.place()]
		if !known {
			err := l.do(ctx, t.database, 1, func(conn dialect.Conn) (err error) {
				schema, err = conn.DefaultSchema(ctx)
				return err
			})
			if s.dialect.Class(err) == dialect.NoDatabase {
				schema = "public" // The one schema of a new database.
			} else if err != nil {
				return err
			}
			defaults[t.place()] = schema
		}
		t.name.Schema = schema
	}
	return nil
}

func (s *sink) notes() (notes []string) {
	for _, targets := range groupBy(s.targets, (*target).destination) {
		if first := targets[0]; len(targets) > 1 && first.statement == "" {
			notes = append(notes, fmt.Sprintf("%d tables are written to %s", len(targets), first))
		}
		if note := targets[0].note(); note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}

// databaseAt returns the way into a place. No target may be there any longer, if its table has left the job.
func (s *sink) databaseAt(at place) database {
	db := s.targets[0].database
	for _, t := range s.targets {
		if t.database.Address == at.Address && t.database.Database == at.Database {
			return t.database
		}
	}
	db.Address, db.Database = at.Address, at.Database
	return db
}

// groupBy divides items by their keys, and keeps the order of both.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	positions := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, seen := positions[k]
		if !seen {
			i, positions[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
