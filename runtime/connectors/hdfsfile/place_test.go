package hdfsfile

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/jobfile"
)

func TestEverySpellingOfAClusterIsOnePlace(t *testing.T) {
	site, content := filepath.Join(t.TempDir(), "site.xml"), ""
	for name, value := range map[string]string{
		"dfs.nameservices": "lake", "dfs.ha.namenodes.lake": "a,b",
		"dfs.namenode.rpc-address.lake.a": "one:8020", "dfs.namenode.rpc-address.lake.b": "two:8020",
	} {
		content += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
	}
	require.NoError(t, os.WriteFile(site, []byte("<configuration>"+content+"</configuration>"), 0o600))
	options := jobfile.MustOptions(
		fmt.Sprintf(`fs.defaultFS = "hdfs://lake", remote_user = me, hdfs_site_path = %q`, site))
	for path, want := range map[string]string{
		"a": "hdfs://one:8020", "hdfs://TWO/user/me/a": "hdfs://one:8020",
		"hdfs://two,one/user/me/a": "hdfs://one:8020", "hdfs://two:9000/user/me/a": "hdfs://two:9000",
	} {
		location, err := locate(options, path)
		require.NoError(t, err)
		assert.Equal(t, want, location.Place().System, path)
		assert.Equal(t, []string{"user", "me", "a"}, location.Place().Path)
	}
}
