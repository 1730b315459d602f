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

// Outlast reports whether one of the transactions that a query lists now is still listed after about a second.
func Outlast(ctx context.Context, conn Conn, transactions string) (bool, error) {
	older, err := FirstColumn(ctx, conn, transactions)
	for poll := 0; poll < outlastPolls && len(older) > 0 && err == nil; poll++ {
		select {
		case <-time.After(outlastPause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
		var open []string
		open, err = FirstColumn(ctx, conn, transactions)
		older = slices.DeleteFunc(older, func(id string) bool { return !slices.Contains(open, id) })
	}
	return len(older) > 0, err
}
