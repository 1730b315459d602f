package deadletter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/vfs"
)

// Withdraw removes the letters of tables that start over, whose bad rows will be met again.
func (f *Folder) Withdraw(ctx context.Context, tables []string) error {
	entries, err := f.FS.List(f.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), f.Prefix+"-") || ctx.Err() != nil {
			continue
		}
		file := path.Join(f.Dir, entry.Name())
		content, err := vfs.ReadFile(f.FS, file)
		if err != nil {
			return err
		}
		// A file holds letters of one table.
		var first letter
		if json.NewDecoder(bytes.NewReader(content)).Decode(&first) == nil && slices.Contains(tables, first.Table) {
			if err := f.FS.Remove(file); err != nil {
				return err
			}
		}
	}
	return errors.Join(ctx.Err(), f.FS.SyncDir(f.Dir))
}
