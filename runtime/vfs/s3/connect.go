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
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	// patience bounds the wait for an answer, and transferLimit a whole request, since most calls take no context.
	patience      = time.Minute
	transferLimit = 10 * time.Minute
	tries         = 5
)

// Options say how to reach a bucket. What they leave out comes from the AWS_* variables, then from AWS's shared files.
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
}

// FS is a bucket. Names start from its top, with or without a slash.
type FS struct {
	client    *minio.Core
	transport *http.Transport
	bucket    string
	// open ends at Close, and every request with it.
	open  context.Context
	close context.CancelFunc
}

// Connect returns the bucket that a URL names, and the URL's path as a name in it. The URL is s3://BUCKET/PATH, or the
// same with s3a or s3n. The path is taken as it is written, without percent-decoding. The bucket is not contacted yet.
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
	profile, err := loadProfile()
	if err != nil {
		return nil, err
	}
	endpoint, err := options.Server()
	if err != nil {
		return nil, err
	}
	settings := &minio.Options{
		Secure: endpoint.Scheme == "https", MaxRetries: tries,
		Region: cmp.Or(options.Region, s3utils.GetRegionFromURL(*endpoint)),
	}
	// Amazon is asked where the bucket is, for that need not be the user's default region.
	if !s3utils.IsAmazonEndpoint(*endpoint) {
		settings.Region = cmp.Or(settings.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"),
			profile["region"])
	}
	switch {
	case options.PathStyle:
		settings.BucketLookup = minio.BucketLookupPath
	case options.VirtualHosts:
		settings.BucketLookup = minio.BucketLookupDNS
	}
	if settings.Creds, err = findCredentials(options); err != nil {
		return nil, err
	}
	f := &FS{bucket: bucket}
	if f.transport, err = minio.DefaultTransport(settings.Secure); err != nil {
		return nil, err
	}
	settings.Transport = f.transport
	if f.client, err = minio.NewCore(endpoint.Host, settings); err != nil {
		return nil, err
	}
	f.open, f.close = context.WithCancel(context.Background())
	return f, nil
}

func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil ||
		strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("an endpoint has the form [http[s]://]HOST[:PORT], with no path or credentials in it")
	}
	return endpoint, nil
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
	case response.StatusCode == http.StatusPreconditionFailed:
		return fs.ErrExist
	}
	return err
}
