package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Sender produces messages in the background, and remembers the first that failed.
type Sender struct {
	client  *Client
	failure atomic.Pointer[error]
	promise func(*kgo.Record, error)

	acknowledged struct {
		sync.Mutex
		// latest is the last message of all. Messages are acknowledged a batch at a time, so marks is rarely touched.
		latest *kgo.Record
		marks  map[Partition]Mark
	}
}

// NewSender returns a sender that has seen no failure.
func (c *Client) NewSender() *Sender {
	s := &Sender{client: c}
	s.acknowledged.marks = map[Partition]Mark{}
	s.promise = func(record *kgo.Record, err error) {
		if err == nil {
			s.note(record)
			return
		}
		if errors.Is(err, kerr.MessageTooLarge) {
			err = fmt.Errorf("%w; raise max.message.bytes of the topic or, if the job may not read that setting, "+
				"give its value as batch.size in kafka.config", err)
		}
		failure := Classify(fmt.Errorf("write to topic %s: %w", record.Topic, err))
		s.failure.CompareAndSwap(nil, &failure)
	}
	return s
}

// note takes an acknowledged message, or nil to mark the latest.
func (s *Sender) note(m *kgo.Record) {
	a := &s.acknowledged
	a.Lock()
	defer a.Unlock()
	last := a.latest
	if a.latest = m; last == nil || m != nil && m.Partition == last.Partition && m.Topic == last.Topic {
		return
	}
	// A broker that has seen a batch before may not say where it put it.
	if last.Offset >= 0 {
		a.marks[Partition{last.Topic, last.Partition}] = Mark{Offset: last.Offset, Epoch: -1, Sum: checksum(last)}
	}
}

// TakeMarks returns the last acknowledged message of each partition since the call before.
func (s *Sender) TakeMarks() map[Partition]Mark {
	s.note(nil)
	a := &s.acknowledged
	a.Lock()
	defer a.Unlock()
	marks := a.marks
	a.marks = map[Partition]Mark{}
	return marks
}

// Send takes the records over. It waits only for room in the client's buffer and in the topic's batches.
func (s *Sender) Send(ctx context.Context, records []kgo.Record) (err error) {
	// The client drops a message whose context ends before it is sent, so ctx counts only during this call.
	waiting, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	var room *budget
	for i, topic := 0, ""; i < len(records); i++ {
		if records[i].Topic != topic || room == nil {
			topic = records[i].Topic
			if room, err = s.client.budgetOf(ctx, topic); err != nil {
				return err
			}
		}
		if err := s.client.admit(ctx, room, &records[i]); err != nil {
			return err
		}
		if err := s.err(); err != nil {
			return err
		}
		s.client.Produce(waiting, &records[i], s.promise)
	}
	// The promise of a message that was dropped while it waited for room comes late, and Flush does not wait for it.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.err()
}

// Flush returns nil once the cluster has acknowledged every message.
func (s *Sender) Flush(ctx context.Context) error {
	if err := s.client.Flush(ctx); err != nil {
		return err
	}
	return s.err()
}

func (s *Sender) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
