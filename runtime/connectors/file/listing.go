package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/vfs"
)

// bookkeeping matches what Hadoop, Spark, Hive and Impala keep beside their output: markers, summaries, and the work of
// tasks that have not committed. They pass over every name that begins with _, which would lose a user's _data.csv.
var bookkeeping = regexp.MustCompile(`^(_SUCCESS|_temporary|__magic(_job-.*)?|_impala_insert_staging|_(task_)?tmp\..*|` +
	`_(common_)?metadata|_(started|committed)_(vacuum)?[0-9]+)$`)

// isPassedOver reports whether a file or a directory of this name is no part of the data.
func isPassedOver(name string) bool {
	return isHidden(name) || strings.HasSuffix(name, "._COPYING_") ||
		strings.HasPrefix(name, "_") && bookkeeping.MatchString(name) || isExcelLock(name)
}

// isExcelLock reports whether a name is that of the file that Excel keeps beside an open workbook.
func isExcelLock(name string) bool {
	return strings.HasPrefix(name, "~$") && strings.HasPrefix(strings.ToLower(path.Ext(name)), ".xls")
}

// unfinished matches the endings that browsers and transfer programs give a file until it is complete.
var unfinished = regexp.MustCompile(
	`(?i)\.(part|partial|filepart|te?mp|(cr|op)?download|uploading|in-?progress|incomplete)$`)

// filter chooses the files of a table.
type filter struct {
	recursive   bool
	pattern     *regexp.Regexp
	extension   string
	from, until time.Time
	newestFirst bool
	firstOnly   bool
	// packing says which endings are those of a compressed file, and so follow its extension.
	packing packing
	// awaitsUploads leaves out the files that are named as unfinished.
	awaitsUploads bool
}

func filterOf(options *option.Set) filter {
	f := filter{
		recursive: recursive.Get(options), pattern: filterPattern.Get(options), extension: extension.Get(options),
		from: modifiedFrom.Get(options), until: modifiedUntil.Get(options),
		newestFirst: newestFirst.Get(options),
	}
	if f.extension != "" {
		f.extension = "." + strings.ToLower(strings.TrimPrefix(f.extension, "."))
	}
	return f
}

// matches reports whether a pattern, if there is one, matches the last part of a name or all of it.
func matches(pattern *regexp.Regexp, name string) bool {
	return pattern == nil || pattern.MatchString(path.Base(name)) || pattern.MatchString(name)
}

func (f filter) admitsName(name string) bool {
	if !matches(f.pattern, name) && !f.pattern.MatchString("./"+name) {
		return false
	}
	name = strings.ToLower(name)
	c := f.packing.codecFor(fileName(name))
	return strings.HasSuffix(name, f.extension) || c != nil && strings.HasSuffix(name, f.extension+c.suffix)
}

// awaits reports whether a name is that of an unfinished file, which the job has not asked for. A filter that would
// admit any other ending as well has not.
func (f filter) awaits(name string) bool {
	if !f.awaitsUploads {
		return false
	}
	ending := path.Ext(name)
	return unfinished.MatchString(ending) &&
		f.admitsName(strings.TrimSuffix(name, ending)+"."+strings.Repeat("q", len(ending)-1))
}

func (f filter) admits(name string, info fs.FileInfo) bool {
	modified := info.ModTime()
	return info.Size() > 0 && info.Name() != "_SUCCESS" && f.admitsName(name) &&
		!modified.Before(f.from) && (f.until.IsZero() || modified.Before(f.until))
}

// enters reports whether a listing goes down through these directories.
func (f filter) enters(dirs []string) bool {
	return len(dirs) == 0 || f.recursive && !slices.ContainsFunc(dirs, isPassedOver)
}

