package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/connectors/file/internal/widen"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
)

const (
	// surveyors is how many files are looked into at once. On remote storage each takes a few round trips.
	surveyors = 8
	// largeFile is the size from which a file waits for those before it, if it may take memory in proportion to it.
	largeFile = 4 << 20
	// surveyWindow is how many files' columns are held before they are merged, which has to happen in order.
	surveyWindow = 256
)

// surveyed is what one file told of its columns: those of each member, if it is an archive.
type surveyed struct {
	members []surveyedMember
	err     error
}

type surveyedMember struct {
	name    string
	columns []row.Column
}

// survey returns the way to widen the table's columns over all its files. Wanted is the option read_columns.
func (t *sourceTable) survey(ctx context.Context, fsys vfs.FS, wanted []string, log *slog.Logger) format.Survey {
	return func(columnsOf func(*format.File) ([]row.Column, error)) (*widen.Union, error) {
		files, err := t.filter.list(ctx, fsys, t.location.Path, log)
		if err != nil {
			return nil, err
		}
		union := widen.NewUnion(wanted)
		var unreadable error
		for window := range slices.Chunk(t.oldEnough(files), surveyWindow) {
			for _, found := range t.lookIntoAll(ctx, fsys, window, columnsOf) {
				switch {
				case errors.Is(found.err, fs.ErrNotExist):
					// Whether a file may vanish is for its reader to say.
				case t.continuous && errors.Is(found.err, connector.ErrPermanent):
					// It may be half written. Its reader checks it against the columns.
					unreadable = cmp.Or(unreadable, found.err)
				case found.err != nil:
					return nil, found.err
				}
				for _, member := range found.members {
					if err := union.Add(member.name, member.columns); err != nil {
						return nil, connector.Permanent(fmt.Errorf("%s: %w", member.name, err))
					}
				}
			}
		}
		if len(union.Columns()) == 0 {
			return union, unreadable
		}
		return union, nil
	}
}

// oldEnough leaves out the files that are too young to be read, unless there are no others to tell the columns.
func (t *sourceTable) oldEnough(files []version) []version {
	latest := time.Now().Add(-t.minAge).UnixNano()
	old := slices.DeleteFunc(slices.Clone(files), func(file version) bool { return file.Modified > latest })
	if t.minAge == 0 || len(old) == 0 {
		return files
	}
	return old
}

func (t *sourceTable) lookIntoAll(
	ctx context.Context, fsys vfs.FS, files []version, columnsOf func(*format.File) ([]row.Column, error),
) []surveyed {
	found := make([]surveyed, len(files))
	var group errgroup.Group
	group.SetLimit(surveyors)
	_, readsLittle := t.input.(format.Divider)
	for i, file := range files {
		if file.Size >= largeFile && (!readsLittle || t.packing.archive != "") {
			_ = group.Wait()
		}
		group.Go(func() error {
			found[i].err = t.eachMember(ctx, fsys, file, func(member *format.File) error {
				columns, err := columnsOf(member)
				if err == nil {
					found[i].members = append(found[i].members, surveyedMember{member.Name, columns})
				}
				return err
			})
			return nil
		})
	}
	_ = group.Wait()
	return found
}

// eachMember visits a file's content, or that of each member if it is an archive.
func (t *sourceTable) eachMember(ctx context.Context, fsys vfs.FS, file version, visit func(*format.File) error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	opened, err := t.open(fsys, file)
	if err != nil {
		return err
	}
	defer opened.close()
	for {
		member, err := opened.next()
		if member == nil || err != nil {
			return opened.explain(err)
		}
		member.Reader = untilDone{ctx, member.Reader}
		if err := visit(member); err != nil {
			return cmp.Or(ctx.Err(), opened.explain(err))
		}
	}
}

// untilDone lets a long look into a file be interrupted.
type untilDone struct {
	ctx    context.Context
	reader io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.reader.Read(p)
}
