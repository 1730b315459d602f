package iceberg_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
)

// onS3 writes db.people to a directory, as if it were the bucket s3://bucket, and serves that to one access key.
// While broken is set, data files break off.
func onS3(t *testing.T, key string, rows []string, broken *atomic.Bool) (f *fixture, endpoint string) {
	root := t.TempDir()
	metadata, err := table.NewMetadata(people, ice.UnpartitionedSpec, table.UnsortedSortOrder,
		"s3://bucket/db/people", nil)
	require.NoError(t, err)
	store := &bucketDir{root: root, metadata: metadata}
	f = &fixture{t: t, Table: table.New([]string{"db", "people"}, metadata, "", store.files, store)}
	f.append(rows...)
	return f, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch prefix := r.FormValue("prefix"); {
		case authorizedAs("Credential="+key+"/")(r) != http.StatusOK:
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Query().Has("location"):
			fmt.Fprint(w, "<LocationConstraint/>")
		case prefix != "":
			names, err := filepath.Glob(filepath.Join(root, "bucket", prefix+"*"))
			assert.NoError(t, err)
			fmt.Fprint(w, "<ListBucketResult>")
			for _, name := range names {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", strings.TrimPrefix(name, root+"/bucket/"))
			}
			fmt.Fprint(w, "</ListBucketResult>")
		case broken.Load() && r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".parquet"):
			w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
			w.Header().Set("ETag", `"1"`)
			w.Header().Set("Content-Length", "8")
			w.Header().Set("Content-Range", "bytes 0-7/*")
			w.WriteHeader(http.StatusPartialContent)
		default:
			w.Header().Set("ETag", `"1"`)
			http.ServeFile(w, r, filepath.Join(root, r.URL.Path))
		}
	})
}

// bucketDir is the storage and the catalog through which the library writes such a table.
type bucketDir struct {
	iceio.WriteFileIO
	root     string
	metadata table.Metadata
}

func (b *bucketDir) local(name string) string {
	return filepath.Join(b.root, strings.TrimPrefix(name, "s3://"))
}

func (b *bucketDir) files(context.Context) (iceio.IO, error) { return b, nil }

func (b *bucketDir) Open(name string) (iceio.File, error) { return iceio.LocalFS{}.Open(b.local(name)) }

func (b *bucketDir) Create(name string) (iceio.FileWriter, error) {
	return iceio.LocalFS{}.Create(b.local(name))
}

func (b *bucketDir) LoadTable(context.Context, table.Identifier) (*table.Table, error) {
	return nil, catalog.ErrNoSuchTable
}

func (b *bucketDir) CommitTable(_ context.Context, _ table.Identifier, _ []table.Requirement, updates []table.Update,
) (table.Metadata, string, error) {
	const location = "s3://bucket/db/people/metadata/v2.metadata.json"
	next, err := table.UpdateTableMetadata(b.metadata, updates, "")
	if err != nil {
		return nil, "", err
	}
	content, err := json.Marshal(next)
	return next, location, errors.Join(err, os.WriteFile(b.local(location), content, 0o600))
}

func TestS3(t *testing.T) {
	shared := filepath.Join(t.TempDir(), "credentials")
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", shared)
	t.Setenv("AWS_CONFIG_FILE", shared+".config")
	down := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	for _, name := range []string{"ENDPOINT_URL_S3", "ENDPOINT_URL_STS", "EC2_METADATA_SERVICE_ENDPOINT"} {
		t.Setenv("AWS_"+name, down)
	}
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	rows := persons(series(0, 50)...)
	var broken atomic.Bool
	f, endpoint := onS3(t, "KEY", rows, &broken)
	warehouse := func(properties, more string) string {
		return fmt.Sprintf(`iceberg.catalog.config { type = hadoop, warehouse = "s3a://bucket/", %s }
			namespace = db, table = people, %s`, properties, more)
	}
	at := fmt.Sprintf("s3.endpoint = %q", endpoint)

	require.Equal(t, rows, read(t, warehouse(at+", s3.access-key-id = KEY, s3.secret-access-key = s", "")))
	require.Equal(t, rows, read(t, warehouse("", fmt.Sprintf(`hadoop.config { fs.s3a.endpoint = %q,
		fs.s3a.connection.ssl.enabled = false, fs.s3a.access.key = KEY, fs.s3a.secret.key = s }`,
		strings.TrimPrefix(endpoint, "http://")))))

	vending := restCatalog(t, f, authorizedAs(""), `, "storage-credentials": [{"prefix": "s3://bucket/db",
		"config": {"s3.access-key-id": "KEY", "s3.secret-access-key": "s"}}]`)
	require.Equal(t, rows, read(t, restOptions(vending, at, "people")))

	// With no keys anywhere, requests are anonymous.
	requirePermanent(t, readError(t, warehouse(at, ""), false), "AccessDenied")
	require.NoError(t,
		os.WriteFile(shared, []byte("[default]\naws_access_key_id=KEY\naws_secret_access_key=s\n"), 0o600))
	require.Equal(t, rows, read(t, warehouse(at, "")))
	require.NoError(t, os.WriteFile(shared, []byte("[default]\nrole_arn=r\nsource_profile=base\n"+
		"[base]\naws_access_key_id=BASE\naws_secret_access_key=s\n"), 0o600))
	outage := readError(t, warehouse(at, ""), false)
	require.ErrorContains(t, outage, "AssumeRole")
	require.NotErrorIs(t, outage, connector.ErrPermanent)
	require.NoError(t, os.Remove(shared))
	t.Setenv("AWS_ACCESS_KEY_ID", "KEY")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	require.Equal(t, rows, read(t, warehouse(at, "")))

	for _, asking := range []string{`"s3.remote-signing-enabled": "true"`, `"s3.signer": "S3V4RestSigner"`} {
		signing := restCatalog(t, f, authorizedAs(""), `, "config": {`+asking+"}")
		requirePermanent(t, readError(t, restOptions(signing, at, "people"), false), "wants to sign each request")
		for _, own := range []string{
			"s3.access-key-id = KEY, s3.secret-access-key = s", "s3.remote-signing-enabled = false",
		} {
			require.Equal(t, rows, read(t, restOptions(signing, at+", "+own, "people")))
		}
	}

	broken.Store(true)
	err := readError(t, warehouse(at, ""), false)
	require.ErrorContains(t, err, "the response broke off")
	require.NotErrorIs(t, err, connector.ErrPermanent)
}
