package jdbc

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/dialect"
)

type schemaMode string

const (
	createSchema   schemaMode = "CREATE_SCHEMA_WHEN_NOT_EXIST"
	recreateSchema schemaMode = "RECREATE_SCHEMA"
	requireSchema  schemaMode = "ERROR_WHEN_SCHEMA_NOT_EXIST"
	ignoreSchema   schemaMode = "IGNORE"
)

func (m schemaMode) creates() bool { return m == createSchema || m == recreateSchema }

type dataMode string

const (
	appendData  dataMode = "APPEND_DATA"
	dropData    dataMode = "DROP_DATA"
	processData dataMode = "CUSTOM_PROCESSING"
	refuseData  dataMode = "ERROR_WHEN_DATA_EXISTS"
)

type letterCase string

const (
	originalCase letterCase = "ORIGINAL"
	upperCase    letterCase = "UPPERCASE"
	lowerCase    letterCase = "LOWERCASE"
)

func (c letterCase) apply(name string) string {
	switch c {
	case upperCase:
		return strings.ToUpper(name)
	case lowerCase:
		return strings.ToLower(name)
	default:
		return name
	}
}

var (
	statementOption = option.String("query", "A statement to run for each row, with ? or :name for its values.")
	generateSQL     = option.Bool("generate_sink_sql", "Whether to write to a table without a query.")
	databaseOption  = option.String("database", "The database of the table, if not that of url.")
	schemaOption    = option.String("schema", "The schema of the table, in PostgreSQL.")
	tableOption     = option.String("table",
		"The table, as [schema.]table. By default it has the upstream table's name.")
	tablePrefix = option.String("tablePrefix", "Text to put before the table's name.")
	tableSuffix = option.String("tableSuffix", "Text to put after the table's name.")
	caseOption  = option.Enum("field_ide", "The case of the names of the table and its columns.",
		originalCase, upperCase, lowerCase).Default(originalCase)
	primaryKeys = option.Strings("primary_keys",
		"The columns by which rows are updated and deleted. By default the upstream primary key, or first unique key.")
	keysByTable = option.Custom("multi_table_config", "object",
		`Keys by pattern of the upstream table's name, as primary_keys { "pattern" = [columns] }.`, readKeyRules).Template()
	enableUpsert = option.Bool("enable_upsert", "Whether an inserted row replaces the one with its key.").Default(true)

	schemaSaveMode = option.Enum("schema_save_mode", "What to do about the table before a run.",
		createSchema, recreateSchema, requireSchema, ignoreSchema).Default(createSchema)
	dataSaveMode = option.Enum("data_save_mode", "What to do about the table's rows before a run.",
		appendData, dropData, processData, refuseData).Default(appendData)
	atomicRefresh = option.Bool("atomic_refresh", "Whether DROP_DATA and RECREATE_SCHEMA keep the old rows until the "+
		"new ones are all there. With false the table is emptied or dropped before it is loaded.").Default(true).Tuning()
	customSQL    = option.String("custom_sql", "What CUSTOM_PROCESSING runs.")
	createIndex  = option.Bool("create_index", "Whether a new table gets its keys and indexes.").Default(true)
	tableOptions = option.StringMap("table_options",
		"For a new table: engine, charset and collate in MySQL; fillfactor and tablespace in PostgreSQL.")

	roundSeconds = option.Bool(dialect.RoundOption,
		"Whether a time with more digits of a second than its column keeps is rounded. Otherwise it is a bad row.")
	// It is tuning so that a run which failed for a sequence can finish without.
	advanceSequences = option.Bool("advance_sequences",
		"Whether the table's sequences go on, after the run, where those of the source do.").Default(true).Tuning()

	exactlyOnce = option.Bool("is_exactly_once",
		"Whether rows are committed with checkpoints. By default they are, unless the job sets sink.flush.interval.")
	stagingLimit = option.Int64("staging_limit_mb", "The MiB of staged rows at which a checkpoint is taken early.").
			Default(32).Check(option.Between[int64](1, 1<<20)).Tuning()
	commitAttempts = option.Int("max_commit_attempts", "How often a commit is tried before the pipeline restarts.").
			Default(3).Check(option.AtLeast(0)).Tuning()
	batchSize = option.Int("batch_size", "At least once: the rows of a table that make a flush worthwhile.").
			Default(1000).Check(option.AtLeast(0)).Tuning()
	batchInterval = option.Millis("batch_interval_ms",
		"At least once: a row that comes this long after a flush causes one.").
		Check(option.AtLeast(time.Duration(0))).Tuning()
	maxRetries = option.Int("max_retries", "At least once: how often a flush is repeated after an outage.").
			Check(option.AtLeast(0)).Tuning()
)

func sinkOptions() []option.Spec {
	specs := slices.Concat(connectionOptions(), []option.Spec{
		statementOption, generateSQL, databaseOption, schemaOption, tableOption, tablePrefix, tableSuffix, caseOption,
		primaryKeys, keysByTable, enableUpsert, schemaSaveMode, dataSaveMode, customSQL, createIndex, tableOptions,
		roundSeconds, advanceSequences, atomicRefresh,
		exactlyOnce, stagingLimit, commitAttempts, batchSize, batchInterval, maxRetries,
	})
	for _, name := range []string{
		"auto_commit", "use_copy_statement", "xa_data_source_class_name", "transaction_timeout_sec",
		"is_primary_key_updated", "support_upsert_by_query_primary_key_exist", "support_upsert_by_insert_only",
		"fetch_size", "decimal_type_narrowing", "int_type_narrowing", "handle_blob_as_string", "oracle_insert_mode",
	} {
		specs = append(specs, option.Ignored(name))
	}
	return specs
}

// keyRule gives the keys of the tables whose names match.
type keyRule struct {
	tables  *regexp.Regexp
	columns []string
}

func readKeyRules(_ *option.Set, config *option.Value) (rules []keyRule, err error) {
	byPattern := config.Field("primary_keys")
	if byPattern == nil || byPattern.Kind != option.KindObject {
		return nil, errors.New(`expected primary_keys { "pattern" = [columns] }`)
	}
	for _, field := range byPattern.Fields {
		var rule keyRule
		if rule.tables, err = wholeMatch(field.Key); err != nil {
			return nil, err
		}
		for _, item := range field.Value.Items {
			rule.columns = append(rule.columns, item.Text)
		}
		if len(rule.columns) == 0 {
			return nil, field.Value.Position.Errorf("%q needs a list of columns", field.Key)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}
