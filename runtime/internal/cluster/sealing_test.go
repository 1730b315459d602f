package cluster

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/culvert/culvert/runtime/internal/server/api"
	"github.com/culvert/culvert/runtime/internal/server/jobs"
)

func TestWhatEtcdRemembersOfAJobFileIsUnreadableOnceTheJobIsGone(t *testing.T) {
	f := newFleet(t)
	w := f.join("a")
	f.drop()
	enter := func(record jobs.Record, text string) *entry {
		sent := jobs.Submission{File: "job.conf", Content: []byte(text), Variables: []string{"dir=" + f.dir, "pw=hunter"}}
		planned, err := w.config.Planner.Plan(f.Context(), sent, "")
		require.NoError(t, err)
		record.Status = api.Running
		require.NoError(t, w.Enter(f.Context(), jobs.Candidate{Record: record, Sent: sent, Planned: planned}))
		// The first revision of a job that is over at once is still in etcd's history.
		watch := w.cluster.client.Watch(t.Context(), files+nameOf(record.ID), clientv3.WithRev(1))
		return (<-watch).Events[0].Kv
	}
	await := func(id, status string) {
		f.eventually(func(c *assert.CollectT) {
			record, err := w.Find(t.Context(), id)
			require.NoError(c, err)
			assert.Equal(c, status, record.Status)
		})
	}
	cancel := func() {
		require.NoError(t, w.Stop(t.Context(), "stream", api.Cancelling))
		await("stream", "CANCELED")
	}
	keys := keyringOf(w.config, nameOf("stream"))

	first := enter(jobs.Record{ID: "stream"}, firstLines)
	text, err := unpacker().DecodeAll(first.Value, nil)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hunter")
	cancel()
	kept, err := keys.open(first)
	require.NoError(t, err)
	assert.Equal(t, firstLines, string(kept.Content))

	enter(jobs.Record{ID: "stream", Restore: true}, firstLines)
	_, err = keys.open(first)
	assert.ErrorIs(t, err, fs.ErrNotExist, "it was replaced")
	cancel()

	finished := enter(jobs.Record{ID: "batch"}, strings.Replace(firstLines, "STREAMING", "BATCH", 1))
	await("batch", "FINISHED")
	_, err = keyringOf(w.config, nameOf("batch")).open(finished)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	f.eventually(func(c *assert.CollectT) {
		left, err := os.ReadDir(filepath.Dir(keys.dir))
		require.NoError(c, err)
		assert.Empty(c, left, "the stream has left the history")
	})
}

func TestAJobFileThatWasStoredInClearStillOpens(t *testing.T) {
	sent := jobs.Submission{File: "job.conf", Content: []byte(firstLines), Variables: []string{"dir=d"}}
	packed, err := pack(sent)
	require.NoError(t, err)
	opened, err := keyring{}.open(&entry{Value: []byte(packed)})
	require.NoError(t, err)
	assert.Equal(t, &sent, opened)
}
