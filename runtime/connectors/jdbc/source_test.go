package jdbc_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

const everyTable = `table_path = ".*", use_regex = true`

func TestSQLiteKeepsValuesAndDeclarations(t *testing.T) {
	t.Parallel()
	origin := newFile(t, `CREATE TABLE "a ""b"".c" (
		id INTEGER PRIMARY KEY, "select" VARCHAR(9) NOT NULL DEFAULT 'it''s' UNIQUE, price DECIMAL(9,2) DEFAULT (1 + 1),
		ratio REAL, data BLOB, day DATE, at DATETIME, flag BOOLEAN, big DECIMAL_TEXT(40,30),
		parent INT REFERENCES other);
		INSERT INTO "a ""b"".c" VALUES
		(-9223372036854775808, '007', 0.1, 0.1, x'', '0009-01-02', '2024-03-31 02:30:00.123456789', 1,
			'1.123456789012345678901234567891', 9007199254740993),
		(2, '', NULL, 9e999, x'00ff', NULL, NULL, NULL, NULL, NULL)`)
	target := newFile(t, "")
	result := runIn(t, t.TempDir(), origin.source(everyTable)+target.sink(`table = "${table_name}"`))
	require.NoError(t, result.Err)

	columns := []string{"id", `"select"`, "price", "ratio", "data", "day", "at", "flag", "big", "parent"}
	assert.Equal(t, origin.rows(`"a ""b"".c"`, columns...), target.rows(`"a ""b"".c"`, columns...))
	info, facts := `pragma_table_info('a "b".c')`, []string{"name", "type", "dflt_value", "pk"}
	assert.Equal(t, origin.rows(info, facts...), target.rows(info, facts...))
	assert.Equal(t, []string{"1"}, target.rows(`pragma_index_list('a "b".c')`, `"unique"`))
	require.Len(t, result.Notes, 1)
	assert.Contains(t, result.Notes[0], "foreign key to other")
}

func TestAValueOfAnotherTypeIsReportedByRowAndColumn(t *testing.T) {
	t.Parallel()
	for declaration, value := range map[string]string{
		"INT": "'twelve'", "BIGINT": "1.5", "DECIMAL(9,2)": "1.005", "TEXT": "CAST(x'ff' AS TEXT)",
		"DATE": "'2023-02-29'",
	} {
		origin := newFile(t,
			"CREATE TABLE t (id INTEGER PRIMARY KEY, v "+declaration+"); INSERT INTO t VALUES (7, "+value+")")
		err := run(t, origin.source("table_path = t")+newFile(t, "").sink(""))
		assert.ErrorContains(t, err, `main.t: column "v"`, declaration)
		assert.ErrorContains(t, err, `id "7"`, declaration)
	}
}

func TestQueriesFiltersAndBounds(t *testing.T) {
	t.Parallel()
	origin := newFile(t,
		"CREATE TABLE t (id INTEGER PRIMARY KEY, k INT); INSERT INTO t VALUES (1, 10), (2, NULL), (3, 30), (4, 40)")
	for options, want := range map[string][]string{
		`query = "SELECT id * 1.5 AS id FROM t WHERE id < 3; "`:                                     {"1.5", "3.0"},
		`query = "SELECT * FROM t -- all", where_condition = "where k > 10 order by k limit 1"`:     {"3"},
		`query = "SELECT * FROM t", partition_column = k, partition_lower_bound = 30`:               {"3", "4"},
		`table_path = t, partition_column = ID, partition_upper_bound = 2`:                          {"1", "2"},
		`table_list = [{ table_path = main.t, query = "SELECT id FROM t WHERE k IS NULL" }]`:        {"2"},
		`table_list = [{ table_path = "main.[t]", use_regex = true }], where_condition = "where 0"`: nil,

		`query = "SELECT * FROM t", partition_column = k`: {"1", "2", "3", "4"},
	} {
		target := newFile(t, "")
		require.NoError(t, run(t, origin.source(options)+target.sink("table = t")), options)
		assert.Equal(t, want, target.rows("t", "id"), options)
	}
}

func TestOneFileCanBeSourceAndSink(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE t AS SELECT n FROM "+numbers(9000))
	require.NoError(t, run(t, f.source("table_path = t")+f.sink("table = u, is_exactly_once = false")))
	assert.Equal(t, f.rows("t", "n"), f.rows("u", "n"))
}

// discover plans a source, and returns all that it finds beyond a saved state.
func (f *file) discover(options string, parallelism int, state []byte) connector.Discovery {
	f.t.Helper()
	ctx := f.t.Context()
	source, err := jdbc.Source().New(ctx, connector.SourceConfig{
		Options: jobfile.MustOptions(f.url() + options), Parallelism: parallelism,
	})
	require.NoError(f.t, err)
	enumerator, err := source.NewEnumerator(ctx, connector.Attempt{}, state)
	require.NoError(f.t, err)
	defer enumerator.Close()
	found, err := enumerator.Discover(ctx)
	require.NoError(f.t, err)
	require.True(f.t, found.Done)
	return found
}

func TestWithoutConcurrentReadATableIsOneSplit(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE t AS SELECT n FROM "+numbers(40))
	const options = "table_path = t, split.size = 10, enable_concurrent_read = "
	assert.Greater(t, len(f.discover(options+"true", 2, nil).Splits), 1)
	assert.Len(t, f.discover(options+"false", 2, nil).Splits, 1)
}

