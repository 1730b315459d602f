//go:build integration

package databases_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
)

// options makes a block that reaches a database, with further keys and values.
func (d *database) options(pairs ...string) *option.Set {
	block := &option.Value{Kind: option.KindObject}
	pairs = append(pairs, "url", d.server.URL(d.name), "username", databases.User, "password", databases.Password)
	for i := 0; i < len(pairs); i += 2 {
		if block.Field(pairs[i]) == nil {
			value := &option.Value{Kind: option.KindString, Text: pairs[i+1]}
			block.Fields = append(block.Fields, option.Field{Key: pairs[i], Value: value})
		}
	}
	return option.NewSet(block)
}

func (d *database) splits(pairs ...string) (connector.Source, []connector.Split) {
	ctx := d.t.Context()
	source, err := jdbc.Source().New(ctx, connector.SourceConfig{
		Options: d.options(append(pairs, "split.size", "500")...), Parallelism: 2, ChunkRows: 190,
	})
	require.NoError(d.t, err)
	require.Empty(d.t, source.Describe().Failed)
	enumerator, err := source.NewEnumerator(ctx, connector.Attempt{}, nil)
	require.NoError(d.t, err)
	defer enumerator.Close()
	found, err := enumerator.Discover(ctx)
	require.NoError(d.t, err)
	require.True(d.t, found.Done)
	return source, found.Splits
}

// readUntilProgress returns the first column of what a new reader gives until the split can be resumed.
func readUntilProgress(
	t *testing.T, source connector.Source, split *connector.Split,
) (values []int64, done bool, err error) {
	reader, err := source.NewReader(t.Context(), connector.Attempt{}, 0)
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, reader.Assign(t.Context(), *split))
	for {
		chunk, err := reader.Read(t.Context())
		if err != nil {
			return nil, false, err
		}
		require.Empty(t, chunk.Rejected)
		values = append(values, chunk.Batch.Columns[0].Ints...)
		if len(chunk.Progress) > 0 {
			split.Position = chunk.Progress[0].Position
			return values, chunk.Progress[0].Finished, nil
		}
	}
}

func TestEveryRowIsInOneSplitAndSurvivesResuming(t *testing.T) {
	const rows = 3000
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server)
		if server == postgres {
			d.exec("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		}
		caseless := "varchar(40)" + d.pick(" COLLATE caseless", " COLLATE utf8mb4_general_ci")
		mixedCase := "CASE WHEN n % 2 = 0 THEN upper(md5(concat(n))) ELSE md5(concat(n)) END"
		type table struct {
			columns, key string
			options      []string
		}
		cases := map[string]table{}
		add := func(name, columns, key string, options ...string) { cases[name] = table{columns, key, options} }
		add("dense", "k bigint PRIMARY KEY", "n")
		add("extreme", "k bigint PRIMARY KEY",
			"CASE n WHEN 1 THEN -9223372036854775808 WHEN 2 THEN 9223372036854775807 ELSE n END")
		add("caseless", "k "+caseless+" PRIMARY KEY", mixedCase)
		add("decimal", "k decimal(30, 0) PRIMARY KEY", "100000000000000000000000000 + n")
		add("fraction", "k decimal(12, 4), PRIMARY KEY (k, n)", "n % 97 * 0.0025 - 0.12")
		add("moment", "k "+d.pick("timestamp", "datetime(6)")+" PRIMARY KEY",
			"timestamp '2024-01-01 00:00:00' + "+d.pick("n * interval '1 microsecond'", "INTERVAL n MICROSECOND"))
		add("bytes", "k "+d.pick("bytea", "varbinary(16)")+" PRIMARY KEY",
			d.pick("decode(md5(concat(n)), 'hex')", "unhex(md5(n))"))
		if server != mysql {
			add("uuid", "k uuid PRIMARY KEY", d.pick("gen_random_uuid()", "uuid()"))
		}
		add("composite", "k "+caseless+", PRIMARY KEY (k, n)",
			"CASE n % 3 WHEN 0 THEN 'a' WHEN 1 THEN 'A' ELSE 'b' END")
		add("nulls", "k int", "nullif(n % 50, 7)", "partition_column", "k")
		add("words", "k "+caseless, "nullif(left("+mixedCase+", 1), '7')", "partition_column", "k")
		add("queried", "k int", "nullif(n % 50, 7)", "partition_column", "k", "query", "SELECT * FROM queried; ")
		const filter = "WHERE k > 0 OR n < 0 -- all"
		add("filtered", "k bigint PRIMARY KEY", "n", "where_condition", filter)
		if server == postgres {
			add("keyless", "k int, padding char(400) DEFAULT ''", "n")
			add("keyless filtered", "k int, padding char(400) DEFAULT ''", "n", "where_condition", filter)
		}
		for name, c := range cases {
			d.exec(fmt.Sprintf(`CREATE TABLE "%s" (n int, %s)`, name, c.columns),
				fmt.Sprintf(`INSERT INTO "%s" (n, k) SELECT n, %s FROM %s`, name, c.key, d.series(rows)),
				fmt.Sprintf(`ANALYZE %s "%s"`, d.pick("", "TABLE"), name))
			source, splits := d.splits(append(c.options, "table_path", name)...)
			assert.GreaterOrEqual(t, len(splits), 4, name)
			seen, total := map[int64]bool{}, 0
			for _, split := range splits {
				before := total
				for done := false; !done; {
					values, finished, err := readUntilProgress(t, source, &split)
					require.NoError(t, err, name)
					for _, value := range values {
						seen[value] = true
					}
					total, done = total+len(values), finished
				}
				assert.Less(t, total-before, rows/2, "one split of %s", name)
			}
			assert.Equal(t, []int{rows, rows}, []int{len(seen), total}, name)
		}
	})
}

