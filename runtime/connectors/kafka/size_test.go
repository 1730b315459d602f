package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func TestBatchesStayWithinTheTopicsLimit(t *testing.T) {
	t.Parallel()
	const large = "max.request.size = 10485760"
	for name, c := range map[string]struct {
		properties, limit string
		isHidden          bool
		rows, size        int
	}{
		"large requests":                    {large, "1048588", false, 1500, 1000},
		"a small limit":                     {"", "262144", false, 3000, 100},
		"large requests and a hidden limit": {large, "1048588", true, 1500, 1000},
		"a small limit that is hidden":      {"batch.size = 262144", "262144", true, 3000, 100},
		"large messages":                    {large, "5000000", false, 3, 2 << 20},
		"messages that compress to fit":     {large + ", compression.type = lz4", "262144", false, 2, 2 << 20},
	} {
		for _, semantics := range []string{"NON", "EXACTLY_ONCE"} {
			t.Run(name+" "+semantics, func(t *testing.T) {
				t.Parallel()
				f := newFake(t)
				require.NoError(t, f.CreateTopic("t", 1, map[string]string{"max.message.bytes": c.limit}))
				if c.isHidden {
					f.Fault(kfake.Fault{
						Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1,
					})
				}
				var rows []string
				for id := range c.rows {
					rows = append(rows, fmt.Sprintf(`{"id":%d,"name":%q}`, id, strings.Repeat("x", c.size)))
				}
				// Lingering lets every batch fill up.
				w := f.write(fmt.Sprintf("topic = t, semantics = %s, kafka.config { linger.ms = 10000, %s }",
					semantics, c.properties), memfs.New(), 1)
				require.NoError(t, w.commit(1, w.prepare(1, 0, rows...)))
				assert.Equal(t, rows, f.values("t"))
			})
		}
	}
}
