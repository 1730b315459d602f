//go:build integration

package databases_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/jdbc"
	"github.com/culvert/culvert/runtime/engine"
)

// reader makes a user with the usual password and one grant, and returns its name.
func (d *database) reader(grant string) string {
	name := d.name + "_reader"
	d.exec("CREATE USER "+name+d.pick(" PASSWORD '", " IDENTIFIED BY '")+databases.Password+"'",
		"GRANT "+grant+" TO "+name)
	return name
}

func (d *database) tables() []string {
	return d.rows(`SELECT concat(table_schema, '.', table_name) FROM information_schema.tables
		WHERE table_schema NOT IN ('pg_catalog', 'information_schema') AND table_name NOT LIKE 'culvert%'`)
}

func mustRefuse(t *testing.T, text string, mentions ...string) {
	t.Helper()
	_, err := load(t, text)
	for _, mention := range mentions {
		require.ErrorContains(t, err, mention)
	}
}

func TestRowSecurityHidesNoRowUnlessTheJobAcceptsIt(t *testing.T) {
	origin := newDatabase(t, postgres, `CREATE TABLE ticket (id int PRIMARY KEY); INSERT INTO ticket VALUES (1), (2);
		CREATE VIEW shown WITH (security_invoker) AS SELECT * FROM ticket;
		CREATE POLICY first ON ticket USING (id = 1)`)
	user := "username = " + origin.reader("SELECT ON ticket, shown") + ", "
	planned, err := load(t, plainEnv+origin.source(user+"table_path = ticket")+newDatabase(t, postgres).sink(""))
	require.NoError(t, err)
	origin.exec("ALTER TABLE ticket ENABLE ROW LEVEL SECURITY")
	run, err := planned.Start(t.Context(), engine.RunOptions{State: engine.State{Dir: t.TempDir()}})
	require.NoError(t, err)
	require.ErrorContains(t, run.Wait().Err, "enable_row_security", "it was turned on after the job was planned")

	for _, read := range []string{"table_path = ticket", "table_path = shown", `query = "SELECT * FROM ticket"`} {
		target := newDatabase(t, postgres)
		sink := target.sink("table = t")
		mustRefuse(t, origin.source(user+read)+sink, "row-level security", "enable_row_security")
		mustRun(t, plainEnv+origin.source(user+read+", enable_row_security = true")+sink)
		assert.Equal(t, []string{"1"}, target.rows("SELECT * FROM t"))
		mustRun(t, plainEnv+origin.source(read)+target.sink("table = whole"))
		assert.Equal(t, []string{"1", "2"}, target.rows("SELECT * FROM whole"))
	}
}

func TestEachRowOfAFamilyGoesToOneTable(t *testing.T) {
	origin := newDatabase(t, postgres, `CREATE TABLE event (id int PRIMARY KEY); CREATE TABLE other (id int);
		CREATE TABLE event_old () INHERITS (event); CREATE TABLE ancient () INHERITS (event_old);
		CREATE TABLE twice () INHERITS (event, other);
		INSERT INTO event VALUES (1); INSERT INTO event_old VALUES (2); INSERT INTO ancient VALUES (3);
		INSERT INTO twice VALUES (4); INSERT INTO other VALUES (5);
		CREATE TABLE root (id int) PARTITION BY RANGE (id); CREATE SCHEMA far;
		CREATE TABLE p_mid PARTITION OF root FOR VALUES FROM (0) TO (20) PARTITION BY RANGE (id);
		CREATE TABLE p_low PARTITION OF p_mid FOR VALUES FROM (0) TO (12);
		CREATE TABLE far.p_high PARTITION OF p_mid DEFAULT; CREATE TABLE p_rest PARTITION OF root DEFAULT;
		INSERT INTO root VALUES (11), (12), (21)`)
	pattern := func(text string) string { return fmt.Sprintf("use_regex = true, table_path = %q", text) }
	for read, want := range map[string][]string{
		pattern(".*"): {"ancient|3", "event_old|2", "event|1", "other|5", "root|11", "root|12", "root|21", "twice|4"},

		pattern("event.+|even."): {"event_old|2", "event_old|3", "event|1", "event|4"},
		pattern("event|other"):   {"event|1", "event|2", "event|3", "event|4", "other|5"},
		pattern("p_.+"):          {"p_mid|11", "p_mid|12", "p_rest|21"},
		"table_path = event":     {"event|1", "event|2", "event|3", "event|4"},

		pattern("root") + ", exclude_tables = [p_low]":                   {"root|12", "root|21"},
		pattern("other|root|p_.+") + ", exclude_tables = [root]":         {"other|4", "other|5"},
		"table_list = [{ table_path = root }, { table_path = p_low }]":   {"p_low|11", "root|12", "root|21"},
		pattern("event|ancient") + `, where_condition = "where id <> 2"`: {"ancient|3", "event|1", "event|4"},
	} {
		target := newDatabase(t, postgres)
		mustRun(t, parallelEnv+origin.source(read)+target.sink(""))
		var got []string
		for _, table := range target.tables() {
			got = append(got, target.rows("SELECT '"+strings.TrimPrefix(table, "public.")+"', id FROM "+table)...)
		}
		assert.ElementsMatch(t, want, got, read)
		if read == pattern(".*") {
			assert.Len(t, target.rows("SELECT 1 FROM pg_index WHERE indrelid = 'event'::regclass"), 1,
				"a parent that is read alone keeps its key")
		}
	}
}

