package jdbc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
	"github.com/culvert/culvert/runtime/row"
)

// place is a schema of a database. Each has its own marker table. It is stored as JSON.
type place struct {
	Address  string `json:"address"`
	Database string `json:"database"`
	Schema   string `json:"schema"`
}

// destination is the table that a target writes, or with no table its statement.
type destination struct {
	place
	table, statement string
}

// target is what the job says about one upstream table.
type target struct {
	// index is the target's position among the sink's.
	index    int
	upstream *row.Table
	database database
	// identity is that of the database's server.
	identity string
	// home is the database of url, through which a missing one is made.
	home string
	name dialect.Name
	// definition is the upstream table under the names and with the keys that a new table gets.
	definition *row.Table
	// keys holds positions of columns. ownKeys is set when the job chose them.
	keys    []int
	ownKeys bool
	upsert  bool

	schemaMode   schemaMode
	dataMode     dataMode
	customSQL    string
	indexed      bool
	tableOptions map[string]string
	// rounds and advances are round_fractional_seconds and advance_sequences.
	rounds, advances bool

	// statement, if set, is run for each row with the columns in parameters.
	statement  string
	parameters []int

	// refreshes is set when the old rows are to be replaced at the end of the run. Unless atomic is set too, they are
	// removed at its start instead.
	refreshes, atomic bool

	// sharers lists the targets of this destination, this one among them. They have their turns in common.
	sharers []*target
	turns   *turns
	// fellows names the sink's tables in this schema.
	fellows []string
	// awaitsOthers is set when tables that could not be described would go to this destination too.
	awaitsOthers bool

	// err is what keeps this table alone from being written.
	err error
	// binding is made when it is first needed in an attempt.
	binding atomic.Pointer[binding]
}

func (t *target) place() place { return place{t.database.Address, t.database.Database, t.name.Schema} }

func (t *target) destination() destination { return destination{t.place(), t.name.Table, t.statement} }

func (t *target) erases() bool { return t.schemaMode == recreateSchema || t.dataMode == dropData }

func (t *target) String() string { return describeDestination(t.name) }

func describeDestination(name dialect.Name) string {
	if name.Table == "" {
		return "the sink's query"
	}
	return name.String()
}

// newTarget records in the options the mistakes that are the job's, and not one table's. The schema may be left empty.
func newTarget(given connector.Target) *target {
	options := given.Options
	db, ok := readDatabase(options)
	if !ok {
		return nil
	}
	t := &target{upstream: given.Table, database: db, home: db.Database, schemaMode: ignoreSchema, dataMode: appendData}
	t.err = t.readKeys(options)
	if statement := trimStatement(statementOption.Get(options)); statement != "" {
		if schemaSaveMode.Get(options) == recreateSchema || dataSaveMode.Get(options) != appendData {
			statementOption.Errorf(options, "a query names no table, so the save mode would have no effect").
				WithFix("remove the save mode, or set generate_sink_sql and table in place of query")
		}
		if t.err == nil {
			t.statement, t.parameters, t.err = bindParameters(db.dialect, statement, t.upstream)
		}
		return t
	}
	if !generateSQL.Get(options) {
		options.Errorf("", "nothing says what to write").WithFix("set generate_sink_sql = true, or query")
	}
	t.database = db.named(databaseOption.Get(options))
	if t.database.Database == "" {
		options.Errorf("", "set database, since url names none")
	}
	t.readName(options)
	t.upsert, t.indexed = enableUpsert.Get(options), createIndex.Get(options)
	t.rounds, t.advances = roundSeconds.Get(options), advanceSequences.Get(options)
	t.schemaMode, t.dataMode = schemaSaveMode.Get(options), dataSaveMode.Get(options)
	t.atomic = atomicRefresh.Get(options)
	if t.customSQL = customSQL.Get(options); t.dataMode == processData && t.customSQL == "" {
		dataSaveMode.Errorf(options, "%s needs custom_sql", processData)
	} else if t.dataMode != processData && t.customSQL != "" {
		customSQL.Errorf(options, "would never run").WithFix("set data_save_mode = " + string(processData))
	}
	t.tableOptions = tableOptions.Get(options)
	for key := range t.tableOptions {
		if !slices.Contains(db.dialect.TableOptions, key) {
			tableOptions.Errorf(options, "%s has no table option %q", db.dialect.Catalog, key)
		}
	}
	t.define(caseOption.Get(options))
	return t
}

func (t *target) readName(options *option.Set) {
	upstream := t.upstream.ID.Name
	names := []string{upstream}
	if path := tableOption.Get(options); path != "" {
		// The dots of a name that a placeholder brought in divide nothing.
		const dot = "\x00"
		names = splitPath(strings.ReplaceAll(path, upstream, strings.ReplaceAll(upstream, ".", dot)))
		for i := range names {
			names[i] = strings.ReplaceAll(names[i], dot, ".")
		}
	}
	last := len(names) - 1
	t.name.Table = caseOption.Get(options).apply(tablePrefix.Get(options) + names[last] + tableSuffix.Get(options))
	if names[last] == "" || t.name.Table == markerTable || strings.HasPrefix(t.name.Table, stagingPrefix) {
		t.err = refusef("%q cannot be the name of the table to write", t.name.Table)
	}
	qualifier := ""
	if last > 0 {
		qualifier = names[last-1]
	}
	if t.database.dialect.Schemas {
		t.name.Schema = cmp.Or(schemaOption.Get(options), qualifier)
	} else if !databaseOption.IsSet(options) {
		t.database = t.database.named(qualifier)
	}
}

func (t *target) define(letters letterCase) {
	table := *t.upstream
	t.definition = &table
	table.Columns, table.PrimaryKey, table.Constraints = slices.Clone(table.Columns), row.Key{}, nil
	for i := range table.Columns {
		table.Columns[i].Name = letters.apply(table.Columns[i].Name)
	}
	if !t.indexed {
		return
	}
	if t.ownKeys || len(t.upstream.PrimaryKey.Columns) > 0 {
		table.PrimaryKey.Columns = dialect.Pick(table.Names(), t.keys)
	}
	for _, index := range dialect.Indexes(t.upstream) {
		index.Columns = slices.Clone(index.Columns)
		for i, column := range index.Columns {
			if t.upstream.Index(column.Name) < 0 {
				t.err = refusef("the index %s names %s, which is not a column", index.Name, column.Name)
			}
			index.Columns[i].Name = letters.apply(column.Name)
		}
		table.Constraints = append(table.Constraints, index)
	}
}

// note tells the user what a new table would lack, or returns "".
func (t *target) note() string {
	if !t.schemaMode.creates() {
		return ""
	}
	omitted := slices.Clone(t.upstream.Omitted)
	for _, constraint := range t.upstream.Constraints {
		if constraint.Type == row.ForeignKey {
			omitted = append(omitted, "foreign key "+constraint.Name)
		}
	}
	for i := range t.upstream.Columns {
		omitted = append(omitted, t.omittedOf(i)...)
	}
	if len(omitted) == 0 {
		return ""
	}
	return fmt.Sprintf("not carried over from %s: %s", t.upstream.ID, strings.Join(omitted, ", "))
}
