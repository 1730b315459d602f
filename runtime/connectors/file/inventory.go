package file

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector"
)

// Beside its markers and staged files, a batch run keeps these in the staging directory:
//
//	RUN.JOB.v2.PHASE                     the status: an empty file, which all shards share and change by renaming it
//	RUN.VERTEX.v2.eEPOCH.rSERIAL-TOKEN   receipts, which list the committed files
//	RUN.VERTEX.v2.xCHECKPOINT            an empty file, by which all that was prepared before then is retracted
//
// A run that has a marker and no status publishes each commit at once, and keeps no receipts. That is a stream, or a
// run of an older build, which emptied the directory when it began.
const batchFormat = "v2"

// phase is how far a batch run has got in one destination. Of two that a crash has left, the greater counts.
type phase int

const (
	unrecorded phase = iota
	// appending publishes each commit at once.
	appending
	// loading keeps the committed files staged, and the old ones are untouched.
	loading
	// replacing has begun to change what readers see, so there is no way back.
	replacing
	replaced
	// discarded has had its staged files removed. The status stays, so that the run cannot go on without them.
	discarded
)

var phaseNames = []string{"", "appending", "loading", "replacing", "replaced", "discarded"}

func (p phase) refreshes() bool { return p == loading || p == replacing || p == replaced }

// inventory is what one run has in a staging directory, for all of its sinks and shards.
type inventory struct {
	run, job string
	phase    phase
	statuses []string
	// began is the time of the status, and touched that of the newest entry.
	began, touched time.Time
	markers        map[string][]marker
	staged         map[string]int64
	// receipts and retractions hold names. The receipts are in the order in which they were written.
	receipts, retractions []string
	// floors has, by vertex, the first checkpoint that is not retracted.
	floors map[string]uint64
}

func newInventory(run string) *inventory {
	return &inventory{run: run, markers: map[string][]marker{}, staged: map[string]int64{}, floors: map[string]uint64{}}
}

// inventories returns that of this run, and those of all others.
func (l *ledger) inventories() (own *inventory, others map[string]*inventory, err error) {
	entries, err := l.list()
	others = map[string]*inventory{l.attempt.Run: newInventory(l.attempt.Run)}
	for _, entry := range entries {
		if fields := strings.SplitN(entry.Name(), ".", 4); len(fields) == 4 {
			if others[fields[0]] == nil {
				others[fields[0]] = newInventory(fields[0])
			}
			others[fields[0]].add(entry, fields[1], fields[2], fields[3])
		}
	}
	own = others[l.attempt.Run]
	delete(others, own.run)
	return own, others, err
}

func (l *ledger) inventory() (*inventory, error) {
	own, _, err := l.inventories()
	return own, err
}

func (v *inventory) add(entry fs.FileInfo, owner, format, rest string) {
	if entry.ModTime().After(v.touched) {
		v.touched = entry.ModTime()
	}
	var floor uint64
	switch m, isMarker := parseTrace(rest); {
	case format == markerFormat && isMarker:
		v.markers[owner] = append(v.markers[owner], m)
	case format == markerFormat:
		v.staged[entry.Name()] = entry.Size()
	case format != batchFormat:
	case slices.Contains(phaseNames, rest):
		v.phase, v.job, v.began = max(v.phase, phase(slices.Index(phaseNames, rest))), owner, entry.ModTime()
		v.statuses = append(v.statuses, entry.Name())
	case strings.HasPrefix(rest, "e"):
		v.receipts = append(v.receipts, entry.Name())
	default:
		if _, err := fmt.Sscanf(rest, "x%d", &floor); err == nil {
			v.floors[owner], v.retractions = max(v.floors[owner], floor), append(v.retractions, entry.Name())
		}
	}
}

// job is short, since a job's id may be too long for a name.
func (l *ledger) job() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(l.attempt.Job))) }

// enter durably moves a run to a phase. It fails if another has moved the run since the inventory was taken.
func (l *ledger) enter(v *inventory, next phase) error {
	if len(v.statuses) == 0 {
		v.job = l.job()
	}
	status := strings.Join([]string{v.run, v.job, batchFormat, phaseNames[next]}, ".")
	if len(v.statuses) == 0 {
		if err := l.touch(status); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for _, present := range v.statuses {
		if present != status {
			if err := l.fsys.Rename(path.Join(l.dir(), present), path.Join(l.dir(), status)); err != nil {
				return err
			}
		}
	}
	v.phase, v.statuses = next, []string{status}
	return l.fsys.SyncDir(l.dir())
}

// checkStatus fails if the destination no longer shows what the run was doing there.
func (c *committer) checkStatus(l *ledger, v *inventory, t *target) error {
	switch {
	case v.phase == discarded:
		return connector.Mark(fmt.Errorf("%s: a later run has discarded the files that this one had staged; "+
			"start over with --fresh", l.root), connector.ErrTargetBehind)
	case v.phase == unrecorded && len(v.markers) == 0 && (l.wasRemoved || t != nil && t.refreshes):
		return l.behind("%s has no trace of this run", l.dir())
	}
	return c.checkRetractions(l, v)
}
