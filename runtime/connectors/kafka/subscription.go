package kafka

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/message"
	"github.com/culvert/culvert/runtime/internal/format/naming"
	"github.com/culvert/culvert/runtime/internal/schema"
	"github.com/culvert/culvert/runtime/row"
)

type startMode string

const (
	fromGroup     startMode = "group_offsets"
	fromEarliest  startMode = "earliest"
	fromLatest    startMode = "latest"
	fromTimestamp startMode = "timestamp"
	fromOffsets   startMode = "specific_offsets"

	fail = "fail"
	skip = "skip"
)

var (
	topics    = option.String("topic", "The topics to read, separated by commas, or a regular expression.").Required()
	isPattern = option.Bool("pattern", "Whether topic is a regular expression for whole names.").Default(false)
	group     = option.String("consumer.group", "The group whose offsets are read and committed. "+
		"By default each source of each job has its own.").Check(notEmpty).Tuning()
	start = option.Enum("start_mode", "Where a new run begins.",
		fromGroup, fromEarliest, fromLatest, fromTimestamp, fromOffsets).Default(fromGroup)
	startTime = option.Int64("start_mode.timestamp", "The time to begin at, in milliseconds since 1970.").
			Check(option.AtLeast[int64](0)).Required()
	endTime = option.Int64("start_mode.end_timestamp", "The time before which a batch job stops.").
		Check(option.AtLeast[int64](0))
	startOffsets = option.StringMap("start_mode.offsets", "The offsets to begin at, as topic-partition = offset.").
			Required()
	onBadMessage = option.Enum("format_error_handle_way", "What to do with a message that cannot be read.", fail, skip).
			Default(fail).Tuning()
	ignoreErrors = option.Bool("debezium-json.ignore-parse-errors", "The same as format_error_handle_way = skip.").
			Aliases("canal-json.ignore-parse-errors").Default(false).Tuning()

	filterDatabase = option.String("database_name", "The database.")
	filterSchema   = option.String("schema_name", "The schema.")
	filterTable    = option.String("table_name", "The table.")
	debeziumFilter = option.Object("debezium_record_table_filter", "The only table whose Debezium events are read.",
		filterDatabase, filterSchema, filterTable)
	canalDatabases = option.String("canal-json.database.include", "A regular expression for the databases to read.")
	canalTables    = option.String("canal-json.table.include", "A regular expression for the tables to read.")

	isNative = option.Bool("is_native", "Not supported.").Default(false)

	subscriptionOptions = slices.Concat([]option.Spec{
		topics, isPattern, schema.Option, group, start, startTime, endTime, startOffsets, onBadMessage, ignoreErrors,
		debeziumFilter, canalDatabases, canalTables, isNative,
		// An event shows whether it has a schema.
		option.Ignored("debezium_record_include_schema"),
	}, formatOptions)
)

// subscription is one table, and the topics that fill it.
type subscription struct {
	table *row.Table
	pool  *row.Pool
	// Either names or pattern is set.
	names   []string
	pattern *regexp.Regexp

	settings message.Settings
	skipBad  bool

	group     string
	start     startMode
	startTime int64
	offsets   map[cluster.Partition]int64
	// endTime is cluster.LogEnd unless it is set.
	endTime int64
}

// readSubscription reads the source's block, or an entry of its list of tables.
func readSubscription(set *option.Set, config connector.SourceConfig) *subscription {
	s := &subscription{
		settings: readFormat(set), skipBad: onBadMessage.Get(set) == skip || ignoreErrors.Get(set),
		group: group.Get(set), start: start.Get(set), endTime: cluster.LogEnd,
	}
	if isNative.Get(set) {
		isNative.Errorf(set, "the native format is not supported")
	}
	s.readTable(set, s.readTopics(set))
	s.readRange(set, config.Streaming)
	s.readFilters(set)
	s.settings.Omissions = naming.NewOmissions(config.Log.With("table", s.table.ID.String()))
	if _, err := message.NewDecoder(s.table, s.settings); err != nil {
		format.Errorf(set, "%w", err)
	}
	return s
}

