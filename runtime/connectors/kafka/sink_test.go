package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/row"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

func itemTable(name string) *row.Table {
	return &row.Table{ID: row.TableID{Name: name}, PrimaryKey: row.Key{Columns: []string{"id"}}, Columns: []row.Column{
		{Name: "id", Type: row.Type{ID: row.Int}}, {Name: "name", Type: row.Type{ID: row.String}},
	}}
}

var items = []*row.Table{itemTable("a"), itemTable("b")}

func planSink(options string) (connector.Sink, error) {
	set := jobfile.MustOptions(options)
	return kafka.Sink().New(context.Background(), connector.SinkConfig{
		Options: set, Log: quiet,
		Targets: []connector.Target{{Table: items[0], Options: set}, {Table: items[1], Options: set}},
	})
}

// writing is one attempt of a sink.
type writing struct {
	connector.Committer
	t       testing.TB
	ctx     context.Context
	session connector.Session
	epoch   uint64
}

func (f *fake) write(options string, scratch vfs.FS, epoch uint64) *writing {
	w, err := f.tryWrite(options, scratch, epoch)
	require.NoError(f.t, err)
	return w
}

func (f *fake) tryWrite(options string, scratch vfs.FS, epoch uint64) (*writing, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	f.t.Cleanup(cancel)
	sink, err := planSink(f.options(options))
	require.NoError(f.t, err)
	lent := connector.SinkAttempt{
		Attempt: attempt, Queues: 1, Scratch: scratch, ScratchDir: "/scratch", RequestCheckpoint: func() {},
	}
	lent.Epoch = epoch
	w := &writing{t: f.t, ctx: ctx, epoch: epoch}
	if w.Committer, err = sink.NewCommitter(ctx, lent); err != nil {
		return nil, err
	}
	w.session, err = sink.NewSession(ctx, lent, 0)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, errors.Join(w.Close(), w.session.Close())) })
	return w, nil
}

// tryPrepare writes each row, given as JSON, in a batch of its own.
func (w *writing) tryPrepare(checkpoint uint64, target int, rows ...string) (connector.Prepared, error) {
	writer, err := w.session.NewWriter(w.ctx, target)
	require.NoError(w.t, err)
	defer writer.Close()
	decoder, err := jsonrow.NewDecoder(items[target], scalar.Settings{})
	require.NoError(w.t, err)
	var errs []error
	for _, text := range rows {
		batch := row.NewBatch(items[target])
		require.NoError(w.t, decoder.DecodeRow(batch, []byte(text)))
		batch.EndRow(row.Insert)
		errs = append(errs, writer.Write(w.ctx, batch))
	}
	data, err := writer.Prepare(w.ctx, checkpoint)
	return connector.Prepared{Target: target, Epoch: w.epoch, Checkpoint: checkpoint, Data: data},
		errors.Join(append(errs, err)...)
}

func (w *writing) prepare(checkpoint uint64, target int, rows ...string) connector.Prepared {
	prepared, err := w.tryPrepare(checkpoint, target, rows...)
	require.NoError(w.t, err)
	return prepared
}

func (w *writing) commit(checkpoint uint64, prepared ...connector.Prepared) error {
	return w.Commit(w.ctx, connector.Commit{Checkpoint: checkpoint, Prepared: prepared})
}

func TestRouting(t *testing.T) {
	t.Parallel()
	rows := []string{`[1,"shoe"]`, `[2,"hat"]`, `[3,"shoe"]`}
	for options, want := range map[string][]string{
		"topic = t, partition = 2":                    {"t-2  1,shoe", "t-2  2,hat", "t-2  3,shoe"},
		"topic = t, assign_partitions = [sock, shoe]": {"t-1  1,shoe", "t-1  3,shoe", "t-2  2,hat"},
		`topic = "by.${name}", partition = 0, field_delimiter = "|"`: {
			"by.hat-0  2|hat", "by.shoe-0  1|shoe", "by.shoe-0  3|shoe",
		},
		"topic = one, partition_key_fields = [name, id]": {
			`one-0 {"name":"shoe","id":1} 1,shoe`, `one-0 {"name":"hat","id":2} 2,hat`,
			`one-0 {"name":"shoe","id":3} 3,shoe`,
		},
	} {
		for _, semantics := range []string{"NON", "EXACTLY_ONCE"} {
			f := newFake(t, kfake.SeedTopics(3, "t"), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1))
			w := f.write(options+", format = text, semantics = "+semantics, memfs.New(), 1)
			require.NoError(t, w.SetUp(w.ctx, []int{0, 1}))
			require.NoError(t, w.commit(1, w.prepare(1, 0, rows...)))
			var got []string
			for _, topic := range []string{"t", "one", "by.hat", "by.shoe"} {
				for _, r := range f.committed(topic) {
					got = append(got, fmt.Sprintf("%s-%d %s %s", r.Topic, r.Partition, r.Key, r.Value))
				}
			}
			assert.Equal(t, want, got, "%s, %s", options, semantics)
		}
	}
}

