//go:build integration

package databases_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
)

// crossing is one value on its way into an existing column.
type crossing struct {
	from, value, to string
	// want is what the target's client shows, or after a ! a part of the refusal.
	want string
}

// cross copies each value by a job of its own.
func cross(t *testing.T, from, to *databases.Server, options string, crossings ...crossing) {
	t.Run(storeName(from)+" to "+storeName(to), func(t *testing.T) {
		var sources, targets []string
		for i, c := range crossings {
			sources = append(sources, fmt.Sprintf("CREATE TABLE t%d (c0 %s); INSERT INTO t%[1]d VALUES (%[3]s)",
				i, c.from, c.value))
			targets = append(targets, fmt.Sprintf("CREATE TABLE t%d (c0 %s)", i, c.to))
		}
		origin, target := newStore(t, from, sources...), newStore(t, to, targets...)
		var queries, wanted []string
		for i, c := range crossings {
			err := copyTable(origin, target, fmt.Sprint("t", i), options)
			queries = append(queries, fmt.Sprintf("SELECT %d, c0 FROM t%[1]d", i))
			if cause, refused := strings.CutPrefix(c.want, "!"); refused {
				assert.ErrorContains(t, err, cause, c)
				assert.ErrorContains(t, err, "c0", c)
			} else {
				assert.NoError(t, err, c)
				wanted = append(wanted, fmt.Sprint(i, "|", c.want))
			}
		}
		assert.Equal(t, wanted, target.ask(strings.Join(queries, ";")))
	})
}

