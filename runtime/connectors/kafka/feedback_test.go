package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/culvert/culvert/runtime/engine"
)

func TestAJobMayNotFeedTheTopicThatItReads(t *testing.T) {
	s := newSite(t)
	s.send(1)
	oneBroker := fmt.Sprintf("bootstrap.servers = %q", s.ListenAddrs()[1])
	for _, c := range [][2]string{
		{"topic = in", "BROKER, topic = in"},
		{`topic = "out,in"`, oneBroker + ", topic = in"},
		{`topic = "i.*", pattern = true`, oneBroker + ", topic = inner"},
		{`topic = "in.*", pattern = true`, `BROKER, topic = "in-${content}"`},
	} {
		s.save("job.conf", fmt.Sprintf("source { Kafka { BROKER, %s } }\nsink { Kafka { %s } }", c[0], c[1]))
		err := s.try("job.conf", "")
		require.ErrorIs(t, err, engine.ErrBadJob, c)
		assert.ErrorContains(t, err, "would write to topic in", c)
	}

	s.save("job.conf", fromIn+query("SELECT 'in' AS way FROM t")+`sink { Kafka { `+oneBroker+`, topic = "${way}" } }`)
	assert.ErrorContains(t, s.try("job.conf", ""), "would write to topic in")
	assert.Equal(t, s.sent, s.values("in"))
}

func TestATopicMayBeMirroredToAnotherCluster(t *testing.T) {
	s := newSite(t)
	s.send(2)
	s.save("job.conf", fromIn+`sink { Kafka { bootstrap.servers = ${mirror}, topic = in } }`)
	for _, id := range []string{"first", "second"} {
		mirror := newFake(t, kfake.SeedTopics(1, "in"), kfake.ClusterID(id))
		s.run("job.conf", "", `mirror="`+strings.Join(mirror.ListenAddrs(), ",")+`"`)
		assert.Equal(t, s.sent, mirror.values("in"))
	}
}
