package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert/culvert/runtime/connector"
)

// quietPeriod is how long a request may fail without a warning. A new topic or a new leader takes a moment.
const quietPeriod = 3 * time.Second

// Client is a connection to a cluster.
type Client struct {
	*kgo.Client
	Config  *Config
	log     *slog.Logger
	cancel  context.CancelFunc
	budgets map[string]*budget
}

// Connect returns a client. It contacts nobody yet.
func (c *Config) Connect(log *slog.Logger, options ...kgo.Opt) (*Client, error) {
	ctx, cancel := context.WithCancel(context.Background())
	own := []kgo.Opt{kgo.ProducerBatchCompression(c.codec), kgo.WithContext(ctx)}
	client, err := kgo.NewClient(slices.Concat(c.options, options, own)...)
	if err != nil {
		cancel()
		return nil, connector.Permanent(err)
	}
	return &Client{Client: client, Config: c, log: log, cancel: cancel, budgets: map[string]*budget{}}, nil
}

// Close drops whatever is unsent, without waiting for a broker.
func (c *Client) Close() error {
	c.cancel()
	c.Client.Close()
	return nil
}

// Retry repeats a request through an outage, for as long as [Config.Patience] allows. What names it in messages.
func (c *Config) Retry(ctx context.Context, log *slog.Logger, what string, request func(context.Context) error) error {
	patient, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	var last error
	began, warned := time.Now(), false
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := Classify(request(patient))
		switch {
		case err == nil:
			return nil
		case errors.Is(err, connector.ErrPermanent):
			return fmt.Errorf("%s: %w", what, err)
		case last == nil || patient.Err() == nil:
			last = err
		}
		if !warned && time.Since(began) > quietPeriod && patient.Err() == nil {
			log.Warn("Kafka did not answer; trying again", "request", what, "cause", last)
			warned = true
		}
		select {
		case <-time.After(pause):
		case <-patient.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("%s: gave up on %s after %v: %w", what, strings.Join(c.servers, ","), c.Patience, last)
		}
	}
}

// Retry is [Config.Retry] with the client's log.
func (c *Client) Retry(ctx context.Context, what string, request func(context.Context) error) error {
	return c.Config.Retry(ctx, c.log, what, request)
}

// refusals are the answers by which a broker turns messages down for good.
var refusals = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
	kerr.InvalidTopicException, kerr.TopicAuthorizationFailed, kerr.UnsupportedCompressionType,
}

// misconfigurations are the other answers that trying again cannot change.
var misconfigurations = []error{
	kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState, kerr.UnsupportedVersion,
	kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
	kerr.InvalidTransactionTimeout, kerr.InvalidGroupID, kerr.OffsetMetadataTooLarge,
}

// fencings are the answers to a producer that the cluster no longer follows.
var fencings = []error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.OutOfOrderSequenceNumber}

// absences are the answers to a fetch of an offset that is not there.
var absences = []error{kerr.OffsetOutOfRange, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID}

func isAny(err error, targets []error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// IsRefusal reports whether a broker turned messages down because of what they are, or where they were going.
func IsRefusal(err error) bool { return isAny(err, refusals) }

// Classify marks an error as permanent or as a fencing, unless it may be an outage.
func Classify(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted || notTLS || IsRefusal(err) || isAny(err, misconfigurations):
		return connector.Permanent(err)
	case isAny(err, fencings):
		return connector.Mark(err, connector.ErrFenced)
	default:
		return err
	}
}
