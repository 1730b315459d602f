package kafka_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/engine"
)

func query(text string) string { return fmt.Sprintf("transform { Sql { query = %q } }\n", text) }

func TestAScheduledJobTakesOnlyNewMessages(t *testing.T) {
	t.Parallel()
	move := func(s *site) { require.NoError(s.t, os.Rename(s.path("job.conf"), s.path("moved.conf"))) }
	loseState := func(s *site) { require.NoError(s.t, os.RemoveAll(s.path("state"))) }
	edit := func(s *site) { s.save("job.conf", fromIn+query("SELECT id FROM t WHERE id >= 0")+toOut) }
	editSink := func(s *site) { s.save("job.conf", fromIn+"sink { Kafka { BROKER, topic = out } }") }
	forget := (*site).forgetOffsets
	const monday, tuesday = "orders-2026-03-30", "orders-2026-03-31"
	for name, c := range map[string]struct {
		first, second, file string
		between             []func(*site)
	}{
		"dated ids":                        {monday, tuesday, "job.conf", nil},
		"dated ids, and forgotten offsets": {monday, tuesday, "job.conf", []func(*site){forget}},
		"dated ids, and a lost state":      {monday, tuesday, "job.conf", []func(*site){loseState}},
		"dated ids, and an edit":           {monday, tuesday, "job.conf", []func(*site){edit, forget}},
		"dated ids, and an edited sink":    {monday, tuesday, "job.conf", []func(*site){editSink, forget}},
		"any ids":                          {"17", "a81f", "job.conf", []func(*site){forget}},
		"a first id":                       {"", tuesday, "job.conf", []func(*site){forget}},
		"a moved file":                     {"", "", "moved.conf", []func(*site){move, forget}},
		"a moved file, and a lost state":   {"", "", "moved.conf", []func(*site){move, loseState}},
		"forgotten offsets":                {"", "", "job.conf", []func(*site){forget}},
		"an edit, and a lost state":        {"", "", "job.conf", []func(*site){edit, loseState}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.save("job.conf", fromIn+toOut)
			s.send(3)
			s.run("job.conf", c.first)
			for _, change := range c.between {
				change(s)
			}
			s.send(2)
			s.run(c.file, c.second)
			assert.Equal(t, s.sent, s.values("out"))
		})
	}
}

func TestOffsetsOutliveRunsThatFindNothing(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", "env { shards = 2 }\n"+
		"source { Kafka { BROKER, topic = in, consumer.group = g, schema { fields { id = int } } } }\n"+toOut)
	for _, n := range []int{3, 0, 2} {
		s.send(n)
		s.run("job.conf", "")
		s.forgetOffsets()
	}
	assert.Equal(t, s.sent, s.values("out"))
}

func TestAMovedWorkingDirectoryCarriesOn(t *testing.T) {
	s := &site{fake: newFake(t, kfake.SeedTopics(1, "in"))}
	home := t.TempDir()
	require.NoError(t, os.Mkdir(home+"/a", 0o700))
	t.Chdir(home + "/a")
	s.save("job.conf", fromIn+"sink { LocalFile { path = out, file_format_type = json } }")
	s.send(3)
	s.run("job.conf", "")
	require.NoError(t, os.Rename(home+"/a", home+"/b"))
	t.Chdir(home + "/b")
	s.send(2)
	s.run("job.conf", "")
	assert.ElementsMatch(t, s.sent, s.lines("out"))
}

func TestADateTellsJobsApartOnlyIfItSelectsRows(t *testing.T) {
	s := newSite(t)
	s.save("labels.conf", fromIn+query("SELECT id, '${day}' AS day FROM t")+toFolder("labels/${day}", ""))
	s.save("selects.conf", fromIn+query("SELECT id FROM t WHERE id = DAY_OF_MONTH(DATE '${day}')")+
		toFolder("picks", ""))
	s.send(3)
	for _, day := range []string{"2026-04-01", "2026-04-02"} {
		s.run("labels.conf", "labels-"+day, "day="+day)
		s.run("selects.conf", "selects-"+day, "day="+day)
		s.send(1)
	}
	assert.Len(t, s.lines("labels/2026-04-01"), 3)
	assert.Equal(t, []string{`{"id":3,"day":"2026-04-02"}`}, s.lines("labels/2026-04-02"))
	assert.ElementsMatch(t, s.sent[1:3], s.lines("picks"))
}

func TestJobsOnOneTopicEachGetEveryMessage(t *testing.T) {
	s := newSite(t)
	s.save("by-variable.conf", fromIn+toFolder("${to}", ""))
	s.save("even.conf", fromIn+query("SELECT * FROM t WHERE id % 2 = 0")+toFolder("both", ""))
	s.save("odd.conf", fromIn+query("SELECT * FROM t WHERE id % 2 = 1")+toFolder("both", ""))
	for _, day := range []string{"2026-04-01", "2026-04-02"} {
		s.send(2)
		for _, name := range []string{"a", "b"} {
			s.run("by-variable.conf", "", "to="+name)
			// A scheduler may write every job to one file.
			s.save("job.conf", fromIn+toFolder("rewritten-"+name, ""))
			s.run("job.conf", name+"-"+day)
		}
		s.run("even.conf", "")
		s.run("odd.conf", "")
	}
	for _, folder := range []string{"a", "b", "rewritten-a", "rewritten-b", "both"} {
		assert.ElementsMatch(t, s.sent, s.lines(folder), folder)
	}

	// The same id, in another state directory.
	require.NoError(t, os.RemoveAll(s.path("state")))
	s.save("job.conf", fromIn+toFolder("elsewhere", ""))
	s.run("job.conf", "a-2026-04-02")
	assert.ElementsMatch(t, s.sent, s.lines("elsewhere"))
}

