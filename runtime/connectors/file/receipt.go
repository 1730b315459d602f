package file

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

// entry is a committed file. A receipt is a list of them, and a later receipt overrides an earlier one.
type entry struct {
	stagedFile
	// Name is where the file shows, relative to the root. In a Series it is chosen as late as possible.
	Name   fileName `json:"name,omitempty"`
	Series *series  `json:"series,omitempty"`
	// Checkpoint and Follows are as in [connector.Prepared].
	Checkpoint uint64 `json:"checkpoint"`
	Follows    uint64 `json:"follows,omitempty"`
	// Waits is set when the file stays staged until the old ones are replaced.
	Waits bool `json:"waits,omitempty"`
	// Abandoned is set when the commit broke off before this file, and an operator has given it up.
	Abandoned bool `json:"abandoned,omitempty"`
}

func (e entry) vertex() string { return strings.SplitN(e.Staged+"..", ".", 3)[1] }

func (v *inventory) isRetracted(e entry) bool { return e.Checkpoint < v.floors[e.vertex()] }

func (v *inventory) isStaged(e entry) bool {
	_, staged := v.staged[e.Staged]
	return staged
}

// record writes a receipt, whose name is durable once the staging directory is synced.
func (l *ledger) record(entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	content, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	l.serial++
	token := newToken()
	draft := stagedName(l.attempt, token)
	// Padded numbers make a vertex's receipts sort in the order of their writing.
	name := fmt.Sprintf("%s.%s.%s.e%010d.r%010d-%s", l.attempt.Run, l.attempt.Vertex, batchFormat, l.attempt.Epoch,
		l.serial, token)
	file, err := l.fsys.Create(path.Join(l.dir(), draft))
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = l.fsys.Rename(path.Join(l.dir(), draft), path.Join(l.dir(), name))
	}
	if err == nil {
		l.receipts[name] = slices.Clone(entries)
	}
	return err
}

// entries returns every file that the run has committed here, retracted or not, in the order of their checkpoints.
func (l *ledger) entries(v *inventory) ([]entry, error) {
	byStaged := map[string]entry{}
	for _, name := range v.receipts {
		listed, err := l.receipt(name)
		if err != nil {
			return nil, err
		}
		for _, e := range listed {
			// One shard names the files of all.
			if e.Name != "" || byStaged[e.Staged].Name == "" {
				byStaged[e.Staged] = e
			}
		}
	}
	return slices.SortedFunc(maps.Values(byStaged), func(a, b entry) int {
		// Staged names end in a count without padding.
		return cmp.Or(cmp.Compare(a.Checkpoint, b.Checkpoint), len(a.Staged)-len(b.Staged),
			strings.Compare(a.Staged, b.Staged))
	}), nil
}

// standing is [ledger.entries] without those that are retracted or abandoned.
func (l *ledger) standing(v *inventory) ([]entry, error) {
	all, err := l.entries(v)
	return slices.DeleteFunc(all, func(e entry) bool { return e.Abandoned || v.isRetracted(e) }), err
}

func (l *ledger) receipt(name string) ([]entry, error) {
	listed, known := l.receipts[name]
	if known {
		return listed, nil
	}
	content, err := vfs.ReadFile(l.fsys, path.Join(l.dir(), name))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &listed); err != nil {
		return nil, connector.Mark(fmt.Errorf("%s is damaged (%w); start over with --fresh",
			path.Join(l.dir(), name), err), connector.ErrTargetBehind)
	}
	l.receipts[name] = listed
	return listed, nil
}
