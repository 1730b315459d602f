package jdbc

import (
	"context"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

// Finish has each sequence continue after the values that were copied into its column.
func (c *committer) Finish(ctx context.Context, _ []int64) error {
	for _, t := range c.sink.targets {
		if t.err != nil || t.statement != "" {
			continue
		}
		for _, column := range t.definition.Columns {
			if !column.AutoIncrement {
				continue
			}
			err := c.do(ctx, t.place(), func(conn dialect.Conn) error {
				if sequencer, ok := conn.(dialect.Sequencer); ok {
					return sequencer.Advance(ctx, t.name, column.Name)
				}
				return nil
			})
			if class := c.sink.dialect.Class(err); class.Refused() || class == dialect.NoDatabase {
				c.attempt.Log.Warn("cannot advance a sequence",
					"table", t.String(), "column", column.Name, "error", err)
			} else if err != nil {
				return t.failure("advance the sequence of", err)
			}
		}
	}
	return nil
}
