// Package cluster turns Java client properties into franz-go clients, and asks a cluster about its topics.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/spelling"
)

// The options that say how to reach a cluster.
var (
	Servers = option.Strings("bootstrap.servers", "Brokers to ask first, as host:port, separated by commas.").
		Required().Check(checkServers).Tuning()
	Properties = option.StringMap("kafka.config", "Client properties, named as in the Java client.").Tuning()
)

// Fallback says where a partition is read from when the start mode has no offset for it.
type Fallback string

// The values of auto.offset.reset.
const (
	Earliest Fallback = "earliest"
	Latest   Fallback = "latest"
	None     Fallback = "none"
)

// Config is how to reach a cluster, and the properties that the connector itself acts on.
type Config struct {
	// Patience bounds the wait for a cluster that does not answer.
	Patience time.Duration

	Fallback      Fallback
	ReadCommitted bool

	// LeaderAck is set when a message counts as written before it is replicated.
	LeaderAck          bool
	Idempotent         bool
	RoundRobin         bool
	MaxMessageBytes    int
	DeliveryTimeout    time.Duration
	TransactionTimeout time.Duration

	servers []string
	options []kgo.Opt
	// codec is apart from the options, since each client rewrites the list of codecs in the option that it is given.
	codec kgo.CompressionCodec
	// requestBytes is the client's limit on a batch, and guessedBatchBytes that of a topic which does not tell its own.
	requestBytes, guessedBatchBytes int
	id                              atomic.Pointer[string]
}

// Read reads [Servers] and [Properties], and any key store that they name. Mistakes are recorded in set.
func Read(set *option.Set, log *slog.Logger) *Config {
	c := &Config{}
	for _, server := range Servers.Get(set) {
		c.servers = append(c.servers, addressOf(server))
	}
	p := &properties{set: set, values: Properties.Get(set), log: log}
	c.options = []kgo.Opt{kgo.SeedBrokers(c.servers...), kgo.DisableClientMetrics()}
	c.readConnection(p)
	c.readConsumer(p)
	c.readProducer(p)
	c.options = append(c.options, security(p)...)
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		switch {
		case slices.Contains(p.known, name) || matchesAny(name, harmless):
		case refused[name] != "":
			p.errorf(name, "is not supported: %s", refused[name])
		case matchesAny(name, []string{"ssl.*", "sasl.*", "security.*", "partitioner.*"}):
			p.errorf(name, "is not supported")
		default:
			log.Warn("kafka.config has an unknown property", "property", name, "nearest",
				spelling.Nearest(name, p.known))
		}
	}
	if set.Err() == nil {
		if err := kgo.ValidateOpts(c.options...); err != nil {
			Properties.Errorf(set, "%w", err)
		}
	}
	return c
}

func checkServers(servers []string) error {
	if len(servers) == 0 {
		return errors.New("names no broker")
	}
	for i, server := range servers {
		if host, port, err := net.SplitHostPort(addressOf(server)); err != nil || host == "" || port == "" {
			return fmt.Errorf("entry %d is not host:port", i+1)
		}
	}
	return nil
}

// addressOf drops the name of a listener, which Java admits before the address.
func addressOf(server string) string {
	if _, address, named := strings.Cut(server, "://"); named {
		return address
	}
	return server
}

func (c *Config) readConnection(p *properties) {
	c.Patience = p.millis("default.api.timeout.ms", p.millis("max.block.ms", time.Minute))
	age := p.millis("metadata.max.age.ms", 5*time.Minute)
	c.options = append(c.options,
		kgo.ClientID(cmp.Or(p.text("client.id"), "culvert")),
		kgo.DialTimeout(p.millis("socket.connection.setup.timeout.ms", 10*time.Second)),
		kgo.RequestTimeoutOverhead(p.millis("request.timeout.ms", 30*time.Second)),
		kgo.ConnIdleTimeout(p.millis("connections.max.idle.ms", 30*time.Second)),
		// The client's own floor of 5 s would delay every new partition and every change of leader.
		kgo.MetadataMaxAge(age), kgo.MetadataMinAge(min(age, 250*time.Millisecond)))
}

func (c *Config) readConsumer(p *properties) {
	c.Fallback = Fallback(p.choice("auto.offset.reset", string(Earliest), string(Latest), string(None)))
	c.ReadCommitted = p.choice("isolation.level", "read_committed", "read_uncommitted") == "read_committed"
	fetchBytes := p.number("fetch.max.bytes", 16<<20, 1)
	c.options = append(c.options,
		kgo.FetchIsolationLevel(c.Isolation()), kgo.Rack(p.text("client.rack")),
		kgo.FetchMinBytes(p.number("fetch.min.bytes", 1, 0)), kgo.FetchMaxBytes(fetchBytes),
		kgo.BrokerMaxReadBytes(max(fetchBytes, 256<<20)),
		kgo.FetchMaxPartitionBytes(p.number("max.partition.fetch.bytes", 1<<20, 1)),
		kgo.FetchMaxWait(p.millis("fetch.max.wait.ms", 500*time.Millisecond)))
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func (c *Config) readProducer(p *properties) {
	acks := p.choice("acks", "all", "-1", "1", "0")
	if acks == "0" {
		p.log.Warn("kafka.config asks for acks = 0, which would hide lost messages; using acks = 1")
	}
	c.LeaderAck = acks == "0" || acks == "1"
	c.Idempotent = p.choice("enable.idempotence", "true", "false") == "true" && !c.LeaderAck
	const roundRobin = "org.apache.kafka.clients.producer.RoundRobinPartitioner"
	c.RoundRobin = p.choice("partitioner.class",
		"org.apache.kafka.clients.producer.internals.DefaultPartitioner", roundRobin) == roundRobin
	c.DeliveryTimeout = p.millis("delivery.timeout.ms", 2*time.Minute)
	c.TransactionTimeout = p.millis("transaction.timeout.ms", time.Minute)
	batchBytes := p.number("max.request.size", 1<<20, 1024)
	c.requestBytes, c.guessedBatchBytes = int(batchBytes), cmp.Or(int(p.number("batch.size", 0, 0)), usualBatchBytes)
	// The rest of a batch is its own header and that of the message.
	c.MaxMessageBytes = int(batchBytes) - 128
	c.codec = codecs[p.choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd")]
	c.options = append(c.options,
		kgo.ProducerBatchMaxBytes(batchBytes), kgo.BrokerMaxWriteBytes(max(batchBytes, 256<<20)),
		kgo.ProducerLinger(time.Duration(p.number("linger.ms", 5, 0))*time.Millisecond),
		kgo.MaxBufferedBytes(int(max(p.number("buffer.memory", 32<<20, 1), batchBytes))),
		kgo.MaxBufferedRecords(1<<17))
}

// Isolation returns the level at which messages are read.
func (c *Config) Isolation() kgo.IsolationLevel {
	if c.ReadCommitted {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

// isolationCode is [Config.Isolation] as requests spell it.
func (c *Config) isolationCode() int8 {
	if c.ReadCommitted {
		return 1
	}
	return 0
}
