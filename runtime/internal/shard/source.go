package shard

import (
	"context"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
)

// SourceConfig is a source that shards share.
type SourceConfig struct {
	Connector connector.Source
	Info      connector.SourceInfo
	// Key is its key in the checkpoints of every shard, and Dir the directory of its log.
	Key, Dir string
	// Parallelism is the number of readers in one shard.
	Parallelism int
	// Keyed is set when rows of one key must meet in one shard.
	Keyed bool
}

// Source returns this shard's part of a source.
func (s Shard) Source(config SourceConfig) connector.Source {
	own := &source{s, config}
	if acknowledger, ok := config.Connector.(connector.Acknowledger); ok {
		return acknowledgedSource{own, acknowledger}
	}
	return own
}

type source struct {
	Shard
	SourceConfig
}

// acknowledgedSource tells the origin of its own splits only.
type acknowledgedSource struct {
	*source
	connector.Acknowledger
}

func (s *source) Describe() connector.SourceInfo { return s.Info }

func (s *source) NewReader(ctx context.Context, attempt connector.Attempt, index int) (connector.Reader, error) {
	return s.Connector.NewReader(ctx, attempt, s.Index*s.Parallelism+index)
}

func (s *source) NewEnumerator(ctx context.Context, attempt connector.Attempt, state []byte,
) (connector.Enumerator, error) {
	if undivided, err := s.undividedEnumerator(ctx, attempt, state); undivided != nil || err != nil {
		return undivided, err
	}
	at, err := decodePlace(state)
	if err != nil {
		return nil, err
	}
	e := &enumerator{source: s, attempt: attempt, log: newFolder[entry](s.Shard, s.Dir, attempt.Epoch), at: at}
	if at.Entry == 0 {
		return e, nil
	}
	var found bool
	if e.last, found, err = e.read(at.Entry); err == nil && !found {
		err = fmt.Errorf("%s lacks discovery %d, which this shard resumes from", s.Dir, at.Entry)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}
