package jdbc

import (
	"errors"
	"regexp"
	"slices"

	"github.com/culvert/culvert/runtime/connector/option"
)

var (
	queryOption     = option.String("query", "A SELECT to read.")
	tablePath       = option.String("table_path", "A table to read, as [database.][schema.]table.")
	useRegex        = option.Bool("use_regex", "Whether the last part of table_path is a regular expression.")
	partitionColumn = option.String("partition_column", "The column whose ranges are read side by side.")
	partitionCount  = option.Int("partition_num", "The number of ranges of a query.").
			Default(10).Check(option.Between(1, 100_000)).Tuning()
	lowerBound    = option.String("partition_lower_bound", "The least value of partition_column to read.")
	upperBound    = option.String("partition_upper_bound", "The greatest value of partition_column to read.")
	excludeTables = option.Strings("exclude_tables", "Patterns for the tables that use_regex leaves out.")

	startsWithWhere = regexp.MustCompile(`(?i)^\s*(where\b|$)`)
	whereCondition  = option.String("where_condition",
		"A filter that starts with where. Beside table_list it applies to every table.").
		Check(func(condition string) error {
			if !startsWithWhere.MatchString(condition) {
				return errors.New("must start with where")
			}
			return nil
		})

	entryOptions = []option.Spec{
		tablePath, queryOption, useRegex, partitionColumn, partitionCount, lowerBound, upperBound,
		excludeTables, whereCondition,
		option.Ignored("use_select_count"), option.Ignored("skip_analyze"),
	}
	tableList = option.Objects("table_list", "The tables to read.", entryOptions...).
			Aliases("tables_configs").TableList()

	snapshotOption = option.Bool("snapshot", "Whether all tables are read as of one instant.").Default(true).Tuning()
	rowSecurity    = option.Bool("enable_row_security",
		"Whether a PostgreSQL table may be read as row-level security filters it.").Tuning()
	splitSize = option.Int64("split.size", "The least number of rows that is worth a split.").
			Default(8096).Check(option.AtLeast[int64](1)).Tuning()
	leastSpread = option.Float("split.even-distribution.factor.lower-bound",
		"The least ratio of an integer key's range to its rows at which the range is cut evenly.").
		Default(0.05).Tuning()
	greatestSpread = option.Float("split.even-distribution.factor.upper-bound",
		"The greatest such ratio. Beyond it the database finds the bounds.").Default(100).Tuning()
	concurrentRead = option.Bool("enable_concurrent_read", "Whether a table is split.").Default(true).Tuning()
	narrowIntegers = option.Bool("int_type_narrowing", "Whether MySQL's TINYINT(1) is read as a boolean.").Default(true)
)

func sourceOptions() []option.Spec {
	return slices.Concat(connectionOptions(), entryOptions, []option.Spec{
		tableList, snapshotOption, rowSecurity, splitSize, leastSpread, greatestSpread, concurrentRead, narrowIntegers,
		option.Ignored("batch_size"), option.Ignored("max_retries"), option.Ignored("auto_commit"),
		option.Ignored("fetch_size"), option.Ignored("decimal_type_narrowing"),
		option.Ignored("split.sample-sharding.threshold"), option.Ignored("split.inverse-sampling.rate"),
		option.Ignored("split.allow-sampling"), option.Ignored("split.string*"),
		option.Unsupported("handle_blob_as_string", "cast the column to text in a query"),
	})
}

// entry is what the job says of one table, one pattern of tables or one query.
type entry struct {
	options      *option.Set
	path, query  string
	regex        bool
	partitioning partitioning
	exclusions   []*exclusion
	// filters start with where. Each applies to the rows that those before it leave.
	filters []string
}

type partitioning struct {
	column, lower, upper string
	count                int
}

func readEntries(options *option.Set) []entry {
	sets, listed := tableList.Lookup(options)
	switch {
	case !listed:
		sets = []*option.Set{options}
	case queryOption.IsSet(options) || tablePath.IsSet(options):
		tableList.Errorf(options, "cannot be combined with query or table_path beside it")
	case len(sets) == 0:
		tableList.Errorf(options, "lists no table")
	}
	filters, exclusions := readFilters(options), readExclusions(options)
	entries := make([]entry, len(sets))
	for i, set := range sets {
		e := entry{
			options: set, path: tablePath.Get(set), query: trimStatement(queryOption.Get(set)),
			regex: useRegex.Get(set), filters: filters, exclusions: exclusions,
			partitioning: partitioning{
				column: partitionColumn.Get(set), count: partitionCount.Get(set),
				lower: lowerBound.Get(set), upper: upperBound.Get(set),
			},
		}
		if listed {
			e.filters = slices.Concat(readFilters(set), filters)
			e.exclusions = slices.Concat(readExclusions(set), exclusions)
		}
		switch {
		case e.path == "" && e.query == "":
			set.Errorf("", "set query, table_path or table_list")
		case e.path == "" && len(sets) > 1:
			set.Errorf("", "each entry of table_list needs a table_path, which names its table")
		case e.regex && e.query != "":
			useRegex.Errorf(set, "cannot be combined with query")
		case e.partitioning.column == "" && e.partitioning.lower+e.partitioning.upper != "":
			set.Errorf("", "a bound of the partitions needs partition_column")
		}
		entries[i] = e
	}
	return entries
}

func readFilters(options *option.Set) []string {
	if where := trimStatement(whereCondition.Get(options)); where != "" {
		return []string{where}
	}
	return nil
}
