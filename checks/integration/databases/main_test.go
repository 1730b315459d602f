//go:build integration

// Package databases_test runs the Jdbc connector against real PostgreSQL, MySQL and MariaDB servers.
package databases_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/binary"
	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/fake"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/engine"
)

// Each server starts when a test first makes a database on it.
var postgres, postgres18, mariadb, mysql *databases.Server

func TestMain(m *testing.M) {
	code, err := runWithServers(m)
	if err = errors.Join(err, binary.Remove()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runWithServers(m *testing.M) (code int, err error) {
	for server, prepare := range map[**databases.Server]func() (*databases.Server, error){
		&postgres: databases.Postgres, &postgres18: databases.Postgres18,
		&mariadb: databases.MariaDB, &mysql: databases.MySQL,
	} {
		if *server, err = prepare(); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, (*server).Stop()) }()
	}
	return m.Run(), nil
}

func serverName(server *databases.Server) string { return server.Name() }

func on(t *testing.T, servers []*databases.Server, test func(*testing.T, *databases.Server)) {
	for _, server := range servers {
		t.Run(serverName(server), func(t *testing.T) { test(t, server) })
	}
}

func onEachServer(t *testing.T, test func(*testing.T, *databases.Server)) {
	on(t, []*databases.Server{postgres, mariadb, mysql}, test)
}

// onEachDialect leaves MySQL out, for tests that are long and that it would pass as MariaDB does.
func onEachDialect(t *testing.T, test func(*testing.T, *databases.Server)) {
	on(t, []*databases.Server{postgres, mariadb}, test)
}

func onMySQLAndMariaDB(t *testing.T, test func(*testing.T, *databases.Server)) {
	on(t, []*databases.Server{mariadb, mysql}, test)
}

// database is a new database for one test. Its SQL quotes names as PostgreSQL does, on every server.
type database struct {
	t      *testing.T
	server *databases.Server
	name   string
	db     *sql.DB
}

var databaseCount atomic.Int64

func newDatabase(t *testing.T, server *databases.Server, statements ...string) *database {
	t.Helper()
	d := &database{t: t, server: server, name: fmt.Sprintf("db%d", databaseCount.Add(1))}
	var err error
	d.db, err = server.Create(d.name)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.db.Close()) })
	d.exec(statements...)
	return d
}

// pick returns the first text on PostgreSQL and the second on MySQL and MariaDB.
func (d *database) pick(forPostgres, forMySQL string) string {
	if d.server.IsPostgres() {
		return forPostgres
	}
	return forMySQL
}

func (d *database) translate(statement string) string {
	return d.pick("", "SET sql_mode = 'ANSI_QUOTES,NO_AUTO_VALUE_ON_ZERO'; ") + statement
}

func (d *database) exec(statements ...string) {
	d.t.Helper()
	for _, statement := range statements {
		_, err := d.db.Exec(d.translate(statement))
		require.NoError(d.t, err, statement)
	}
}

// series returns a table of the numbers n from 1 to count.
func (d *database) series(count int) string {
	if d.server == mysql {
		// Recursion is limited to 1,000 steps, so each step doubles the numbers.
		return fmt.Sprintf("(WITH RECURSIVE r (n) AS (SELECT CAST(1 AS SIGNED) UNION ALL SELECT 2 * n + bit "+
			"FROM r, (SELECT 0 AS bit UNION SELECT 1) b WHERE 2 * n + bit <= %d) SELECT n FROM r ORDER BY n) s", count)
	}
	return fmt.Sprintf(d.pick("generate_series(1, %d) n", "(SELECT seq AS n FROM seq_1_to_%d) s"), count)
}

// rows returns the result of a query, sorted, with the values of each row joined by bars.
func (d *database) rows(query string) []string {
	d.t.Helper()
	rows, err := d.tryRows(query)
	require.NoError(d.t, err, query)
	return rows
}

func (d *database) tryRows(query string) (lines []string, err error) {
	result, err := d.db.Query(d.translate(query))
	if err != nil {
		return nil, err
	}
	defer result.Close()
	names, err := result.Columns()
	values := make([]sql.NullString, len(names))
	targets := make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for err == nil && result.Next() {
		err = result.Scan(targets...)
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i] = value.String; !value.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	slices.Sort(lines)
	return lines, errors.Join(err, result.Err())
}

func (d *database) source(options string) string {
	return fmt.Sprintf("source { Jdbc { %s\n%s } }\n", d.server.Options(d.name), options)
}

func (d *database) everyTable() string {
	return d.source(`table_list = [{ table_path = ".*", use_regex = true }]`)
}

func (d *database) sink(options string) string {
	return fmt.Sprintf("sink { Jdbc { %s, generate_sink_sql = true\n%s } }\n", d.server.Options(d.name), options)
}

const (
	plainEnv    = "env { job.retry.times = 0 }\n"
	parallelEnv = "env { job.retry.times = 0, parallelism = 3 }\n"
)

func load(t *testing.T, text string) (*engine.Job, error) {
	return engine.Parse(t.Context(), "job.conf", []byte(text), engine.LoadOptions{
		Plugins: []connector.Plugin{jdbc.Source(), jdbc.Sink(), fake.Source()},
		Log:     slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
}

// runIn runs a job with its state in dir.
func runIn(t *testing.T, dir, text string) engine.Result {
	t.Helper()
	job, err := load(t, text)
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: dir}})
	require.NoError(t, err)
	return run.Wait()
}

func mustRun(t *testing.T, text string) engine.Result {
	t.Helper()
	result := runIn(t, t.TempDir(), text)
	require.NoError(t, result.Err)
	return result
}

func mustFail(t *testing.T, text string, mentions ...string) {
	t.Helper()
	err := runIn(t, t.TempDir(), text).Err
	for _, mention := range mentions {
		require.ErrorContains(t, err, mention)
	}
}

// process is the binary, running job.conf in a directory.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	// planned is closed when the job states its guarantee, which is the first thing that it prints.
	planned, exited chan struct{}
}

// Write takes the standard error.
func (p *process) Write(text []byte) (int, error) {
	if p.stderr.Len() == 0 {
		close(p.planned)
	}
	return p.stderr.Write(text)
}

func writeJob(t *testing.T, text string) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "job.conf"), []byte(text), 0o600))
	return dir
}

func startProcess(t *testing.T, dir string, args ...string) *process {
	p := &process{planned: make(chan struct{}), exited: make(chan struct{})}
	args = append([]string{"run", "job.conf", "--state-dir", "state"}, args...)
	p.cmd = exec.CommandContext(t.Context(), binary.Program(t), args...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, &p.stdout, p
	p.cmd.Env = append(os.Environ(), "TZ=Pacific/Chatham")
	require.NoError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The exit code tells.
		close(p.exited)
	}()
	return p
}

func (p *process) wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// kill reports false if the process had ended by itself.
func (p *process) kill() bool {
	_ = p.cmd.Process.Kill() // The exit code tells.
	return p.wait() == -1
}

func (p *process) requireExit(t *testing.T, code int) {
	t.Helper()
	got := p.wait()
	require.Equal(t, code, got, "%s%s", &p.stdout, &p.stderr)
}
