package jdbc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strconv"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// Every split is in every checkpoint until it is read, so a huge table gets larger splits and not more of them.
const (
	maxResumableSplitsPerReader = 16
	maxWholeSplits              = 1024
)

// position is what is left of a split. It is stored as JSON.
type position struct {
	Method method `json:"method"`
	// Key names the columns that After and UpTo hold values of. Both may be absent.
	Key   []string        `json:"key,omitempty"`
	After []dialect.Value `json:"after,omitempty"`
	UpTo  []dialect.Value `json:"up_to,omitempty"`
	// Nulls marks the split of the rows whose partition column is null.
	Nulls bool `json:"nulls,omitempty"`

	// Page is the next page to read, and EndPage the first of the next split. The last split goes on past its end.
	Page    int64  `json:"page,omitempty"`
	EndPage int64  `json:"end_page,omitempty"`
	Last    bool   `json:"last,omitempty"`
	Version string `json:"version,omitempty"`

	// Copied is absent unless a snapshot has begun to read the split.
	Copied *copied `json:"copied,omitempty"`
}

// copied sums up the rows that were read of a split, since it stood at After or Page.
type copied struct {
	dialect.Tally
	After []dialect.Value `json:"after,omitempty"`
	Page  int64           `json:"page,omitempty"`
}

// passed returns a position that has ahead of it what this one has copied.
func (p position) passed(finished bool) position {
	span := p
	span.After, span.Page = p.Copied.After, p.Copied.Page
	if !finished {
		span.UpTo, span.EndPage, span.Last = p.After, p.Page, false
	}
	return span
}

// everything returns the position of a split that holds the whole table.
func (s *selection) everything() position {
	return position{Method: s.method, Key: s.keyNames(), Last: s.method == byPage}
}

func (p position) isWholeTable() bool {
	return p.After == nil && p.UpTo == nil && !p.Nulls && p.Page == 0 && (p.Last || p.Method != byPage)
}

// splitting is what the job says about the size of splits.
type splitting struct {
	enabled                     bool
	size                        int64
	leastSpread, greatestSpread float64
}

func (s *source) splitCount(table *selection, snapshot bool) int64 {
	wanted := max(table.rows/s.splitting.size, 1)
	switch {
	case !s.splitting.enabled || table.method == atOnce:
		return 1
	// A table without snapshots is checked for changes after each split.
	case snapshot && len(table.footprint.Unversioned) > 0:
		return 1
	case table.partitions > 0:
		return int64(table.partitions)
	case table.method == byPartition:
		return min(wanted, maxWholeSplits)
	case s.parallelism <= 1:
		return 1
	default:
		return min(wanted, int64(s.parallelism)*maxResumableSplitsPerReader)
	}
}

// divide returns splits that hold every row of a table once, whatever is added to it later.
func (s *source) divide(ctx context.Context, conn dialect.Conn, table *selection, count int64) ([]position, error) {
	if table.method == byPage {
		return dividePages(ctx, conn.(dialect.Pager), table, count)
	}
	bounds, err := s.findBounds(ctx, conn, table, count)
	if err != nil {
		return nil, err
	}
	var positions []position
	next := table.everything()
	for _, bound := range bounds {
		next.UpTo = bound
		positions = append(positions, next)
		next.After, next.UpTo = bound, nil
	}
	positions = append(positions, next)
	// A comparison leaves nulls out. So do the job's own bounds, which the split of nulls heeds too.
	if table.method == byPartition && len(bounds) > 0 {
		positions = append(positions, position{Method: byPartition, Key: next.Key, Nulls: true})
	}
	return positions, nil
}

func dividePages(ctx context.Context, pager dialect.Pager, table *selection, count int64) ([]position, error) {
	pages, version, err := pager.Pages(ctx, table.name)
	count = max(min(count, pages), 1)
	positions := make([]position, count)
	for i := range count {
		positions[i] = position{
			Method: byPage, Page: pages * i / count, EndPage: pages * (i + 1) / count, Last: i == count-1,
			Version: version,
		}
	}
	return positions, err
}

// findBounds returns rising values of the key, or of its first column, that cut a table into about count parts.
func (s *source) findBounds(
	ctx context.Context, conn dialect.Conn, table *selection, count int64,
) ([][]dialect.Value, error) {
	all := table.within(nil, nil)
	if first := table.keyColumns()[0]; first.Type.ID.IsInteger() {
		name := table.database.dialect.Quote(first.Name)
		extremes, err := conn.Texts(ctx, all.selecting("min("+name+"), max("+name+")"), all.arguments...)
		if err != nil {
			return nil, err
		}
		least, noLeast := strconv.ParseInt(extremes[0][0], 10, 64)
		greatest, noGreatest := strconv.ParseInt(extremes[0][1], 10, 64)
		spread := (float64(greatest) - float64(least) + 1) / float64(table.rows)
		even := table.partitions > 0 || spread >= s.splitting.leastSpread && spread <= s.splitting.greatestSpread
		if noLeast == nil && noGreatest == nil && even {
			return evenBounds(least, greatest, uint64(count)), nil
		}
	}
	rows := table.rows
	if table.partitions > 0 {
		counted, err := conn.Texts(ctx, all.selecting("count(*)"), all.arguments...)
		if err != nil {
			return nil, err
		}
		if rows, err = strconv.ParseInt(counted[0][0], 10, 64); err != nil {
			return nil, err
		}
	}
	return walkBounds(ctx, conn, table, count, max(rows/count, 1))
}

func evenBounds(least, greatest int64, count uint64) (bounds [][]dialect.Value) {
	span := uint64(greatest) - uint64(least)
	count = min(count, max(span, span+1)) // The sum overflows for the widest span.
	for i := uint64(1); i < count; i++ {
		high, low := bits.Mul64(span, i)
		offset, _ := bits.Div64(high, low, count)
		bounds = append(bounds, []dialect.Value{dialect.Int(least + int64(offset))})
	}
	return bounds
}

// walkBounds has the database step through the key.
func walkBounds(
	ctx context.Context, conn dialect.Conn, table *selection, count, step int64,
) (bounds [][]dialect.Value, err error) {
	var last []dialect.Value
	for range count - 1 {
		q := table.within(last, nil)
		q.whereKey("IS NOT NULL")
		sql := fmt.Sprintf("%s OFFSET %d", q.ordered(table.keyColumns(), 1), step-1)
		cursor, err := conn.Select(ctx, sql, q.arguments, table.keyColumns())
		if err != nil {
			return nil, err
		}
		if _, err := cursor.Next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		last = make([]dialect.Value, len(table.key))
		for i := range last {
			last[i] = cursor.Value(i)
		}
		if err := cursor.Close(); err != nil {
			return nil, err
		}
		bounds = append(bounds, last)
	}
	return bounds, nil
}
