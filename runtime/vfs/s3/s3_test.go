package s3_test

import (
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/culvert/culvert/runtime/vfs/s3"
)

// These tests script answers that a real server seldom gives. checks/integration/objects has the real server.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			_ = os.Unsetenv(name)
		}
	}
	front := httptest.NewServer(&proxy)
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": front.URL, "HTTP_PROXY": front.URL, "HTTPS_PROXY": front.URL,
	} {
		if err := os.Setenv(name, value); err != nil {
			log.Fatal(err)
		}
	}
	code := m.Run()
	front.Close()
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func scripted(t *testing.T, handler http.HandlerFunc) *s3.FS {
	return scriptedWith(t, s3.Options{}, handler)
}

func scriptedWith(t *testing.T, options s3.Options, handler http.HandlerFunc) *s3.FS {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	options.Endpoint, options.Region, options.Anonymous = server.URL, "any", true
	fsys, _, err := s3.Connect("s3://bucket", options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, fsys.Close()) })
	return fsys
}

func serveObject(w http.ResponseWriter, r *http.Request, content string) {
	w.Header().Set("ETag", `"1"`)
	http.ServeContent(w, r, "", time.Now(), strings.NewReader(content))
}

// The refusal may answer the repeat of a request that succeeded. A sink that took the name for another file's would
// publish the rows again under the next.
func TestARefusedPublishThatCannotBeLookedIntoHasNoKnownOutcome(t *testing.T) {
	var sent atomic.Bool
	fsys := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/bucket/staged":
			serveObject(w, r, "rows")
		case r.Method == http.MethodPut:
			sent.Store(true)
			w.WriteHeader(http.StatusPreconditionFailed)
		case sent.Load():
			w.WriteHeader(http.StatusBadRequest)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	err := fsys.Publish("staged", "final")
	require.Error(t, err)
	require.True(t, sent.Load())
	assert.NotErrorIs(t, err, fs.ErrExist)
}

func TestAServerThatIgnoresRangesGivesNoWrongBytes(t *testing.T) {
	fsys := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		serveObject(w, r, "0123456789")
	})
	r, err := fsys.Open("digits")
	require.NoError(t, err)
	defer r.Close()
	_, err = r.ReadAt(make([]byte, 2), 0)
	require.NoError(t, err)
	_, err = r.ReadAt(make([]byte, 2), 5)
	assert.ErrorContains(t, err, "ignores ranges")
}

// Iceberg tables have such keys when the location of their warehouse ends in a slash.
func TestAKeyIsNotCleaned(t *testing.T) {
	fsys := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/bucket/a//b" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		serveObject(w, r, "rows")
	})
	r, info, err := fsys.OpenKey("a//b")
	require.NoError(t, err)
	defer r.Close()
	_, err = r.ReadAt(make([]byte, info.Size()), 0)
	assert.NoError(t, err)
	_, err = fsys.Open("a//b")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
