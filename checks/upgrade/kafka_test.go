package upgrade

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// broker is a fake cluster that keeps its topics, groups and transactions in the workspace.
type broker struct {
	*kfake.Cluster
	w *workspace
}

func (w *workspace) startBroker() broker {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(w.path("broker")))
	require.NoError(w, err)
	return broker{cluster, w}
}

func (b broker) flag() string { return " -i servers=" + b.ListenAddrs()[0] }

func (b broker) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.ListenAddrs()...))...)
	require.NoError(b.w, err)
	return client
}

func (b broker) produce(topic string, values []string) {
	client := b.connect(kgo.DefaultProduceTopic(topic))
	defer client.Close()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	require.NoError(b.w, client.ProduceSync(b.w.Context(), records...).FirstErr())
}

// committed reads a topic of one partition.
func (b broker) committed(topic string) (values []string) {
	client := b.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords())
	defer client.Close()
	ctx, cancel := context.WithTimeout(b.w.Context(), time.Minute)
	defer cancel()
	for next, end := int64(0), b.PartitionInfo(topic, 0).LastStableOffset; next < end; {
		fetches := client.PollFetches(ctx)
		require.NoError(b.w, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if next = r.Offset + 1; !r.Attrs.IsControl() {
				values = append(values, string(r.Value))
			}
		})
	}
	return values
}

// leaveKafkaPending kills a job that has committed some messages, and waits for the broker to take more.
func leaveKafkaPending(w *workspace) {
	b := w.startBroker()
	defer b.Close()
	require.NoError(w, b.CreateTopic("in", 2, nil))
	require.NoError(w, b.CreateTopic("out", 1, nil))
	b.produce("in", objects())
	w.write("job.conf", env+`
		source { Kafka { bootstrap.servers = ${servers}, topic = in, schema { fields { id = int } } } }
		sink { Kafka { bootstrap.servers = ${servers}, topic = out, semantics = EXACTLY_ONCE } }`)

	p := w.start(run + slowly + b.flag())
	w.await("committed messages", func() bool { return len(b.committed("out")) > 0 })
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	w.awaitStuckCommit()
	p.kill()
}

func resumeKafkaPending(w *workspace) {
	require.True(w, w.hasPendingCommit())
	b := w.startBroker()
	defer b.Close()
	w.resume(b.flag())
	w.requireEveryRowOnce(b.committed("out"))
}

// runNightly adds messages to the topic, and runs the job that takes them.
func (b broker) runNightly(day string, values []string) {
	b.produce("in", values)
	b.w.write("job.conf", `
		source { Kafka { bootstrap.servers = "`+b.ListenAddrs()[0]+`", topic = in, schema { fields { id = int } } } }
		sink { LocalFile { path = out, file_format_type = json } }`)
	b.w.start("run job.conf --job-id nightly-" + day).wait(0)
}

// leaveKafkaScheduled finishes two runs under dated ids, of which the second takes every message so far.
func leaveKafkaScheduled(w *workspace) {
	b := w.startBroker()
	defer b.Close()
	require.NoError(w, b.CreateTopic("in", 2, nil))
	b.runNightly("2026-03-29", nil)
	b.runNightly("2026-03-30", objects()[:inputRows/2])
}

func resumeKafkaScheduled(w *workspace) {
	b := w.startBroker()
	defer b.Close()
	if len(w.glob(".culvert/series")) > 0 {
		// The state alone must know the offsets.
		client := b.connect()
		defer client.Close()
		groups, err := kadm.NewClient(client).ListGroups(w.Context())
		require.NoError(w, err)
		_, err = kadm.NewClient(client).DeleteGroups(w.Context(), groups.Groups()...)
		require.NoError(w, err)
	}
	b.runNightly("2026-03-31", objects()[inputRows/2:])
	w.requireEveryRowOnce(w.lines("out/*.json"))
}
