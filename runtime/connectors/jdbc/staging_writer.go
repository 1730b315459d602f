package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stage"
	"github.com/culvert/culvert/runtime/row"
)

// manifestVersion is 3 since rows may be redirected. Earlier manifests read the same.
const manifestVersion = 3

const (
	// firstLimitShare makes the first checkpoint small, since the database is idle until it is taken. The limit then
	// doubles with each checkpoint.
	firstLimitShare = 8
	// reservedShare is the part of its limit that a queue leaves unused while the sink's brake is shut.
	reservedShare = 4
)

// manifest is what a writer prepares: all that it takes to publish some staged rows. It holds no secret.
type manifest struct {
	Version int `json:"version"`
	// Source is the id of the upstream table.
	Source   string          `json:"source"`
	Place    place           `json:"place"`
	Load     dialect.Load    `json:"load"`
	Segments []stage.Segment `json:"segments"`
	// Redirected is as in [binding].
	Redirected bool `json:"redirected,omitempty"`
	// Distinct, unless it is 0, is the number of rows, which are all upserts of keys that no other row of the run has.
	Distinct int64 `json:"distinct,omitempty"`
}

// stagingWriter keeps rows in the job's state, for the committer to publish.
type stagingWriter struct {
	session *session
	index   int
	target  *target
	binding *binding
	// files hold the rows that were written since the last Prepare.
	files []*stage.File
	// rows counts them, and changes is set if one was no insert.
	rows    int64
	changes bool
}

func (w *stagingWriter) Write(ctx context.Context, batch *row.Batch) error {
	if s := w.session; s.file != nil && !s.file.Sealed() && s.file.Size() >= s.limit-s.limit/reservedShare {
		if err := s.sink.brake.Wait(ctx); err != nil {
			return err
		}
	}
	err := w.session.write(w.target, w.binding, batch, w.stage)
	rejected, _ := errors.AsType[connector.RejectedRows](err)
	w.rows, w.changes = w.rows+int64(batch.Len-len(rejected)), w.changes || hasChanges(batch)
	return err
}

func (w *stagingWriter) stage(blocks []byte) error {
	s := w.session
	if s.file == nil || s.file.Sealed() {
		if err := s.startFile(); err != nil {
			return fmt.Errorf("stage rows: %w", err)
		}
	}
	if !slices.Contains(w.files, s.file) {
		w.files = append(w.files, s.file)
	}
	if err := s.file.Append(w.index, blocks); err != nil {
		return fmt.Errorf("stage rows: %w", err)
	}
	if s.file.Size() >= s.limit {
		s.attempt.RequestCheckpoint()
	}
	return nil
}

func (s *session) startFile() error {
	name := fmt.Sprintf("%s%d-%d-%d.rows",
		filePrefix(s.attempt.Attempt), s.attempt.Epoch, s.queue, s.sink.serial.Add(1))
	file, err := stage.Create(s.attempt.Scratch, s.attempt.ScratchDir, name, s.sink.spares.take())
	if err != nil {
		return err
	}
	most := s.sink.queueLimit(s.attempt)
	s.file, s.limit = file, min(max(2*s.limit, most/firstLimitShare), most)
	return nil
}

// queueLimit is one queue's share of the staging limit.
func (s *sink) queueLimit(attempt connector.SinkAttempt) int64 {
	return s.stagingLimit / int64(max(attempt.Queues, 1))
}

func (w *stagingWriter) Prepare(context.Context, uint64) ([]byte, error) {
	if len(w.files) == 0 {
		return nil, nil
	}
	m := manifest{
		Version: manifestVersion, Source: w.target.upstream.ID.String(), Place: w.target.place(), Load: w.binding.load,
		Redirected: w.binding.redirected,
	}
	for _, file := range w.files {
		segment, err := file.Seal(w.index)
		if err != nil {
			return nil, fmt.Errorf("stage rows: %w", err)
		}
		m.Segments = append(m.Segments, segment)
	}
	if w.binding.distinct && !w.changes {
		m.Distinct = w.rows
	}
	w.files, w.rows, w.changes = nil, 0, false
	return json.Marshal(m)
}

func (w *stagingWriter) Close() error {
	for _, file := range w.files {
		file.Forget(w.index)
	}
	return nil
}
