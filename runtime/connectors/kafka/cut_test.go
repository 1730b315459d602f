package kafka_test

import (
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
)

// restorable is a site whose broker can go back to a backup, with the same topic ids and leader epochs.
type restorable struct {
	*site
	t *testing.T
}

func newRestorable(t *testing.T) restorable {
	t.Parallel()
	r := restorable{&site{dir: t.TempDir()}, t}
	r.fake = newFake(t, kfake.NumBrokers(1), kfake.DataDir(r.path("broker")), kfake.SeedTopics(1, "in", "out"))
	return r
}

func (r restorable) whileDown(change func() error) {
	_, text, err := net.SplitHostPort(r.ListenAddrs()[0])
	require.NoError(r.t, err)
	port, err := strconv.Atoi(text)
	require.NoError(r.t, err)
	r.Close()
	require.NoError(r.t, change())
	r.fake = newFake(r.t, kfake.NumBrokers(1), kfake.Ports(port), kfake.DataDir(r.path("broker")))
}

func (r restorable) backUp() {
	r.whileDown(func() error { return os.CopyFS(r.path("backup"), os.DirFS(r.path("broker"))) })
}

func (r restorable) restore() {
	r.whileDown(func() error {
		require.NoError(r.t, os.RemoveAll(r.path("broker")))
		return os.Rename(r.path("backup"), r.path("broker"))
	})
}

func TestALogThatWasCutAndGrewAgainIsNoticedByTheNextRun(t *testing.T) {
	t.Parallel()
	for name, regrown := range map[string]int{"shorter": 1, "as long": 2, "longer": 5} {
		t.Run(name, func(t *testing.T) {
			r := newRestorable(t)
			r.save("job.conf", fromIn+toFolder("out", ""))
			r.send(3)
			r.backUp()
			r.send(2)
			r.run("job.conf", "monday")
			r.restore()
			r.send(regrown)
			err := r.try("job.conf", "tuesday")
			assert.ErrorContains(t, err, "topic in, partition 0")
			assert.ErrorContains(t, err, "on_expired_offsets = skip")
			assert.Len(t, r.lines("out"), 5)
		})
	}
}

func TestALogThatWasCutIsNoticedByAStreamThatHasReadNothing(t *testing.T) {
	r := newRestorable(t)
	const options = "topic = in, start_mode = latest"
	r.backUp()
	r.produce("in", 0, "cut")
	reading := r.read(options, true)
	require.NoError(t, reading.discover())
	chunk, err := reading.reader.Read(reading.ctx)
	require.NoError(t, err)
	require.Len(t, chunk.Progress, 1)
	split := reading.splits[chunk.Progress[0].Split]
	split.Position = chunk.Progress[0].Position
	reading.splits[split.ID] = split

	r.restore()
	r.produce("in", 0, "in its place", "after")
	reading.restore(r.options(options), true)
	_, err = reading.take(1)
	assert.ErrorContains(t, err, "partition 0 was cut at or before offset 0")

	reading.restore(r.options(options+", on_expired_offsets = skip"), true)
	assert.Equal(t, []string{"in its place", "after"}, reading.next(2))
}

func TestALeaderEpochThatEndsEarlyShowsACut(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "t"))
	f.produce("t", 0, "a", "b", "c")
	r := f.read("topic = t", true)
	r.next(3)
	f.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}},
		}
		return response, nil, true
	})
	r.restore(f.options("topic = t"), true)
	_, err := r.take(1)
	assert.ErrorContains(t, err, "was cut at or before offset 1 after it was read up to 3")
	assert.ErrorIs(t, err, connector.ErrPermanent)
}

func TestNewLeadersAndRetentionAreNoCut(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", fromIn+toOut)
	for _, change := range []func(){
		s.ShufflePartitionLeaders, func() { require.NoError(t, s.DeleteRecords("in", 0, 4)) }, func() {},
	} {
		s.send(2)
		s.run("job.conf", "")
		change()
		s.run("job.conf", "")
	}
	assert.Equal(t, s.sent, s.values("out"))
}

func TestATopicThatLostCommitsFailsTheRun(t *testing.T) {
	t.Parallel()
	others := make([]string, 200)
	for _, semantics := range []string{"NON", "EXACTLY_ONCE"} {
		for name, c := range map[string]struct {
			lose func(restorable)
			want string
		}{
			"made anew": {func(r restorable) { r.remake("out") }, "topic out was deleted and made anew"},
			"restored":  {restorable.restore, "no longer has the message"},
			"restored and grown": {func(r restorable) {
				r.restore()
				r.produce("out", 0, others...)
			}, "no longer has the message"},
		} {
			t.Run(semantics+" "+name, func(t *testing.T) {
				r := newRestorable(t)
				r.save("job.conf", slowly+fromIn+"sink { Kafka { BROKER, topic = out, semantics = "+semantics+" } }")
				r.send(500)
				r.backUp()
				run := r.startSlowly("job.conf", "once")
				run.Savepoint()
				require.Equal(t, engine.Suspended, run.Wait().Status)
				c.lose(r)
				err := r.try("job.conf", "once")
				assert.ErrorIs(t, err, connector.ErrTargetBehind)
				assert.ErrorContains(t, err, c.want)
			})
		}
	}
}

func TestATopicThatIsMadeAnewUnderARunFailsIt(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", `env { checkpoint.interval = 20, job.mode = STREAMING, job.retry.interval.seconds = 0 }`+"\n"+
		fromIn+toOut)
	s.send(1)
	run := s.startSlowly("job.conf", "")
	s.remake("out")
	s.send(1)
	assert.ErrorIs(t, run.Wait().Err, connector.ErrTargetBehind)
}

func TestAFreshRunReadsAgainWhatTheTopicHasLost(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"monday", "tuesday"} {
		t.Run(id, func(t *testing.T) {
			s := newSite(t)
			s.save("job.conf", slowly+fromIn+toOut)
			s.send(2)
			s.run("job.conf", "sunday")
			s.send(500)
			monday := s.startSlowly("job.conf", "monday")
			monday.Savepoint()
			require.Equal(t, engine.Suspended, monday.Wait().Status)
			s.remake("out")
			require.ErrorIs(t, s.try("job.conf", id), connector.ErrTargetBehind)

			fresh, err := s.start("job.conf", engine.RunOptions{JobID: id, Fresh: true})
			require.NoError(t, err)
			require.NoError(t, fresh.Wait().Err)
			s.send(1)
			s.run("job.conf", "wednesday")
			assert.Equal(t, s.sent[2:], s.values("out"))
		})
	}
}
