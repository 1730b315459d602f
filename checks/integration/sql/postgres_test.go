//go:build integration

// Package sql_test runs expressions through a job and through PostgreSQL, on the same random rows.
package sql_test

import (
	"cmp"
	"database/sql"
	_ "embed"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
)

// rowCount spans several batches.
const rowCount = 5000

var seed = flag.Uint64("seed", 1, "the seed of the random rows")

//go:embed testdata/expressions.txt
var expressionList string

type expression struct {
	culvert, postgres string
	approximate       bool
}

func expressions() (all []expression) {
	for line := range strings.Lines(expressionList) {
		if !strings.HasPrefix(line, "#") {
			line, approximate := strings.CutPrefix(strings.TrimSpace(line), "~ ")
			culvert, postgres, _ := strings.Cut(line, " => ")
			all = append(all, expression{culvert, cmp.Or(postgres, culvert), approximate})
		}
	}
	return all
}

func TestExpressionsAgreeWithPostgreSQL(t *testing.T) {
	input, err := randomRows(*seed, rowCount)
	require.NoError(t, err)
	db := connect(t)
	load(t, db, "input", columns, input)

	// The results are loaded as text, and each is then read as the type that PostgreSQL gives its expression.
	var results []column
	for i := range expressions() {
		results = append(results, column{name: fmt.Sprint("c", i), postgresType: "text"})
	}
	load(t, db, "output", results, runJob(t, input))

	for i, e := range expressions() {
		t.Run(e.culvert, func(t *testing.T) {
			var resultType string
			var distinct int
			require.NoError(t, db.QueryRowContext(t.Context(), fmt.Sprintf(
				"SELECT min(pg_typeof(v)::text), count(DISTINCT v) + max((v IS NULL)::int) "+
					"FROM (SELECT %s AS v FROM input) s",
				e.postgres)).Scan(&resultType, &distinct))
			assert.Greater(t, distinct, 1, "the rows do not exercise this expression")

			differs := "got IS DISTINCT FROM want"
			if e.approximate {
				differs += " AND coalesce(abs(got - want) > 1e-15 * abs(want), true)"
			}
			var differences int
			var example string
			require.NoError(t, db.QueryRowContext(t.Context(), fmt.Sprintf(`
				SELECT count(*), coalesce(min(format('got %%L, want %%L, for %%s', got, want, row_to_json(source))), '')
				FROM (SELECT c%d::%s AS got, %s AS want, input AS source FROM input JOIN output USING (id)) s
				WHERE %s`, i, resultType, e.postgres, differs)).Scan(&differences, &example))
			assert.Zero(t, differences, "with -seed %d: %s", *seed, example)
		})
	}
}

func connect(t *testing.T) *sql.DB {
	server, err := databases.StartPostgres()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	db, err := server.Create("expressions")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// load makes a table of JSON lines, which must hold each id once.
func load(t *testing.T, db *sql.DB, table string, columns []column, lines string) {
	definitions := []string{"id int PRIMARY KEY"}
	for _, c := range columns {
		definitions = append(definitions, c.name+" "+c.postgresType)
	}
	_, err := db.ExecContext(t.Context(), fmt.Sprintf("CREATE TABLE %s (%s)", table, strings.Join(definitions, ", ")))
	require.NoError(t, err)
	inserted, err := db.ExecContext(t.Context(),
		fmt.Sprintf("INSERT INTO %[1]s SELECT * FROM json_populate_recordset(NULL::%[1]s, $1)", table),
		"["+strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",")+"]")
	require.NoError(t, err)
	count, err := inserted.RowsAffected()
	require.NoError(t, err)
	require.EqualValues(t, rowCount, count)
}

// runJob returns, as JSON lines, each row's id and the value of expression i as ci.
func runJob(t *testing.T, input string) string {
	directory := t.TempDir()
	in, out := filepath.Join(directory, "in.json"), filepath.Join(directory, "out")
	require.NoError(t, os.WriteFile(in, []byte(input), 0o600))
	fields, items := []string{"id = int"}, []string{"id"}
	for _, c := range columns {
		fields = append(fields, fmt.Sprintf("%s = %q", c.name, c.culvertType))
	}
	for i, e := range expressions() {
		items = append(items, fmt.Sprintf("%s AS c%d", e.culvert, i))
	}
	job, err := engine.Parse(t.Context(), "expressions.conf", fmt.Appendf(nil, `
		source { LocalFile { path = %q, file_format_type = json, schema { fields { %s } } } }
		transform { Sql { query = """SELECT %s FROM dual""" } }
		sink { LocalFile { path = %q, file_format_type = json } }`,
		in, strings.Join(fields, ", "), strings.Join(items, ",\n"), out,
	), engine.LoadOptions{
		Plugins: []connector.Plugin{file.Local().Source(), file.Local().Sink()}, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	run, err := job.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: filepath.Join(directory, "state")}})
	require.NoError(t, err)
	require.NoError(t, run.Wait().Err)

	parts, err := filepath.Glob(filepath.Join(out, "*.json"))
	require.NoError(t, err)
	var lines []byte
	for _, part := range parts {
		content, err := os.ReadFile(part)
		require.NoError(t, err)
		lines = append(lines, content...)
	}
	return string(lines)
}
