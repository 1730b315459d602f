package kafka_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert/culvert/runtime/engine"
)

func fromGroup(group string) string {
	return strings.Replace(fromIn, "topic = in", "topic = in, consumer.group = "+group, 1)
}

func (s *site) tryFresh(id string, variables ...string) error {
	run, err := s.start("job.conf", engine.RunOptions{JobID: id, Fresh: true}, variables...)
	if err != nil {
		return err
	}
	return run.Wait().Err
}

func TestTheEnvironmentCountsLikeVariables(t *testing.T) {
	const filter = `transform { Sql { query = "SELECT * FROM t WHERE id % 2 = "${PARITY} } }` + "\n"
	for _, id := range []string{"", "o-"} {
		for _, folder := range []string{`out"${PARITY}"`, "out0"} {
			s := &site{fake: newFake(t, kfake.SeedTopics(1, "in")), dir: t.TempDir()}
			s.save("job.conf", fromIn+filter+toFolder(folder, ""))
			for _, day := range []string{"2026-03-01", "2026-03-02", "2026-03-03", "2026-03-04"} {
				s.send(2)
				t.Setenv("PARITY", string('0'+day[9]%2))
				if id == "" {
					day = ""
				}
				s.run("job.conf", id+day)
			}
			// The last odd message came after the last odd run.
			assert.ElementsMatch(t, s.sent[:7], s.lines("out?"), id+folder)
		}
	}

	s := &site{fake: newFake(t, kfake.SeedTopics(1, "in")), dir: t.TempDir()}
	s.save("job.conf", fromIn+toFolder(`out/"${DAY}"`, ""))
	for _, day := range []string{"2026-03-30", "2026-03-31"} {
		s.send(2)
		t.Setenv("DAY", day)
		s.run("job.conf", "o-"+day)
	}
	assert.ElementsMatch(t, s.sent, s.lines("out/*"))
}

func TestWhatStandsBesideADateTellsJobsApart(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", fromIn+toFolder("${to}", ""))
	for _, day := range []string{"2026-03-30", "2026-03-31"} {
		s.send(2)
		s.run("job.conf", "", "to=eu-"+day)
		s.run("job.conf", "", "to=us-"+day)
	}
	assert.ElementsMatch(t, s.sent, s.lines("eu-*"))
	assert.ElementsMatch(t, s.sent, s.lines("us-*"))
}

func TestASeriesKeepsDatesButNoSecretThatHoldsOne(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", fromIn+toFolder("out/${run}", ""))
	for _, run := range []string{"scheduled__2026-03-30T00-00-00", "manual__2026-03-31T08-12-00.25"} {
		s.send(2)
		s.run("job.conf", "", "run="+run, "login=hunter-2001-02-03")
	}
	assert.ElementsMatch(t, s.sent, s.lines("out/*"))
	heads, err := filepath.Glob(s.path("state/series/*/head"))
	require.NoError(t, err)
	require.Len(t, heads, 1)
	head, err := os.ReadFile(heads[0])
	require.NoError(t, err)
	assert.Contains(t, string(head), "2026-03-31")
	assert.NotContains(t, string(head), "hunter")
}

func TestARunThatMayOrMayNotContinueAnotherIsRefused(t *testing.T) {
	t.Parallel()
	type night struct{ id, variables, rest string }
	byX, stamped := toFolder("out${x}", ""), query("SELECT id FROM t WHERE id >= 0")+toFolder("out", "")
	twoSinks := `sink {
		LocalFile { plugin_input = s, path = "DIR/out", file_format_type = json }
		LocalFile { plugin_input = s, path = "DIR/second", file_format_type = json } }`
	for name, nights := range map[string][2]night{
		"a number like a date": {{"o-20010203", "x=20010203", byX}, {"o-20010204", "x=20010204", byX}},
		"a part of a date":     {{"o-2026-03-30", "x=30", byX}, {"o-2026-03-31", "x=31", byX}},
		"the name of a month":  {{"o-1", "x=Mar", byX}, {"o-2", "x=Apr", byX}},
		"epoch seconds":        {{"o-1", "x=1774828800", byX}, {"", "x=1774915200", byX}},
		"a date in the file": {
			{"o-2026-03-30", "x=", toFolder("out-2026-03-30", "")},
			{"o-2026-03-31", "x=", toFolder("out-2026-03-31", "")},
		},
		"an edit":       {{"o-30mar2026", "x=", toFolder("out", "")}, {"o-01apr2026", "x=", stamped}},
		"a second sink": {{"o-2026-03-30", "x=", toFolder("out", "")}, {"o-2026-03-31", "x=", twoSinks}},
	} {
		t.Run(name, func(t *testing.T) {
			s, first, second := newSite(t), nights[0], nights[1]
			save := func(source, rest string) {
				if rest == twoSinks {
					source = strings.Replace(source, "topic = in", "topic = in, plugin_output = s", 1)
				}
				s.save("job.conf", source+rest)
			}
			save(fromIn, first.rest)
			s.send(2)
			s.run("job.conf", first.id, first.variables)
			save(fromIn, second.rest)
			s.send(1)
			group := "culvert-id-" + first.id + "-source-0"
			for range 2 {
				err := s.try("job.conf", second.id, second.variables)
				require.ErrorIs(t, err, engine.ErrMismatch)
				require.ErrorContains(t, err, "consumer.group = "+group)
			}
			save(fromGroup(group), second.rest)
			s.run("job.conf", second.id, second.variables)
			assert.ElementsMatch(t, s.sent, s.lines("out*"))
		})
	}
}

