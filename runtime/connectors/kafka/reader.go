package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/message"
	"github.com/culvert/culvert/runtime/row"
)

const (
	pollLimit = 500 * time.Millisecond
	// warningPause is the least time between two warnings of one kind.
	warningPause = 10 * time.Second
)

// cursor is one split. Several tables may each have one on the same partition.
type cursor struct {
	position
	id  string
	sub *subscription
	// ended is set once the split is finished or its table has failed.
	ended bool
}

// delivery is what one poll brought for one cursor.
type delivery struct {
	*cursor
	messages []*kgo.Record
	err      error
}

// reader reads its partitions side by side, and returns the rows of one at a time.
type reader struct {
	*source
	*cluster.Client
	log      *slog.Logger
	decoders map[*subscription]message.Decoder

	cursors map[cluster.Partition][]*cursor
	// unplaced holds the cursors from whose position the client has yet to fetch.
	unplaced []*cursor
	// Read returns the cursors that have moved without reading, then the chunks that are ready, then the backlog.
	moved   []*cursor
	ready   []connector.Chunk
	backlog []delivery
	// idle is how long polls have brought nothing.
	idle time.Duration

	skipped  int
	warnedAt time.Time
}

func (s *source) NewReader(_ context.Context, attempt connector.Attempt, _ int) (connector.Reader, error) {
	r := &reader{
		source: s, log: attempt.Log,
		decoders: map[*subscription]message.Decoder{}, cursors: map[cluster.Partition][]*cursor{},
	}
	var err error
	// Transaction markers move a cursor on, and an offset that is out of range must never be replaced quietly.
	r.Client, err = s.cluster.Connect(attempt.Log, kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	return r, err
}

func (r *reader) Assign(_ context.Context, split connector.Split) error {
	c := &cursor{id: split.ID, sub: r.byTable[split.Table]}
	if c.sub == nil {
		return connector.Permanent(fmt.Errorf("split %s is of an unknown table", split.ID))
	}
	var err error
	if c.position, err = decode[position](split.Position); err != nil {
		return err
	}
	if r.decoders[c.sub] == nil {
		if r.decoders[c.sub], err = message.NewDecoder(c.sub.table, c.sub.settings); err != nil {
			return err
		}
	}
	r.cursors[c.Partition], r.unplaced = append(r.cursors[c.Partition], c), append(r.unplaced, c)
	return nil
}

func (r *reader) Read(ctx context.Context) (connector.Chunk, error) {
	var err error
	switch {
	case len(r.moved) > 0 || len(r.ready) > 0 || len(r.backlog) > 0:
	case len(r.unplaced) > 0:
		err = r.place(ctx)
	default:
		err = r.poll(ctx)
	}
	for err == nil && len(r.ready) == 0 && len(r.backlog) > 0 {
		err = r.consume()
	}
	if failure, ok := errors.AsType[*connector.TableError](err); ok {
		r.drop(r.byTable[failure.Table])
	}
	var chunk connector.Chunk
	switch {
	case err != nil:
	case len(r.moved) > 0:
		for _, c := range r.moved {
			chunk.Progress = append(chunk.Progress, c.progress())
		}
		r.moved = nil
	case len(r.ready) > 0:
		chunk, r.ready = r.ready[0], r.ready[1:]
	}
	return chunk, err
}

func (r *reader) poll(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, pollLimit)
	defer cancel()
	r.PollFetches(brief).EachPartition(func(fetched kgo.FetchTopicPartition) {
		for _, c := range r.cursors[cluster.Partition{Topic: fetched.Topic, Index: fetched.Partition}] {
			r.backlog = append(r.backlog, delivery{c, fetched.Records, fetched.Err})
		}
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(r.backlog) > 0 {
		return nil
	}
	r.idle += pollLimit
	return r.investigate(ctx)
}

// consume makes a chunk of the start of the backlog.
func (r *reader) consume() error {
	d := &r.backlog[0]
	// The client starts at the lowest position among the cursors of a partition.
	for len(d.messages) > 0 && d.messages[0].Offset < d.Next {
		d.messages = d.messages[1:]
	}
	if d.ended || len(d.messages) == 0 {
		c, err := d.cursor, d.err
		if r.backlog[0], r.backlog = (delivery{}), r.backlog[1:]; err == nil || c.ended {
			return nil
		}
		return r.fetchFailed(c, err)
	}
	r.idle = 0

	limit, size, n := min(len(d.messages), r.chunkRows), 0, 0
	var data []*kgo.Record
	for markers := false; n < limit && !d.reached(); n++ {
		m := d.messages[n]
		if size += len(m.Value); n > 0 && size > r.chunkBytes {
			break
		}
		switch d.Next = m.Offset + 1; {
		case d.End != endless && m.Offset >= d.End:
			d.Next = d.End
		case m.Attrs.IsControl():
			data, markers = slices.Clip(data), true
		case markers:
			data = append(data, m)
		default:
			data = d.messages[:n+1]
		}
	}
	for _, m := range slices.Backward(d.messages[:n]) {
		if m.Offset < d.Next {
			d.Last = new(cluster.MarkOf(m))
			break
		}
	}
	d.messages = d.messages[n:]

	batch := d.sub.pool.Get()
	batch.Origin = d.String()
	rejected := r.decoders[d.sub](batch, data)
	forgetOldValues(batch.Columns)
	if d.sub.skipBad {
		r.noteSkipped(rejected)
		rejected = nil
	}
	r.enqueue(d.cursor, batch, rejected)
	return nil
}

// forgetOldValues clears what longer uses of a batch left past its end. Each such value would keep a whole fetch alive.
func forgetOldValues(columns []row.Vector) {
	for i := range columns {
		values := columns[i].Bytes
		clear(values[len(values):cap(values)])
		forgetOldValues(columns[i].Children)
	}
}

// enqueue adds the rows that brought a cursor to where it is. A change event may hold several, so they can take more
// than one chunk, and only the last has a position.
func (r *reader) enqueue(c *cursor, batch *row.Batch, rejected []*connector.BadRow) {
	first := len(r.ready)
	if batch.Len <= r.chunkRows {
		r.ready = append(r.ready, connector.Chunk{Batch: batch})
	} else {
		rows := make([]int, batch.Len)
		for i := range rows {
			rows[i] = i
		}
		for part := range slices.Chunk(rows, r.chunkRows) {
			r.ready = append(r.ready, connector.Chunk{Batch: c.sub.pool.Select(batch, part)})
		}
		batch.Release()
	}
	r.ready[first].Rejected = rejected
	r.ready[len(r.ready)-1].Progress = []connector.Progress{c.progress()}
	if c.reached() {
		r.end(c)
	}
}

func (c *cursor) progress() connector.Progress {
	return connector.Progress{Split: c.id, Position: encode(c.position), Size: c.size(), Finished: c.reached()}
}

// report notes that a cursor has moved without reading.
func (r *reader) report(c *cursor) {
	if !slices.Contains(r.moved, c) {
		r.moved = append(r.moved, c)
	}
	if c.reached() {
		r.end(c)
	}
}

func (r *reader) end(c *cursor) {
	c.ended = true
	others := slices.DeleteFunc(slices.Clone(r.cursors[c.Partition]), func(other *cursor) bool { return other == c })
	if r.cursors[c.Partition] = others; len(others) == 0 {
		delete(r.cursors, c.Partition)
		r.RemoveConsumePartitions(map[string][]int32{c.Topic: {c.Index}})
	}
}

// drop gives up a table. No chunk is ready when one fails.
func (r *reader) drop(sub *subscription) {
	for _, c := range r.all() {
		if c.sub == sub {
			r.end(c)
		}
	}
	r.moved = slices.DeleteFunc(r.moved, func(c *cursor) bool { return c.sub == sub })
}

func (r *reader) all() (all []*cursor) {
	for _, cursors := range r.cursors {
		all = append(all, cursors...)
	}
	return all
}

func (r *reader) noteSkipped(rejected []*connector.BadRow) {
	if r.skipped += len(rejected); len(rejected) > 0 && time.Since(r.warnedAt) >= warningPause {
		r.warnedAt = time.Now()
		r.log.Warn("skipped a message that cannot be read", "cause", rejected[0].Error(), "so_far", r.skipped)
	}
}

func (r *reader) Close() error {
	if r.skipped > 0 {
		r.log.Warn("skipped messages that cannot be read", "count", r.skipped)
	}
	for _, chunk := range r.ready {
		if chunk.Batch != nil {
			chunk.Batch.Release()
		}
	}
	return r.Client.Close()
}
