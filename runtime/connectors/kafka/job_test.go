package kafka_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/connectors/kafka"
	"github.com/culvert/culvert/runtime/engine"
)

// site is a cluster with the topic "in", and a directory for job files, their state and their output.
type site struct {
	*fake
	dir string
	// sent holds every message of "in" that send has made.
	sent []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{fake: newFake(t, kfake.SeedTopics(1, "in", "out")), dir: t.TempDir()}
}

const (
	fromIn = "source { Kafka { BROKER, topic = in, schema { fields { id = int } } } }\n"
	toOut  = "sink { Kafka { BROKER, topic = out, semantics = EXACTLY_ONCE } }\n"
	// slowly leaves time to stop a job after a checkpoint.
	slowly = `env { checkpoint.interval = 20, read_limit.rows_per_second = "${rate:0}", job.retry.times = 0 }` + "\n"
)

func toFolder(name, options string) string {
	return fmt.Sprintf("sink { LocalFile { path = \"DIR/%s\", file_format_type = json, %s } }\n", name, options)
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// save writes a job file, in which BROKER stands for the way to the cluster and DIR for the site's directory.
func (s *site) save(name, text string) {
	text = strings.NewReplacer("BROKER", strings.TrimSpace(s.options("")), "DIR", s.dir).Replace(text)
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) send(n int) {
	from := len(s.sent)
	for range n {
		s.sent = append(s.sent, fmt.Sprintf(`{"id":%d}`, len(s.sent)))
	}
	s.produce("in", 0, s.sent[from:]...)
}

func (s *site) start(name string, options engine.RunOptions, variables ...string) (*engine.Run, error) {
	job, err := engine.Load(s.t.Context(), s.path(name), engine.LoadOptions{
		Plugins: []connector.Plugin{kafka.Source(), kafka.Sink(), file.Local().Sink()},
		Log:     quiet, Variables: variables,
	})
	if err != nil {
		return nil, err
	}
	options.State.Dir = s.path("state")
	return job.Start(s.t.Context(), options)
}

func (s *site) try(name, id string, variables ...string) error {
	run, err := s.start(name, engine.RunOptions{JobID: id}, variables...)
	if err != nil {
		return err
	}
	return run.Wait().Err
}

func (s *site) run(name, id string, variables ...string) {
	s.t.Helper()
	require.NoError(s.t, s.try(name, id, variables...))
}

// startSlowly returns a run that has committed some rows, and has more to read.
func (s *site) startSlowly(name, id string) *engine.Run {
	run, err := s.start(name, engine.RunOptions{JobID: id}, "rate=20")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { cancel(run) })
	require.Eventually(s.t, func() bool { return run.Progress().RowsCommitted > 0 }, time.Minute, time.Millisecond)
	return run
}

func cancel(run *engine.Run) {
	run.Cancel()
	run.Wait()
}

func (s *site) lines(folder string) (lines []string) {
	names, err := filepath.Glob(s.path(folder + "/*.json"))
	require.NoError(s.t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(s.t, err)
		lines = append(lines, strings.Fields(string(content))...)
	}
	return lines
}

func (s *site) groups() []string {
	groups, err := s.admin.ListGroups(s.t.Context())
	require.NoError(s.t, err)
	return groups.Groups()
}

// forgetOffsets does what a broker does after offsets.retention.minutes.
func (s *site) forgetOffsets() {
	require.NotEmpty(s.t, s.groups())
	_, err := s.admin.DeleteGroups(s.t.Context(), s.groups()...)
	require.NoError(s.t, err)
	require.Empty(s.t, s.groups())
}

func (s *site) setOffset(group string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("in", 0, offset, -1)
	require.NoError(s.t, s.admin.CommitAllOffsets(s.t.Context(), group, offsets))
}

func (f *fake) remake(topic string) {
	require.NoError(f.t, f.DeleteTopic(topic))
	require.NoError(f.t, f.CreateTopic(topic, 1, nil))
	f.client = f.connect()
}

func awaitRows(t *testing.T, run *engine.Run) {
	require.Eventually(t, func() bool { return run.Progress().RowsRead > 0 }, time.Minute, time.Millisecond)
}
