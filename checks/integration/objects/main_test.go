//go:build integration

// Package objects checks S3File, HdfsFile and state on S3, against SeaweedFS and MiniDFSCluster.
package objects

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/culvert/culvert/checks/internal/binary"
	"github.com/culvert/culvert/checks/internal/minidfs"
	"github.com/culvert/culvert/checks/internal/seaweed"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/connectors/hdfsfile"
	"github.com/culvert/culvert/runtime/connectors/s3file"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/hdfs"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

var (
	server  *seaweed.Server
	cluster *minidfs.Cluster
	scratch string
)

func TestMain(m *testing.M) {
	var err, clusterErr error
	if scratch, err = os.MkdirTemp("", "culvert-objects-"); err != nil {
		log.Fatal(err)
	}
	var starting sync.WaitGroup
	starting.Go(func() { cluster, clusterErr = minidfs.Start() })
	server, err = seaweed.Start()
	starting.Wait()
	if err := errors.Join(err, clusterErr); err != nil {
		log.Fatal(err)
	}
	if err := isolateEnvironment(); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	err = errors.Join(server.Stop(), cluster.Stop(), os.RemoveAll(scratch), binary.Remove(), goleak.Find())
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// isolateEnvironment hides the user's own accounts, and points every default at the test's server.
func isolateEnvironment() (err error) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "HADOOP_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": path.Join(scratch, "none"), "AWS_SHARED_CREDENTIALS_FILE": path.Join(scratch, "none"),
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_STS": server.URL,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": server.URL,
		"AWS_ACCESS_KEY_ID":                 seaweed.AccessKey, "AWS_SECRET_ACCESS_KEY": seaweed.SecretKey,
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

var directories atomic.Int64

func newDir() string { return fmt.Sprint("/tests/", directories.Add(1)) }

func connectS3(t testing.TB, options s3.Options) *s3.FS {
	fsys, _, err := s3.Connect("s3://"+seaweed.Bucket, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, fsys.Close()) })
	return fsys
}

// place is a storage with a server behind it.
type place struct {
	file.Storage
	// options lead to the server, and fsys is a client of it.
	options string
	fsys    vfs.FS
}

func (p place) name() string { return p.Source().Name }

func s3Place(t testing.TB) place {
	return place{s3file.Storage(), fmt.Sprintf(`bucket = "s3a://%s", fs.s3a.endpoint = %q
		access_key = %q, secret_key = %q
		fs.s3a.aws.credentials.provider = org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider`,
		seaweed.Bucket, server.URL, seaweed.AccessKey, seaweed.SecretKey), connectS3(t, s3.Options{})}
}

func inBothPlaces(t *testing.T, check func(*testing.T, place)) {
	t.Parallel()
	fsys, _, err := hdfs.Connect(cluster.URL, hdfs.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, fsys.Close()) })
	for _, p := range []place{s3Place(t), {hdfsfile.Storage(), fmt.Sprintf("fs.defaultFS = %q", cluster.URL), fsys}} {
		t.Run(p.name(), func(t *testing.T) {
			t.Parallel()
			check(t, p)
		})
	}
}

// matching returns the files of a directory whose names match a pattern.
func (p place) matching(t testing.TB, dir, pattern string) (names []string) {
	entries, err := p.fsys.List(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	for _, entry := range entries {
		if ok, _ := path.Match(pattern, entry.Name()); ok {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}

func (p place) staged(t testing.TB, dir string) []string {
	return p.matching(t, path.Join(dir, ".culvert-staging"), "*.v1.e*.s*")
}

func (p place) published(t testing.TB, dir string) (lines []string) {
	for _, name := range p.matching(t, dir, "*.csv") {
		content, err := vfs.ReadFile(p.fsys, name)
		require.NoError(t, err)
		lines = append(lines, strings.Fields(string(content))...)
	}
	return lines
}

// proxy stands before the server and returns its own URL. Each request goes to handle, which may pass it on.
func proxy(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(t.Output(), "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(w, r, forward)
	}))
	t.Cleanup(front.Close)
	return front.URL
}
