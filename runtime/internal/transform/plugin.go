package transform

import (
	"slices"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/row"
)

// Plugin makes the transforms of one name.
type Plugin struct {
	// Name is the block's name in a job file, matched in any case.
	Name    string
	Summary string
	// Options declares every option that Plan reads.
	Options []option.Spec
	// Plan checks the options against the input tables, and returns one step for each of them.
	Plan func(options *option.Set, inputs []*row.Table) ([]Step, error)
}

// Plugins returns every transform.
func Plugins() []Plugin {
	return []Plugin{
		defineKeyed("Aggregate", "Counts, sums, and finds the least and greatest values, for each group of rows.",
			planAggregate, groupBy, aggregates, emitUpdateBefore),
		define("Copy", "Appends copies of columns.", planCopy, copyFields, copySource, copyDestination),
		defineKeyed("Deduplicate", "Keeps the first row of each key.", planDeduplicate, duplicateKeys, timeToLive),
		define("FieldMapper", "Selects, renames and reorders columns.", planFieldMapper, fieldMapper),
		define("FieldRename", "Renames columns by rule.", planFieldRename,
			convertCase, replacements, namePrefix, nameSuffix, specificNames),
		define("Filter", "Keeps or drops columns.", planFilter, includeFields, excludeFields),
		define("FilterRowKind", "Keeps or drops rows by their kind.", planFilterRowKind, includeKinds, excludeKinds),
		define("JsonPath", "Appends columns taken from JSON.", planJSONPath, jsonColumns, jsonRowError),
		define("Replace", "Replaces text within a column.", planReplace,
			replaceFields, replacePattern, replaceWith, replaceIsRegex, replaceFirst),
		define("RowKindExtractor", "Appends each row's kind as a column, and makes the row an insert.",
			planRowKindExtractor, kindColumn, kindSpelling),
		define("Split", "Splits a column into several.", planSplit, splitField, splitSeparator, splitOutputs),
		define("Sql", "Filters rows and computes columns with a query.", planSQL, sqlQuery, sqlEngine,
			option.IgnoredAt("where_rejected_update_as_delete", "filter where the rows are read", "false")),
		define("TableRename", "Renames tables by rule.", planTableRename,
			convertCase, replacements, namePrefix, nameSuffix),
	}
}

// failOnError comes last, so that a transform's own option of that name is found first.
var failOnError = option.IgnoredAt("row_error_handle_way", "set bad rows aside with env.dead_letter", "FAIL")

// planner plans one rule for one table. It records mistakes in rule, and its result then counts for nothing.
type planner func(rule *option.Set, input *row.Table) Step

func define(name, summary string, plan planner, own ...option.Spec) Plugin {
	rules := newRuleBook(plan, own)
	return Plugin{
		Name:    name,
		Summary: summary,
		Options: append(slices.Clone(own), tableMatch, rules.perTable, ruleMatchMode, failOnError),
		Plan:    rules.planAll,
	}
}
