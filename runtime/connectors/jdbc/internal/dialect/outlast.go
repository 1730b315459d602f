package dialect

import (
	"context"
	"slices"
	"time"
)

const (
	outlastPolls = 8
	// outlastPause is longer than the 100 ms for which MySQL repeats its list of transactions.
	outlastPause = 125 * time.Millisecond
)

// Persists reports whether a condition holds each time that it is tested, for about a second.
func Persists(ctx context.Context, holds func() (bool, error)) (bool, error) {
	for poll := 0; ; poll++ {
		if held, err := holds(); !held || err != nil || poll == outlastPolls {
			return held && err == nil, err
		}
		select {
		case <-time.After(outlastPause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// Outlast reports whether one of the transactions that a query lists now is still listed after about a second.
func Outlast(ctx context.Context, conn Conn, transactions string) (bool, error) {
	var older []string
	return Persists(ctx, func() (bool, error) {
		open, err := FirstColumn(ctx, conn, transactions)
		if older == nil {
			older = open
		} else {
			older = slices.DeleteFunc(older, func(id string) bool { return !slices.Contains(open, id) })
		}
		return len(older) > 0, err
	})
}
