package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/message"
)

var (
	formats      = []message.Format{message.JSON, message.Text, message.Debezium, message.Canal}
	otherFormats = []string{
		"maxwell_json", "ogg_json", "avro", "protobuf", "native",
		"compatible_debezium_json", "compatible_kafka_connect_json",
	}

	format = option.Custom("format", "string",
		"How a message spells its rows: json, text, debezium_json or canal_json.",
		parseFormat).Default(message.JSON)
	fieldDelimiter = option.String("field_delimiter", "What separates the fields of a text message.").Default(",").
			Check(notEmpty)
	escapeChar = option.String("escape_char", "The character that protects a delimiter within a text field.").
			Check(oneASCII)

	formatOptions = []option.Spec{
		format, fieldDelimiter, escapeChar,
		option.Ignored("kafka.request.timeout.ms"),
		// These belong to formats that are refused by name.
		option.Ignored("protobuf_*"), option.Ignored("avro_schema"), option.Ignored("strip_schema_registry_header"),
		option.Ignored("key_converter_schema_enabled"), option.Ignored("value_converter_schema_enabled"),
	}
)

func parseFormat(_ *option.Set, written *option.Value) (message.Format, error) {
	const choices = "json, text, debezium_json or canal_json"
	name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(written.Text)), "-", "_")
	switch {
	case slices.Contains(formats, message.Format(name)):
		return message.Format(name), nil
	case slices.Contains(otherFormats, name):
		return "", fmt.Errorf("%s is not supported; use %s", name, choices)
	default:
		return "", fmt.Errorf("expected %s, found %.60q", choices, written.Text)
	}
}

func notEmpty(text string) error {
	if text == "" {
		return errors.New("is empty")
	}
	return nil
}

func oneASCII(text string) error {
	if len(text) != 1 || text[0] >= 0x80 {
		return errors.New("must be one ASCII character")
	}
	return nil
}

func readFormat(set *option.Set) message.Settings {
	settings := message.Settings{Format: format.Get(set), Separator: fieldDelimiter.Get(set)}
	if escape := escapeChar.Get(set); escape != "" {
		settings.Escape = escape[0]
	}
	return settings
}
