//go:build integration

package databases_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/checks/internal/databases"
)

var schemaSeeds = flag.Uint64("schemas", 2, "how many seeds, from -seed on, make random schemas")

const randomColumns, randomRows = 5, 12

// namesColumn matches a message that names a column of a random table.
var namesColumn = regexp.MustCompile(`\bc\d\b`)

// randomTable has the columns c0 and so on, and n, which numbers its rows.
type randomTable struct {
	server *databases.Server
	types  []columnType
	// attributes follow each type. key is a clause, in which c0 alone may stand besides n.
	attributes  []string
	key         string
	partitioned bool
}

func newRandomTable(random *rand.Rand, server *databases.Server, types []columnType) randomTable {
	r := randomTable{server: server, types: types, attributes: make([]string, len(types))}
	keys := []string{"", "PRIMARY KEY (n)"}
	if types[0].keyable {
		keys = append(keys, "PRIMARY KEY (c0)", "PRIMARY KEY (c0, n)", "UNIQUE (c0)")
	}
	r.key = oneOf(random, keys)
	r.partitioned = server != lite && !strings.HasSuffix(r.key, "(c0)") && random.IntN(4) == 0 &&
		!slices.ContainsFunc(types, func(c columnType) bool { return c.meaning == asOwnBytes })
	for i, c := range types {
		if random.IntN(3) == 0 || r.keyedBy(i) {
			value := c.value(random)
			if server == lite || c.meaning == asJSON || !c.keyable && c.meaning != asFloat && c.meaning != asExact {
				value = "(" + value + ")"
			}
			r.attributes[i] = oneOf(random, []string{"", " NOT NULL"}) + " DEFAULT " + value
		}
	}
	return r
}

func (r randomTable) keyedBy(column int) bool {
	return column == 0 && strings.HasPrefix(r.key, "PRIMARY KEY (c0")
}

// lenient lets MySQL store the dates with zeros that older servers have left behind.
func lenient(server *databases.Server) string {
	if server == mysql || server == mariadb {
		return "SET sql_mode = 'STRICT_ALL_TABLES'; "
	}
	return ""
}

func (r randomTable) create(name string) string {
	parts := []string{"n int NOT NULL"}
	for i, c := range r.types {
		parts = append(parts, fmt.Sprintf("c%d %s%s", i, c.declaration, r.attributes[i]))
	}
	if r.key != "" {
		parts = append(parts, r.key)
	}
	sql := lenient(r.server) + "CREATE TABLE " + name + " (" + strings.Join(parts, ", ") + ")"
	switch {
	case !r.partitioned:
		return sql
	case r.server.IsPostgres():
		return fmt.Sprintf(`%s PARTITION BY RANGE (n); CREATE TABLE %s_low PARTITION OF %[2]s FOR VALUES FROM (0) TO (5);
			CREATE TABLE %[2]s_high PARTITION OF %[2]s DEFAULT`, sql, name)
	default:
		return sql + " PARTITION BY HASH (n) PARTITIONS 2"
	}
}

// fill gives row 0 the defaults, and passes over rows whose key is taken.
func (r randomTable) fill(random *rand.Rand, name string) string {
	statements := []string{"INSERT INTO " + name + " (n) VALUES (0)"}
	for n := 1; n < randomRows; n++ {
		values := []string{fmt.Sprint(n)}
		for i, c := range r.types {
			// Nulls let a row through to show its other values, where one column refuses most of its own.
			if strings.Contains(r.attributes[i], "NOT NULL") || r.keyedBy(i) || random.IntN(5) < 3 {
				values = append(values, c.value(random))
			} else {
				values = append(values, "NULL")
			}
		}
		passOver := " ON CONFLICT DO NOTHING"
		if lenient(r.server) != "" {
			passOver = " ON DUPLICATE KEY UPDATE n = n"
		}
		statements = append(statements, "INSERT INTO "+name+" VALUES ("+strings.Join(values, ", ")+")"+passOver)
	}
	return strings.Join(statements, ";\n")
}

// counterpart picks the type of an existing column: mostly one that a user might, and otherwise any.
func counterpart(random *rand.Rand, from columnType, server *databases.Server) columnType {
	numbers := []meaning{asExact, asFloat, asDouble}
	akin := random.IntN(4) > 0
	return oneOf(random, slices.DeleteFunc(slices.Clone(typesOf(server)), func(to columnType) bool {
		switch {
		case to.meaning == asOwn || to.meaning == asOwnBytes:
			return to.declaration != from.declaration
		case !akin || to.declaration == "TEXT" || to.declaration == "text" || to.declaration == "longtext":
			return false
		default:
			return to.meaning != from.meaning &&
				(!slices.Contains(numbers, to.meaning) || !slices.Contains(numbers, from.meaning))
		}
	}))
}

// copyTally counts what became of the copies.
type copyTally struct{ copies, whole, refused, values, badRows int }

