package outbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"path"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/receipt"
	"github.com/culvert/culvert/runtime/vfs"
)

const (
	sealVersion = 1

	entryPattern = "entry-%d-%d"
	// An entry is written as unsure before its transaction ends, and renamed once that is known to have committed.
	unsure    = ".unsure"
	committed = ".committed"
)

// marker is what a transaction leaves in the cluster. It names an entry.
type marker struct {
	// Sequence counts the committed transactions of the sink, over all epochs.
	Sequence int64  `json:"sequence"`
	Epoch    uint64 `json:"epoch"`
}

func (m marker) file() string { return fmt.Sprintf(entryPattern, m.Sequence, m.Epoch) }

// entry says what is published once a transaction has committed.
type entry struct {
	marker
	Checkpoint uint64 `json:"checkpoint"`
	// Anchor is the topic on whose first partition the marker is kept.
	Anchor string `json:"anchor"`
	// Sent has the published bytes of each stage that may still be on disk.
	Sent map[string]int64 `json:"sent"`
	// Through has the last checkpoint of which each table has published a stage. It vouches for deleted stages.
	Through map[string]uint64 `json:"through"`
	// Receipts has the last published message of each partition.
	Receipts []receipt.Receipt `json:"receipts,omitempty"`
}

// seal puts a version and a checksum before JSON.
func seal[T marker | entry](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // Both types can be encoded.
	}
	return sealText(text)
}

func sealText(text []byte) string {
	return fmt.Sprintf("culvert/%d %08x %s", sealVersion, crc32.Checksum(text, castagnoli), text)
}

func unseal[T marker | entry](sealed string) (value T, err error) {
	text := []byte(sealed[max(strings.IndexByte(sealed, '{'), 0):])
	if sealText(text) != sealed || json.Unmarshal(text, &value) != nil {
		return value, connector.Permanent(errors.New("it is damaged, or from a newer version of Culvert"))
	}
	return value, nil
}

// ledger is the sink's directory in the job's state.
type ledger struct {
	fs    vfs.FS
	dir   string
	epoch uint64
	// current is the entry of the last transaction known to have committed.
	current entry
	// anchored is set when the cluster was last seen to hold the marker of current.
	anchored bool
	// doubts are later entries whose outcome the cluster has forgotten.
	doubts []entry
}

func (l *ledger) path(name string) string { return path.Join(l.dir, name) }

// each calls visit with the name of each file.
func (l *ledger) each(visit func(name string) error) error {
	files, err := l.fs.List(l.dir)
	for i := 0; err == nil && i < len(files); i++ {
		err = visit(files[i].Name())
	}
	return err
}

func (l *ledger) remove(name string) error { return vfs.RemoveAll(l.fs, l.path(name)) }

// entries calls visit for each entry on disk, with the ending of its name.
func (l *ledger) entries(visit func(m marker, state string) error) error {
	return l.each(func(name string) error {
		var m marker
		if _, err := fmt.Sscanf(name, entryPattern, &m.Sequence, &m.Epoch); err != nil {
			return nil //nolint:nilerr // It is another kind of file.
		}
		return visit(m, path.Ext(name))
	})
}

// settle works out what is published from the cluster's marker, which is zero if it has none. No transaction may be
// open.
func (l *ledger) settle(remote marker) error {
	var found []entry
	l.current, l.doubts = entry{}, nil
	err := l.entries(func(m marker, state string) error {
		text, err := vfs.ReadFile(l.fs, l.path(m.file()+state))
		if err != nil {
			return err
		}
		e, err := unseal[entry](string(text))
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", l.path(m.file()+state), err)
		case state == unsure && m != remote:
			found = append(found, e)
			return nil
		case e.Sequence > l.current.Sequence:
			l.current = e
		}
		if state == unsure {
			return l.confirm(m)
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.anchored = remote.Sequence > 0 && remote == l.current.marker
	if remote.Sequence > 0 && remote.Sequence >= l.current.Sequence && !l.anchored {
		return connector.ErrTargetAhead
	}
	for _, e := range found {
		if !l.anchored && e.Sequence > l.current.Sequence {
			l.doubts = append(l.doubts, e)
		}
	}
	return l.prune()
}

// next returns the entry for one more transaction.
func (l *ledger) next() (entry, error) {
	e := l.current
	e.marker, e.Sent, e.Through = marker{e.Sequence + 1, l.epoch}, map[string]int64{}, map[string]uint64{}
	maps.Copy(e.Through, l.current.Through)
	// Deleted stages drop out. Writing the entry syncs the directory, so they cannot come back.
	return e, l.each(func(name string) error {
		if sent, isKnown := l.current.Sent[name]; isKnown {
			e.Sent[name] = sent
		}
		return nil
	})
}

func (l *ledger) propose(e entry) error {
	return vfs.WriteFile(l.fs, l.path(e.file()+unsure), []byte(seal(e)))
}

// accept records that the transaction of a proposed entry has committed.
func (l *ledger) accept(e entry) error {
	if err := l.confirm(e.marker); err != nil {
		return err
	}
	l.current, l.anchored, l.doubts = e, true, nil
	return l.prune()
}

func (l *ledger) confirm(m marker) error {
	if err := l.fs.Rename(l.path(m.file()+unsure), l.path(m.file()+committed)); err != nil {
		return err
	}
	return l.fs.SyncDir(l.dir)
}

// prune removes the entries that are superseded, or known not to have committed.
func (l *ledger) prune() error {
	return l.entries(func(m marker, state string) error {
		if m.Epoch <= l.epoch && (m.Sequence < l.current.Sequence || state == unsure && len(l.doubts) == 0) {
			return l.remove(m.file() + state)
		}
		return nil
	})
}

// published returns how many bytes of a stage are published. It fails if the rest is gone, or if nobody can tell.
func (l *ledger) published(s stage) (int64, error) {
	sent, isKnown := l.current.Sent[s.File]
	for _, doubt := range l.doubts {
		if doubt.Sent[s.File] > sent {
			return 0, connector.Permanent(fmt.Errorf("the cluster has forgotten whether transaction %d, "+
				"for checkpoint %d, committed; look for its messages in topic %s, "+
				"then rename %s to end in %s if they are there, or delete it",
				doubt.Sequence, doubt.Checkpoint, s.Topic, l.path(doubt.file()+unsure), committed))
		}
	}
	if sent == s.Size {
		return sent, nil
	}
	_, err := l.fs.Stat(l.path(s.File))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return sent, err
	case !isKnown && l.current.Through[s.Table] >= s.Checkpoint:
		return s.Size, nil
	default:
		return 0, connector.Permanent(fmt.Errorf("the messages of checkpoint %d are not published, and %s is gone",
			s.Checkpoint, l.path(s.File)))
	}
}