// listing is what lies at or below a table's path.
type listing struct {
	// files are the table's own, in the order in which they are read.
	files []version
	// others are those that the filter leaves out. One of the table's may have been renamed to such a name.
	others []version
	dirs   map[string]bool
	// bare lists the directories that hold nothing.
	bare []string
	// aside lists the files that post_sync_action has renamed and not yet cleared away.
	aside []version
	// root is the node of the table's directory, if it has one.
	root uint64
}

// leftOut describes the files with content that the filter has not admitted. It is empty if there are none.
func (l listing) leftOut() string {
	others := slices.DeleteFunc(slices.Clone(l.others), func(file version) bool { return file.Size == 0 })
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d left out by the job's filters, such as %s)", len(others), others[0].Name)
}

// list returns the files at or below root, in the order in which they are read.
func (f filter) list(ctx context.Context, fsys vfs.FS, root string, log *slog.Logger) ([]version, error) {
	found, err := f.walk(ctx, fsys, root, log)
	return found.files, err
}

func (f filter) walk(ctx context.Context, fsys vfs.FS, root string, log *slog.Logger) (listing, error) {
	info, err := fsys.Stat(root)
	if err != nil {
		return listing{}, classify(err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return listing{}, connector.Permanent(fmt.Errorf("%s is neither a file nor a directory", root))
	}
	w := walk{filter: f, fsys: fsys, log: log, listing: listing{dirs: map[string]bool{}}}
	if info.IsDir() {
		w.root = vfs.IdentityOf(info).Node
	}
	if err := w.visit(ctx, root, info, nil); err != nil {
		return listing{}, classify(err)
	}
	if f.newestFirst {
		slices.SortStableFunc(w.files, func(a, b version) int { return cmp.Compare(b.Modified, a.Modified) })
	}
	return w.listing, nil
}

// search lists every place that one of the table's files may have been renamed to. For a table that is one file, those
// are its siblings. A path that is missing has no files, and the error says so.
func (t *sourceTable) search(ctx context.Context, fsys vfs.FS, log *slog.Logger) (listing, error) {
	found, err := t.filter.walk(ctx, fsys, t.location.Path, log)
	if t.isDirectory || unlessMissing(err) != nil {
		return found, err
	}
	// The user may have no right to list the directory.
	beside, _ := filter{}.walk(ctx, fsys, path.Dir(t.location.Path), log)
	for _, sibling := range beside.files {
		if string(sibling.Name) != t.location.Path {
			found.others = append(found.others, sibling)
		}
	}
	found.dirs = beside.dirs
	return found, err
}

type walk struct {
	filter
	listing
	fsys vfs.FS
	log  *slog.Logger
}

func (w *walk) visit(ctx context.Context, name string, info fs.FileInfo, above []fs.FileInfo) error {
	switch {
	case info.Mode().IsRegular():
		if w.admits(name, info) && (len(above) == 0 || !w.awaits(name)) {
			w.files = append(w.files, versionOf(name, info))
		} else {
			w.others = append(w.others, versionOf(name, info))
		}
		return nil
	case !info.IsDir():
		w.log.Debug("passing over what is neither a file nor a directory", "name", name)
		return nil
	case len(above) > 0 && !w.recursive:
		return nil
	case slices.ContainsFunc(above, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }):
		// A link back to a directory above would yield its files again and again.
		return nil
	}
	entries, err := w.fsys.List(name)
	if errors.Is(err, fs.ErrNotExist) && len(above) > 0 {
		return nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), asidePrefix) {
			w.aside = append(w.aside, versionOf(path.Join(name, entry.Name()), entry))
		}
	}
	entries = slices.DeleteFunc(entries, func(entry fs.FileInfo) bool { return isPassedOver(entry.Name()) })
	if w.dirs[name] = true; len(entries) == 0 {
		w.bare = append(w.bare, name)
	}
	above = append(above, info)
	for _, entry := range entries {
		if err = cmp.Or(err, ctx.Err()); err != nil || w.firstOnly && len(w.files) > 0 {
			break
		}
		err = w.visit(ctx, path.Join(name, entry.Name()), entry, above)
	}
	return err
}
