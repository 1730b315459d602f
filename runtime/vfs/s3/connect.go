// Package s3 is a [vfs.FS] on one bucket of Amazon S3 or a compatible server.
//
// A directory is a prefix, and an empty one is kept by an object whose key ends in a slash, as in Hadoop. Objects
// cannot be appended to or renamed, so the file system is weaker than a disk in three ways:
//
//   - A file appears at its first Sync or its Close. Each later Sync makes the whole object anew.
//   - Rename and Publish copy and then delete. A crash between the two leaves both names.
//   - Locks are leases, so a holder that was paused may wake after being replaced. [FS.Swap] can fence it.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	// patience bounds the wait for an answer, and transferLimit a whole request, since most calls take no context.
	patience      = time.Minute
	transferLimit = 10 * time.Minute
	tries         = 5
)

// Options say how to reach a bucket. What they leave out comes from the configuration of AWS's own SDK.
type Options struct {
	// Endpoint is a URL, or a host to reach by HTTPS. The default is Amazon's.
	Endpoint string
	Region   string
	// VirtualHosts puts the bucket in the host name. Otherwise that is done only for servers known to want it.
	VirtualHosts bool
	// PathStyle puts the bucket in the path, whatever the server.
	PathStyle bool

	AccessKey, SecretKey, SessionToken string
	// Anonymous sends requests unsigned.
	Anonymous bool
	// MachineRole asks the instance's or container's metadata service for credentials, if none are found elsewhere.
	// Without it, no such service is ever asked.
	MachineRole bool

	// Unconditional writes files without asking the server to keep one from replacing another, for servers that cannot.
	Unconditional bool
}

// FS is a bucket. Names start from its top, with or without a slash.
type FS struct {
	client    *minio.Core
	transport transport
	bucket    string
	parts     partLimits

	unconditional bool
	// guards is set once the server was seen to honour If-None-Match, and bareETags if it wants If-Match unquoted.
	guards, bareETags atomic.Bool

	// open ends at Close, and every request with it.
	open  context.Context
	close context.CancelFunc
}

// Connect returns the bucket that a URL names, and the URL's path as a name in it. The URL is s3://BUCKET/PATH, or the
// same with s3a or s3n. The path is taken as it is written, without percent-decoding. The bucket may not exist.
func Connect(location string, options Options) (fsys *FS, name string, err error) {
	scheme, rest, _ := strings.Cut(location, "://")
	bucket, name, _ := strings.Cut(rest, "/")
	if scheme != "s3" && scheme != "s3a" && scheme != "s3n" || s3utils.CheckValidBucketName(bucket) != nil ||
		strings.Contains(bucket, ":") {
		return nil, "", errors.New("an S3 URL has the form s3://BUCKET/PATH, with no port or credentials in it")
	}
	if fsys, err = connect(bucket, options); err != nil {
		return nil, "", fmt.Errorf("s3://%s: %w", bucket, err)
	}
	return fsys, "/" + name, nil
}

func connect(bucket string, options Options) (*FS, error) {
	loaded, err := LoadConfig(options)
	if err != nil {
		return nil, err
	}
	f := &FS{bucket: bucket, parts: usualParts, unconditional: options.Unconditional}
	if f.transport, err = newTransport(loaded); err != nil {
		return nil, err
	}
	f.open, f.close = context.WithCancel(context.Background())
	at, err := findServer(options, loaded, f.regionAt)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	settings := &minio.Options{
		Secure: at.Scheme == "https", Region: at.region, MaxRetries: tries, Transport: f.transport,
		Creds: credentials.New(signingKeys{loaded.Credentials}),
	}
	if options.Anonymous {
		settings.Creds = credentials.NewStatic("", "", "", credentials.SignatureAnonymous)
	}
	switch {
	case options.PathStyle:
		settings.BucketLookup = minio.BucketLookupPath
	case options.VirtualHosts:
		settings.BucketLookup = minio.BucketLookupDNS
	}
	if f.client, err = minio.NewCore(at.Host, settings); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close ends the requests that are under way. Close its files and locks first.
func (f *FS) Close() error {
	f.close()
	f.transport.CloseIdleConnections()
	return nil
}

func (f *FS) request() (context.Context, context.CancelFunc) {
	return context.WithTimeout(f.open, transferLimit)
}

// keyOf returns the key of a name, which is empty for the top of the bucket.
func keyOf(name string) string { return path.Clean("/" + name)[1:] }

func parentOf(key string) string { return keyOf(path.Dir(key)) }

func prefixOf(dir string) string { return strings.TrimPrefix(dir+"/", "/") }

// pathError names the object in an error, if there is one.
func (f *FS) pathError(op, key string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: "s3://" + f.bucket + "/" + key, Err: err}
}

// classify gives a server's refusal its meaning in a file system.
func classify(err error) error {
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		return fmt.Errorf("there is no such bucket: %w", fs.ErrNotExist)
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w (%s)", fs.ErrPermission, response.Code)
	case response.StatusCode == http.StatusPreconditionFailed || response.Code == minio.PreconditionFailed:
		return fs.ErrExist
	}
	return err
}
