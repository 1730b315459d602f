package iceberg_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/s3file"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs"
)

func (j *job) isHarmedBy(output connector.Output) bool {
	return slices.ContainsFunc(j.source.Describe().Reads, func(read connector.Input) bool {
		return read.Overlaps(output.Place) && !read.Spared(output)
	})
}

func TestNoSinkMayEraseATablesFiles(t *testing.T) {
	data, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	f := newPeople(t, "write.data.path", "file://"+data)
	require.NoError(t, os.Symlink(f.warehouse, link))
	j := mustPlan(t, f.options(""), false)
	for dir, harmed := range map[string]bool{
		f.warehouse: true, link + "/db/people": true, f.warehouse + "/db/people/data": true, data: true,
		f.warehouse + "/db/people2": false,
	} {
		place := storage.PlaceIn(vfs.Local(), dir)
		assert.Equal(t, harmed, j.isHarmedBy(connector.Output{Place: place, Erases: true}), dir)
		assert.False(t, j.isHarmedBy(connector.Output{Place: place}), "a file that is added is no part of the table")
	}
}

func TestATableOnS3IsWhereS3FileWouldFindIt(t *testing.T) {
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_PROFILE", "")
	_, endpoint := onS3(t, "KEY", persons(1), new(atomic.Bool))
	j := mustPlan(t, fmt.Sprintf(`namespace = db, table = people, iceberg.catalog.config { type = hadoop,
		warehouse = "s3a://bucket", s3.endpoint = %q, s3.access-key-id = KEY, s3.secret-access-key = s }`,
		endpoint), false)
	for path, harmed := range map[string]bool{
		"s3n://bucket/db": true, "s3://bucket/out": false, "s3://other/db": false,
	} {
		options := jobfile.MustOptions(fmt.Sprintf("path = %q, fs.s3a.endpoint = %q", path, endpoint))
		place := storage.Kind(s3file.Storage()).Locate(options, option.String("path", "")).Place()
		assert.Equal(t, harmed, j.isHarmedBy(connector.Output{Place: place, Erases: true}), path)
	}
}