func TestAValueArrivesExactlyOrIsRefused(t *testing.T) {
	const digits, rounded, seconds = "!lose digits", "!not rounded", "!round_fractional_seconds"
	const guess = "!without a guess or a loss"
	everywhere := []crossing{
		{"bigint", "9007199254740993", "double precision", digits},
		{"numeric", "0.12345678901234567891", "double precision", digits},
		{"numeric", "0.1", "double precision", "0.1"},
		{"text", "'12345678901234567890123'", "double precision", digits},
		{"text", "'0.10000000000000001'", "double precision", "0.1"},
		{"text", "'1e-400'", "double precision", digits},
		{"text", "'1005e-3'", "decimal(9, 2)", rounded},
	}
	onServers := append([]crossing{
		{"int", "16777217", "float4", digits},
		{"float8", "0.123456789", "float4", digits},
		{"float8", "0.1", "float4", "0.1"},
		{"float8", "1.5", "int", rounded},
		{"float8", "1e15", "bigint", "1000000000000000"},
		{"float8", "0.125", "decimal(9, 2)", rounded},
		{"float4", "0.1", "decimal(9, 2)", "0.10"},
		{"float8", "0.123456789", "varchar(5)", "!too long"},
		{"time", "'01:02:03.5'", "time(0)", seconds},
		{"timestamp", "'2024-01-01 12:00'", "time", "!is not a time"},
		{"text", "'01:02:03.5'", "time(0)", seconds},
		{"text", "'2024-01-01 12:00'", "date", guess},
		{"text", "'2024-01-01 12:00'", "time", guess},
		{"text", "'01/02/2024'", "date", guess},
		{"text", "'today'", "date", guess},
		{"int", "5", "time", guess},
		{"bytea", `'\x31'`, "int", "!bytes cannot be written"},
		{"text", "'a '", "char(4)", "!ends in a space"},
		{"char(8)", "'abcd'", "char(4)", "abcd"},
	}, everywhere...)

	cross(t, postgres, postgres, "", append([]crossing{
		{"timestamp", "'2024-01-01 12:00:00.5'", "timestamp(0)", seconds},
		{"timestamp[]", "'{2024-01-01 12:00:00.5}'", "timestamp(0)[]", seconds},
		{"text", "'2024-01-01 12:00+02'", "timestamp", "2024-01-01 10:00:00"},
		{"text", "'-infinity'", "date", "-infinity"},
		{"int", "1234", "numeric(5, -2)", rounded},
		{"int", "1000", "numeric(5, 2)", "!out of range"},
		{"numeric", "-999.99", "numeric(5, 2)", "-999.99"},
		{"numeric", "0.000011", "numeric(3, 5)", rounded},
		{"text[]", `'{"a  "}'`, "varchar(2)[]", "!too long"},
		{"numeric[][]", "'{{1.005}}'", "numeric(6, 2)[][]", rounded},
		{"bytea", `'\x00'`, "text[]", "!bytes cannot be written"},
		{"text", "repeat('x', 64)", "name", "!too long"},
		{"text", "'ab'", `"char"`, "!too long"},
		{"json", `'{"a": 1, "b": {"a": 2}, "\u0061": 3}'`, "jsonb", "!a key twice"},
		{"json", `'[{"a": "\":"}, {"a": 2}]'`, "jsonb", `[{"a": "\":"}, {"a": 2}]`},
		{"interval", "'1.5 seconds'", "interval(0)", seconds},
		{"interval", "'1 day 1 hour'", "interval day", "!whole number of days"},
		{"interval", "'2 days'", "interval day", "2 days"},
		{"timestamp", "'2024-01-01 12:00'", "timetz", "!time of day alone"},
		{"numeric", "1.005", "money", rounded},
		{"text", "'$1.005'", "money", rounded},
		{"text", "''", "money", "!not a number"},
		{"money[]", "'{-0.05,1234.5}'", "numeric[]", "{-0.05,1234.50}"},
		{"numeric", "-1234.5", "money", "-$1,234.50"},
	}, onServers...)...)

	for _, server := range []*databases.Server{mariadb, mysql} {
		cross(t, postgres, server, "", append([]crossing{
			{"timestamp", "'2024-01-01 12:00:00.5'", "datetime", seconds},
			{"text", "'100:00:00'", "time", "100:00:00"},
			{"timestamp", "NULL", "timestamp NOT NULL", "!cannot hold a null"},
			{"int", "NULL", "int AUTO_INCREMENT PRIMARY KEY", "!cannot hold a null"},
			{"money", "1234.5", "decimal(9, 2)", "1234.50"},
			{"numeric", "0.5", "tinyint(1)", rounded},
			{"float8", "1.005", "double(8, 2)", rounded},
			{"int", "24", "year", "!not a YEAR"},
			{"text", "'0'", "year", "0000"},
			{"int", "-1", "bit(64)", "!negative"},
			{"bit(8)", "B'00000101'", "bit(8)", "!BIT column"},
			{"bytea", `'\x61'`, "binary(2)", "!every value of the column has 2"},
			{"text", "'A'", "enum('a')", "!ENUM"},
			{"int", "1", "enum('a')", "!ENUM"},
			{"text", "'😀'", "enum('?', '😀')", "😀"},
			{"text", "'a,a'", "set('a', 'b')", "!SET"},
			{"text", "repeat('x', 255) || ' '", "tinytext", "!too long"},
			{"text", "'😀'", "varchar(9) CHARACTER SET utf8mb3", "!character set"},
			{"text", "'ą'", "varchar(9) CHARACTER SET latin1", "!character set"},
			{"text", "'é€'", "varchar(9) CHARACTER SET latin1", "é€"},
			{"text", "'😀'", "varchar(9) CHARACTER SET utf16", "😀"},
		}, onServers...)...)
	}
	cross(t, postgres, mysql, "",
		crossing{"jsonb", `'{"a": 12345678901234567.89}'`, "json", digits},
		crossing{"numeric[]", "'{12345678901234567.89}'", "json", digits},
		crossing{"jsonb", "'18446744073709551617'", "json", digits},
		crossing{"json", `'{"a": 1, "a": 2}'`, "json", "!a key twice"},
		crossing{"jsonb", `'[18446744073709551615, 1.10, 0.9999999999999999, "1.00000000000000000001"]'`, "json",
			`[18446744073709551615, 1.1, 0.9999999999999999, "1.00000000000000000001"]`})

	cross(t, postgres, lite, "", append([]crossing{
		{"text", "'12345678901234567890123'", "INTEGER", digits},
		{"numeric", "1234567890123450000.00", "NUMERIC", "1234567890123450000"},
		{"float8", "0.30000000000000004", "TEXT", "0.30000000000000004"},
		{"text", "'007'", "STRING", "!as the number 7"},
		{"text", "'x'", "INTEGER PRIMARY KEY", "!no integer"},
		{"int", "NULL", "INTEGER PRIMARY KEY", "!cannot hold a null"},
		{"int", "NULL", "INT NOT NULL ON CONFLICT REPLACE DEFAULT 1", "!cannot hold a null"},
	}, everywhere...)...)
	cross(t, lite, postgres, "",
		crossing{"DATETIME", "1700000000123", "timestamp", "!convert it in a query"},
		crossing{"DATETIME", "170001010101", "timestamp", "!convert it in a query"},
		crossing{"TIME", "1200", "time", "!convert it in a query"},
		crossing{"DECIMAL(20, 2)", "1234567890123456.5", "numeric", "1234567890123456.50"},
		crossing{"DECIMAL(9, 2)", "0.1 + 0.2", "numeric", "0.30"},
		crossing{"", "0.5), (9007199254740993", "numeric", digits})
}

