package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// mostLoadBytes keeps a stray object from filling the memory.
const mostLoadBytes = 64 << 20

// loaded is a small object. Its age is measured by the server's clock alone.
type loaded struct {
	content []byte
	version string
	age     time.Duration
}

// versionOf joins an object's ETag and the id that a versioned bucket has given it.
func versionOf(etag, id string) string {
	// An object that was written while versioning was off has this id.
	if id == "null" {
		id = ""
	}
	return etag + " " + id
}

func splitVersion(version string) (etag, id string) {
	etag, id, _ = strings.Cut(version, " ")
	return etag, id
}

// Load returns the content of a file of up to 64 MiB, and the version that [FS.Swap] needs to replace it.
func (f *FS) Load(ctx context.Context, name string) (content []byte, version string, err error) {
	object, err := f.load(ctx, keyOf(name))
	return object.content, object.version, f.pathError("read", keyOf(name), err)
}

func (f *FS) load(ctx context.Context, key string) (loaded, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, object, header, err := f.client.GetObject(ctx, f.bucket, key, minio.GetObjectOptions{})
	if err != nil {
		return loaded{}, classify(err)
	}
	defer body.Close()
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return loaded{}, errors.New("the server's answer has no date")
	}
	content, err := io.ReadAll(http.MaxBytesReader(nil, body, mostLoadBytes))
	return loaded{content, versionOf(object.ETag, object.VersionID), now.Sub(object.LastModified)}, err
}

// Swap replaces a file if it still has a version, or creates it if that is empty, and returns the new version.
// If another write came first, the error matches fs.ErrExist. Any other error leaves the outcome unknown.
//
// Versions follow from the content, so no content may be written twice. Call [FS.Lock] first: it refuses a server that
// ignores the condition.
func (f *FS) Swap(ctx context.Context, name, version string, content []byte) (string, error) {
	key := keyOf(name)
	next, err := f.putIf(ctx, key, version, content)
	if errors.Is(err, fs.ErrExist) {
		// The library may have repeated a request that had succeeded.
		switch object, loadErr := f.load(ctx, key); {
		case loadErr == nil && bytes.Equal(object.content, content):
			return object.version, nil
		case loadErr != nil && !errors.Is(loadErr, fs.ErrNotExist):
			err = loadErr
		}
	}
	return next, f.pathError("write", key, err)
}

func (f *FS) putIf(ctx context.Context, key, version string, content []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var options minio.PutObjectOptions
	switch etag, _ := splitVersion(version); {
	case version == "":
		options.SetMatchETagExcept("*")
	case f.bareETags.Load():
		ctx = context.WithValue(ctx, bareETagKey{}, etag)
	default:
		options.SetMatchETag(etag)
	}
	stored, err := f.put(ctx, key, inMemory(content), options)
	switch {
	case err == nil:
		return versionOf(stored.ETag, stored.VersionID), nil
	case version != "" && errors.Is(err, fs.ErrNotExist):
		return "", fs.ErrExist
	}
	return "", err
}

// discard deletes, for good, a version that another has replaced. It reports false if the bucket does not allow that.
func (f *FS) discard(key, version string) bool {
	etag, id := splitVersion(version)
	if id == "" {
		return true
	}
	ctx, cancel := context.WithTimeout(f.open, renewEvery)
	defer cancel()
	// A server that gives ids but keeps no versions might ignore the id, and delete the current object.
	old, err := f.client.StatObject(ctx, f.bucket, key, minio.StatObjectOptions{VersionID: id})
	if err == nil && old.ETag != etag {
		return false
	}
	if err == nil {
		err = f.client.RemoveObject(ctx, f.bucket, key, minio.RemoveObjectOptions{VersionID: id})
	}
	return !errors.Is(classify(err), fs.ErrPermission) && !notImplemented(err)
}
