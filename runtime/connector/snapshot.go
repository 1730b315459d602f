package connector

import "context"

// Snapshotter is a [Source] that reads all its tables as of one instant, which does not outlive an attempt. A later
// attempt has another instant. It goes on with a table only if what was read of it is the same there; otherwise the
// engine has the sinks take the table's rows back, and the source starts it over.
//
// The engine keeps the last position of each finished split of such a source.
type Snapshotter interface {
	// NewSnapshot is called first in each attempt. The instant is chosen when it is first needed, if ever. A nil result
	// means that this attempt reads the source itself, and that nothing is checked.
	NewSnapshot(ctx context.Context, attempt SnapshotAttempt) (Snapshot, error)
}

// SnapshotAttempt is an [Attempt] with what a source must know to choose an instant.
type SnapshotAttempt struct {
	Attempt
	// State is the saved state of the enumerator, or nil.
	State []byte
	// Isolated holds the tables that take no part in this attempt.
	Isolated map[string]bool
	// Readers is the number of readers.
	Readers int
	// Writes lists what the job's sinks change meanwhile. The snapshot must not hold that up.
	Writes []Output
}

// Snapshot is a source at one instant. Its methods may be called concurrently.
type Snapshot interface {
	Source
	// Divided reports whether the saved state has found every split of the tables that take part.
	Divided() bool
	// Unchanged reports whether the rows that were read of a saved split are the very rows that it has there now.
	// It may fail with a [TableError].
	Unchanged(ctx context.Context, split Split, finished bool) (bool, error)
	// Forget returns the saved state, changed so that an enumerator finds the splits of these tables anew.
	Forget(tables []string) ([]byte, error)
	// Release lets the instant go. It is called as soon as all is read or the attempt ends, and may be repeated.
	Release()
}
