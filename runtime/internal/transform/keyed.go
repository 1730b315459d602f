package transform

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/row"
)

var (
	partitionedByKey = option.Bool("partitioned_by_key",
		"Declares that all rows of a key come from one split, which allows env.shards.").Tuning()
	bufferBytes = option.Int("buffer_bytes",
		"The memory for changes to the state, over all tasks, at which a checkpoint is taken early.").
		Default(32 << 20).Check(option.AtLeast(1)).Tuning()

	duplicateKeys = option.Strings("keys", "The columns whose values make two rows the same.").Required()
	timeToLive    = option.Custom("ttl", "duration",
		"How long a key is remembered after its row passed, such as 90s, 24h or 7d. By default, for ever.", parseTTL)
)

// Keyed describes a step that keeps a value for each key. It is an Aggregate if it has an Aggregation, and otherwise
// a Deduplicate.
type Keyed struct {
	Input *row.Table
	Key   Key
	// TTL is 0 if keys never expire.
	TTL         time.Duration
	Aggregation *Aggregation

	Partitioned bool
	BufferBytes int
}

// defineKeyed adds the options that hold for a whole block, whatever the table.
func defineKeyed(name, summary string, plan planner, own ...option.Spec) Plugin {
	plugin := define(name, summary, plan, own...)
	planAll := plugin.Plan
	plugin.Options = append(plugin.Options, partitionedByKey, bufferBytes)
	plugin.Plan = func(options *option.Set, inputs []*row.Table) ([]Step, error) {
		partitioned, buffer := partitionedByKey.Get(options), bufferBytes.Get(options)
		steps, err := planAll(options, inputs)
		for _, step := range steps {
			if step.Keyed != nil {
				step.Keyed.Partitioned, step.Keyed.BufferBytes = partitioned, buffer
			}
		}
		return steps, err
	}
	return plugin
}

func planDeduplicate(rule *option.Set, input *row.Table) Step {
	key := planKey(rule, duplicateKeys, input)
	step := Step{Output: input, Keyed: &Keyed{Input: input, Key: key, TTL: timeToLive.Get(rule)}}
	if input.KeysUnproven && step.Keyed.TTL == 0 && keysInclude(input, duplicateKeys.Get(rule)) {
		step.Output = new(*input)
		step.Output.KeysUnproven = false
	}
	return step
}

// keysInclude reports whether the table has keys, and each of them includes all of some columns.
func keysInclude(table *row.Table, columns []string) bool {
	var keys [][]string
	if len(table.PrimaryKey.Columns) > 0 {
		keys = append(keys, table.PrimaryKey.Columns)
	}
	for _, constraint := range table.Constraints {
		if alone := (row.Table{Constraints: []row.Constraint{constraint}}); constraint.Type == row.UniqueKey {
			keys = append(keys, alone.FirstUniqueKey())
		}
	}
	return len(keys) > 0 && !slices.ContainsFunc(keys, func(key []string) bool {
		return slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(key, name) })
	})
}

func planKey(rule *option.Set, columns option.Option[[]string], input *row.Table) Key {
	names := columns.Get(rule)
	if len(names) == 0 && columns.IsSet(rule) {
		columns.Errorf(rule, "needs at least one column")
	}
	var key Key
	for _, name := range names {
		switch index := findColumn(rule, columns.Name(), input, name); {
		case index < 0:
		case slices.Contains(key, index):
			columns.Errorf(rule, "%q is named twice", name)
		case isNested(input.Columns[index].Type):
			columns.Errorf(rule, "%q is of type %s, which cannot be a key", name, input.Columns[index].Type).
				WithFix("take its parts out, or cast it to a string, with a Sql transform")
		default:
			key = append(key, index)
		}
	}
	return key
}

func isNested(t row.Type) bool { return t.ID.Layout() == row.InEnds || t.ID.Layout() == row.InChildren }

// durationUnits holds HOCON's spellings. A bare number is milliseconds, as in every other duration of a job.
var durationUnits = map[string]time.Duration{
	"": time.Millisecond, "ms": time.Millisecond, "millis": time.Millisecond,
	"millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
}

func parseTTL(_ *option.Set, value *option.Value) (time.Duration, error) {
	parts := regexp.MustCompile(`^\s*(\d+)\s*([a-z]*)\s*$`).FindStringSubmatch(value.Text)
	if parts == nil || durationUnits[parts[2]] == 0 {
		return 0, fmt.Errorf("%.40s is not a whole number with a unit of ms, s, m, h or d", value.JSON())
	}
	unit := durationUnits[parts[2]]
	count, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || count == 0 || count > math.MaxInt64/int64(unit) {
		return 0, errors.New("must be above 0 and below 292 years; leave it out to remember keys for ever")
	}
	return time.Duration(count) * unit, nil
}
