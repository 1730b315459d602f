package kafka

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/message"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var errNullTopic = errors.New("the topic cannot be null")

// parcel is the messages of one batch.
type parcel struct {
	messages []kgo.Record
	// arena holds their keys and values. It is never nil, for a nil value would be a tombstone.
	arena    []byte
	rejected connector.RejectedRows
}

// composer makes messages for one writer.
type composer struct {
	*route
	encode   message.Encoder
	describe *jsonrow.Encoder
	maxBytes int
	// name is a buffer for a topic. Most rows have the same as the last.
	name      []byte
	lastTopic string
}

func (r *route) newComposer(maxBytes int) (*composer, error) {
	c := &composer{route: r, maxBytes: maxBytes}
	c.lastTopic, _ = r.fixedTopic()
	var errs [2]error
	c.encode, errs[0] = message.NewEncoder(r.table, r.settings)
	c.describe, errs[1] = jsonrow.NewEncoder(r.table, scalar.Settings{})
	return c, errors.Join(errs[:]...)
}

// checkKinds refuses a row that deletes, in a format where it would look like an insert. It is no bad row: setting it
// aside would leave the topic with a row that no longer exists.
func (c *composer) checkKinds(batch *row.Batch) error {
	i := slices.IndexFunc(batch.Kinds, func(kind row.Kind) bool {
		return kind == row.Delete || kind == row.UpdateBefore
	})
	if i < 0 || c.settings.Format.IsChangelog() {
		return nil
	}
	return connector.Permanent(fmt.Errorf("table %s has a row of kind %s, which the %s format would write like an "+
		"insert; keep the kind as a column with the RowKindExtractor transform, drop such rows with FilterRowKind, "+
		"or set format = %s", c.table.ID, batch.Kinds[i], c.settings.Format, message.Debezium))
}

// compose adds each row to a parcel, as a message or as rejected.
func (c *composer) compose(p *parcel, batch *row.Batch) {
	keys := &row.Batch{Columns: make([]row.Vector, len(c.key))}
	for i, column := range c.key {
		keys.Columns[i] = batch.Columns[column]
	}
	for i := range batch.Len {
		column, err := c.composeRow(p, batch, keys, i)
		if err == nil {
			continue
		}
		bad := &connector.BadRow{
			Origin: batch.Origin, Column: column, Content: string(c.describe.AppendRow(nil, batch, i)), Err: err,
		}
		if bad.Origin == "" {
			bad.Origin = "a row of " + c.table.ID.String()
		}
		if i < len(batch.Lines) {
			bad.Line = batch.Lines[i]
		}
		p.rejected = append(p.rejected, bad)
	}
}

// composeRow returns the column at fault with its error, if there is one.
func (c *composer) composeRow(p *parcel, batch, keys *row.Batch, i int) (column string, err error) {
	if len(c.topicParts) > 0 {
		if column, err := c.findTopic(batch, i); err != nil {
			return column, err
		}
	}
	arena, start := p.arena, len(p.arena)
	var key []byte
	if len(c.key) > 0 {
		arena = c.keyEncoder.AppendRow(arena, keys, i)
		key = arena[start:]
	}
	if arena, err = c.encode(arena, batch, i); err != nil {
		if bad, ok := errors.AsType[*connector.BadRow](err); ok {
			return bad.Column, bad.Err
		}
		return "", err
	}
	if size := len(arena) - start; size+len(c.lastTopic) > c.maxBytes {
		return "", fmt.Errorf("its message takes %d bytes; raise max.request.size in kafka.config, "+
			"and max.message.bytes of topic %s", size, c.lastTopic)
	}
	p.arena = arena
	p.messages = append(p.messages, kgo.Record{Topic: c.lastTopic, Key: key, Value: arena[start+len(key):]})
	return "", nil
}

// findTopic sets lastTopic to that of row i, or returns the column at fault.
func (c *composer) findTopic(batch *row.Batch, i int) (column string, err error) {
	c.name = append(c.name[:0], c.topic[0]...)
	for n, part := range c.topicParts {
		values := &batch.Columns[part.column]
		if column = c.table.Columns[part.column].Name; values.IsNull(i) {
			return column, errNullTopic
		}
		c.name = append(part.format(c.name, values, i), c.topic[n+1]...)
	}
	if string(c.name) == c.lastTopic && c.lastTopic != "" {
		return "", nil
	}
	if err := cluster.CheckName(string(c.name)); err != nil {
		return column, err
	}
	c.lastTopic = string(c.name)
	return "", nil
}
