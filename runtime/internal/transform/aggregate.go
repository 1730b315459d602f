package transform

import (
	"cmp"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/row"
)

type function string

const (
	countOf function = "count"
	sumOf   function = "sum"
	minOf   function = "min"
	maxOf   function = "max"
)

// sumPrecision is the least precision of a sum of decimals, and the most that many targets allow.
const sumPrecision = 38

var (
	groupBy = option.Strings("group_by", "The columns whose values make a group. They become the primary key.").
		Required()

	aggregateFunction = option.Enum("function", "What to compute.", countOf, sumOf, minOf, maxOf).Required()
	aggregateField    = option.String("field", "The column to compute it of. Without one, count counts rows.")
	aggregateName     = option.String("name", "The name of the result. By default like sum_amount, or count.")
	aggregates        = option.Objects("aggregates", "The results for each group.",
		aggregateFunction, aggregateField, aggregateName).Required()

	emitUpdateBefore = option.Bool("emit_update_before",
		"In a streaming job, sends a group's former results as UPDATE_BEFORE ahead of each update.")
)

// Aggregation is what an Aggregate computes for each group.
type Aggregation struct {
	// UpdateBefore asks for the former row ahead of each update.
	UpdateBefore bool
	keyColumns   int
	results      []result
}

type result struct {
	function function
	// column is -1 for a count of rows.
	column int
	field  string
	output row.Type
}

func planAggregate(rule *option.Set, input *row.Table) Step {
	key := planKey(rule, groupBy, input)
	aggregation := &Aggregation{UpdateBefore: emitUpdateBefore.Get(rule), keyColumns: len(key)}
	grouped := &shape{input: input}
	for _, index := range key {
		column := grouped.carried(index, input.Columns[index].Name)
		column.AutoIncrement = false
		grouped.add(column)
	}
	entries := aggregates.Get(rule)
	if len(entries) == 0 && aggregates.IsSet(rule) {
		aggregates.Errorf(rule, "needs at least one entry").WithFix("for distinct keys alone, use Deduplicate")
	}
	for _, entry := range entries {
		if planned, column, ok := planResult(entry, input); ok {
			aggregation.results = append(aggregation.results, planned)
			grouped.add(grouped.compute(column))
		}
	}
	if rule.Err() != nil {
		return Step{}
	}
	grouped.checkNames(rule)
	output := grouped.table()
	output.PrimaryKey, output.Constraints, output.Omitted = row.Key{Columns: groupBy.Get(rule)}, nil, nil
	output.KeysUnproven = false
	return Step{Output: output, Keyed: &Keyed{Input: input, Key: key, Aggregation: aggregation}}
}

func planResult(entry *option.Set, input *row.Table) (r result, column row.Column, ok bool) {
	r = result{function: aggregateFunction.Get(entry), column: -1, field: aggregateField.Get(entry)}
	name := string(r.function)
	var of row.Column
	if aggregateField.IsSet(entry) {
		if r.column = findColumn(entry, aggregateField.Name(), input, r.field); r.column < 0 {
			return r, column, false
		}
		name, of = name+"_"+r.field, input.Columns[r.column]
	}
	switch id := of.Type.ID; {
	case r.function == "":
		return r, column, false
	case r.function == countOf:
		column = row.Column{Type: row.Type{ID: row.BigInt}, NotNull: true}
	case r.column < 0:
		entry.Errorf("", "%s needs a field", r.function)
		return r, column, false
	case isNested(of.Type) || r.function == sumOf && !id.IsNumeric():
		aggregateField.Errorf(entry, "%q is of type %s, which has no %s", r.field, of.Type, r.function).
			WithFix("cast it with a Sql transform")
		return r, column, false
	case r.function != sumOf:
		column = row.Column{Type: of.Type, Length: of.Length, Scale: of.Scale, Declared: of.Declared}
	case id.IsInteger():
		column.Type = row.Type{ID: row.BigInt}
	case id != row.Decimal:
		column.Type = row.Type{ID: row.Double}
	case of.Type.Precision == 0:
		column.Type = of.Type
	default:
		column.Type = row.DecimalOf(max(sumPrecision, of.Type.Precision), of.Type.Scale)
	}
	column.Name, r.output = cmp.Or(aggregateName.Get(entry), name), column.Type
	return r, column, true
}
