package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"strings"

	"github.com/culvert/culvert/runtime/vfs"
)

// asidePrefix begins the name under which a file waits for its last check before it is cleared away, out of the reach
// of its writers. Its node and its own name follow, so that whoever finds it can put it back.
const asidePrefix = ".culvert-clearing-"

func asideName(file version) string {
	dir, base := path.Split(string(file.Name))
	prefix := fmt.Sprintf("%s%x-", asidePrefix, file.Node)
	return dir + prefix + base[max(len(prefix)+len(base)-maxNameBytes, 0):]
}

// putBackAll gives files that were set aside their names again. That is safe at any time: one that is being cleared
// away is then missed, and stays.
func putBackAll(fsys vfs.FS, files []version) error {
	changed := dirtyDirs{}
	for _, file := range files {
		dir, base := path.Split(string(file.Name))
		_, base, _ = strings.Cut(strings.TrimPrefix(base, asidePrefix), "-")
		if err := unlessMissing(moveTo(fsys, string(file.Name), dir+base, file)); err != nil {
			return err
		}
		changed[path.Clean(dir)] = fsys
	}
	return changed.sync()
}

// moveTo replaces nothing. A name that is taken gets the time of the file added.
func moveTo(fsys vfs.FS, from, to string, file version) error {
	stem, suffix := strings.TrimSuffix(to, path.Ext(to)), path.Ext(to)
	for try := 0; ; try++ {
		if err := fsys.Publish(from, to); !errors.Is(err, fs.ErrExist) {
			return err
		}
		if twin, err := fsys.Stat(to); err == nil && file.Node != 0 && vfs.IdentityOf(twin).Node == file.Node {
			// A crash has left it under both names.
			return fsys.Remove(from)
		}
		to = fmt.Sprintf("%s.%s-%d%s", stem, file.modified().UTC().Format("20060102T150405"), try, suffix)
	}
}

// searchAfresh is [sourceTable.search], after putting back the files that a crash has left aside.
func (t *sourceTable) searchAfresh(ctx context.Context, fsys vfs.FS, log *slog.Logger) (listing, error) {
	found, err := t.search(ctx, fsys, log)
	if err != nil || len(found.aside) == 0 || t.afterCommit == keepFile {
		return found, err
	}
	if err := putBackAll(fsys, found.aside); err != nil {
		return found, err
	}
	return t.search(ctx, fsys, log)
}