func TestFractionsOfASecondAreRoundedIfTheJobSaysSo(t *testing.T) {
	for server, moment := range map[*databases.Server]string{postgres: "timestamp", mariadb: "datetime"} {
		cross(t, postgres, server, "round_fractional_seconds = true",
			crossing{"timestamp", "'1969-12-31 23:59:59.5'", moment + "(0)", "1970-01-01 00:00:00"},
			crossing{"text", "'2024-01-01 12:00:00.1234565'", moment + "(6)", "2024-01-01 12:00:00.123457"},
			crossing{"time", "'01:02:03.449'", "time(1)", "01:02:03.4"},
			crossing{"numeric", "1.5", "int", "!not rounded"})
	}
}

// Eight rows or more are encoded a column at a time.
func TestAFractionAmongManyRowsIsSetAsideAlone(t *testing.T) {
	origin := newDatabase(t, postgres, `CREATE TABLE t AS
		SELECT timestamp '2024-01-01' + CASE n WHEN 50 THEN 0.5 ELSE n END * interval '1 s' AS at FROM generate_series(1, 99) n`)
	target, dir := newDatabase(t, postgres, "CREATE TABLE t (at timestamp(0))"), t.TempDir()
	mustRun(t, deadLetterEnv(dir)+origin.everyTable()+target.sink(""))
	assert.Len(t, target.rows("SELECT * FROM t"), 98)
	assert.Len(t, deadLetters(t, dir), 1)
}

