package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
)

// entry is an [fs.FileInfo].
type entry struct {
	name     string
	size     int64
	modified time.Time
	mode     fs.FileMode
	etag     string
}

func fileEntry(object minio.ObjectInfo) entry {
	// A listing may give fractions of a second, but a header cannot, and the two must agree.
	return entry{path.Base(object.Key), object.Size, object.LastModified.Truncate(time.Second), 0o644, object.ETag}
}

func dirEntry(key string) entry { return entry{name: path.Base(key), mode: fs.ModeDir | 0o755} }

func (e entry) Name() string       { return e.name }
func (e entry) Size() int64        { return e.size }
func (e entry) Mode() fs.FileMode  { return e.mode }
func (e entry) ModTime() time.Time { return e.modified }
func (e entry) IsDir() bool        { return e.mode.IsDir() }

func (f *FS) head(key string) (minio.ObjectInfo, error) {
	if key == "" {
		return minio.ObjectInfo{}, fs.ErrNotExist
	}
	ctx, cancel := f.request()
	defer cancel()
	object, err := f.client.StatObject(ctx, f.bucket, key, minio.StatObjectOptions{})
	// Servers that have real directories answer for those too.
	if err == nil && object.Size == 0 && strings.Contains(object.ContentType, "directory") {
		err = fs.ErrNotExist
	}
	return object, classify(err)
}

// scan returns the entries of a directory, or about as many as most if that is not 0.
func (f *FS) scan(dir string, most int) (entries []fs.FileInfo, err error) {
	ctx, cancel := f.request()
	defer cancel()
	prefix, exists := prefixOf(dir), dir == ""
	options := minio.ListObjectsOptions{Prefix: prefix, MaxKeys: 2 * most}
	for object := range f.client.ListObjectsIter(ctx, f.bucket, options) {
		if object.Err != nil {
			return nil, classify(object.Err)
		}
		exists = true
		name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix), "/")
		switch {
		case object.Key == prefix:
		case most == 0 && (name == "" || name == "." || name == ".." || strings.Contains(name, "/")):
			// As a path, it would lead somewhere else.
			return nil, fmt.Errorf("the key %q cannot be a file's name: %w", object.Key, fs.ErrInvalid)
		case isDir:
			entries = append(entries, dirEntry(name))
		default:
			entries = append(entries, fileEntry(object))
		}
		if most > 0 && len(entries) >= most {
			break
		}
	}
	// A listing that is cancelled just ends.
	if err = ctx.Err(); err == nil && !exists {
		err = fs.ErrNotExist
	}
	return entries, err
}

func (f *FS) checkDir(dir string) error {
	_, err := f.scan(dir, 1)
	return err
}

// Stat implements [vfs.FS]. Times are whole seconds.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	key := keyOf(name)
	object, err := f.head(key)
	if err == nil {
		return fileEntry(object), nil
	}
	// A policy that opens a prefix need not open the key before its slash.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		switch dirErr := f.checkDir(key); {
		case dirErr == nil:
			return dirEntry(key), nil
		case errors.Is(err, fs.ErrNotExist):
			err = dirErr
		}
	}
	return nil, f.pathError("stat", key, err)
}

// List implements [vfs.FS].
func (f *FS) List(dir string) ([]fs.FileInfo, error) {
	entries, err := f.scan(keyOf(dir), 0)
	slices.SortStableFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, f.pathError("list", keyOf(dir), err)
}

// MkdirAll implements [vfs.FS].
func (f *FS) MkdirAll(dir string) error {
	key := keyOf(dir)
	if _, err := f.head(key); err == nil {
		return f.pathError("mkdir", key, syscall.ENOTDIR)
	}
	return f.pathError("mkdir", key, f.keepDir(key))
}

// keepDir makes sure that a directory exists, with or without entries.
func (f *FS) keepDir(dir string) error {
	err := f.checkDir(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != "" {
		ctx, cancel := f.request()
		defer cancel()
		_, err = f.put(ctx, prefixOf(dir), inMemory(nil), minio.PutObjectOptions{})
	}
	return err
}

// Remove implements [vfs.FS].
func (f *FS) Remove(name string) error {
	key := keyOf(name)
	_, err := f.head(key)
	if err == nil {
		return f.pathError("remove", key, f.delete(key))
	}
	if errors.Is(err, fs.ErrNotExist) {
		var entries []fs.FileInfo
		if entries, err = f.scan(key, 1); len(entries) > 0 {
			err = fs.ErrExist
		} else if err == nil && key != "" {
			err = f.delete(prefixOf(key))
		}
	}
	return f.pathError("remove", key, err)
}

func (f *FS) delete(key string) error {
	ctx, cancel := f.request()
	defer cancel()
	if err := f.client.RemoveObject(ctx, f.bucket, key, minio.RemoveObjectOptions{}); err != nil {
		return classify(err)
	}
	// A directory outlives its last entry, unless this user may delete and not write.
	_ = f.keepDir(parentOf(keyOf(key)))
	return nil
}

// SyncDir only checks that the directory exists: every change is durable once it is acknowledged.
func (f *FS) SyncDir(dir string) error {
	return f.pathError("sync", keyOf(dir), f.checkDir(keyOf(dir)))
}