func TestASilentServerIsGivenUpAfterTheConnectionTimeout(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"postgresql", "mysql"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 29*time.Second) // The default would outlast it.
			defer cancel()
			options := jobfile.MustOptions(silentServer(t, kind) + "table_path = t, connection_check_timeout_sec = 1")
			_, err := jdbc.Source().New(ctx, connector.SourceConfig{Options: options})
			require.ErrorContains(t, err, "connect to")
			assert.NoError(t, ctx.Err())
		})
	}
}

func TestSavedStateFollowsTheListOfTables(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE a (n INT); CREATE TABLE b (n INT); CREATE TABLE c (n INT)")
	var state []byte
	discover := func(list string) (tables []string) {
		found := f.discover("table_list = ["+list+"]", 0, state)
		for _, split := range found.Splits {
			tables = append(tables, split.Table)
		}
		state = found.State
		return tables
	}
	const a, b, c = "{ table_path = a },", "{ table_path = b },", "{ table_path = c },"
	assert.Equal(t, []string{"main.a", "main.b"}, discover(a+b))
	assert.Equal(t, []string{"main.c"}, discover(b+c))
	assert.Equal(t, []string{"main.a"}, discover(a+b+c), "a table that left is copied anew")
	f.exec("ALTER TABLE b RENAME TO hidden")
	assert.Empty(t, discover(a+b+c))
	f.exec("ALTER TABLE hidden RENAME TO b")
	assert.Empty(t, discover(a+b+c), "a table that could not be described has not left")
}

func TestATableThatFailsIsDroppedAndTheOthersGoOn(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE a AS SELECT n FROM "+numbers(4)+"; CREATE TABLE b AS SELECT * FROM a")
	ctx := t.Context()
	source, err := jdbc.Source().New(ctx, connector.SourceConfig{
		Options: jobfile.MustOptions(f.url() + everyTable + ", split.size = 2"), Parallelism: 2,
	})
	require.NoError(t, err)
	f.exec("ALTER TABLE a RENAME TO hidden")
	enumerator, err := source.NewEnumerator(ctx, connector.Attempt{}, nil)
	require.NoError(t, err)
	defer enumerator.Close()
	var failure *connector.TableError
	_, err = enumerator.Discover(ctx)
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, "main.a", failure.Table)
	others, err := enumerator.Discover(ctx)
	require.NoError(t, err)
	require.True(t, others.Done)

	f.exec("ALTER TABLE hidden RENAME TO a")
	later, err := source.NewEnumerator(ctx, connector.Attempt{}, others.State)
	require.NoError(t, err)
	defer later.Close()
	repaired, err := later.Discover(ctx)
	require.NoError(t, err)
	require.Len(t, repaired.Splits, 2)

	f.exec("DROP TABLE a")
	reader, err := source.NewReader(ctx, connector.Attempt{}, 0)
	require.NoError(t, err)
	defer reader.Close()
	for _, split := range append(repaired.Splits, others.Splits[0]) {
		require.NoError(t, reader.Assign(ctx, split))
	}
	_, err = reader.Read(ctx)
	require.ErrorAs(t, err, &failure)
	chunk, err := reader.Read(ctx)
	require.NoError(t, err)
	assert.Equal(t, "b", chunk.Batch.Table.ID.Name)
	assert.Equal(t, []int64{1, 2}, chunk.Batch.Columns[0].Ints)
}

func TestMistakesInAJobAreNamed(t *testing.T) {
	t.Parallel()
	f := newFile(t, "CREATE TABLE t (n INT)")
	source, sink := f.source("table_path = t"), f.sink("table = u")
	for job, want := range map[string]string{
		f.source("") + sink: "set query, table_path or table_list",
		f.source(`query = "SELECT 1", table_list = [{ table_path = t }]`) + sink:            "cannot be combined",
		f.source(`table_list = [{ table_path = t }, { table_path = main.t }]`) + sink:       "listed twice",
		f.source(`table_path = t, where_condition = "n > 1"`) + sink:                        "must start with where",
		f.source(`table_path = "(", use_regex = true`) + sink:                               "missing closing )",
		f.source(`table_path = "x+", use_regex = true`) + sink:                              "no table of main matches",
		f.source(`table_path = absent`) + sink:                                              "does not exist",
		f.source(`table_path = t, partition_column = m`) + sink:                             `no column "m"`,
		f.source(`query = "SELECT n, n FROM t"`) + sink:                                     "two columns are named",
		f.source(`table_path = t, dialect = Oracle`) + sink:                                 "not supported",
		`source { Jdbc { url = "jdbc:oracle:thin:u/pw@h", table_path = t } }` + "\n" + sink: "oracle is not supported",
		source + "sink { Jdbc { " + f.url() + " } }":                                        "generate_sink_sql",
		source + f.sink("primary_keys = [m]"):                                               "the key m",
		source + f.sink("data_save_mode = CUSTOM_PROCESSING"):                               "needs custom_sql",
		source + f.sink("table_options { engine = x }"):                                     "no table option",
		source + f.sink(`query = "INSERT INTO t VALUES (?, ?)"`):                            "it has 2 parameters",
	} {
		assert.ErrorContains(t, run(t, job), want, job)
	}
}