func TestFreshSaysThatAJobIsAnotherOne(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", fromIn+toFolder("${tenant}", ""))
	s.send(2)
	s.run("job.conf", "", "tenant=20010203")
	require.NoError(t, s.tryFresh("", "tenant=20010204"))
	s.send(1)
	for _, tenant := range []string{"20010203", "20010204"} {
		s.run("job.conf", "", "tenant="+tenant)
		assert.ElementsMatch(t, s.sent, s.lines(tenant))
	}
}

func TestFreshDoesNotRepeatAFinishedRunWithoutItsMessages(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]string{
		"a refresh": fromGroup("g") + toFolder("out", refresh),
		"an append": fromIn + toFolder("out", ""),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.save("job.conf", job)
			s.send(2)
			s.run("job.conf", "monday")
			err := s.tryFresh("monday")
			require.ErrorIs(t, err, engine.ErrMismatch)
			assert.ErrorContains(t, err, "start_mode")
			require.NoError(t, os.RemoveAll(s.path("state/jobs")))
			require.ErrorIs(t, s.tryFresh("monday"), engine.ErrMismatch)
			assert.ElementsMatch(t, s.sent, s.lines("out"))
		})
	}
}

func TestAShardedRefreshMovesItsGroupOnlyAfterTheLastShard(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", "env { shards = 2 }\n"+slowly+fromGroup("g")+toFolder("out", refresh))
	require.NoError(t, s.DeleteTopic("in"))
	require.NoError(t, s.CreateTopic("in", 2, nil))
	s.client = s.connect()
	s.send(500)
	s.produce("in", 1, `{"id":-1}`)
	all := append([]string{`{"id":-1}`}, s.sent...)

	monday := s.startSlowly("job.conf", "monday")
	require.Eventually(t, func() bool { return monday.Progress().RowsCommitted > 10 }, time.Minute, time.Millisecond)
	cancel(monday)
	assert.Empty(t, s.groups())
	require.NoError(t, s.tryFresh("monday"))
	assert.ElementsMatch(t, all, s.lines("out"))

	s.forgetOffsets()
	s.send(1)
	s.run("job.conf", "tuesday")
	assert.Equal(t, s.sent[500:], s.lines("out"))
}

func TestTheNextDayCompletesTheCommitsOfADatedSink(t *testing.T) {
	s := newSite(t)
	for _, topic := range []string{"2026-03-30", "2026-03-31"} {
		require.NoError(t, s.CreateTopic(topic, 1, nil))
	}
	sink := strings.Replace(toOut, "topic = out", `topic = "${day}"`, 1)
	s.save("job.conf", slowly+fromIn+sink)
	s.send(500)
	monday, err := s.start("job.conf", engine.RunOptions{JobID: "o-2026-03-30"}, "rate=20,day=2026-03-30")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return monday.Progress().RowsCommitted > 0 }, time.Minute, time.Millisecond)
	outage := s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.ClusterAuthorizationFailed, Count: -1})
	require.Error(t, monday.Wait().Err)
	outage.Remove()

	s.save("job.conf", slowly+fromIn+strings.Replace(sink, "topic =", "partition = 0, topic =", 1))
	err = s.try("job.conf", "o-2026-03-31", "rate=20,day=2026-03-31")
	require.ErrorContains(t, err, "run o-2026-03-30 again as it was started")
	assert.NotContains(t, err.Error(), "abandon")

	s.save("job.conf", slowly+fromIn+sink)
	s.run("job.conf", "o-2026-03-31", "day=2026-03-31")
	assert.Equal(t, s.sent, append(s.values("2026-03-30"), s.values("2026-03-31")...))
}

func TestRunsOfOneFileAndGroupContinueEachOther(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", slowly+fromGroup("g")+toFolder("out/${d}", ""))
	s.send(100)
	first, err := s.start("job.conf", engine.RunOptions{JobID: "o-30"}, "rate=20,d=30")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return first.Progress().RowsCommitted > 0 }, time.Minute, time.Millisecond)
	first.Savepoint()
	require.Equal(t, engine.Suspended, first.Wait().Status)
	s.forgetOffsets()

	s.run("job.conf", "o-31", "d=31")
	require.ErrorContains(t, s.try("job.conf", "o-30", "d=30"), "o-31 has carried on")
	assert.ElementsMatch(t, s.sent, s.lines("out/*"))
}
