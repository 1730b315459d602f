package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/vfs"
)

// bookmark tells the next run of a batch job how much of a file is committed. It lies beside a file that
// post_sync_action had to leave, because runs share no state.
type bookmark struct {
	Birth     int64  `json:"birth,omitempty"`
	Committed digest `json:"committed"`
}

// bookmarkName goes by the file's node, so that the file can be renamed. The 1 is the version of the format.
func bookmarkName(file version) string {
	key := fmt.Sprintf("%x", file.Node)
	if file.Node == 0 {
		key = fmt.Sprintf("%.8x", sha256.Sum256([]byte(path.Base(string(file.Name)))))
	}
	return path.Join(path.Dir(string(file.Name)), ".culvert-read-1-"+key)
}

func (t *sourceTable) leaveBookmark(ctx context.Context, fsys vfs.FS, left version, committed digest,
) error {
	file, err := t.open(fsys, left)
	if err != nil {
		return unlessMissing(err)
	}
	defer file.close()
	if holds, err := file.beginsWith(ctx, committed); !holds || err != nil {
		return err
	}
	mark := bookmark{Birth: file.inspection().Birth, Committed: committed}
	if err := vfs.WriteFile(fsys, bookmarkName(file.version), encode(mark)); err != nil {
		return err
	}
	// This run has to fail if it has committed part of a row.
	_, _, err = t.resumeAfter(ctx, file, committed)
	return file.explain(err)
}

// readBookmark returns what an earlier run has committed of a file, and whether there is a bookmark at all.
func (t *sourceTable) readBookmark(ctx context.Context, fsys vfs.FS, file *openFile) (digest, bool, error) {
	data, err := vfs.ReadFile(fsys, bookmarkName(file.version))
	if err != nil {
		return digest{}, false, unlessMissing(err)
	}
	mark, err := decode[bookmark](data)
	if err != nil {
		return digest{}, true, fmt.Errorf("%s: %w", bookmarkName(file.version), err)
	}
	holds, err := file.beginsWith(ctx, mark.Committed)
	if !holds || mark.Birth != file.inspection().Birth {
		return digest{}, true, err
	}
	return mark.Committed, true, err
}

// resumeAfter places the rows that follow the committed content of a file, and reports whether there are any.
func (t *sourceTable) resumeAfter(ctx context.Context, file *openFile, committed digest) (format.Part, bool, error) {
	if whole, err := file.digestOf(ctx); whole == committed || err != nil {
		return format.Part{}, false, err
	}
	extent, err := t.endOf(ctx, file, committed.Length)
	if err == nil {
		extent, err = t.extent(ctx, file, extent.End)
	}
	if errors.Is(err, format.ErrCutRow) || errors.Is(err, errNotAppendable) {
		err = adviseOnGrowth(err)
	}
	return extent.Start, true, err
}

func adviseOnGrowth(err error) error {
	return fmt.Errorf("%w; check the target, move the file away and drop its unread rows as a new one; and have "+
		"files renamed into place when they are complete, or set file_min_age above their writer's longest pause", err)
}
