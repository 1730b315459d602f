package file

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/vfs"
)

// Shares of a file shrink towards its end, so that the readers finish together.
const (
	smallestShare = 1 << 20
	largestShare  = 16 << 20
)

type enumeratorState struct {
	// Splits counts those made so far, to give each its own id.
	Splits int64 `json:"splits"`
	// Listed has an entry for each table whose directory has been listed. For a continuous table it holds the files
	// that are there, and some that have left.
	Listed  map[string][]tracked   `json:"listed"`
	Folders map[string]folderState `json:"folders,omitempty"`
	// Files counts those that continuous tables have found.
	Files int64 `json:"files,omitempty"`
	// Dividing holds what is left of the large files.
	Dividing []undivided `json:"dividing,omitempty"`
}

type undivided struct {
	Table string   `json:"table"`
	Rest  position `json:"rest"`
	Bytes int64    `json:"bytes"`
}

type enumerator struct {
	source  *source
	systems mounts
	log     *slog.Logger
	refresh bool
	state   enumeratorState
	// due has the time of the next look at each table that is still to be looked at.
	due map[*sourceTable]time.Time
	// unreported holds splits that were found before another table failed.
	unreported []connector.Split
	changed    bool
}

func (s *source) NewEnumerator(
	_ context.Context, attempt connector.Attempt, saved []byte,
) (connector.Enumerator, error) {
	e := &enumerator{
		source: s, systems: mounts{}, log: attempt.Log, refresh: attempt.Refresh, due: map[*sourceTable]time.Time{},
	}
	if saved != nil {
		var err error
		if e.state, err = decode[enumeratorState](saved); err != nil {
			return nil, err
		}
	}
	// A table that was taken out of the job is forgotten; one that is just unreachable for now is not.
	known := map[string]bool{}
	for _, failed := range s.failed {
		known[failed.ID.String()] = true
	}
	listed, folders := map[string][]tracked{}, map[string]folderState{}
	for id, files := range e.state.Listed {
		if known[id] || s.byID[id] != nil {
			listed[id] = files
			if folder, watched := e.state.Folders[id]; watched {
				folders[id] = folder
			}
		}
	}
	e.state.Listed, e.state.Folders = listed, folders
	e.state.Dividing = slices.DeleteFunc(e.state.Dividing, func(u undivided) bool {
		return !known[u.Table] && s.byID[u.Table] == nil
	})
	for _, t := range s.tables {
		if _, done := listed[t.id]; !done || t.continuous {
			e.due[t] = time.Time{}
		}
	}
	return e, nil
}

// Discover lists the directories that are due, and then cuts one share off a large file.
func (e *enumerator) Discover(ctx context.Context) (connector.Discovery, error) {
	for _, t := range e.source.tables {
		if due, waiting := e.due[t]; waiting && !time.Now().Before(due) {
			if err := e.look(ctx, t); err != nil {
				return connector.Discovery{}, e.source.blame(t, err)
			}
		}
	}
	if i := e.nextToDivide(); i >= 0 {
		e.divide(ctx, i)
	}
	found := connector.Discovery{Splits: e.unreported}
	if e.changed {
		found.State = encode(e.state)
	}
	e.unreported, e.changed = nil, false
	for _, u := range e.state.Dividing {
		found.Undivided += u.Bytes
	}
	if e.nextToDivide() < 0 {
		found.Done = len(e.due) == 0
		for _, due := range e.due {
			pause := max(time.Until(due), time.Millisecond)
			found.Pause = min(pause, cmp.Or(found.Pause, pause))
		}
	}
	return found, nil
}

func (e *enumerator) nextToDivide() int {
	return slices.IndexFunc(e.state.Dividing, func(u undivided) bool { return e.source.byID[u.Table] != nil })
}

// look lists a table's directory and takes the files that are new.
func (e *enumerator) look(ctx context.Context, t *sourceTable) error {
	delete(e.due, t)
	fsys, err := e.systems.get(ctx, t.location)
	if err != nil {
		return err
	}
	if t.continuous {
		return e.watch(ctx, t, fsys)
	}
	found, err := t.searchAfresh(ctx, fsys, e.log)
	if err != nil {
		return err
	}
	files := t.aged(found.files)
	if len(files) == 0 {
		if err := e.checkEmpty(t, found); err != nil {
			return err
		}
	}
	splits := make([]position, len(files))
	for i, file := range files {
		if err := t.checkKeys(file.Name); err != nil {
			return err
		}
		splits[i].version = file
	}
	e.state.Listed[t.id], e.changed = nil, true
	e.take(t, splits)
	return nil
}

