package server

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/store"
	"github.com/culvert/culvert/runtime/vfs"
)

// holds looks for a job file or a variable in every file below a directory.
func (s *site) holds(dir, text string) bool {
	entries, err := s.disk.List(dir)
	require.NoError(s, err)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			if s.holds(name, text) {
				return true
			}
			continue
		}
		content, err := vfs.ReadFile(s.disk, name)
		require.NoError(s, err)
		if bytes.Contains(content, []byte(text)) || bytes.Contains(content, base64.StdEncoding.AppendEncode(nil, []byte(text))) {
			return true
		}
	}
	return false
}

func TestSecretsLeaveTheDiskWithTheirJob(t *testing.T) {
	onSite(t, func(c *siteConfig) { c.History = 1 }, func(s *site) {
		batch, stream := jobText("BATCH", "", `"password": "${pw}", `), jobText("STREAMING", "", `"password": "${pw}", `)
		s.submit("done&variable=pw=hunter1", batch)
		require.Equal(s, "FINISHED", s.job("done").JobStatus)
		assert.False(s, s.holds("/state", "hunter1") || s.holds("/state", batch))

		cancel := func() {
			time.Sleep(time.Second)
			post[api.JobRef](s, "/stop-job", `{"jobId": "stream"}`)
			defer time.Sleep(time.Second)
			require.Equal(s, "CANCELED", s.job("stream").JobStatus)
		}
		s.submit("stream&variable=pw=hunter2", stream)
		cancel()
		assert.True(s, s.holds("/state", "hunter2") && s.holds("/state", stream), "it can be restored")
		s.submit("stream&isStartWithSavePoint=true&variable=pw=hunter3", stream)
		cancel()
		assert.False(s, s.holds("/state", "hunter2"), "it was replaced")

		s.submit("later", batchJob)
		require.Equal(s, "FINISHED", s.job("later").JobStatus)
		assert.False(s, s.holds("/state", "hunter3") || s.holds("/state", stream), "it has left the history")
	})
}

func TestSecretsGoOnceTheStateOfTheirJobIsPruned(t *testing.T) {
	onSite(t, func(c *siteConfig) { c.MaxRunning = 1 }, func(s *site) {
		stream := jobText("STREAMING", "", `"password": "${pw}", `)
		s.submit("ran&variable=pw=hunter1", stream)
		s.submit("waited&variable=pw=hunter2", stream)
		time.Sleep(2 * time.Second)
		post[[]api.JobRef](s, "/stop-jobs", `[{"jobId": "waited"}, {"jobId": "ran"}]`)
		require.Equal(s, []string{"CANCELED", "CANCELED"}, s.statuses("ran", "waited"))
		s.restart()
		require.True(s, s.holds("/state", "hunter1"), "it can be restored")

		require.NoError(s, vfs.RemoveAll(s.disk, "/state/jobs"))
		s.restart()
		assert.False(s, s.holds("/state", "hunter1"))
		assert.Contains(s, s.refusedJob("jobId=ran&isStartWithSavePoint=true", ""), "no saved state")
		assert.True(s, s.holds("/state", "hunter2"), "it can still start from the beginning")

		s.submit("waited&isStartWithSavePoint=true", "")
		time.Sleep(2 * time.Second)
		post[api.JobRef](s, "/stop-job", `{"jobId": "waited"}`)
		require.Equal(s, "CANCELED", s.job("waited").JobStatus)
		require.NoError(s, vfs.RemoveAll(s.disk, "/state/jobs"))
		time.Sleep(2 * pruneInterval)
		assert.False(s, s.holds("/state", "hunter2"), "a running server notices too")
	})
}

func TestSecretsThatAnEarlierServerLeftInItsLogGoAtTheStart(t *testing.T) {
	onSite(t, nil, func(s *site) {
		s.close()
		left, err := store.Open(s.disk, "/state/server", store.Options{})
		require.NoError(s, err)
		require.NoError(s, left.Put(s.Context(), submissionPrefix+"old", []byte("hunter1")))
		require.NoError(s, left.Delete(s.Context(), submissionPrefix+"old"))
		require.NoError(s, left.Close())
		require.True(s, s.holds("/state", "hunter1"))
		s.open(s.config)
		assert.False(s, s.holds("/state", "hunter1"))
	})
}

func TestUnknownOptionsAreJudgedOnlyWhenAJobIsSent(t *testing.T) {
	misspelt := jobText("STREAMING", "", `"mod": "calm", `)
	onSite(t, nil, func(s *site) {
		assert.Regexp(s, "did you mean mood.*--allow-unknown-options", s.refusedJob("jobId=a", misspelt))
		s.refused(http.StatusBadRequest, "POST", "/submit-jobs", "["+misspelt+"]")
		post[[]api.JobRef](s, "/submit-jobs",
			fmt.Sprintf(`[{"params": {"jobId": "b", "allowUnknownOptions": true}, %s]`, misspelt[1:]))
		s.submit("a&allowUnknownOptions=true", misspelt)
		s.restart()
		assert.Equal(s, []string{"RUNNING", "RUNNING"}, s.statuses("a", "b"))

		post[api.JobRef](s, "/stop-job", `{"jobId": "a"}`)
		require.Equal(s, "CANCELED", s.job("a").JobStatus)
		s.submit("a&isStartWithSavePoint=true", "")
		assert.Equal(s, "RUNNING", s.job("a").JobStatus)
	})
	onSite(t, func(c *siteConfig) { c.Load.AllowUnknownOptions = true }, func(s *site) {
		s.submit("a", misspelt)
		assert.Equal(s, "RUNNING", s.job("a").JobStatus)
	})
}
