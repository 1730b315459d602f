package file_test

import (
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
)

func TestASinkThatWouldHarmItsSourceIsRefusedHoweverItIsSpelt(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	put(t, quickDisk(), files{"d/a.csv": "id\n1\n"})
	require.NoError(t, os.Symlink("d", "link"))
	plan := func(mode, source, sink string) error {
		_, err := engine.Parse(t.Context(), "job.conf", fmt.Appendf(nil, `env.job.mode = %s
			source { LocalFile { path = d, file_format_type = csv, csv_use_header_line = true
				%s } }
			sink { LocalFile { %s } }`, mode, source, sink), engine.LoadOptions{
			Plugins: []connector.Plugin{file.Local().Source(), file.Local().Sink()}, Log: slog.New(slog.DiscardHandler),
		})
		return err
	}
	const toParquet, watching = "file_format_type = parquet, path = %q, " + dropData, "scan_interval = 1s"
	for _, path := range []string{"d", "./d/", "x/../d", "link", top + "/d", "file://" + top + "/link"} {
		assert.ErrorContains(t, plan("BATCH", "", fmt.Sprintf(toParquet, path)), "would erase", path)
		inside := fmt.Sprintf("path = %q", path+"/out")
		assert.ErrorContains(t, plan("STREAMING", watching, inside), "would write to", path)
	}
	assert.NoError(t, plan("BATCH", "", fmt.Sprintf(toParquet, "d2")))
	assert.NoError(t, plan("STREAMING", watching, "path = d2"))
	assert.Equal(t, files{"a.csv": "id\n1\n"}, tree(t, vfs.Local(), "d", true))
}
