// Package vfs is the file system under Culvert's state and its file connectors.
//
// Names are slash-separated paths within one file system. Errors match [fs.ErrNotExist] and [fs.ErrExist] where those
// apply. Nothing is durable until it was synced: content by [File.Sync], a name by [FS.SyncDir] on its directory.
package vfs

import (
	"errors"
	"io"
	"io/fs"
)

// ErrLocked is matched by the error of [FS.Lock] when another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// FS is a file system. It is safe for concurrent use.
type FS interface {
	// Create makes a new file and fails if the name is taken.
	Create(name string) (File, error)
	// Open opens a file for reading.
	Open(name string) (Reader, error)
	Stat(name string) (fs.FileInfo, error)
	// List returns the entries of a directory, sorted by name.
	List(dir string) ([]fs.FileInfo, error)
	// MkdirAll makes a directory and its parents, durably.
	MkdirAll(dir string) error
	// Rename moves a file in one step, replacing whatever has the new name.
	Rename(from, to string) error
	// Publish makes a staged, synced file appear whole under its final name, and takes the staged name away.
	// It never replaces a file: if the final name is taken it fails with fs.ErrExist.
	// A crash before both directories are synced may leave the file under both names.
	Publish(staged, final string) error
	// Remove deletes a file or an empty directory. For a directory with entries it fails with fs.ErrExist.
	Remove(name string) error
	// SyncDir makes the entries of a directory durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock without waiting. Closing the result releases it, and so does the holder's death.
	// An error that matches ErrLocked says who has it.
	Lock(name string) (io.Closer, error)
}

// File is a file being written, by one goroutine at a time.
type File interface {
	io.WriteCloser
	// Sync makes everything written so far durable.
	Sync() error
}

// Reader is a file being read. ReadAt is safe for concurrent use.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// Overwriter is an [FS] whose files can be changed in place. Syncing bytes that replace others needs no update of the
// file's metadata, which makes it much cheaper than syncing bytes that extend the file.
type Overwriter interface {
	// Overwrite opens an existing file for writing and leaves its content as it is.
	Overwrite(name string) (InPlaceFile, error)
}

// InPlaceFile is a file being written at any offset, by one goroutine at a time. Writing past its end extends it.
// Writing whole, aligned pages of 4 KiB is fastest.
type InPlaceFile interface {
	io.WriterAt
	io.Closer
	// Sync makes everything written so far durable.
	Sync() error
}

// Rewriter is an [FS] that can fill a file again, which costs less than freeing it and making another. Unlike an
// [Overwriter] it suits bulk data that is soon read back.
type Rewriter interface {
	// Rewrite opens an existing file for writing from its start. What lies past the last write stays as it was.
	Rewrite(name string) (File, error)
}

// Revoker is an [FS] whose locks are leases, so that a holder who was only paused may wake after being replaced.
type Revoker interface {
	// Revoke takes a file away from whoever is writing it. Once it returns the content is final, and that writer's
	// Sync and Close fail.
	Revoke(name string) error
}