// checkEmpty says why a table may not be without files at the start of a run. Where it may, a filter that has left all
// of them out is still likely to be a mistake, unless more files are awaited.
func (e *enumerator) checkEmpty(t *sourceTable, found listing) error {
	var leftOut string
	if t.isDirectory && len(found.files) == 0 {
		leftOut = found.leftOut()
	}
	if leftOut != "" && !t.continuous {
		e.log.Warn("there is no file to read"+leftOut+"; if that is not meant, check filename_extension, "+
			"file_filter_pattern and the limits on the time of modification", "path", t.location.Path)
	}
	switch {
	case t.failIfEmpty:
		return connector.Permanent(
			fmt.Errorf("%s has no file to read%s, and fail_on_empty_directory is set", t.location.Path, leftOut))
	case e.refresh:
		// The planner has looked too, but the files may have gone since.
		return connector.Mark(t.noInput(), connector.ErrUnsafe)
	}
	return nil
}

// watch scans a drop folder, and keeps the result only if all of it succeeds.
func (e *enumerator) watch(ctx context.Context, t *sourceTable, fsys vfs.FS) error {
	known, again := e.state.Listed[t.id]
	s := &scan{
		sourceTable: t, ctx: ctx, fsys: fsys, log: e.log, now: time.Now(),
		folder: e.state.Folders[t.id], serials: e.state.Files,
	}
	if err := s.list(again); err != nil {
		return err
	}
	if !again && len(s.listing.files) == 0 {
		if err := e.checkEmpty(t, s.listing); err != nil {
			return err
		}
	}
	copies := slices.Clone(known)
	for i := range copies {
		s.files = append(s.files, &copies[i])
	}
	if err := s.watch(!again); err != nil {
		return err
	}
	files := make([]tracked, len(s.files))
	for i, f := range s.files {
		files[i] = *f
	}
	e.changed = e.changed || !again || !slices.Equal(files, known) || s.folder != e.state.Folders[t.id]
	e.state.Listed[t.id], e.state.Folders[t.id], e.state.Files = files, s.folder, s.serials
	e.due[t] = time.Now().Add(t.interval)
	e.take(t, s.splits)
	return nil
}

// take reports splits, except those so large that one reader would be left with them at the end.
func (e *enumerator) take(t *sourceTable, splits []position) {
	var left int64
	for _, p := range splits {
		left += t.sizeOf(p)
	}
	for _, p := range splits {
		size := t.sizeOf(p)
		large := size > t.splitSize
		if t.splitSize == 0 {
			large = size >= 2*smallestShare && size*int64(2*e.source.parallelism) > left
		}
		if large && t.divide && t.packing.archive == "" && t.packing.codecFor(p.Name) == nil {
			e.state.Dividing = append(e.state.Dividing, undivided{t.id, p, size})
		} else {
			e.report(t.id, p, size)
		}
		left -= size
	}
}

// sizeOf estimates the stored bytes that a new split has to read.
func (t *sourceTable) sizeOf(p position) int64 {
	switch {
	case p.Done:
		return 0
	case p.Serial == 0 || t.packing.codecFor(p.Name) != nil:
		return p.Size
	}
	return max(p.Content.Length-p.Start, 1)
}

func (e *enumerator) report(table string, p position, size int64) {
	e.state.Splits++
	id := fmt.Sprintf("%d-%s", e.state.Splits, unescapeName(path.Base(string(p.Name))))
	e.unreported = append(e.unreported, connector.Split{ID: id, Table: table, Position: encode(p), Size: size})
	e.changed = true
}

// divide cuts the next share off a large file. A file that cannot be cut is handed on as it is: if something is wrong
// with it, its reader will say what, and where.
func (e *enumerator) divide(ctx context.Context, i int) {
	u := &e.state.Dividing[i]
	t := e.source.byID[u.Table]
	size := cmp.Or(t.splitSize, min(max(u.Bytes/int64(4*e.source.parallelism), smallestShare), largestShare))
	if t.divide && u.Bytes > size {
		share := u.Rest
		rest, before, err := e.cut(ctx, t, &share, size)
		if err == nil && before > 0 {
			u.Rest, u.Bytes = share, u.Bytes-before
			u.Rest.Part, share.End = rest, rest.Start
			e.report(u.Table, share, before)
			return
		}
	}
	e.report(u.Table, u.Rest, u.Bytes)
	e.state.Dividing = slices.Delete(e.state.Dividing, i, i+1)
}

func (e *enumerator) cut(ctx context.Context, t *sourceTable, p *position, size int64) (format.Part, int64, error) {
	fsys, err := e.systems.get(ctx, t.location)
	if err != nil {
		return format.Part{}, 0, err
	}
	opened, err := t.open(fsys, p.version)
	if err != nil {
		return format.Part{}, 0, err
	}
	defer opened.close()
	if p.Serial > 0 {
		err = p.pinContent(ctx, opened)
	} else if opened.Node != p.Node && !opened.looksLike(p.version) {
		// Its reader looks for the file that was listed.
		err = errChanged
	} else {
		err = p.pin(opened)
	}
	if err != nil {
		return format.Part{}, 0, err
	}
	file, err := opened.next()
	if err != nil {
		return format.Part{}, 0, err
	}
	return t.input.(format.Divider).Cut(file, p.Part, size)
}

func (e *enumerator) Close() error { return e.systems.Close() }
