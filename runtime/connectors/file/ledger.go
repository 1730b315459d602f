package file

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs"
)

// stagingDir is the one hidden directory in a target. For each sink of each run it holds
//
//	RUN.VERTEX.v1.eEPOCH.cCHECKPOINT   the marker: an empty file, which stays
//	RUN.VERTEX.v1.eEPOCH.sTOKEN        staged files
//
// The marker names the attempt that owns the target, and the last checkpoint whose files were all found staged.
// It is changed by renaming it, which fails for whoever knows only an older name: a compare and swap.
//
// A commit checks its files, moves the marker, and only then publishes them. So a staged file that is missing was
// published if the marker has reached its checkpoint, wherever it has been taken since; and otherwise it is lost.
const stagingDir = ".culvert-staging"

const markerFormat = "v1"

func streamPrefix(attempt connector.Attempt) string {
	return attempt.Run + "." + attempt.Vertex + "." + markerFormat + "."
}

func stagedName(attempt connector.Attempt, token string) string {
	return fmt.Sprintf("%se%d.s%s", streamPrefix(attempt), attempt.Epoch, token)
}

type marker struct{ epoch, checkpoint uint64 }

// parseTrace reads what follows the format in a name. Of a staged file it gives the epoch alone.
func parseTrace(text string) (m marker, isMarker bool) {
	read, _ := fmt.Sscanf(text, "e%d.c%d", &m.epoch, &m.checkpoint)
	return m, read == 2
}

// ledger is one attempt's view of the staging directory of one target.
type ledger struct {
	fsys     vfs.FS
	location storage.Location
	root     string
	onDisk   bool
	attempt  connector.Attempt
	// marker is this attempt's, if owned is set.
	marker marker
	owned  bool

	// receipts has those that were read or written, by name, and serial counts the written ones.
	receipts map[string][]entry
	serial   int
	// numbers has the next number of each series, and taken the names that earlier attempts gave out.
	numbers map[string]int
	taken   map[string]bool
	// justPublished has the staged names of the files that the last commit made visible.
	justPublished map[string]bool
	audited       bool
	// wasRemoved is set when the run has a checkpoint and the sweep found no trace of it. The state of an older build
	// does not say what was published, so no audit would notice.
	wasRemoved bool
}

func newLedger(fsys vfs.FS, location storage.Location, attempt connector.Attempt) *ledger {
	return &ledger{
		fsys: fsys, location: location, root: location.Path, onDisk: location.IsOnDisk(), attempt: attempt,
		receipts: map[string][]entry{}, numbers: map[string]int{}, taken: map[string]bool{},
		justPublished: map[string]bool{},
	}
}

func (l *ledger) dir() string { return path.Join(l.root, stagingDir) }

func (l *ledger) markerName(m marker) string {
	return path.Join(l.dir(), fmt.Sprintf("%se%d.c%d", streamPrefix(l.attempt), m.epoch, m.checkpoint))
}

func (l *ledger) list() ([]fs.FileInfo, error) {
	entries, err := l.fsys.List(l.dir())
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, connector.Permanent(fmt.Errorf("%s is a file; the path of a sink names a directory", l.root))
	}
	return entries, classify(unlessMissing(err))
}

// survey lists the markers of this sink and run, and its staged files with their epochs. There can be several markers
// after a crash on a store whose rename is a copy.
func (l *ledger) survey() (markers []marker, staged map[string]uint64, err error) {
	entries, err := l.list()
	staged = map[string]uint64{}
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), streamPrefix(l.attempt))
		if !ours {
			continue
		}
		if m, isMarker := parseTrace(rest); isMarker {
			markers = append(markers, m)
		} else if m.epoch > 0 {
			staged[entry.Name()] = m.epoch
		}
	}
	return markers, staged, err
}

// touch makes an empty file in the staging directory.
func (l *ledger) touch(name string) error {
	file, err := createIn(l.fsys, l.dir(), name)
	if err != nil {
		return err
	}
	return file.Close()
}

func latest(markers []marker) (top marker) {
	for _, m := range markers {
		top = marker{max(top.epoch, m.epoch), max(top.checkpoint, m.checkpoint)}
	}
	return top
}

var errFenced = connector.Mark(errors.New("a later attempt of this run has taken over"), connector.ErrFenced)

func (l *ledger) fenced(by marker) error {
	return fmt.Errorf("%s: %w (epoch %d; this is %d)", l.root, errFenced, by.epoch, l.attempt.Epoch)
}

// takeOver makes the marker this attempt's. If there is none, it makes one only if create is set.
func (l *ledger) takeOver(create bool) error {
	l.owned = false
	markers, _, err := l.survey()
	top := latest(markers)
	switch {
	case err != nil:
		return err
	case top.epoch > l.attempt.Epoch:
		return l.fenced(top)
	case len(markers) == 0 && !create:
		return nil
	}
	l.marker = marker{l.attempt.Epoch, top.checkpoint}
	if len(markers) == 0 {
		err := l.touch(path.Base(l.markerName(l.marker)))
		l.owned = err == nil
		return classify(err)
	}
	for _, m := range markers {
		if m == l.marker {
			continue
		}
		err := l.fsys.Rename(l.markerName(m), l.markerName(l.marker))
		if errors.Is(err, fs.ErrNotExist) {
			// Its owner has just moved it.
			return l.takeOver(create)
		}
		if err != nil {
			return classify(err)
		}
	}
	l.owned = true
	return nil
}

// advance durably records that the files of a checkpoint are all staged, unless a later attempt has taken over.
func (l *ledger) advance(checkpoint uint64) (err error) {
	next := marker{l.attempt.Epoch, max(checkpoint, l.marker.checkpoint)}
	if next == l.marker {
		_, err = l.fsys.Stat(l.markerName(next))
	} else {
		err = l.fsys.Rename(l.markerName(l.marker), l.markerName(next))
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.takeOver(true); err == nil {
			return l.advance(checkpoint)
		}
	}
	if err != nil {
		// The rename may have happened all the same.
		l.owned = false
		return err
	}
	l.marker = next
	return l.fsys.SyncDir(l.dir())
}

// check reports whether a file was published before, and fails if it is neither that nor staged.
func (l *ledger) check(f stagedFile, checkpoint uint64) (published bool, err error) {
	name := path.Join(l.dir(), f.Staged)
	info, err := l.fsys.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && checkpoint <= l.marker.checkpoint:
		return true, nil
	case errors.Is(err, fs.ErrNotExist):
		// A later attempt may have published it, or swept it away.
		if err := l.takeOver(true); err != nil {
			return false, err
		}
		// Where a rename is a copy, an earlier attempt may have moved the marker on while this one took it over.
		if checkpoint <= l.marker.checkpoint {
			return true, nil
		}
		return false, l.behind("%s, prepared for checkpoint %d, is gone, and the target does not show that it was "+
			"published", name, checkpoint)
	case err == nil && info.Size() != f.Size:
		return false, connector.Permanent(fmt.Errorf(
			"%s, prepared for checkpoint %d, has %d bytes instead of %d", name, checkpoint, info.Size(), f.Size))
	}
	return false, err
}

// dropTwin removes the staged name of a file that a crash has left under both.
func (l *ledger) dropTwin(staged, final string, size int64) error {
	info, err := l.fsys.Stat(final)
	if err != nil {
		return err
	}
	if info.Size() != size {
		return connector.Permanent(fmt.Errorf("cannot publish %s: another file has taken the name %s", staged, final))
	}
	if err := l.fsys.SyncDir(path.Dir(final)); err != nil {
		return err
	}
	return l.fsys.Remove(staged)
}