func TestAPatternTakesTheTablesOfEverySchemaAndNoView(t *testing.T) {
	origin := newDatabase(t, postgres, `CREATE SCHEMA eu; CREATE TABLE eu.a (n int); CREATE TABLE eu.log (n int);
		CREATE TABLE b (n int); CREATE VIEW v AS SELECT 1; CREATE MATERIALIZED VIEW m AS SELECT 1 WITH NO DATA;
		CREATE TABLE culvert_refresh_0 (n int)`)
	for read, want := range map[string][]string{
		`table_path = "` + origin.name + `..*"`:        {"eu.a", "eu.log", "public.b"},
		`table_path = "` + origin.name + `.*"`:         {"eu.a", "eu.log", "public.b"},
		`table_path = "` + origin.name + `.public..*"`: {"public.b"},
		`table_path = "eu..*"`:                         {"eu.a", "eu.log"},
		`table_path = ".*", exclude_tables = [eu.log]`: {"eu.a", "public.b"},

		`table_path = ".*", properties { currentSchema = eu }`: {"eu.a", "eu.log"},
	} {
		target := newDatabase(t, postgres)
		mustRun(t, plainEnv+origin.source("use_regex = true, "+read)+target.sink(`schema = "${schema_name}"`))
		assert.Equal(t, want, target.tables(), read)
	}
	onMySQLAndMariaDB(t, func(t *testing.T, server *databases.Server) {
		origin := newDatabase(t, server, "CREATE TABLE b (n int); CREATE VIEW v AS SELECT 1")
		target := newDatabase(t, postgres)
		mustRun(t, plainEnv+origin.everyTable()+target.sink(""))
		assert.Equal(t, []string{"public.b"}, target.tables())
	})
}

func TestAKeyThatTheRowsDoNotKeepToIsNotReadBy(t *testing.T) {
	const pairs = "SELECT n / 2 || CASE n % 2 WHEN 0 THEN 'a' ELSE 'A' END FROM generate_series(1, 1500) n"
	origin := newDatabase(t, postgres18, `CREATE EXTENSION citext;
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE collated (k text COLLATE caseless NOT NULL); CREATE UNIQUE INDEX ON collated (k COLLATE "C");
		CREATE TABLE classed (k citext NOT NULL); CREATE UNIQUE INDEX ON classed (k text_ops);
		CREATE TABLE unchecked (k int UNIQUE);
		INSERT INTO unchecked SELECT nullif(n, n / 3 * 3) FROM generate_series(1, 1500) n;
		ALTER TABLE unchecked ADD CONSTRAINT known NOT NULL k NOT VALID;
		CREATE TABLE sound (k varchar(9) NOT NULL); CREATE UNIQUE INDEX ON sound (k COLLATE "C" varchar_pattern_ops)`,
		"INSERT INTO collated "+pairs, "INSERT INTO classed "+pairs, "INSERT INTO sound "+pairs, "ANALYZE")
	target := newDatabase(t, postgres18, "CREATE EXTENSION citext")
	mustRun(t, parallelEnv+origin.source(`table_path = ".*", use_regex = true, split.size = 101`)+target.sink(""))
	for table, method := range map[string]string{
		"collated": "page", "classed": "page", "unchecked": "page", "sound": "key",
	} {
		assert.Equal(t, origin.rows("SELECT * FROM "+table), target.rows("SELECT * FROM "+table), table)
		_, splits := origin.splits("table_path", table)
		assert.Contains(t, string(splits[0].Position), `"method":"`+method, table)
	}
}

