package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/outbox"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/receipt"
	"github.com/culvert/culvert/runtime/row"
)

type session struct {
	*cluster.Client
	sink    *sink
	attempt connector.SinkAttempt
	// checked holds the topics that were found fit for messages.
	checked  receipt.TopicIDs
	receipts *receipt.Book
}

func (s *sink) NewSession(_ context.Context, attempt connector.SinkAttempt, queue int) (connector.Session, error) {
	client, err := s.connect(attempt)
	return &session{
		Client: client, sink: s, attempt: attempt, checked: receipt.TopicIDs{},
		receipts: receipt.NewBook(attempt, queue),
	}, err
}

func (s *session) NewWriter(_ context.Context, target int) (connector.Writer, error) {
	route := s.sink.routes[target]
	composer, err := route.newComposer(s.Config.MaxMessageBytes)
	if err != nil {
		return nil, err
	}
	w := writer{session: s, composer: composer}
	if s.sink.prefix == "" {
		return &directWriter{writer: w, sender: s.NewSender()}, nil
	}
	stage := outbox.NewWriter(s.attempt, route.table.ID.String())
	return &stagingWriter{writer: w, outbox: stage, parcel: parcel{arena: []byte{}}}, nil
}

// writer is what both kinds of writer do to a batch.
type writer struct {
	session  *session
	composer *composer
}

// write has send deliver the messages of a batch, and then reports the rows that gave none.
func (w *writer) write(ctx context.Context, p *parcel, batch *row.Batch, send func([]kgo.Record) error) error {
	s := w.session
	if err := w.composer.checkKinds(batch); err != nil {
		return err
	}
	w.composer.compose(p, batch)
	for i := range p.messages {
		topic := p.messages[i].Topic
		if i > 0 && topic == p.messages[i-1].Topic {
			continue
		}
		if _, isChecked := s.checked[topic]; !isChecked {
			found, err := s.sink.checkTopic(ctx, s.Client, s.attempt.Reads, topic)
			if err != nil {
				return err
			}
			s.checked[topic] = found.ID
		}
	}
	if err := send(p.messages); err != nil || len(p.rejected) == 0 {
		return err
	}
	return p.rejected
}

// directWriter sends each message at once.
type directWriter struct {
	writer
	sender *cluster.Sender
	// rowBytes is the size of recent messages.
	rowBytes int
}

func (w *directWriter) Write(ctx context.Context, batch *row.Batch) error {
	// The client holds the parcel until its messages are acknowledged.
	p := parcel{
		messages: make([]kgo.Record, 0, batch.Len),
		arena:    make([]byte, 0, min(w.rowBytes*batch.Len*9/8, 4*row.TargetBytes)),
	}
	err := w.write(ctx, &p, batch, func(messages []kgo.Record) error { return w.sender.Send(ctx, messages) })
	w.rowBytes = len(p.arena)/max(batch.Len, 1) + 1
	return err
}

func (w *directWriter) Flush(ctx context.Context) error { return w.sender.Flush(ctx) }

func (w *directWriter) Prepare(ctx context.Context, _ uint64) ([]byte, error) {
	if err := w.Flush(ctx); err != nil {
		return nil, err
	}
	receipts, err := w.session.checked.Collect(ctx, w.session.Client, w.sender)
	if err != nil {
		return nil, err
	}
	return nil, w.session.receipts.Add(receipts)
}

func (w *directWriter) Close() error { return nil }

// stagingWriter leaves its messages in the outbox, for the committer to send.
type stagingWriter struct {
	writer
	outbox *outbox.Writer
	parcel parcel
}

func (w *stagingWriter) Write(ctx context.Context, batch *row.Batch) error {
	w.parcel = parcel{messages: w.parcel.messages[:0], arena: w.parcel.arena[:0]}
	return w.write(ctx, &w.parcel, batch, w.outbox.Write)
}

func (w *stagingWriter) Prepare(_ context.Context, checkpoint uint64) ([]byte, error) {
	return w.outbox.Prepare(checkpoint)
}

func (w *stagingWriter) Close() error { return w.outbox.Close() }
