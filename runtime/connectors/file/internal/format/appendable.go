package format

import "errors"

// ErrCutRow says that a file has gone on in the middle of what was read as its last row.
var ErrCutRow = errors.New("its last row was read as if it were whole, and has since gone on")

// Appendable is an [Input] whose files can be read while rows are added to them.
type Appendable interface {
	// Extent passes over a file from where it ended at an earlier look, which is the zero Part at the first.
	// It fails with [ErrCutRow] if that is no longer the end of a row.
	Extent(file *File, from Part) (Extent, error)
}

// Extent places the rows that were added to a file.
type Extent struct {
	// Start is where they begin, Whole is where the last one that is known to be complete ends, and End is the end of
	// the file.
	Start, Whole, End Part
	// InBytes is set when these places count the bytes of the stored file, so that it can be cut off at any of them.
	InBytes bool
}