func TestAServersLimitsDoNotCutACopyShort(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		origin, target := newDatabase(t, server, "CREATE TABLE t (n int)"), newDatabase(t, server)
		origin.exec("INSERT INTO t SELECT n FROM " + origin.series(50))
		limit := map[*databases.Server][2]string{
			postgres: {"ALTER DATABASE " + origin.name + " SET statement_timeout = 150; ALTER DATABASE " + origin.name +
				" SET idle_in_transaction_session_timeout = 1", "SELECT 1"},
			mysql: {
				"SET GLOBAL max_execution_time = 150, GLOBAL sql_select_limit = 7",
				"SET GLOBAL max_execution_time = 0, GLOBAL sql_select_limit = DEFAULT",
			},
			mariadb: {
				"SET GLOBAL max_statement_time = 0.15, GLOBAL sql_select_limit = 7",
				"SET GLOBAL max_statement_time = 0, GLOBAL sql_select_limit = DEFAULT",
			},
		}[server]
		origin.exec(limit[0])
		defer origin.exec(limit[1])
		mustRun(t, plainEnv+origin.source(`query = "SELECT n FROM t WHERE `+
			origin.pick("pg_sleep(0.008)::text = ''", "sleep(0.008) = 0")+`"`)+target.sink("table = t"))
		assert.Equal(t, []string{"50"}, target.rows("SELECT count(*) FROM t"))
	})
}

func TestColumnsThatTheUserMayNotReadDoNotVanish(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		origin := newDatabase(t, server, "CREATE TABLE t (id int PRIMARY KEY, pay int); INSERT INTO t VALUES (1, 2)")
		user, target := "username = "+origin.reader("SELECT (id) ON t")+", ", newDatabase(t, postgres)
		for _, read := range []string{"table_path = t", `table_path = ".*", use_regex = true`} {
			mustRefuse(t, origin.source(user+read)+target.sink(""), origin.pick("permission denied", "every column"))
		}
		mustRun(t, plainEnv+origin.source(user+`table_path = t, query = "SELECT id FROM t"`)+target.sink(""))
		assert.Equal(t, []string{"1"}, target.rows("SELECT * FROM t"))
	})
}

func TestAGeneratedInvisibleKeyStaysBehind(t *testing.T) {
	const keyless = "SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (n int); " +
		"SET sql_generate_invisible_primary_key = OFF; "
	origin := newDatabase(t, mysql, keyless+"INSERT INTO t VALUES (5), (6), (7)")
	for _, read := range []string{"table_path = t, split.size = 1", `table_path = t, where_condition = "where n > 0"`} {
		target := newDatabase(t, mysql, keyless+"INSERT INTO t VALUES (1), (2), (3), (4)")
		mustRun(t, parallelEnv+origin.source(read)+target.sink(""))
		assert.Equal(t, []string{"1", "2", "3", "4", "5", "6", "7"}, target.rows("SELECT * FROM t"), read)
	}
	target := newDatabase(t, postgres)
	mustRun(t, plainEnv+origin.everyTable()+target.sink(""))
	assert.Equal(t, []string{"5", "6", "7"}, target.rows("SELECT * FROM t"))
}

func TestASourceNamesTheTablesBeneathWhatItReads(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *databases.Server) {
		d := newDatabase(t, server, `CREATE TABLE a (id int); CREATE TABLE "b b" (id int); CREATE TABLE spare (id int);
			CREATE VIEW inner_view AS SELECT * FROM a; CREATE VIEW v AS SELECT * FROM inner_view`)
		b := d.pick(`"b b"`, d.name+".`b b`")
		for read, want := range map[[4]string][]string{
			{"table_path", "a"}: {"a"},
			{"table_path", "v"}: {"a", "inner_view", "v"},
			{"query", "SELECT count(*) AS spare, 'FROM spare' AS s FROM a, " + b + " x -- spare"}: {"a", "b b"},
			{"query", "WITH spare AS (SELECT * FROM inner_view) SELECT * FROM spare"}:             {"a", "inner_view"},
			{"table_path", "a", "where_condition", "where id IN (SELECT id FROM spare)"}:          {"a", "spare"},
		} {
			source, err := jdbc.Source().New(t.Context(), connector.SourceConfig{
				Options: d.options(slices.DeleteFunc(read[:], func(s string) bool { return s == "" })...),
			})
			require.NoError(t, err)
			var got []string
			for _, input := range source.Describe().Reads {
				got = append(got, input.Path[len(input.Path)-1])
			}
			assert.ElementsMatch(t, want, got, read)
		}
		respelt := strings.Replace(d.sink("table = a, data_save_mode = DROP_DATA"), "127.0.0.1", "localhost", 1)
		mustRefuse(t, d.source("table_path = v")+respelt, "would erase")
	})
	d := newDatabase(t, postgres, `CREATE TABLE whole (id int) PARTITION BY LIST (id);
		CREATE TABLE part PARTITION OF whole DEFAULT`)
	mustRefuse(t, d.source("table_path = whole")+d.sink("table = part"), "would write to")
	mustRefuse(t, d.source("table_path = part")+d.sink("table = whole"), "would write to")
}

func TestAWrongPasswordIsWhatTheMessageSays(t *testing.T) {
	d := newDatabase(t, postgres)
	_, err := load(t, d.source("table_path = t, password = wrong")+d.sink(""))
	require.ErrorContains(t, err, d.name+": FATAL: password authentication failed")
	assert.NotContains(t, strings.ToLower(err.Error()), "tls")
}
