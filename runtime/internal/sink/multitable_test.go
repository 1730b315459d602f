package sink

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/internal/task"
)

// No job can show this, since a task closes its writer last.
func TestAFlushAfterCloseIsAClearError(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	m := newMultiTable(WriterConfig{
		Plan: &plan.Sink{Replicas: 2}, Tables: checkpoint.NewTables(nil, checkpoint.TablePolicy{}, nil, log), Log: log,
	})
	m.scope = task.NewScope(func(err error) { assert.NoError(t, err) })
	for queue := range m.backlog {
		go func() { _ = m.serve(t.Context(), queue) }() // It ends with the test.
	}
	require.NoError(t, m.flush(t.Context()))
	require.NoError(t, m.close())
	assert.EqualError(t, m.flush(t.Context()), "flush: the multi-table writer is closed")
}
