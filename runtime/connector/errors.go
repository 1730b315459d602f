package connector

import (
	"errors"
	"fmt"
)

var (
	// ErrPermanent is matched by a failure that trying again cannot cure. Any other error is taken for an outage, and
	// the pipeline is restarted from its last checkpoint as often as the job allows.
	ErrPermanent = errors.New("permanent failure")

	// ErrRefused is matched by an error of [Committer.Commit] when the target turned the rows down, and none of what
	// this checkpoint holds for that target was or will be published. The engine then reads those rows again in the
	// next run, rather than repeat a commit that cannot succeed.
	ErrRefused = fmt.Errorf("refused by the target: %w", ErrPermanent)

	// ErrFenced is matched when a write was refused because another owner has taken the task over. The engine closes
	// the task as a zombie, and takes it up again under a new epoch if it is still assigned here.
	ErrFenced = errors.New("the task has moved")

	// ErrTargetAhead is matched when a target shows commits of a run that the state directory lacks.
	ErrTargetAhead = fmt.Errorf("the target has commits that the state directory lacks: %w", ErrPermanent)

	// ErrTargetBehind is matched when a target lacks commits that it had acknowledged, as after a restore from a
	// backup.
	ErrTargetBehind = fmt.Errorf("the target has lost commits of this run: %w", ErrPermanent)

	// ErrUnsafe is matched when an attempt finds, before it has written a row, that the job could not leave its target
	// right. The job is refused like one whose file is at fault.
	ErrUnsafe = fmt.Errorf("the job cannot be run safely: %w", ErrPermanent)
)

// Mark returns an error with the text of err that also matches class, one of the errors above.
func Mark(err, class error) error {
	if err == nil {
		return nil
	}
	return &markedError{err, class}
}

// Permanent marks err as a failure that trying again cannot cure.
func Permanent(err error) error { return Mark(err, ErrPermanent) }

type markedError struct{ err, class error }

func (e *markedError) Error() string   { return e.err.Error() }
func (e *markedError) Unwrap() []error { return []error{e.err, e.class} }

// BadRow is a row that could not be parsed, transformed or written. It is a permanent failure.
type BadRow struct {
	// Origin is the file, topic or table that the row came from.
	Origin string
	// Line places the row within its origin, counting from 1. It is 0 if unknown.
	Line int64
	// Column names the column at fault, if there is one.
	Column string
	// Content is the row as it was read.
	Content string
	Err     error
}

func (e *BadRow) Error() string {
	place := e.Origin
	if e.Line > 0 {
		place += fmt.Sprintf(":%d", e.Line)
	}
	if e.Column != "" {
		place += fmt.Sprintf(": column %q", e.Column)
	}
	return fmt.Sprintf("%s: %v", place, e.Err)
}

// Unwrap returns the cause and [ErrPermanent].
func (e *BadRow) Unwrap() []error { return []error{e.Err, ErrPermanent} }

// RejectedRows is the error of a [Writer.Write] that took every row but these. Unless the job sets such rows aside,
// the first one fails it.
type RejectedRows []*BadRow

func (e RejectedRows) Error() string { return e[0].Error() }
func (e RejectedRows) Unwrap() error { return e[0] }

// TargetError is a committer's failure that concerns one target alone.
type TargetError struct {
	Target int
	Err    error
}

func (e *TargetError) Error() string { return e.Err.Error() }
func (e *TargetError) Unwrap() error { return e.Err }

// TableError is a failure of an enumerator or a reader that concerns one table alone. Having returned it, they have
// dropped their work on that table and can go on with the others.
type TableError struct {
	// Table is the text form of the table's id.
	Table string
	Err   error
}

func (e *TableError) Error() string { return fmt.Sprintf("table %s: %v", e.Table, e.Err) }
func (e *TableError) Unwrap() error { return e.Err }
