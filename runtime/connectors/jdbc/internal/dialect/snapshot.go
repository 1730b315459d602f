package dialect

import (
	"context"

	"github.com/zeebo/xxh3"
)

// Snapshotter is the part of [Conn] that reads many tables, over many connections, as of one instant.
type Snapshotter interface {
	// Survey finds what a read depends on. It reads no row.
	Survey(ctx context.Context, read Read) (Footprint, error)
	// Checksum sums up the rows of one of [Footprint.Unversioned] as they are now.
	Checksum(ctx context.Context, name Name) (string, error)
	// Freeze begins a transaction that sees one instant until the connection closes, and in which no table of the reads
	// can be emptied or replaced. The transaction has the savepoint of [Rewind].
	Freeze(ctx context.Context, freezing Freezing) (*Instant, error)
}

// Mark sets a savepoint. Rewind returns to it, which recovers from an error and gives up the locks taken since.
// It fails if the transaction has ended.
const (
	Mark   = "SAVEPOINT culvert_instant"
	Rewind = "ROLLBACK TO " + Mark
)

// Read is what a source reads for one table.
type Read struct {
	// SQL selects all of it.
	SQL string
	// Table is the table or view that it selects from, unless it is the job's query.
	Table Name
	// Plain is set when SQL holds nothing that the job wrote.
	Plain bool
}

// Footprint is what a [Read] depends on.
type Footprint struct {
	Read
	// Tables lists the tables and views that it reaches, as far as the server tells.
	Tables []Name
	// Lockable names what must be locked to cover all of them, if that can be done by name.
	Lockable []Name
	// Opaque is set if it may read more than Lockable covers.
	Opaque bool
	// Unversioned lists the tables that a transaction does not see as of its start.
	Unversioned []Name
}

// Freezing is what an instant is for.
type Freezing struct {
	Reads []Footprint
	// Companions is the number of further connections that would be of use, and Connect makes one.
	Companions int
	Connect    func(context.Context) (Conn, error)
	// Written is set when the job writes to the same server or file meanwhile.
	Written bool
}

// Instant is the result of Freeze. A companion waits only briefly for a lock, and then fails with [Contention]: it
// may be queued behind a change of the table, which in turn waits for the connection that froze.
type Instant struct {
	// Companions see the instant already.
	Companions []Conn
	// Join, if set, makes another connection a companion.
	Join func(context.Context, Conn) error
	// Unreadable has, by their index, the reason for each read that could not be locked.
	Unreadable map[int]error
	// Moment is equal for instants in several databases of a server if they coincide.
	Moment string
}

// CloseAll closes connections.
func CloseAll(conns []Conn) {
	for _, conn := range conns {
		conn.Close()
	}
}

// Tally sums up rows, in whatever order they come. It is stored.
type Tally struct {
	Rows   int64  `json:"rows"`
	Digest uint64 `json:"digest,string"`
}

// Add counts a row, given as bytes that tell it from any other.
func (t *Tally) Add(row []byte) {
	t.Rows++
	t.Digest += xxh3.Hash(row)
}

// Plus returns the tally of the rows of both.
func (t Tally) Plus(more Tally) Tally { return Tally{t.Rows + more.Rows, t.Digest + more.Digest} }
