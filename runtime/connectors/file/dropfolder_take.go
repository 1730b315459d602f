package file

import (
	"errors"
	"io"
	"time"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/vfs"
)

const (
	// busyPatience is how long the whole rows of a file wait for a pause in its writing, unless the job sets an age.
	busyPatience = 5 * time.Second
	// The wait before a file that is still there is cleared again doubles from the first of these to the second.
	firstClearRetry = 5 * time.Second
	lastClearRetry  = 10 * time.Minute
)

// attend does what is due for a file that is there.
func (s *scan) attend(f *tracked, listed version, skip bool) error {
	if f.isBlank() {
		if err := s.checkKeys(listed.Name); err != nil {
			return err
		}
	}
	switch {
	case f.isBlank() && listed.Node == 0 && skip:
		// Nothing that an object could tell is worth a request for each.
		f.version, f.Covered, f.Skipped, f.Kept = listed, listed.Size, true, true
		return nil
	case !f.isBlank() && !f.hasUnread() && !s.isClearDue(f):
		return nil
	}
	return s.with(listed, func(file *openFile) error {
		if f.isBlank() {
			if f.version != file.version {
				f.see(s.now, file)
			}
			if skip {
				return s.skip(f, file)
			}
			if err := s.inherit(f, file); err != nil {
				return err
			}
			if f.isBlank() && s.mayBeCopying(f, file) {
				return nil
			}
		} else if f.version != file.version {
			return s.catchUp(f, file)
		}
		return s.take(f, file)
	})
}

// catchUp takes from a file that has changed again since it was recognised, as one that is written all the time has.
func (s *scan) catchUp(f *tracked, file *openFile) error {
	if f.Changed != s.now.UnixNano() || !s.isSame(f, file) {
		return nil
	}
	if holds, err := s.holds(file, f); !holds || err != nil {
		return err
	}
	f.see(s.now, file)
	return s.take(f, file)
}

// skip passes over all that a file holds now.
func (s *scan) skip(f *tracked, file *openFile) (err error) {
	f.Covered, f.Skipped, f.Kept = file.Size, true, true
	f.Sample, err = sampleOf(file.content, file.Size)
	return err
}

// take makes a split of what can be read of a file now.
func (s *scan) take(f *tracked, file *openFile) error {
	after, split := *f, position{}
	if f.Size > f.Covered {
		if f.Waiting == 0 {
			f.Waiting = s.now.UnixNano()
		}
		if s.isTooYoung(f) {
			return nil
		}
		after = *f
		if err := s.measure(&after, file, &split); err != nil {
			return err
		}
	}
	if !after.isBlank() && !after.hasUnread() && s.isClearDue(&after) && s.isClosed(&after, file) {
		split.Clear = true
		after.AskAgain = s.now.Add(min(firstClearRetry<<min(after.Asked, 10), lastClearRetry)).UnixNano()
		after.Asked++
	}
	if grown := after.Taken != f.Taken; grown || split.Clear {
		// What was measured counts only if it was all of one version.
		if intact, err := file.stillBeginsWith(s.ctx, after.Taken); !intact || err != nil {
			return err
		}
		split.version, split.Birth, split.Content = file.version, after.Birth, after.Taken
		split.Serial, split.First, split.Done = after.Serial, after.First, !grown
		s.splits = append(s.splits, split)
	}
	*f = after
	return nil
}

func (s *scan) isTooYoung(f *tracked) bool {
	busy := s.followsBusy && s.appendable != nil && elapsed(s.now, f.Waiting) >= busyPatience
	return elapsed(s.now, f.Modified).Abs() < s.minAge && !busy
}

func (s *scan) isClearDue(f *tracked) bool {
	return s.afterCommit != keepFile && !f.Kept && f.AskAgain <= s.now.UnixNano()
}

// isFinished reports whether a file's writer seems to be done. One that closes the file between writes looks the same
// while it pauses, so that takes time, unless the file was put in place.
func (s *scan) isFinished(f *tracked, file *openFile) bool {
	// A file that was seen being written and is then renamed has been rotated, which its writer may not know.
	placed := file.placed && (f.Node == 0 || f.isBlank() && !f.Unfinished)
	return file.inspection().Writers != vfs.WritersPresent && (placed || elapsed(s.now, f.Changed) >= s.lastRowWait)
}

