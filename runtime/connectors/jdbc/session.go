package jdbc

import (
	"context"
	"fmt"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stage"
	"github.com/culvert/culvert/runtime/row"
)

// session is what the writers of one queue share.
type session struct {
	sink    *sink
	attempt connector.SinkAttempt
	queue   int
	lane    lane
	encoder encoder

	// file takes the rows of an exactly-once sink. A checkpoint is requested when it reaches limit.
	file  *stage.File
	limit int64
	// buffered is the number of bytes that the writers of an at-least-once sink hold.
	buffered int
}

func (s *sink) NewSession(_ context.Context, attempt connector.SinkAttempt, queue int) (connector.Session, error) {
	return &session{sink: s, attempt: attempt, queue: queue}, nil
}

func (s *session) NewWriter(ctx context.Context, index int) (connector.Writer, error) {
	t := s.sink.targets[index]
	b, err := t.bind(ctx, &s.lane.link, s.attempt.Attempt)
	switch {
	case err != nil:
		return nil, t.failure("write to", err)
	case s.sink.staged():
		return &stagingWriter{session: s, index: index, target: t, binding: b}, nil
	default:
		return &directWriter{session: s, index: index, target: t, binding: b}, nil
	}
}

// write encodes a batch for keep, and then reports the rows that could not be encoded.
func (s *session) write(t *target, b *binding, batch *row.Batch, keep func(blocks []byte) error) error {
	blocks, rejected, err := s.encoder.encode(b, batch)
	if err == nil && len(blocks) > 0 {
		err = keep(blocks)
	}
	if err == nil && len(rejected) > 0 {
		for _, bad := range rejected {
			bad.Err = fmt.Errorf("cannot be written to %s: %w", t, bad.Err)
		}
		return rejected
	}
	return err
}

func (s *session) Close() error {
	s.lane.close()
	if s.file != nil {
		return s.file.Discard()
	}
	return nil
}
