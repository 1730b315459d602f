package s3

import (
	"io/fs"

	"github.com/culvert/culvert/runtime/vfs"
)

// Sys returns a [vfs.Identity]. An object has no node, since one that is renamed is a copy.
func (e entry) Sys() any { return vfs.Identity{Revision: e.etag, Placed: true} }

func (r *reader) Stat() (fs.FileInfo, error) { return r.info, nil }

// Inspect finds no writer: an object appears whole, when its upload ends.
func (r *reader) Inspect() vfs.Inspection { return vfs.Inspection{Writers: vfs.WritersNone} }
