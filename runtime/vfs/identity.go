package vfs

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"
)

// Identity tells files apart where their names, sizes and times do not. An [FS] other than the local one gives it as
// the Sys of a [fs.FileInfo], and leaves zero what it cannot tell.
type Identity struct {
	// Node stays with a file when it is renamed or written to. A later file may be given the same.
	Node uint64
	// Revision differs after any change of the content, even one that restores the time of modification.
	Revision string
	// Placed is set when the file shows that its writer was done with it: it appeared in one step, or it was renamed
	// or given its attributes after the last write.
	Placed bool
}

// IdentityOf returns what a result of [FS.Stat] or [FS.List] says of a file's identity.
func IdentityOf(info fs.FileInfo) Identity {
	switch sys := info.Sys().(type) {
	case Identity:
		return sys
	case *syscall.Stat_t:
		changed := changeTime(sys)
		return Identity{
			Node: sys.Ino, Revision: strconv.FormatInt(changed, 36), Placed: changed > info.ModTime().UnixNano(),
		}
	case interface{ GetFileId() uint64 }:
		// The status that the HDFS client passes on from the NameNode.
		return Identity{Node: sys.GetFileId()}
	}
	return Identity{}
}

// Writers says whether a file is open for writing.
type Writers int

// The answers of a file system.
const (
	WritersUnknown Writers = iota
	WritersNone
	WritersPresent
)

// Inspection is what only an open file can tell.
type Inspection struct {
	// Birth differs between files that had the same [Identity.Node], and is 0 if unknown.
	Birth   int64
	Writers Writers
}

// Inspector is a [Reader] that can describe the very file that it reads, whatever has its name by now.
type Inspector interface {
	Stat() (fs.FileInfo, error)
	Inspect() Inspection
}

// InspectorOf returns the [Inspector] of an open file, or nil if its file system has none.
func InspectorOf(r Reader) Inspector {
	if file, ok := r.(*os.File); ok {
		return localInspector{file}
	}
	inspector, _ := r.(Inspector)
	return inspector
}

type localInspector struct{ *os.File }
