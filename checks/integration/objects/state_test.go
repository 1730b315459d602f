//go:build integration

package objects

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/signer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/seaweed"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

const exitOwned = 75

func jobWithStateOnS3(t *testing.T) (j *copyJob, stateDir string) {
	t.Parallel()
	stateDir = newDir()
	return newCopyJob(t, s3Place(t), "s3://"+seaweed.Bucket+stateDir), stateDir
}

func (j *copyJob) stateCommand(args ...string) *process {
	return j.start(append([]string{"state", "--state-dir", j.state}, args...)...)
}

func TestAKilledJobResumesFromStateOnS3(t *testing.T) {
	j, dir := jobWithStateOnS3(t)
	j.killAtSeededMoments(2)
	assert.Contains(t, j.stateCommand("show").exits(0), "copy  RUNNING")
	assert.Contains(t, j.stateCommand("verify").exits(0), "copy: intact")
	j.run(quickly).exits(0)
	j.run(quickly).exits(0)
	j.requireEachRowOnce()
	assert.NoDirExists(t, filepath.Join(j.dir, ".culvert"))
	assert.Contains(t, j.stateCommand("abandon", "copy").exits(0), "nothing was given up")

	name := dir + "/jobs/id-copy/state"
	intact, err := vfs.ReadFile(j.fsys, name)
	require.NoError(t, err)
	assert.NotContains(t, string(intact), seaweed.SecretKey)
	require.NoError(t, vfs.WriteFile(j.fsys, name, []byte(strings.Replace(string(intact), "FINISHED", "CANCELED", 1))))
	assert.Contains(t, j.stateCommand("verify").exits(1), "checksum")
	assert.Contains(t, j.run(quickly).exits(1), "checksum")
	require.NoError(t, vfs.WriteFile(j.fsys, name, intact))

	assert.Contains(t, j.stateCommand("prune").exits(0), "Removed 1 finished run")
	assert.Empty(t, j.matching(t, dir+"/jobs", "*"))
}

func TestOfTwoCopiesStartedAtOnceOnlyOneRuns(t *testing.T) {
	j, _ := jobWithStateOnS3(t)
	loser, winner := j.run(slowly), j.run(slowly)
	select {
	case <-loser.ended:
	case <-winner.ended:
		loser, winner = winner, loser
	case <-time.After(patience):
		require.FailNow(t, "property OneOwner is violated")
	}
	assert.Contains(t, loser.exits(exitOwned), fmt.Sprintf("pid %d on", winner.Process.Pid))
	winner.await(func() bool { return j.files() > 0 })
	require.NoError(t, winner.Process.Signal(syscall.SIGTERM))
	assert.Contains(t, winner.exits(exitOwned), "savepoint")
	j.run(quickly).exits(0)
	j.requireEachRowOnce()
}

// A paused owner is what a killed one looks like from another machine.
func TestAPausedOwnerIsSucceededAndFenced(t *testing.T) {
	j, _ := jobWithStateOnS3(t)
	paused := j.runUntilCommit()
	require.NoError(t, paused.Process.Signal(syscall.SIGSTOP))
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		next := j.run(quickly)
		if next.exitCode() != exitOwned || time.Now().After(deadline) {
			next.exits(0)
			break
		}
	}
	require.NoError(t, paused.Process.Signal(syscall.SIGCONT))
	assert.Contains(t, paused.exits(1), "taken")
	j.requireEachRowOnce()
	assert.Contains(t, j.stateCommand("show").exits(0), "copy  FINISHED")
}

func TestALiveOwnerKeepsItsLease(t *testing.T) {
	t.Parallel()
	fsys, dir := bucketDir(t, s3.Options{})
	lock, err := fsys.Lock(dir + "/lock")
	require.NoError(t, err)
	const pastTheTerm = 18 * time.Second
	time.Sleep(pastTheTerm)
	_, err = fsys.Lock(dir + "/lock")
	assert.ErrorIs(t, err, vfs.ErrLocked)
	assert.NoError(t, lock.Close())
}

func TestAServerThatIgnoresAConditionIsRefused(t *testing.T) {
	j, _ := jobWithStateOnS3(t)
	for _, header := range []string{"If-None-Match", "If-Match"} {
		j.env = []string{"AWS_ENDPOINT_URL=" + resigning(t, header)}
		assert.Contains(t, j.run(quickly).exits(1), "does not honour conditional writes")
	}
	assert.Zero(t, j.files())
}

// resigning is a proxy that drops a header. That breaks the signature, so it signs the request again.
func resigning(t *testing.T, header string) string {
	return proxy(t, func(w http.ResponseWriter, r *http.Request, s http.Handler) {
		if r.Header.Get(header) != "" {
			r.Header.Del(header)
			r.Header.Del("Content-Length")
			r = signer.SignV4(*r, seaweed.AccessKey, seaweed.SecretKey, "", "us-east-1")
		}
		s.ServeHTTP(w, r)
	})
}
