package shard

import (
	"context"
	"fmt"
	"path"

	"github.com/culvert/culvert/runtime/connector"
)

// releaserName holds the shard that acknowledges the input of a refresh.
const releaserName = "releaser"

func (s acknowledgedSource) NewAcknowledgement(ctx context.Context, attempt connector.Attempt,
) (connector.Acknowledgement, error) {
	own, err := s.Acknowledger.NewAcknowledgement(ctx, attempt)
	if err != nil || !attempt.Refresh {
		return own, err
	}
	return release{own, s.source, attempt.Epoch}, nil
}

// release has the last shard to end acknowledge the input of all. Each comes here only after it has finished its
// sinks, so by then one of them has put the new rows in place.
type release struct {
	connector.Acknowledgement
	source *source
	epoch  uint64
}

// consumed is what one shard of a refresh has read.
type consumed struct {
	Unfinished []connector.Split `json:"unfinished,omitempty"`
	Finished   []connector.Split `json:"finished,omitempty"`
}

func (r release) Acknowledge(ctx context.Context, unfinished, finished []connector.Split) error {
	s := r.source
	dir := path.Join(path.Dir(s.Dir), s.Key+"-consumed")
	reports := newFolder[consumed](s.Shard, dir, r.epoch)
	if _, err := reports.put(fmt.Sprintf(doneName, s.Index), consumed{unfinished, finished}); err != nil {
		return err
	}
	var all consumed
	for shard := range s.Count {
		report, done, err := reports.get(fmt.Sprintf(doneName, shard))
		if err != nil || !done {
			return err
		}
		all.Unfinished = append(all.Unfinished, report.Unfinished...)
		all.Finished = append(all.Finished, report.Finished...)
	}
	if chosen, err := s.claim(dir, releaserName, r.epoch); err != nil || !chosen {
		return err
	}
	return r.Acknowledgement.Acknowledge(ctx, all.Unfinished, all.Finished)
}

// claim reports whether this shard is the first to have asked for a task, in this attempt or an earlier one.
func (s Shard) claim(dir, task string, epoch uint64) (bool, error) {
	claims := newFolder[int](s, dir, epoch)
	if _, err := claims.put(task, s.Index); err != nil {
		return false, err
	}
	chosen, err := mustGet(claims, task)
	return err == nil && chosen == s.Index, err
}
