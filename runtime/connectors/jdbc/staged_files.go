package jdbc

import (
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

const (
	// slowToFreeBytes is the size from which a file is worth using again, or else freeing in the background.
	slowToFreeBytes = 1 << 20
	mostSpares      = 64
)

// spares names staged files whose rows are all published. Writing over one spares the disk and the page cache the work
// of freeing a file and allocating the next.
type spares chan string

func (s spares) offer(file string) (kept bool) {
	select {
	case s <- file:
		return true
	default:
		return false
	}
}

// take returns "" if there is none.
func (s spares) take() string {
	select {
	case file := <-s:
		return file
	default:
		return ""
	}
}

// removeUnkept removes the staged files of lower epochs in which nothing that is kept has rows.
func (c *committer) removeUnkept(keep []connector.Prepared) error {
	parts, err := decodeParts(keep)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, p := range parts {
		for _, segment := range p.Segments {
			kept[segment.File] = true
		}
	}
	files, err := c.filesAfter(filePrefix(c.attempt.Attempt))
	if err != nil {
		return err
	}
	for file, digits := range files {
		if epoch, err := strconv.ParseUint(digits, 10, 64); err == nil && epoch < c.attempt.Epoch && !kept[file] {
			if err := c.remove(file); err != nil {
				return err
			}
		}
	}
	return nil
}

// filesAfter maps each name in the scratch directory that has a prefix to what follows that, up to the next dash.
func (c *committer) filesAfter(prefix string) (map[string]string, error) {
	files, err := c.attempt.Scratch.List(c.attempt.ScratchDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found := map[string]string{}
	for _, file := range files {
		if rest, ok := strings.CutPrefix(file.Name(), prefix); ok {
			found[file.Name()], _, _ = strings.Cut(rest, "-")
		}
	}
	return found, nil
}

// release retires the staged files that hold nothing but published rows once those of parts are.
func (c *committer) release(parts []part) {
	for _, p := range parts {
		for _, segment := range p.Segments {
			if c.published[segment.File] == nil {
				c.published[segment.File] = map[string]bool{}
			}
			c.published[segment.File][p.Source] = true
			if len(c.published[segment.File]) < segment.Sharers {
				continue
			}
			delete(c.published, segment.File)
			c.retire(segment.File, p.Epoch)
		}
	}
}

// retire keeps a file of some epoch as a spare, or else removes it.
func (c *committer) retire(file string, epoch uint64) {
	info, err := c.attempt.Scratch.Stat(path.Join(c.attempt.ScratchDir, file))
	if err != nil || info.Size() < slowToFreeBytes {
		c.removePublished(file)
		return
	}
	_, rewrites := c.attempt.Scratch.(vfs.Rewriter)
	// A former owner that is only paused may still be reading its own files, and would take new content for damage.
	// A split that cannot be resumed makes a file of any size.
	reusable := rewrites && epoch == c.attempt.Epoch && info.Size() <= 2*c.sink.queueLimit(c.attempt)
	if !reusable || len(c.sink.spares) >= c.attempt.Queues || !c.sink.spares.offer(file) {
		c.removeLarge(file)
	}
}

func (c *committer) removeSpares() {
	for file := c.sink.spares.take(); file != ""; file = c.sink.spares.take() {
		c.removeLarge(file)
	}
}

// removeLarge keeps a file open while it removes the name. A disk then frees the space on closing, which takes tens of
// milliseconds, and which the next checkpoint need not wait for.
func (c *committer) removeLarge(name string) {
	if file, err := c.attempt.Scratch.Open(path.Join(c.attempt.ScratchDir, name)); err == nil {
		defer c.freeing.Go(func() { _ = file.Close() }) // It was not even read.
	}
	c.removePublished(name)
}

func (c *committer) removePublished(name string) {
	if err := c.remove(name); err != nil {
		c.attempt.Log.Warn("cannot remove a staged file whose rows are committed", "error", err)
	}
}

func (c *committer) remove(file string) error {
	if err := c.attempt.Scratch.Remove(path.Join(c.attempt.ScratchDir, file)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
