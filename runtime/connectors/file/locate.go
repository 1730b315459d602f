package file

import (
	"context"
	"log/slog"
	"slices"

	"github.com/culvert/culvert/runtime/vfs"
)

// locator finds the file of a split again, which may have been renamed, rotated or replaced since it was listed.
type locator struct {
	table *sourceTable
	fsys  vfs.FS
	log   *slog.Logger
	// listed holds every file in reach, once one was missed under its name.
	listed []version
	byNode map[uint64][]version
}

func (l *locator) list(ctx context.Context) error {
	if l.byNode != nil {
		return nil
	}
	found, err := l.table.search(ctx, l.fsys, l.log)
	if err = unlessMissing(err); err != nil {
		return err
	}
	l.listed, l.byNode = slices.Concat(found.files, found.others), map[uint64][]version{}
	for _, file := range l.listed {
		if file.Node != 0 {
			l.byNode[file.Node] = append(l.byNode[file.Node], file)
		}
	}
	return nil
}

// firstOf opens the first of some files that fits. It returns nil if none does.
func (l *locator) firstOf(files []version, fits func(*openFile) (bool, error)) (*openFile, error) {
	for _, listed := range files {
		file, err := l.table.open(l.fsys, listed)
		if err != nil {
			if err = unlessMissing(err); err != nil {
				return nil, err
			}
			continue
		}
		found, err := fits(file)
		if found && err == nil {
			return file, nil
		}
		if file.close(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// itself opens the file that fits under the name that was listed, or else under any that has its node.
func (l *locator) itself(ctx context.Context, listed version, fits func(*openFile) (bool, error)) (*openFile, error) {
	file, err := l.firstOf([]version{listed}, fits)
	if file != nil || err != nil || listed.Node == 0 {
		return file, err
	}
	if err := l.list(ctx); err != nil {
		return nil, err
	}
	return l.firstOf(l.byNode[listed.Node], fits)
}

// listedFile opens the file of a batch job's split. Failing that, it opens what has its name now, which is how a file
// is mended. It returns nil if there is neither.
func (l *locator) listedFile(ctx context.Context, at position) (*openFile, error) {
	file, err := l.itself(ctx, at.version, func(file *openFile) (bool, error) {
		if file.Name == at.Name {
			return file.Node == at.Node || file.looksLike(at.version), nil
		}
		// A node that has passed to another file shows by the time, or else by the name.
		return file.looksLike(at.version) || file.Size > at.Size && slices.Contains(ancestorsOf(file.Name), at.Name), nil
	})
	if file != nil || err != nil {
		return file, err
	}
	return l.firstOf([]version{at.version}, func(*openFile) (bool, error) { return true, nil })
}

// content opens a file that begins with the content of a drop folder's split. Any that does has the right rows.
func (l *locator) content(ctx context.Context, at position) (*openFile, error) {
	fits := func(file *openFile) (bool, error) { return at.isIn(ctx, file, at.End > 0) }
	file, err := l.itself(ctx, at.version, fits)
	if file != nil || err != nil {
		return file, err
	}
	if err := l.list(ctx); err != nil {
		return nil, err
	}
	return l.firstOf(slices.DeleteFunc(slices.Clone(l.listed), func(other version) bool {
		return other.Size != at.Size && other.Modified < at.Modified-1e9
	}), fits)
}
