package file

import (
	"context"
	"errors"
	"time"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/vfs"
)

// openTaken opens the content that a drop folder has put in a split, and waits a while for a file that is away.
func (r *reader) openTaken(ctx context.Context, s *reading) (more bool, err error) {
	if s.at.Done {
		return false, nil
	}
	for {
		l := locator{table: s.table, fsys: s.fsys, log: r.log}
		if s.file, err = l.content(ctx, s.at); err != nil {
			return false, err
		}
		if s.file != nil {
			break
		}
		// Files tend to go together, and the wait is not to be repeated for each.
		if r.missedSince.IsZero() {
			r.missedSince = time.Now()
		}
		if time.Since(r.missedSince) >= awayPatience {
			return false, r.abandon(s)
		}
		select {
		case <-time.After(awayPatience / 20):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	r.missedSince = time.Time{}
	if s.file.limit = s.at.Content.Length; s.file.codec != nil && s.at.End > 0 {
		// The file was compressed after it was divided, and a share of such content ends only where that does.
		s.file.limit = s.at.End
	}
	s.sample, err = sampleOf(s.file.content, s.file.Size)
	return true, err
}

func (r *reader) abandon(s *reading) error {
	s.at.Abandoned = true
	return s.table.missing(r.log, s.at.Name)
}

// openListed opens a file that is read as a whole, as it is found.
func (r *reader) openListed(ctx context.Context, s *reading) (more bool, err error) {
	t, begun := s.table, s.at.Pinned
	l := locator{table: t, fsys: s.fsys, log: r.log}
	if s.file, err = l.listedFile(ctx, s.at); err != nil {
		return false, err
	}
	clears := t.afterCommit != keepFile
	switch {
	case s.file == nil:
		return false, r.abandon(s)
	case begun:
		return true, s.at.pin(s.file)
	case t.continuous && !s.file.looksLike(s.at.version):
		// The split is of format 1, which cannot tell whether the file still has those rows.
		return false, r.abandon(s)
	}
	if err := s.at.pin(s.file); err != nil || !clears || t.continuous {
		return true, err
	}
	if s.file.inspection().Writers == vfs.WritersPresent {
		if r.refresh {
			return false, errStillWritten
		}
		r.log.Info("a file is still open for writing, and is left for the next run", "file", string(s.at.Name))
		s.at.Abandoned = true
		return false, nil
	}
	return r.prepareClearing(ctx, s)
}

// prepareClearing records the content that is about to be read, and passes over what an earlier run has committed.
func (r *reader) prepareClearing(ctx context.Context, s *reading) (more bool, err error) {
	s.at.Birth = s.file.inspection().Birth
	if s.at.Content, err = s.file.digestOf(ctx); err != nil || r.refresh {
		return true, err
	}
	var committed digest
	if committed, s.at.Bookmarked, err = s.table.readBookmark(ctx, s.fsys, s.file); committed.Length == 0 || err != nil {
		return true, err
	}
	s.at.Part, more, err = s.table.resumeAfter(ctx, s.file, committed)
	return more, err
}

var (
	errStillWritten = errors.New("it is still being written; run the job when its writer is done, " +
		"or have it renamed into place when it is complete")
	errChanged = errors.New("it changed while it was being read; " +
		"have it renamed into place when it is complete, or set file_min_age")
)

// checkListed refuses a file that was being written while it was read: its last row may be cut short.
func (s *reading) checkListed(ctx context.Context) error {
	now, err := s.file.stat()
	switch {
	case err != nil:
		return err
	case now.looksLike(s.file.version):
	case s.at.Content.Length == 0:
		return errChanged
	default:
		// If it has only grown, post_sync_action leaves the rest for the next run.
		if holds, err := s.file.beginsWith(ctx, s.at.Content); !holds || err != nil {
			return errors.Join(err, errChanged)
		}
	}
	if s.file.inspected = nil; s.table.appendable == nil || s.at.End > 0 ||
		s.file.inspection().Writers != vfs.WritersPresent {
		return nil
	}
	extent, err := s.table.extent(ctx, s.file, format.Part{})
	if err == nil && extent.Whole != extent.End {
		return errStillWritten
	}
	return err
}

// isIntact reports whether the file of a drop folder's split has kept its content, as far as the rows just read need.
func (s *reading) isIntact(ctx context.Context, last bool) (bool, error) {
	if last && s.at.End == 0 {
		return s.file.stillBeginsWith(ctx, s.at.Content)
	}
	now, err := s.file.stat()
	if err != nil || now == s.file.version || now.Size < s.file.Size {
		return now == s.file.version, err
	}
	sample, err := sampleOf(s.file.content, s.file.Size)
	return sample == s.sample, err
}