func TestChangesAreKeyedByPrimaryKey(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "t"))
	f.write("topic = t, format = canal-json", nil, 1).prepare(1, 0, `[7,"x"]`)
	records := f.committed("t")
	require.Len(t, records, 1)
	assert.JSONEq(t, `{"id":7}`, string(records[0].Key))
}

func TestRowsThatCannotBeSentAreRejected(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "t"))
	w := f.write(`topic = "${name}", format = text`, nil, 1)
	for text, want := range map[string]string{`[1,null]`: "cannot be null", `[1,"a b"]`: "cannot name a topic"} {
		_, err := w.tryPrepare(1, 0, text, `[2,"t"]`)
		rejected, ok := errors.AsType[connector.RejectedRows](err)
		require.True(t, ok, "%v", err)
		assert.ErrorContains(t, rejected, want)
		assert.Equal(t, "name", rejected[0].Column)
	}
	assert.Equal(t, []string{"2,t", "2,t"}, f.values("t"))

	w = f.write("topic = t, format = text, kafka.config { max.request.size = 2000 }", nil, 1)
	_, err := w.tryPrepare(1, 0, `[1,"a,b"]`)
	assert.ErrorContains(t, err, "delimiter")
	// Every size is either rejected as a row or accepted by the client.
	for size := 1860; size < 2000; size += 3 {
		_, err := w.tryPrepare(1, 0, fmt.Sprintf(`[1,%q]`, strings.Repeat("x", size)))
		if err != nil || size > 1990 {
			assert.ErrorContains(t, err, "raise max.request.size")
		}
	}
}

func TestUnfitTopicsFailAtSetUp(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(2, "t"))
	for options, want := range map[string]string{
		"topic = t, partition = 2":                        "topic t has 2 partitions, and partition needs 3",
		"topic = t, assign_partitions = [a, b]":           "assign_partitions needs 3",
		"topic = u, kafka.config { max.block.ms = 1500 }": "topic u does not exist",
	} {
		w := f.write(options, nil, 1)
		err := w.SetUp(w.ctx, []int{0})
		assert.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, connector.ErrPermanent)
	}
}

func TestAFailedSendFailsTheCheckpoint(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "t"))
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRecord, Count: -1})
	_, err := f.write("topic = t", nil, 1).tryPrepare(1, 0, `[1,"a"]`)
	assert.ErrorIs(t, err, kerr.InvalidRecord)
}

func TestAWriteThatIsCancelledForWantOfRoomFails(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "t"))
	w := f.write("topic = t, kafka.config { max.request.size = 2000, buffer.memory = 2000 }", nil, 1)
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	writer, err := w.session.NewWriter(ctx, 0)
	require.NoError(t, err)
	// The first message is never acknowledged, and the second does not fit beside it.
	f.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cancel()
		return nil, nil, true
	})
	batch := row.NewBatch(items[0])
	for range 2 {
		batch.Columns[0].AppendNull()
		batch.Columns[1].AppendString(strings.Repeat("x", 1500))
		batch.EndRow(row.Insert)
	}
	assert.ErrorIs(t, writer.Write(ctx, batch), context.Canceled)
}

func TestSinkOptionMistakes(t *testing.T) {
	t.Parallel()
	for options, want := range map[string]string{
		"":                                      "the option topic is missing",
		`topic = "a,b"`:                         "cannot name a topic",
		`topic = "${city}"`:                     `table a has no column "city"`,
		"topic = t, format = protobuf":          "protobuf is not supported",
		"topic = t, partition_key_fields = [x]": `no column "x"`,
		"topic = t, partition = 1, partition_key_fields = [id]":          "cannot be combined",
		"topic = t, semantics = EXACTLY_ONCE, kafka.config { acks = 1 }": "EXACTLY_ONCE needs acks = all",
	} {
		_, err := planSink("bootstrap.servers = \"127.0.0.1:9092\"\n" + options)
		assert.ErrorContains(t, err, want, options)
	}
}

func TestARowThatDeletesNeverLooksLikeAnInsert(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "t"))
	for _, format := range []string{"json", "text", "canal_json"} {
		for _, kind := range []row.Kind{row.UpdateBefore, row.UpdateAfter, row.Delete} {
			w := f.write("topic = t, format = "+format, nil, 1)
			writer, err := w.session.NewWriter(w.ctx, 0)
			require.NoError(t, err)
			batch := row.NewBatch(items[0])
			batch.Columns[0].AppendNull()
			batch.Columns[1].AppendString("x")
			batch.EndRow(kind)
			if err = writer.Write(w.ctx, batch); format == "canal_json" || kind == row.UpdateAfter {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, "RowKindExtractor")
				require.ErrorIs(t, err, connector.ErrPermanent)
			}
			_, err = writer.Prepare(w.ctx, 1)
			require.NoError(t, err)
		}
	}
	assert.Len(t, f.values("t"), 1+1+3)
}
