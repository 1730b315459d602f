package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"sync"

	iceio "github.com/apache/iceberg-go/io"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

// s3aNames has Iceberg's name for each of Hadoop's settings.
var s3aNames = map[string]string{
	"fs.s3a.endpoint":          "s3.endpoint",
	"fs.s3a.endpoint.region":   "s3.region",
	"fs.s3a.access.key":        "s3.access-key-id",
	"fs.s3a.secret.key":        "s3.secret-access-key",
	"fs.s3a.session.token":     "s3.session-token",
	"fs.s3a.path.style.access": "s3.path-style-access",
}

func withS3A(properties, hadoop map[string]string) map[string]string {
	all := map[string]string{}
	for from, to := range s3aNames {
		if value := hadoop[from]; value != "" {
			all[to] = value
		}
	}
	if endpoint := all["s3.endpoint"]; hadoop["fs.s3a.connection.ssl.enabled"] == "false" &&
		endpoint != "" && !strings.Contains(endpoint, "://") {
		all["s3.endpoint"] = "http://" + endpoint
	}
	maps.Copy(all, properties)
	return all
}

func s3OptionsOf(properties map[string]string) s3.Options {
	either := func(name string) string { return cmp.Or(properties["s3."+name], properties["client."+name]) }
	return s3.Options{
		Endpoint:     properties["s3.endpoint"],
		Region:       either("region"),
		PathStyle:    properties["s3.path-style-access"] == "true",
		VirtualHosts: properties["s3.force-virtual-addressing"] == "true",
		AccessKey:    either("access-key-id"), SecretKey: either("secret-access-key"),
		SessionToken: either("session-token"),
	}
}

// classifySetup takes a failure to get credentials or to connect for a fault in the settings, unless it is an outage.
func classifySetup(err error) error {
	if errors.Is(err, s3.ErrUnavailable) {
		return err
	}
	return connector.Permanent(err)
}

// buckets is all that one set of keys reaches at one endpoint.
type buckets struct {
	readOnly
	options s3.Options
	// The connections end with ctx.
	ctx    context.Context
	cancel context.CancelFunc

	// mu is a leaf lock. Manifests are opened side by side.
	mu        sync.Mutex
	connected map[string]*s3.FS
}

// connectS3 drops the connections that were made for the same user with other options, such as keys that have expired.
func (s *Session) connectS3(user string, options s3.Options) *buckets {
	b := s.buckets[user]
	if b != nil && b.options == options {
		return b
	} else if b != nil {
		b.cancel()
	}
	b = &buckets{options: options, connected: map[string]*s3.FS{}}
	b.ctx, b.cancel = context.WithCancel(s.ctx)
	s.buckets[user] = b
	return b
}

// locate returns the bucket and the key of a location.
func (b *buckets) locate(location string) (fsys *s3.FS, key string, err error) {
	scheme, bucket, name := splitLocation(location)
	if !strings.HasPrefix(scheme, "s3") {
		return nil, "", connector.Permanent(fmt.Errorf("%s is not on S3, where the table's metadata is", location))
	}
	b.mu.Lock()
	fsys = b.connected[bucket]
	b.mu.Unlock()
	if fsys == nil {
		fsys, err = b.connect(bucket)
	}
	return fsys, name[1:], err
}

func (b *buckets) connect(bucket string) (*s3.FS, error) {
	options := b.options
	fsys, _, err := s3.Connect("s3://"+bucket, options)
	if options.Anonymous = errors.Is(err, s3.ErrNoCredentials); options.Anonymous {
		fsys, _, err = s3.Connect("s3://"+bucket, options)
	}
	if err != nil {
		return nil, classifySetup(err)
	}
	context.AfterFunc(b.ctx, func() { _ = fsys.Close() })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.connected[bucket] = fsys
	return fsys, nil
}

func (b *buckets) list(dir, prefix string) ([]string, error) {
	fsys, key, err := b.locate(dir)
	if err != nil {
		return nil, err
	}
	names, err := fsys.Keys(key + "/" + prefix)
	for i := range names {
		names[i] = path.Base(names[i])
	}
	return names, err
}

func (b *buckets) Open(location string) (iceio.File, error) {
	fsys, key, err := b.locate(location)
	if err != nil {
		return nil, err
	}
	content, info, err := fsys.OpenKey(key)
	if err != nil {
		return nil, err
	}
	return newRemoteFile(content, info), nil
}