func TestAnOffsetThatIsSetByHandCounts(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", fromIn+toFolder("out", ""))
	s.send(3)
	s.run("job.conf", "")
	want := slices.Clone(s.sent)
	require.Len(t, s.groups(), 2)
	for _, group := range s.groups() {
		s.setOffset(group, 2)
		s.run("job.conf", "")
		want = append(want, s.sent[2])
		assert.ElementsMatch(t, want, s.lines("out"), group)
	}
}

func TestATopicThatIsMadeAnewBetweenRunsIsNoticed(t *testing.T) {
	s := newSite(t)
	const text = `source { Kafka { BROKER, topic = in, on_expired_offsets = %s, schema { fields { id = int } } } }`
	s.save("job.conf", fmt.Sprintf(text, "fail")+toOut)
	s.send(2)
	s.run("job.conf", "")
	s.remake("in")
	s.send(3)
	require.ErrorContains(t, s.try("job.conf", ""), "topic in was deleted and made anew since the last run")
	s.save("job.conf", fmt.Sprintf(text, "skip")+toOut)
	s.run("job.conf", "")
	s.save("job.conf", fmt.Sprintf(text, "fail")+toOut)
	s.send(1)
	s.run("job.conf", "")
	assert.Equal(t, s.sent, s.values("out"))
}

func TestTheNextRunCarriesOnFromAnUnfinishedOne(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", slowly+fromIn+toOut)
	s.send(500)
	monday := s.startSlowly("job.conf", "monday")
	require.ErrorIs(t, s.try("job.conf", "tuesday"), engine.ErrOwned)

	// Monday's run ends with a checkpoint that is stored and not committed.
	outage := s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.ClusterAuthorizationFailed, Count: -1})
	require.Error(t, monday.Wait().Err)
	outage.Remove()
	saved, err := engine.State{Dir: s.path("state")}.Run("monday")
	require.NoError(t, err)
	require.NotEmpty(t, saved.Pending)

	s.run("job.conf", "tuesday")
	err = s.try("job.conf", "monday")
	require.ErrorIs(t, err, engine.ErrMismatch)
	assert.ErrorContains(t, err, "tuesday has carried on")
	assert.Equal(t, s.sent, s.values("out"))
}

func TestMessagesWhoseTotalsNeverAppearedAreReadAgain(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", slowly+`source { Kafka { BROKER, topic = in, consumer.group = g } }
		transform { Aggregate { group_by = [content], aggregates = [{ function = count }] } }`+toFolder("out", ""))
	s.send(500)
	monday, err := s.start("job.conf", engine.RunOptions{JobID: "monday"}, "rate=20")
	require.NoError(t, err)
	awaitRows(t, monday)
	monday.Savepoint()
	require.Equal(t, engine.Suspended, monday.Wait().Status)
	require.ErrorContains(t, s.try("job.conf", "tuesday"), "monday, is unfinished")

	tuesday, err := s.start("job.conf", engine.RunOptions{JobID: "tuesday", Fresh: true})
	require.NoError(t, err)
	require.NoError(t, tuesday.Wait().Err)
	assert.Len(t, s.lines("out"), 500)
	s.forgetOffsets()
	s.run("job.conf", "wednesday")
	assert.Len(t, s.lines("out"), 500)
}

const refresh = "data_save_mode = DROP_DATA"

func TestARefreshReadsEveryMessage(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", fromIn+toFolder("out", refresh))
	for _, id := range []string{"", "", "monday", "tuesday"} {
		s.send(2)
		s.run("job.conf", id)
		assert.ElementsMatch(t, s.sent, s.lines("out"))
	}

	s.save("mixed.conf", `source { Kafka { BROKER, topic = in, plugin_output = a } }
		sink {
			LocalFile { plugin_input = a, path = "DIR/out", file_format_type = json, `+refresh+` }
			Kafka { plugin_input = a, BROKER, topic = out } }`)
	assert.ErrorIs(t, s.try("mixed.conf", ""), connector.ErrUnsafe)
	assert.ElementsMatch(t, s.sent, s.lines("out"))
}

func TestARefreshMovesItsGroupOnlyOnceItsRowsCanBeSeen(t *testing.T) {
	s := newSite(t)
	s.save("job.conf", slowly+
		"source { Kafka { BROKER, topic = in, consumer.group = g, schema { fields { id = int } } } }\n"+
		toFolder("out", refresh))
	s.send(500)
	monday := s.startSlowly("job.conf", "monday")
	monday.Savepoint()
	require.Equal(t, engine.Suspended, monday.Wait().Status)
	assert.Empty(t, s.groups())

	s.run("job.conf", "tuesday")
	assert.ElementsMatch(t, s.sent, s.lines("out"))
	assert.Equal(t, []string{"g"}, s.groups())
	s.send(1)
	s.run("job.conf", "wednesday")
	assert.Equal(t, s.sent[500:], s.lines("out"))
}
