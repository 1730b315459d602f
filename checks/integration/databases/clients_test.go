//go:build integration

package databases_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/engine"
)

// lite stands for SQLite where a server is asked for.
var lite *databases.Server

// store is a database of any kind, seen only through its own client.
type store struct {
	t *testing.T
	// server is nil for SQLite, whose name is its file.
	server *databases.Server
	name   string
}

func newStore(t *testing.T, server *databases.Server, statements ...string) store {
	t.Helper()
	s := store{t, server, filepath.Join(t.TempDir(), "lite.db")}
	if server != lite {
		s.name = newDatabase(t, server).name
	}
	s.ask(strings.Join(append([]string{"SELECT 1"}, statements...), ";\n"))
	return s
}

func storeName(server *databases.Server) string {
	if server == lite {
		return "sqlite"
	}
	return server.Name()
}

// try returns the lines that the client prints, with the values of each joined by bars.
func (s store) try(sql string) ([]string, error) {
	var cmd *exec.Cmd
	switch ctx := s.t.Context(); {
	case s.server == lite:
		cmd = exec.CommandContext(ctx, "sqlite3", "-bail", "-batch", s.name, sql)
	case s.server.IsPostgres():
		cmd = s.server.Client(ctx, s.name, "SET timezone = 'UTC'; "+sql)
	default:
		cmd = s.server.Client(ctx, s.name, "SET time_zone = '+00:00'; "+sql)
	}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &complaints)
	}
	if len(output) == 0 {
		return nil, nil
	}
	return strings.Split(strings.ReplaceAll(strings.TrimSuffix(string(output), "\n"), "\t", "|"), "\n"), nil
}

func (s store) ask(sql string) []string {
	s.t.Helper()
	lines, err := s.try(sql)
	require.NoError(s.t, err, sql)
	return lines
}

func (s store) options() string {
	if s.server == lite {
		return fmt.Sprintf("url = %q", "jdbc:sqlite:"+s.name)
	}
	return s.server.Options(s.name)
}

func (s store) source(table string) string {
	return fmt.Sprintf("source { Jdbc { %s, table_path = %s } }\n", s.options(), table)
}

func (s store) sink(options string) string {
	return fmt.Sprintf("sink { Jdbc { %s, generate_sink_sql = true\n%s } }\n", s.options(), options)
}

// copyTable returns the error of a copy, whether that comes in planning or in the run.
func copyTable(from, to store, table, options string) error {
	return outcomeOf(to.t, plainEnv+from.source(table)+to.sink(options))
}

func outcomeOf(t *testing.T, text string) error {
	job, err := engine.Parse(t.Context(), "job.conf", []byte(text), engine.LoadOptions{
		Plugins: []connector.Plugin{jdbc.Source(), jdbc.Sink()}, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	run, err := job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: t.TempDir()}})
	if err != nil {
		return err
	}
	return run.Wait().Err
}
