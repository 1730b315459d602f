package kafka

import (
	"regexp"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/message"
	"github.com/culvert/culvert/runtime/internal/format/jsonrow"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

var (
	sinkTopic = option.String("topic", "The topic to write. ${name} stands for the value of that column.").
			Required().Template()
	keyFields = option.Strings("partition_key_fields", "The columns that make up a message's key, as a JSON object.")

	placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)
)

// route says how the rows of one table become messages.
type route struct {
	table    *row.Table
	settings message.Settings
	// topic is the literal text around the columns in topicParts. It has one element more.
	topic      []string
	topicParts []topicPart
	key        []int
	keyEncoder *jsonrow.Encoder
}

type topicPart struct {
	column int
	format scalar.Formatter
}

func readRoute(target connector.Target) *route {
	set := target.Options
	r := &route{table: target.Table, settings: readFormat(set)}
	if _, err := message.NewEncoder(r.table, r.settings); err != nil {
		format.Errorf(set, "%w", err)
	}
	if topic := strings.TrimSpace(sinkTopic.Get(set)); sinkTopic.IsSet(set) {
		r.readTopic(set, topic)
	}
	names, isSet := keyFields.Lookup(set)
	if !isSet && r.settings.Format.IsChangelog() {
		// Without a key, the changes of one row would scatter over partitions and lose their order.
		names = r.table.PrimaryKey.Columns
	}
	key := &row.Table{}
	for _, name := range names {
		if column := r.column(set, keyFields.Name(), name); column >= 0 {
			r.key, key.Columns = append(r.key, column), append(key.Columns, r.table.Columns[column])
		}
	}
	var err error
	if r.keyEncoder, err = jsonrow.NewEncoder(key, scalar.Settings{}); err != nil {
		keyFields.Errorf(set, "%w", err)
	}
	return r
}

func (r *route) readTopic(set *option.Set, topic string) {
	if err := cluster.CheckName(placeholder.ReplaceAllString(topic, "_")); err != nil {
		sinkTopic.Errorf(set, "%w", err)
	}
	r.topic = placeholder.Split(topic, -1)
	for _, match := range placeholder.FindAllStringSubmatch(topic, -1) {
		if column := r.column(set, sinkTopic.Name(), match[1]); column >= 0 {
			format, err := scalar.NewFormatter(r.table.Columns[column].Type, scalar.Settings{})
			if err != nil {
				sinkTopic.Errorf(set, "column %q: %w", match[1], err)
			}
			r.topicParts = append(r.topicParts, topicPart{column, format})
		}
	}
}

func (r *route) column(set *option.Set, key, name string) int {
	column := r.table.Index(name)
	if column < 0 {
		set.Errorf(key, "table %s has no column %q", r.table.ID, name).
			WithFix("the columns are " + strings.Join(r.table.Names(), ", "))
	}
	return column
}

func (r *route) fixedTopic() (name string, isFixed bool) {
	if len(r.topicParts) > 0 {
		return "", false
	}
	return r.topic[0], true
}
