package s3

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// stsEndpoint sends the calls that assume roles to the configured endpoint. The SDK makes their clients before it has
// read AWS_ENDPOINT_URL or the profile's endpoint_url, and so would send Amazon a token meant for another server.
type stsEndpoint struct{ url string }

func (e *stsEndpoint) forRoles(o *stscreds.AssumeRoleOptions) {
	if client, ok := o.Client.(*sts.Client); ok {
		o.Client = stsClient{client, e}
	}
}

func (e *stsEndpoint) forWebIdentity(o *stscreds.WebIdentityRoleOptions) {
	if client, ok := o.Client.(*sts.Client); ok {
		o.Client = stsClient{client, e}
	}
}

func (e *stsEndpoint) apply(o *sts.Options) {
	if e.url != "" {
		o.BaseEndpoint = &e.url
	}
}

type stsClient struct {
	client   *sts.Client
	endpoint *stsEndpoint
}

func (c stsClient) AssumeRole(ctx context.Context, input *sts.AssumeRoleInput, options ...func(*sts.Options),
) (*sts.AssumeRoleOutput, error) {
	return c.client.AssumeRole(ctx, input, append(options, c.endpoint.apply)...)
}

func (c stsClient) AssumeRoleWithWebIdentity(ctx context.Context, input *sts.AssumeRoleWithWebIdentityInput,
	options ...func(*sts.Options),
) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	return c.client.AssumeRoleWithWebIdentity(ctx, input, append(options, c.endpoint.apply)...)
}
