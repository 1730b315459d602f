package file

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/vfs"
)

// reader reads its splits one after another.
type reader struct {
	source  *source
	systems mounts
	log     *slog.Logger
	refresh bool
	splits  []*reading
	// missedSince is set while no file of a drop folder is found.
	missedSince time.Time
}

// reading is a split in the hands of a reader.
type reading struct {
	id    string
	table *sourceTable
	at    position
	size  int64

	fsys       vfs.FS
	file       *openFile
	keys       *keyValues
	partitions format.Partitions
	// standIns belong to the member that is being decoded.
	standIns []standIn
	origin   string
	decoder  format.Decoder
	// sample is that of a drop folder's file as it was opened.
	sample uint32
	// midway is set while the decoder has yielded some of its rows, and not all.
	midway bool
}

func (s *source) NewReader(_ context.Context, attempt connector.Attempt, _ int) (connector.Reader, error) {
	return &reader{source: s, systems: mounts{}, log: attempt.Log, refresh: attempt.Refresh}, nil
}

func (r *reader) Assign(_ context.Context, split connector.Split) error {
	table := r.source.byID[split.Table]
	if table == nil {
		return connector.Permanent(fmt.Errorf("split %s belongs to the unknown table %s", split.ID, split.Table))
	}
	at, err := decode[position](split.Position)
	if err == nil {
		r.splits = append(r.splits, &reading{id: split.ID, table: table, at: at, size: split.Size})
	}
	return err
}

func (r *reader) Read(ctx context.Context) (connector.Chunk, error) {
	split := r.splits[0]
	chunk, more, err := r.readIntact(ctx, split)
	if err != nil || !more {
		split.close()
		r.splits = r.splits[1:]
	}
	if err != nil {
		if chunk.Batch != nil {
			chunk.Batch.Release()
		}
		r.splits = slices.DeleteFunc(r.splits, func(other *reading) bool { return other.table == split.table })
		return connector.Chunk{}, r.source.blame(split.table, split.file.explain(err))
	}
	if _, whole := split.decoder.(format.Indivisible); whole && split.midway {
		return chunk, nil
	}
	progress := connector.Progress{Split: split.id, Position: encode(split.at), Finished: !more}
	if more {
		progress.Size = max(split.size-split.file.content.read.Load(), 1)
	}
	chunk.Progress = []connector.Progress{progress}
	return chunk, nil
}

// readIntact lets no rows through from a file that was changed under the reader.
func (r *reader) readIntact(ctx context.Context, s *reading) (chunk connector.Chunk, more bool, err error) {
	for {
		before := s.at
		_, whole := s.decoder.(format.Indivisible)
		cannotGoBack := whole && s.midway
		chunk, more, err = r.read(ctx, s)
		if s.file == nil || s.at.Abandoned {
			return chunk, more, err
		}
		if s.at.Serial == 0 {
			if !more && err == nil {
				err = s.checkListed(ctx)
			}
			return chunk, more, err
		}
		intact, failure := s.isIntact(ctx, !more)
		switch {
		case intact || failure != nil:
			return chunk, more, cmp.Or(err, failure)
		case cannotGoBack:
			return chunk, false, errChanged
		case chunk.Batch != nil:
			chunk.Batch.Release()
		}
		// Rotation may have left the content in a copy.
		s.close()
		s.at, s.file, s.decoder, s.midway = before, nil, nil, false
	}
}

func (r *reader) read(ctx context.Context, s *reading) (chunk connector.Chunk, more bool, err error) {
	if s.file == nil {
		if more, err = r.open(ctx, s); !more || err != nil {
			return chunk, false, err
		}
	}
	batch := s.table.shape.pool.Get()
	batch.Origin = s.origin
	if chunk.Rejected, err = s.decoder.Decode(batch); err == nil {
		err = fillIn(batch, s.standIns)
	}
	if err != nil || batch.Len == 0 {
		batch.Release()
	} else {
		chunk.Batch = s.table.shape.complete(batch, s.keys)
	}
	if err != nil {
		return chunk, false, err
	}
	if s.at.Part, s.midway = s.decoder.Rest(); s.midway {
		return chunk, true, nil
	}
	s.at.Member, s.at.Part = s.at.Member+1, format.Part{}
	more, err = s.openMember()
	return chunk, more, err
}

// open goes to the split's position, and reports whether there is anything to read.
func (r *reader) open(ctx context.Context, s *reading) (more bool, err error) {
	t := s.table
	if s.fsys, err = r.systems.get(ctx, t.location); err != nil {
		return false, err
	}
	// The file may have another name by now, in another partition.
	s.keys, s.partitions = t.shape.valuesOf(string(s.at.Name)), t.partitionsOf(s.at.Name)
	if s.at.Serial > 0 {
		more, err = r.openTaken(ctx, s)
	} else {
		more, err = r.openListed(ctx, s)
	}
	if !more || err != nil {
		return false, err
	}
	s.file.next = s.file.first
	for skipped := 0; skipped < s.at.Member && err == nil; skipped++ {
		_, err = s.file.next()
	}
	if err != nil {
		return false, err
	}
	more, err = s.openMember()
	s.file.content.read.Store(0)
	return more, err
}

// openMember moves on to the file's next content, and reports whether there is any.
func (s *reading) openMember() (bool, error) {
	if decoder := s.decoder; decoder != nil {
		s.decoder = nil
		if err := decoder.Close(); err != nil {
			return false, err
		}
	}
	content, err := s.file.next()
	if content == nil || err != nil {
		return false, err
	}
	content.Partitions = s.partitions
	decoder, err := s.table.input.Open(content, s.at.Part, s.table.shape.stored)
	if err == nil {
		s.decoder, s.origin, s.standIns = decoder, content.Name, s.table.standInsFor(&content.Partitions)
	}
	return err == nil, s.table.adviseOnHeader(err)
}

func (s *reading) close() {
	if s.decoder != nil {
		_ = s.decoder.Close()
	}
	s.file.close()
}

func (r *reader) Close() error {
	for _, split := range r.splits {
		split.close()
	}
	r.splits = nil
	return r.systems.Close()
}
