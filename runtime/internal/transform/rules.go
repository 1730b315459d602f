package transform

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/transform/javaregex"
	"github.com/culvert/culvert/runtime/row"
)

type matchMode string

const (
	firstMatch matchMode = "FIRST_MATCH"
	allMatch   matchMode = "ALL_MATCH"
)

var (
	tableMatch = option.String("table_match_regex",
		"The tables that the block's own options apply to, matched against the whole table id.").Default(".*")
	tablePath     = option.String("table_path", "The id of the table that this rule is for.").Required()
	ruleMatchMode = option.Enum("rule_match_mode",
		"Allows several rules for one table, and applies the first or all of them in order.", firstMatch, allMatch)
)

// ruleBook decides which options apply to which table, in the same way for every transform.
type ruleBook struct {
	plan     planner
	own      []option.Spec
	perTable option.Option[[]*option.Set]
}

func perTable(own ...option.Spec) option.Option[[]*option.Set] {
	return option.Objects("table_transform", "Rules for single tables, which replace the block's own options.",
		append([]option.Spec{tablePath}, own...)...)
}

func newRuleBook(plan planner, own []option.Spec) ruleBook {
	return ruleBook{plan: plan, own: own, perTable: perTable(own...)}
}

func (b ruleBook) planAll(options *option.Set, inputs []*row.Table) ([]Step, error) {
	rules := b.rulesByTable(options)
	matcher, err := javaregex.Whole(tableMatch.Get(options))
	if err != nil {
		tableMatch.Errorf(options, "%w", err)
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	// A block that has only table_transform leaves the other tables alone.
	hasOwnRule := !b.perTable.IsSet(options) || slices.ContainsFunc(b.own, func(spec option.Spec) bool {
		return slices.ContainsFunc(spec.Info().Names(), options.Has)
	})
	if !hasOwnRule && len(rules) == 0 {
		b.perTable.Errorf(options, "it is empty, so this transform would have no effect").
			WithFix("add a rule, or remove the block")
	}
	steps := make([]Step, len(inputs))
	makers := map[string]row.TableID{}
	for i, input := range inputs {
		applicable := rules[input.ID.String()]
		if len(applicable) == 0 && hasOwnRule && matcher.Match([]byte(input.ID.String())) {
			applicable = []*option.Set{options}
		}
		steps[i] = Step{Output: input}
		for _, rule := range applicable {
			next := b.plan(rule, steps[i].Output)
			if next.Output == nil {
				break
			}
			if steps[i].Keyed != nil {
				rule.Errorf("", "the table %s already has a rule, and this transform takes only one", input.ID).
					WithFix("use a second block")
			}
			steps[i] = steps[i].then(next)
		}
		id := steps[i].Output.ID.String()
		if other, taken := makers[id]; taken && other != input.ID {
			options.Errorf("", "the tables %s and %s would both be named %s", other, input.ID, id)
		}
		makers[id] = input.ID
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return steps, nil
}

func (b ruleBook) rulesByTable(options *option.Set) map[string][]*option.Set {
	mode := ruleMatchMode.Get(options)
	rules := map[string][]*option.Set{}
	for _, rule := range b.perTable.Get(options) {
		path := strings.TrimSpace(tablePath.Get(rule))
		switch {
		case len(rules[path]) == 0 || mode == allMatch:
			rules[path] = append(rules[path], rule)
		case mode != firstMatch:
			tablePath.Errorf(rule, "%s already has a rule", path).
				WithFix("set rule_match_mode to FIRST_MATCH or ALL_MATCH")
		}
	}
	return rules
}

// CheckRules records each rule that matches no table, since the table that it was meant for would pass untouched. The
// tables that failed count too: their rules are for when they rejoin.
func CheckRules(options *option.Set, inputs []*row.Table, failed []row.TableID) {
	var ids []string
	for _, input := range inputs {
		ids = append(ids, input.ID.String())
	}
	for _, id := range failed {
		ids = append(ids, id.String())
	}
	known := sync.OnceValue(func() string { return "the tables are " + listed(ids) })
	if pattern, isSet := tableMatch.Lookup(options); isSet {
		matcher, err := javaregex.Whole(pattern)
		if err == nil && !slices.ContainsFunc(ids, func(id string) bool { return matcher.Match([]byte(id)) }) {
			tableMatch.Errorf(options, "%q matches the whole id of no table", pattern).WithFix(known())
		}
	}
	sorted := slices.Sorted(slices.Values(ids))
	for _, rule := range perTable().Get(options) {
		path, isSet := tablePath.Lookup(rule)
		if _, found := slices.BinarySearch(sorted, strings.TrimSpace(path)); isSet && !found {
			tablePath.Errorf(rule, "no table has the id %q", path).WithFix(known())
		}
	}
}

func listed(ids []string) string {
	const most = 20
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:most], ", "), len(ids)-most)
	}
	return strings.Join(ids, ", ")
}