// readTopics returns the default name of the table.
func (s *subscription) readTopics(set *option.Set) string {
	text := strings.TrimSpace(topics.Get(set))
	if !topics.IsSet(set) {
		return text
	}
	if isPattern.Get(set) {
		s.pattern = wholeMatch(set, topics)
		return text
	}
	for name := range strings.SplitSeq(strings.Trim(text, ","), ",") {
		name = strings.TrimSpace(name)
		if err := cluster.CheckName(name); err != nil {
			topics.Errorf(set, "%w", err).WithFix("for a regular expression, set pattern = true")
		}
		if !slices.Contains(s.names, name) {
			s.names = append(s.names, name)
		}
	}
	return strings.Join(s.names, ",")
}

// wholeMatch compiles an option into an expression for whole names. It returns nil if the option is not set.
func wholeMatch(set *option.Set, o option.Option[string]) *regexp.Regexp {
	text, isSet := o.Lookup(set)
	if !isSet {
		return nil
	}
	pattern, err := regexp.Compile(text)
	if err == nil {
		pattern, err = regexp.Compile("^(?:" + text + ")$")
	}
	if err != nil {
		o.Errorf(set, "%w", err)
	}
	return pattern
}

func (s *subscription) readTable(set *option.Set, name string) {
	if s.table = schema.Table(set, ""); s.table == nil {
		s.table = &row.Table{Columns: []row.Column{{Name: "content", Type: row.Type{ID: row.String}}}}
		s.settings.Format = message.Whole
	}
	if !set.Has("schema.table") {
		s.table.ID = row.TableID{Name: name}
	}
	s.table.Catalog, s.pool = pluginName, row.NewPool(s.table)
}

func (s *subscription) readRange(set *option.Set, streaming bool) {
	if end, isSet := endTime.Lookup(set); isSet {
		if s.endTime = end; streaming {
			endTime.Errorf(set, "needs a batch job")
		}
	}
	switch s.start {
	case fromTimestamp:
		s.startTime = startTime.Get(set)
	case fromOffsets:
		s.offsets = map[cluster.Partition]int64{}
		for key, text := range startOffsets.Get(set) {
			cut := strings.LastIndexByte(key, '-')
			index, badIndex := strconv.ParseInt(key[cut+1:], 10, 32)
			offset, badOffset := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
			if cut < 1 || badIndex != nil || badOffset != nil || offset < 0 {
				startOffsets.Errorf(set, "expected topic-partition = offset, found %.80s = %.80s", key, text)
				continue
			}
			s.offsets[cluster.Partition{Topic: key[:cut], Index: int32(index)}] = offset
		}
	}
}

func (s *subscription) readFilters(set *option.Set) {
	if s.settings.Format == message.Canal {
		s.settings.Database, s.settings.Table = wholeMatch(set, canalDatabases), wholeMatch(set, canalTables)
	}
	filter := debeziumFilter.Get(set)
	if filter == nil || s.settings.Format != message.Debezium {
		return
	}
	exactly := func(o option.Option[string]) *regexp.Regexp {
		if name := o.Get(filter); name != "" {
			return regexp.MustCompile("^" + regexp.QuoteMeta(strings.ToValidUTF8(name, "?")) + "$")
		}
		return nil
	}
	s.settings.Database, s.settings.Schema = exactly(filterDatabase), exactly(filterSchema)
	s.settings.Table = exactly(filterTable)
}

func (s *subscription) name() string { return s.table.ID.String() }

// groupOf returns the consumer group, which by default is that of the job id or file.
func (s *subscription) groupOf(attempt connector.Attempt) string {
	if s.group != "" {
		return s.group
	}
	return defaultGroup(attempt.Job, attempt.Vertex)
}
