package cluster

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// identifyLimit is short because planning waits for it. The question is asked again before a message is written.
const identifyLimit = 5 * time.Second

// Address returns the servers that the job names, in one spelling whatever their order.
func (c *Config) Address() string { return strings.Join(slices.Sorted(slices.Values(c.servers)), ",") }

// Identify returns the cluster's id, or "" if it does not answer.
func (c *Config) Identify() string {
	if known := c.id.Load(); known != nil {
		return *known
	}
	client, err := c.Connect(slog.New(slog.DiscardHandler))
	if err != nil {
		return ""
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), min(identifyLimit, c.Patience))
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	// No list at all would ask for every topic.
	request.Topics = []kmsg.MetadataRequestTopic{}
	response, err := request.RequestWith(ctx, client)
	if err != nil || response.ClusterID == nil {
		return ""
	}
	c.id.Store(response.ClusterID)
	return *response.ClusterID
}
