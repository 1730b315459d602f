package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// culvert runs a command line in this process, and returns its exit status and all that it printed.
func culvert(t *testing.T, line string) (int, string) {
	var output strings.Builder
	status := execute(t.Context(), strings.Fields(line), &output, &output)
	return status, output.String()
}

// scripted starts a server that gives these replies in turn, and returns the flag that names it.
func scripted(t *testing.T, replies ...http.HandlerFunc) string {
	var given atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if turn := int(given.Add(1)) - 1; assert.Less(t, turn, len(replies), "a request too many: %s", r.URL) {
			replies[turn](w, r)
		}
	}))
	t.Cleanup(server.Close)
	return " --server " + server.URL
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestWaitOutlastsAServerThatCannotAnswerForNow(t *testing.T) {
	brokenOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, `{"jobId":`)
	}
	status, output := culvert(t, "submit --restore --job-id 7 --wait"+scripted(t,
		reply(http.StatusOK, `{"jobId": "7"}`),
		reply(http.StatusServiceUnavailable, `{"message": "etcd: no leader"}`),
		brokenOff,
		reply(http.StatusOK, `{"jobId": "7", "jobStatus": "FINISHED"}`),
	))
	assert.Equal(t, exitOK, status, output)
	assert.Contains(t, output, "7  FINISHED")
}

func TestSubmissionThatAServerCannotTakeIsToBeRunAgain(t *testing.T) {
	full := reply(http.StatusServiceUnavailable, `{"message": "too many jobs are waiting"}`)
	status, output := culvert(t, "submit --restore --job-id 7 --wait"+scripted(t, full))
	assert.Equal(t, exitRunAgain, status)
	assert.Equal(t, "culvert: too many jobs are waiting\n", output)
}

func TestAFailedRequestShowsNoVariable(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for _, server := range []string{scripted(t, hangUp), " --server http://127.0.0.1:port"} {
		status, output := culvert(t, "submit --restore --job-id 7 -i password=hunter2"+server)
		assert.NotEqual(t, exitOK, status)
		assert.Contains(t, output, "/submit-job")
		assert.NotContains(t, output, "hunter2")
	}
}

func TestJobThatEndsWhileItIsListedShowsOnce(t *testing.T) {
	_, output := culvert(t, "jobs --json"+scripted(t,
		reply(http.StatusOK, `[{"jobId": "7", "jobStatus": "RUNNING"}, {"jobId": "8", "jobStatus": "RUNNING"}]`),
		reply(http.StatusOK, `[{"jobId": "7", "jobStatus": "FINISHED"}]`),
	))
	assert.JSONEq(t, `[{"jobId": "8", "jobStatus": "RUNNING"}, {"jobId": "7", "jobStatus": "FINISHED"}]`, output)
}

func TestOnlyAForcedCancelDoesNotWait(t *testing.T) {
	taken, cancelling := reply(http.StatusOK, `[]`), reply(http.StatusOK, `{"jobStatus": "CANCELING"}`)
	_, output := culvert(t, "cancel 7 --force"+scripted(t, taken, cancelling))
	assert.Contains(t, output, "CANCELING")
	cancelled := reply(http.StatusOK, `{"jobStatus": "CANCELED"}`)
	_, output = culvert(t, "cancel 7"+scripted(t, taken, cancelling, cancelled))
	assert.Contains(t, output, "CANCELED")
}

func TestFlagsThatWouldGoUnheededAreRefused(t *testing.T) {
	// Were the flags accepted, the empty state directory would stop the server.
	const serve = "serve --listen 127.0.0.1:0 --state-dir= "
	for line, complaint := range map[string]string{
		"submit --restore --job-id=" + scripted(t): "--job-id is empty",
		serve + "--stop-timeout 0s":                "--stop-timeout must be above 0",
		serve + "--etcd 127.0.0.1:0 --lease-ttl 0": "--lease-ttl must be at least",
		serve + "--advertise http://a":             "--advertise is for a cluster",
		serve + "--etcd-key k":                     "--etcd-key is for a cluster",
		serve + "--etcd-password-file p":           "--etcd-password-file is for a cluster",
	} {
		status, output := culvert(t, line)
		assert.Equal(t, exitUsage, status, line)
		assert.Contains(t, output, complaint, line)
	}
}

func TestPruneRemovesAFailedRunOnlyWhenAsked(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("in.csv", []byte("not a number\n"), 0o600))
	require.NoError(t, os.WriteFile("job.conf", []byte(`env { job.retry.times = 0 }
		source { LocalFile { path = in.csv, file_format_type = csv, schema { fields { id = int } } } }
		sink { Console {} }`), 0o600))
	status, output := culvert(t, "run job.conf")
	require.Equal(t, exitFailed, status, output)
	for _, step := range [][2]string{
		{"state prune", "Removed 0 finished runs."}, {"state prune --failed --older-than 1h", "Removed 0 runs."},
		{"state prune --failed", "Removed 1 run."}, {"state show", "No jobs"},
	} {
		_, output := culvert(t, step[0])
		assert.Contains(t, output, step[1], step[0])
	}
}