func TestDoublesInMySQLsJSONKeepEveryBit(t *testing.T) {
	t.Logf("-seed=%d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	doubles := []float64{math.MaxFloat64, math.SmallestNonzeroFloat64, 0x1p-1022, 1e23, -0.9999999999999999}
	for range 1000 {
		doubles = append(doubles, random.Float64(), random.NormFloat64()*math.Pow10(random.IntN(600)-300))
	}
	text, err := json.Marshal(doubles)
	require.NoError(t, err)
	origin := newStore(t, postgres, fmt.Sprintf("CREATE TABLE t AS SELECT '%s'::json AS c0", text))
	target := newStore(t, mysql)
	require.NoError(t, copyTable(origin, target, "t", ""))
	var arrived []float64
	require.NoError(t, json.Unmarshal([]byte(target.ask("SELECT c0 FROM t")[0]), &arrived))
	assert.Equal(t, doubles, arrived)
}

func TestWhatACharacterSetCannotHoldIsABadRow(t *testing.T) {
	t.Run("a statement's parameter", func(t *testing.T) {
		origin := newDatabase(t, postgres, "CREATE TABLE t AS SELECT unnest(ARRAY['é', '😀']) AS c")
		target, dir := newDatabase(t, mysql, "CREATE TABLE t (c varchar(9) CHARACTER SET utf8mb3)"), t.TempDir()
		mustRun(t, deadLetterEnv(dir)+origin.everyTable()+target.sink(`query = "INSERT INTO t VALUES (?)"`))
		assert.Equal(t, []string{"é"}, target.rows("SELECT * FROM t"))
		assert.Len(t, deadLetters(t, dir), 1)
	})
	t.Run("SQL_ASCII", func(t *testing.T) {
		home := newDatabase(t, postgres)
		origin := store{t, postgres, home.name + "_raw"}
		home.exec("CREATE DATABASE " + origin.name + " TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
		origin.ask(`CREATE TABLE t (n int PRIMARY KEY, c text, a text[]); INSERT INTO t
			SELECT n, CASE n WHEN 40 THEN E'caf\xe9' ELSE 'é' END, ARRAY[CASE n WHEN 60 THEN E'\xff' END]
			FROM generate_series(1, 99) n`)
		dir := t.TempDir()
		mustRun(t, deadLetterEnv(dir)+origin.source("t")+home.sink(""))
		assert.Equal(t, []string{"97|é"}, home.rows("SELECT count(*), c FROM t WHERE n NOT IN (40, 60) GROUP BY c"))
		assert.Len(t, home.rows("SELECT n FROM t"), 97)
		assert.Len(t, deadLetters(t, dir), 2)
	})
}

func TestTheServersModesChangeNoValue(t *testing.T) {
	origin := newStore(t, mariadb, `CREATE TABLE t (a char(4), b varchar(4) DEFAULT '\\', c date DEFAULT '0000-00-00');
		INSERT INTO t VALUES ('x', '', NULL)`)
	target := newStore(t, mariadb,
		"SET GLOBAL sql_mode = 'EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES,NO_ZERO_DATE'")
	err := copyTable(origin, target, "t", "")
	target.ask("SET GLOBAL sql_mode = DEFAULT")
	require.NoError(t, err)
	assert.Equal(t, []string{"x||5C"}, target.ask("SELECT a, b, hex(DEFAULT(b)) FROM t"))
}

func TestABlankEnumIsNamed(t *testing.T) {
	origin := newStore(t, mariadb, "CREATE TABLE t (size enum('s', 'm')); INSERT IGNORE INTO t VALUES ('xl')")
	assert.ErrorContains(t, copyTable(origin, newStore(t, mariadb), "t", ""), "blank, which is not in the column's ENUM")
}

func TestMoneyAndPlainNumericsReachFilesAsNumbers(t *testing.T) {
	origin := newDatabase(t, postgres, `CREATE TABLE t (m money, n numeric, a numeric[]); INSERT INTO t VALUES
		(1234.5, 20, '{NULL,1.5}'), (-7, -17.68500000000000000000, '{}'), (0, 1e20, NULL), (0, 1e-19, NULL)`)
	letters := t.TempDir()
	dir := writeJob(t, deadLetterEnv(letters)+origin.everyTable()+
		"sink { LocalFile { path = between, file_format_type = parquet } }")
	startProcess(t, dir).requireExit(t, 0)
	assert.Len(t, deadLetters(t, letters), 2)

	target := newDatabase(t, postgres)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "job.conf"), []byte(plainEnv+
		"source { LocalFile { path = between, file_format_type = parquet } }\n"+target.sink("table = t")), 0o600))
	startProcess(t, dir, "--job-id", "back").requireExit(t, 0)
	assert.Equal(t, []string{"-7.00|-17.685|NULL", "1234.50|20|1.5"},
		target.rows("SELECT m, trim_scale(n), trim_scale(a[2]) FROM t"))
}
