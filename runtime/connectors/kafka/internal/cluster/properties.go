package cluster

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector/option"
)

// harmless lists the properties that tune the Java client, or that SeaTunnel overrides. A * ends a prefix.
var harmless = []string{
	"allow.auto.create.topics", "auto.commit.interval.ms", "auto.include.jmx.reporter", "check.crcs",
	"client.dns.lookup", "compression.gzip.level", "compression.lz4.level", "compression.zstd.level",
	"enable.auto.commit", "enable.metrics.push", "group.instance.id", "group.protocol", "group.remote.assignor",
	"heartbeat.interval.ms", "key.deserializer", "key.serializer", "max.in.flight.requests.per.connection",
	"max.poll.*", "metadata.max.idle.ms", "metadata.recovery.*", "metric.reporters", "metrics.*",
	"partition.assignment.strategy", "partitioner.adaptive.partitioning.enable", "partitioner.availability.timeout.ms",
	"receive.buffer.bytes", "reconnect.backoff.*", "retries", "retry.backoff.*", "sasl.login.refresh.*",
	"send.buffer.bytes", "session.timeout.ms", "socket.connection.setup.timeout.max.ms", "ssl.keymanager.algorithm",
	"ssl.keystore.type", "ssl.trustmanager.algorithm", "ssl.truststore.type", "value.deserializer", "value.serializer",
}

// refused gives the reason for each property that would change what happens, and is not implemented.
var refused = map[string]string{
	"bootstrap.servers":          "set it beside kafka.config",
	"group.id":                   "set consumer.group beside kafka.config",
	"transactional.id":           "set transaction_prefix beside kafka.config",
	"interceptor.classes":        "it names Java classes",
	"config.providers":           "it names Java classes; pass values with -i or the environment",
	"exclude.internal.topics":    "a pattern never matches an internal topic",
	"java.security.krb5.conf":    "there is no Kerberos",
	"sasl.kerberos.service.name": "there is no Kerberos",
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	})
}

// properties reads kafka.config, and remembers which names were asked for.
type properties struct {
	set    *option.Set
	values map[string]string
	known  []string
	log    *slog.Logger
}

func (p *properties) errorf(name, format string, args ...any) {
	Properties.Errorf(p.set, "%s %w", name, fmt.Errorf(format, args...))
}

func (p *properties) lookup(name string) (string, bool) {
	p.known = append(p.known, name)
	value, isSet := p.values[name]
	return strings.TrimSpace(value), isSet
}

func (p *properties) text(name string) string {
	value, _ := p.lookup(name)
	return value
}

// choice returns one of choices, by default the first.
func (p *properties) choice(name string, choices ...string) string {
	value, isSet := p.lookup(name)
	if !isSet {
		return choices[0]
	}
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
		return choices[i]
	}
	p.errorf(name, "= %.80q is not supported; it may be one of %q", value, choices)
	return choices[0]
}

func (p *properties) number(name string, fallback, least int32) int32 {
	value, isSet := p.lookup(name)
	if !isSet {
		return fallback
	}
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil || number < int64(least) {
		p.errorf(name, "must be a whole number of at least %d, not %.80q", least, value)
		return fallback
	}
	return int32(min(number, math.MaxInt32))
}

func (p *properties) millis(name string, fallback time.Duration) time.Duration {
	return time.Duration(p.number(name, int32(fallback.Milliseconds()), 1)) * time.Millisecond
}
