package kafka

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/row"
)

const stateVersion = 1

var (
	tableList = option.Objects("tables_configs", "Several tables, each with its own topics, schema and start.",
		subscriptionOptions...).Aliases("table_list").TableList()
	commitOffsets = option.Bool("commit_on_checkpoint",
		"Whether each checkpoint's offsets are committed to the group.").Default(true).Tuning()
	discoveryMillis = option.Int("partition-discovery.interval-millis",
		"How often a streaming job looks for new topics and partitions. 0 or less: only when it starts.").
		Default(30_000).Tuning()
	onExpired = option.Enum("on_expired_offsets", "What to do when unread messages are gone.", fail, skip).
			Default(fail).Tuning()
	skipLeaderless = option.Bool("ignore_no_leader_partition", "Not supported.").Default(false)
)

func sourceOptions() []option.Spec {
	return slices.Concat([]option.Spec{
		cluster.Servers, cluster.Properties, tableList, commitOffsets, discoveryMillis, onExpired, skipLeaderless,
		option.Ignored("poll.timeout"), option.Ignored("reader_cache_queue_size"),
	}, subscriptionOptions)
}

type source struct {
	cluster       *cluster.Config
	subscriptions []*subscription
	byTable       map[string]*subscription

	streaming, commit, skipExpired bool
	discoveryPause                 time.Duration
	chunkRows, chunkBytes          int
}

func newSource(_ context.Context, config connector.SourceConfig) (connector.Source, error) {
	set := config.Options
	s := &source{
		cluster: cluster.Read(set, config.Log), byTable: map[string]*subscription{},
		streaming: config.Streaming, commit: commitOffsets.Get(set), skipExpired: onExpired.Get(set) == skip,
		discoveryPause: time.Duration(min(discoveryMillis.Get(set), 1<<40)) * time.Millisecond,
		chunkRows:      min(cmp.Or(config.ChunkRows, row.TargetRows), row.TargetRows),
		chunkBytes:     min(cmp.Or(config.ChunkBytes, row.TargetBytes), row.TargetBytes),
	}
	if skipLeaderless.Get(set) {
		skipLeaderless.Errorf(set, "is not supported: it would leave messages unread")
	}
	for _, entry := range entries(set) {
		sub := readSubscription(entry, config)
		if s.byTable[sub.name()] != nil {
			topics.Errorf(entry, "two tables are named %s", sub.name()).WithFix("name each with schema.table")
		}
		s.subscriptions, s.byTable[sub.name()] = append(s.subscriptions, sub), sub
	}
	return s, set.Err()
}

// entries returns the options of each table. An entry of a list inherits what it does not set from the block.
func entries(set *option.Set) []*option.Set {
	if !tableList.IsSet(set) {
		return []*option.Set{set}
	}
	if topics.IsSet(set) {
		topics.Errorf(set, "cannot be combined with a list of tables").WithFix("move it into the list")
	}
	list, isList := tableList.Lookup(set)
	if isList && len(list) == 0 {
		tableList.Errorf(set, "lists no table")
	}
	for i, entry := range list {
		merged := *entry.Value()
		merged.Fields = slices.Concat(merged.Fields, set.Value().Fields)
		list[i] = set.Nested(&merged)
	}
	return list
}

func (s *source) Describe() connector.SourceInfo {
	info := connector.SourceInfo{
		Unbounded: s.streaming, Multiplexed: true, StateVersion: stateVersion, Reads: s.inputs(),
	}
	var groups []string
	for _, sub := range s.subscriptions {
		info.Tables = append(info.Tables, sub.table)
		info.Continues = info.Continues || s.commit && sub.start == fromGroup
		if sub.group != "" && !slices.Contains(groups, sub.group) {
			groups = append(groups, sub.group)
		}
	}
	info.Consumer = strings.Join(groups, ",")
	return info
}

// Partition keeps the tables that read one partition in one shard, since they share its offset in a consumer group.
func (s *source) Partition(split connector.Split) (topic string, number int) {
	p, err := decode[position](split.Position)
	if err != nil {
		// Its reader reports the damage.
		return split.ID, -1
	}
	return p.Topic, int(p.Index)
}