func TestRandomSchemasArriveExactlyOrTheColumnIsNamed(t *testing.T) {
	var tally copyTally
	for s := *seed; s < *seed+*schemaSeeds; s++ {
		t.Run(fmt.Sprint("seed ", s), func(t *testing.T) {
			servers := []*databases.Server{[]*databases.Server{postgres18, postgres}[s%2], mysql, mariadb, lite}
			var stores []store
			for _, server := range servers {
				if stores = append(stores, newStore(t, server)); server != lite && server.IsPostgres() {
					stores[len(stores)-1].ask(postgresPreamble)
				}
			}
			for i, from := range stores {
				copyRandomTable(t, rand.New(rand.NewPCG(s, uint64(i))), from, stores, &tally)
			}
		})
	}
	t.Logf("%d seeds from -seed=%d: %+v", *schemaSeeds, *seed, tally)
	assert.Greater(t, tally.values, tally.copies*randomColumns, "too much was refused for the test to show anything")
}

func copyRandomTable(t *testing.T, random *rand.Rand, from store, targets []store, tally *copyTally) {
	types := make([]columnType, randomColumns)
	for i := range types {
		types[i] = oneOf(random, typesOf(from.server))
	}
	origin := newRandomTable(random, from.server, types)
	story := origin.create("origin") + ";\n" + origin.fill(random, "origin")
	from.ask(story)
	want := from.shownRows("origin")
	for _, to := range targets {
		for _, state := range []string{"new", "existing"} {
			c := randomCopy{from: from, to: to, table: state + "_" + storeName(from.server), want: want, tally: tally}
			create := "SELECT 1"
			c.options = oneOf(random, []string{"", "", "data_save_mode = DROP_DATA"})
			if state == "existing" {
				counterparts := make([]columnType, len(types))
				for i := range types {
					counterparts[i] = counterpart(random, types[i], to.server)
				}
				create = newRandomTable(random, to.server, counterparts).create(c.table)
			}
			t.Run(storeName(from.server)+" to "+state+" "+storeName(to.server), func(t *testing.T) {
				c.to.t = t
				defer func() {
					if t.Failed() {
						t.Logf("%s\n%s\n%s", story, create, c.options)
					}
				}()
				c.to.ask(create)
				if c.run(t) && state == "new" && lenient(from.server) == lenient(to.server) &&
					(from.server == lite) == (to.server == lite) {
					c.compareDefaults(t, origin)
				}
			})
		}
	}
}

type randomCopy struct {
	from, to       store
	table, options string
	want           map[int][][]shown
	tally          *copyTally
}

// run copies the table, and after a refusal once more with dead letters. It reports whether a copy succeeded.
func (c randomCopy) run(t *testing.T) bool {
	job := c.from.source("origin") + c.to.sink("table = "+c.table+"\n"+c.options)
	c.tally.copies++
	err := outcomeOf(t, plainEnv+job)
	if err == nil {
		c.tally.whole++
		c.compare(t, 0)
		return true
	}
	require.Regexp(t, namesColumn, err.Error())

	dir := t.TempDir()
	if err = outcomeOf(t, deadLetterEnv(dir)+job); err != nil {
		require.Regexp(t, namesColumn, err.Error())
		c.tally.refused++
		return false
	}
	letters := deadLetterCauses(t, dir)
	for _, cause := range letters {
		assert.Regexp(t, namesColumn, cause)
	}
	c.tally.badRows += len(letters)
	c.compare(t, len(letters))
	return true
}

// deadLetterCauses leaves out the rows themselves, which name every column.
func deadLetterCauses(t *testing.T, dir string) (causes []string) {
	names, err := filepath.Glob(filepath.Join(dir, "[^.]*"))
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		for line := range strings.Lines(string(content)) {
			var letter struct{ Column, Reason string }
			require.NoError(t, json.Unmarshal([]byte(line), &letter))
			causes = append(causes, letter.Column+" "+letter.Reason)
		}
	}
	return causes
}

func (c randomCopy) compare(t *testing.T, setAside int) {
	got := c.to.shownRows(c.table)
	assert.Len(t, got, len(c.want)-setAside, "rows, with %d set aside", setAside)
	for n, rows := range got {
		require.Len(t, rows, 1, "row %d", n)
		require.Contains(t, c.want, n)
		for i, value := range rows[0] {
			assert.True(t, sameValue(c.want[n][0][i], value), "c%d of row %d: %s became %s", i, n, c.want[n][0][i], value)
			if value.meaning != asNull {
				c.tally.values++
			}
		}
	}
}

func (c randomCopy) compareDefaults(t *testing.T, origin randomTable) {
	c.to.ask(lenient(c.to.server) + "DELETE FROM " + c.table + "; INSERT INTO " + c.table + " (n) VALUES (0)")
	for i, value := range c.to.shownRows(c.table)[0][0] {
		if origin.attributes[i] != "" {
			assert.True(t, sameValue(c.want[0][0][i], value), "the default of c%d: %s became %s", i, c.want[0][0][i], value)
		}
	}
}
