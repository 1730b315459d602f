package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
}

// copyJob reads CSV with a header.
func copyJob(env, source, sink string) string {
	return fmt.Sprintf(`env { %s }
		source { LocalFile { file_format_type = csv, csv_use_header_line = true, %s } }
		sink { LocalFile { file_format_type = json, %s } }`, env, source, sink)
}

func expect(t *testing.T, want int, line string) string {
	t.Helper()
	status, output := culvert(t, line)
	require.Equal(t, want, status, "%s: %s", line, output)
	return output
}

func TestARefusedJobWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in/a.csv", "id\n1\n")
	for want, c := range map[string]struct{ job, flags string }{
		"would erase in":                     {copyJob("", "path = in", "path = in, data_save_mode = DROP_DATA"), ""},
		"would write to in/out":              {copyJob("", "path = in", "path = in/out"), ""},
		"dead_letter.path: Source[0]":        {copyJob("dead_letter.path = in/bad", "path = in", "path = out"), ""},
		"would take the files in in/state":   {copyJob("", "path = in", "path = out"), " --state-dir in/state"},
		"would erase out, and out/s with it": {copyJob("", "path = in", "path = out, data_save_mode = DROP_DATA"), " --state-dir out/s"},
		"${database_name} is empty":          {copyJob("", "path = in, plugin_output = t", `path = "out/${database_name}"`), ""},
		"pass -i day=VALUE":                  {copyJob("", "path = in", `path = "out/${day}"`), ""},
		"--allow-unknown-options":            {copyJob("", "path = in", "path = out, sink_colums = [id]"), ""},
	} {
		writeFile(t, "job.conf", c.job)
		assert.Contains(t, expect(t, exitUsage, "check job.conf"+c.flags), want)
		assert.Contains(t, expect(t, exitUsage, "run job.conf"+c.flags), want)
		top, _ := filepath.Glob("*")
		within, _ := filepath.Glob("*/*")
		require.Equal(t, []string{"in", "job.conf", "in/a.csv"}, append(top, within...), want)
	}
}

func TestEveryCommandThatPlansCanAllowUnknownOptions(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in/a.csv", "id\n1\n")
	writeFile(t, "job.conf", copyJob("", "path = in", "path = out, colour = red"))
	for _, line := range []string{"check job.conf", "preview job.conf", "run job.conf", "--config job.conf -m local"} {
		expect(t, exitUsage, line)
		assert.Contains(t, expect(t, exitOK, line+" --allow-unknown-options"), "warning: job.conf:3: unknown option colour")
	}
}

func TestAFinishedIDBelongsToItsJob(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in/a.csv", "id\n1\n")
	writeFile(t, "orders.conf", copyJob("", "path = in", "path = out"))
	writeFile(t, "moved/orders.conf", copyJob("parallelism = 3, job.name = tuned", "path = in", "path = out"))
	writeFile(t, "users.conf", copyJob("", "path = in", "path = users"))
	expect(t, exitOK, "check orders.conf --job-id monday")
	expect(t, exitOK, "run orders.conf --job-id monday")
	writeFile(t, "in/a.csv", "id,gained\n1,2\n")
	assert.Contains(t, expect(t, exitOK, "run moved/orders.conf --job-id monday"), "already finished")
	for _, command := range []string{"check", "run"} {
		assert.Regexp(t, `belongs to another job, "orders" of /.*/orders.conf.*\n  sink-0 \(LocalFile\): path was "out"`,
			expect(t, exitUsage, command+" users.conf --job-id monday"))
	}
	assert.NoDirExists(t, "users")
	expect(t, exitOK, "run users.conf --job-id monday --fresh")
	assert.DirExists(t, "users")
}

func TestNamesFromDataCannotSteerTheTerminal(t *testing.T) {
	t.Chdir(t.TempDir())
	const name, escaped = "a\x1b[2J\u009b\nforged", `[2J\u009b\nforged`
	writeFile(t, "in/"+name+".csv", "\""+name+"\"\nx\n")
	writeFile(t, "good.conf", copyJob("", "path = in", "path = out"))
	writeFile(t, "bad.conf", copyJob("job.retry.times = 0", fmt.Sprintf(`path = in, schema { fields { %s = int } }`,
		strings.Replace(fmt.Sprintf("%q", name), `\x1b`, `\u001b`, 1)), "path = out"))
	writeFile(t, "wrong.conf", copyJob("", "path = in", "path = out")+"\ntransform { Filter { include_fields = [z] } }")
	for _, line := range []string{
		"check good.conf", "check wrong.conf", "check good.conf wrong.conf", "preview good.conf", "preview bad.conf",
		"run bad.conf", "run bad.conf --json", "state show",
	} {
		_, output := culvert(t, line)
		assert.Contains(t, output, escaped, line)
		assert.NotRegexp(t, "\x1b|\u009b|\n *forged", output, line)
	}
}

func TestARemoteStateDirectoryHasThePlaceThatItsConnectorGives(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1")
	assert.True(t, remotePlace("s3a://bucket/out").Holds(remotePlace("s3://bucket/out/state")))
	assert.False(t, remotePlace("s3://other/out").Overlaps(remotePlace("s3://bucket/out")))
	assert.True(t, remotePlace("hdfs://localhost/out").Holds(remotePlace("hdfs://127.0.0.1:8020/out/state")))
	assert.Zero(t, remotePlace("out"))
}