// isClosed reports whether nobody has the file open for writing or, where the system cannot tell, seems to.
func (s *scan) isClosed(f *tracked, file *openFile) bool {
	writers := file.inspection().Writers
	return writers == vfs.WritersNone ||
		writers == vfs.WritersUnknown && (file.placed || elapsed(s.now, f.Changed) >= s.lastRowWait)
}

// measure moves f on over the whole rows that the file has gained, and says in split where they begin.
func (s *scan) measure(f *tracked, file *openFile, split *position) error {
	finished := s.isFinished(f, file)
	if f.Unfinished && !finished {
		return nil
	}
	var err error
	if s.appendable == nil {
		err = s.measureWhole(f, file, finished)
	} else {
		err = s.measureRows(f, file, split, finished)
	}
	switch {
	case errors.Is(err, format.ErrCutRow), errors.Is(err, errNotAppendable):
		return adviseOnGrowth(err)
	case err != nil && finished && f.isBlank():
		return s.adviseOnHeader(err)
	case err != nil && (finished || file.isOutage() || s.ctx.Err() != nil):
		return err
	}
	// A header or a compressed stream that is cut short is an error until the rest has come.
	f.Unfinished = f.Covered < f.Size
	if err == nil {
		f.Waiting = 0
	}
	return nil
}

// measureWhole takes a file that can only be read in one piece.
func (s *scan) measureWhole(f *tracked, file *openFile, finished bool) error {
	if file.inspection().Writers == vfs.WritersPresent {
		return nil
	}
	whole, err := file.digestOf(s.ctx)
	switch {
	case err != nil:
		return err
	case (f.Taken.Length > 0 || f.Adopted) && whole != f.Taken:
		return errNotAppendable
	case f.Taken.Length == 0 && !finished:
		if err := s.tryOpening(file); err != nil {
			return err
		}
	}
	f.Taken, f.Covered, f.Skipped = whole, file.Size, false
	return nil
}

// tryOpening fails for a file that lacks its end, if its format keeps the directory there.
func (s *scan) tryOpening(file *openFile) error {
	content, err := file.first()
	if content == nil || err != nil {
		return err
	}
	decoder, err := s.input.Open(content, format.Part{}, s.shape.stored)
	if err != nil {
		return err
	}
	return decoder.Close()
}

func (s *scan) measureRows(f *tracked, file *openFile, split *position, finished bool) error {
	extent, err := s.added(f, file)
	if err != nil {
		return err
	}
	taken, end, covered := f.Taken, extent.End, file.Size
	switch {
	case finished || extent.Whole == extent.End:
	case extent.InBytes && extent.Whole.Start > extent.Start.Start:
		end, covered = extent.Whole, extent.Whole.Start
	default:
		return nil
	}
	if file.codec == nil {
		err = taken.extend(s.ctx, io.NewSectionReader(file.content, taken.Length, covered-taken.Length), covered)
	} else {
		taken, err = file.digestOf(s.ctx)
	}
	if err == nil {
		split.Part = extent.Start
		f.Taken, f.Next, f.Covered, f.Skipped, f.Sample = taken, end, covered, false, 0
	}
	return err
}

// added places the rows that follow those that were taken or skipped.
func (s *scan) added(f *tracked, file *openFile) (format.Extent, error) {
	if !f.Skipped {
		return s.extent(s.ctx, file, f.Next)
	}
	size := file.Size
	file.Size = f.Covered
	skipped, err := s.extent(s.ctx, file, format.Part{})
	if file.Size = size; err != nil {
		return skipped, err
	}
	extent, err := s.extent(s.ctx, file, skipped.End)
	if errors.Is(err, format.ErrCutRow) && !f.Adopted {
		// The job began in the middle of this row.
		return s.extent(s.ctx, file, skipped.Whole)
	}
	return extent, err
}