func TestARewrittenTableWithoutKeyIsNotResumed(t *testing.T) {
	d := newDatabase(t, postgres,
		"CREATE TABLE t AS SELECT n, repeat('x', 400) FROM generate_series(1, 900) n; ANALYZE t")
	source, splits := d.splits("table_path", "t")
	_, done, err := readUntilProgress(t, source, &splits[0])
	require.NoError(t, err)
	require.False(t, done)

	d.exec("DELETE FROM t WHERE n < 100", "VACUUM FULL t")
	_, _, err = readUntilProgress(t, source, &splits[0])
	require.ErrorContains(t, err, "rewritten")
	require.ErrorAs(t, err, new(*connector.TableError))
}

func TestPartitionsAndInheritedRowsAreCopiedOnce(t *testing.T) {
	origin := newDatabase(t, postgres, `CREATE TABLE whole (n int) PARTITION BY HASH (n);
		CREATE TABLE half0 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE half1 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO whole SELECT generate_series(1, 30000); ANALYZE whole;
		CREATE TABLE parent (n int PRIMARY KEY); CREATE TABLE child () INHERITS (parent);
		INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)`)
	target := newDatabase(t, postgres)
	mustRun(t, parallelEnv+origin.everyTable()+target.sink(""))
	assert.Equal(t, []string{"child", "culvert_commits_v1", "parent", "whole"},
		target.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"))
	for _, query := range []string{"SELECT * FROM whole", "SELECT * FROM ONLY parent", "SELECT * FROM child"} {
		assert.Equal(t, origin.rows(query), target.rows(query))
	}
}

func TestRowsTimesColumnsMayExceedTheLimitOnParameters(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		var columns []string
		for i := range 600 {
			columns = append(columns, fmt.Sprintf("n %% 100 + %d AS c%[1]d", i))
		}
		origin, target := newDatabase(t, postgres), newDatabase(t, server)
		origin.exec("CREATE TABLE wide AS SELECT " + strings.Join(columns, ", ") + " FROM " + origin.series(300))
		mustRun(t, plainEnv+origin.everyTable()+target.sink(""))
		assert.Equal(t, origin.rows("SELECT * FROM wide"), target.rows("SELECT * FROM wide"))
	})
}
