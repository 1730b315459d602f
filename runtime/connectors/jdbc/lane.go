package jdbc

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stage"
)

// lane is a connection that loads blocks.
type lane struct {
	link
	blocks stage.Reader
	// added is the least number of rows by which the lane's loads have made their tables grow.
	added int64
	// refused is the number of rows that they have set aside.
	refused int64
}

// apply loads rows within the lane's open transaction.
func (l *lane) apply(ctx context.Context, load *dialect.Load, operation dialect.Operation, rows dialect.Blocks) error {
	changed, err := l.conn.Load(ctx, load, operation, rows)
	switch {
	case err != nil:
		return explainClash(l.to.dialect, load, operation, err)
	case operation == dialect.Insert:
		l.added += changed
	case operation == dialect.Delete:
		l.added -= changed
	}
	return nil
}

// hope is the guess that no row meets one with its key, so that upserts can be sent as plain inserts. A wrong guess
// fails the transaction, and so changes nothing.
type hope struct {
	relied atomic.Bool
}

// hoping runs a transaction with hope, unless keys are known to meet, and again without if that may have failed it.
func hoping(d *dialect.Dialect, keysMeet *bool, transaction func(*hope) error) error {
	if !*keysMeet {
		var h hope
		if err := transaction(&h); err == nil || !h.relied.Load() || d.Class(err) != dialect.Duplicate {
			return err
		}
		*keysMeet = true
	}
	return transaction(nil)
}

// loader applies the blocks of a lane within its open transaction.
type loader func(ctx context.Context, l *lane, load *dialect.Load) error

// load is the usual [loader]. It may be called on a nil hope.
func (h *hope) load(ctx context.Context, l *lane, load *dialect.Load) error {
	for {
		operation, more := l.blocks.NextRun()
		if !more {
			return l.blocks.Err()
		}
		if operation == dialect.Upsert && h != nil && (load.Bulk || l.to.dialect.Catalog != dialect.Postgres) {
			operation = dialect.Insert
			h.relied.Store(true)
		}
		if err := l.apply(ctx, load, operation, &l.blocks); err != nil {
			return cmp.Or(l.blocks.Err(), err)
		}
	}
}
