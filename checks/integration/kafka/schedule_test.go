//go:build integration

package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDatedRunsTakeWhatIsNewAfterTheBrokerForgets(t *testing.T) {
	t.Parallel()
	createTopic(t, "dated", 1)
	j, admin := newJob(t, copyJob("dated", "dated-copy", "")), newAdmin(t)
	days := []string{"2026-03-29", "2026-03-30", "2026-03-31"}
	for _, day := range days {
		produce(t, "dated", day)
		j.run(0, "--job-id", "dated-"+day)
		groups, err := admin.ListGroups(t.Context())
		require.NoError(t, err)
		forgotten := 0
		for _, group := range groups.Groups() {
			offsets, err := admin.FetchOffsets(t.Context(), group)
			require.NoError(t, err)
			if _, reads := offsets.Lookup("dated", 0); reads {
				_, err := admin.DeleteGroup(t.Context(), group)
				require.NoError(t, err)
				forgotten++
			}
		}
		require.Equal(t, 2, forgotten)
	}
	assert.Equal(t, days, consume(t, "dated-copy", "%s"))

	j.edit(strings.Replace(copyJob("dated", "dated", ""), "BROKER",
		fmt.Sprintf("bootstrap.servers = %q", server.Address+","+server.Address), 1))
	assert.Contains(t, j.run(2), "would write to topic dated")
}

func TestSmallMessagesFitWhateverTheLimits(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	for topic, c := range map[string][2]string{
		"large-requests": {"1048588", "10485760"}, "small-batches": {"262144", "1048576"},
	} {
		require.NoError(t, server.CreateTopic(t.Context(), topic, 1, map[string]*string{"max.message.bytes": &c[0]}))
		newJob(t, fmt.Sprintf(`
			source { FakeSource { row.num = %d, string.length = 100, schema { fields { text = string } } } }
			sink { Kafka { BROKER, topic = %s, kafka.config { max.request.size = %s, linger.ms = 1000 } } }`,
			rows, topic, c[1])).run(0)
		assert.Len(t, consume(t, topic, "%o"), rows)
	}
}
