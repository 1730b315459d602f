package memfs

import (
	"io/fs"
	"path"
	"strconv"
	"sync/atomic"

	"github.com/culvert/culvert/runtime/vfs"
)

// nodes numbers the files and directories of all disks.
var nodes atomic.Uint64

// history is what has happened to a node, as far as [vfs.Identity] and [vfs.Inspection] tell.
type history struct {
	id, revision uint64
	// renamed is set until the next write.
	renamed bool
	writers map[*writer]bool
}

func newHistory() history { return history{id: nodes.Add(1), writers: map[*writer]bool{}} }

func (h *history) identity() vfs.Identity {
	return vfs.Identity{Node: h.id, Revision: strconv.FormatUint(h.revision, 10), Placed: h.renamed}
}

// newWriter counts a writer until it is closed or its process ends.
func newWriter(h handle) *writer {
	h.fs.disk.mu.Lock()
	defer h.fs.disk.mu.Unlock()
	w := &writer{h}
	h.node.writers[w] = true
	return w
}

func (r *reader) Stat() (fs.FileInfo, error) {
	r.fs.disk.mu.Lock()
	defer r.fs.disk.mu.Unlock()
	return r.node.info(path.Base(r.name)), nil
}

func (r *reader) Inspect() vfs.Inspection {
	r.fs.disk.mu.Lock()
	defer r.fs.disk.mu.Unlock()
	found := vfs.Inspection{Birth: int64(r.node.id), Writers: vfs.WritersNone}
	for w := range r.node.writers {
		if r.fs.disk.live[w.fs] {
			found.Writers = vfs.WritersPresent
		}
	}
	return found
}
