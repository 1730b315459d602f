package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	miniocreds "github.com/minio/minio-go/v7/pkg/credentials"
)

// globalRegion stands for no region. The SDK needs one to reach STS, and takes this for sts.amazonaws.com.
const globalRegion = "aws-global"

var (
	// ErrNoCredentials means that only a metadata service could have any, and the options do not allow asking it.
	ErrNoCredentials = errors.New("no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or " +
		"AWS_PROFILE; the role of an instance or a container is used only by an S3File that names its provider in " +
		"fs.s3a.aws.credentials.provider")
	// ErrUnavailable marks a failure to connect that may pass. Any other lies in the settings.
	ErrUnavailable = errors.New("a service is unavailable")
)

// LoadConfig returns AWS's configuration with the options laid over it. Its credentials have been fetched once, and
// renew themselves. Its region is "aws-global" if nothing names one.
func LoadConfig(options Options) (aws.Config, error) {
	if (options.AccessKey == "") != (options.SecretKey == "") {
		return aws.Config{}, errors.New("an access key and a secret key are needed together")
	}
	client := awshttp.NewBuildableClient().WithTimeout(patience).
		WithTransportOptions(func(t *http.Transport) { t.DisableKeepAlives = true })
	machine := &metadataService{
		allowed: options.MachineRole,
		// A proxy would answer with its own machine's role.
		direct: client.WithTransportOptions(func(t *http.Transport) { t.Proxy = nil }),
	}
	var roles stsEndpoint
	loaded, err := config.LoadDefaultConfig(context.Background(),
		config.WithHTTPClient(client),
		config.WithCredentialsProvider(options.credentials()),
		config.WithDefaultRegion(cmp.Or(options.Region, globalRegion)),
		// The mode "auto" asks the instance where it is.
		config.WithDefaultsMode(aws.DefaultsModeLegacy),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = patience }),
		config.WithAssumeRoleCredentialOptions(roles.forRoles),
		config.WithWebIdentityRoleCredentialOptions(roles.forWebIdentity),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = machine }),
		config.WithEndpointCredentialOptions(machine.serveContainer))
	if err != nil {
		return loaded, fmt.Errorf("read AWS's configuration (AWS_PROFILE, ~/.aws/config, ~/.aws/credentials): %w", err)
	}
	roles.url = configuredEndpoint(loaded, sts.ServiceID)
	machine.instance = imds.NewFromConfig(loaded, func(o *imds.Options) { o.HTTPClient = machine.direct })
	if options.Anonymous {
		return loaded, nil
	}
	loaded.Credentials = explained{loaded.Credentials}
	_, err = loaded.Credentials.Retrieve(context.Background())
	return loaded, err
}

// credentials returns nil if the options leave them to the SDK.
func (o Options) credentials() aws.CredentialsProvider {
	switch {
	case o.Anonymous:
		return aws.AnonymousCredentials{}
	case o.AccessKey != "":
		return credentials.NewStaticCredentialsProvider(o.AccessKey, o.SecretKey, o.SessionToken)
	}
	return nil
}

// metadataService stands between the SDK and the instance's or container's service, wherever in a chain of profiles
// the SDK comes to it.
type metadataService struct {
	allowed  bool
	direct   *awshttp.BuildableClient
	instance *imds.Client
}

func (m *metadataService) GetMetadata(ctx context.Context, input *imds.GetMetadataInput,
	options ...func(*imds.Options),
) (*imds.GetMetadataOutput, error) {
	if !m.allowed {
		return nil, ErrNoCredentials
	}
	return m.instance.GetMetadata(ctx, input, options...)
}

func (m *metadataService) serveContainer(o *endpointcreds.Options) {
	if o.HTTPClient = m.direct; !m.allowed {
		o.HTTPClient, o.Retryer = refusingClient{}, aws.NopRetryer{}
	}
}

type refusingClient struct{}

func (refusingClient) Do(*http.Request) (*http.Response, error) { return nil, ErrNoCredentials }

// explained rewords the failures of a provider.
type explained struct{ aws.CredentialsProvider }

func (e explained) Retrieve(ctx context.Context) (aws.Credentials, error) {
	keys, err := e.CredentialsProvider.Retrieve(ctx)
	process, fromProcess := errors.AsType[*processcreds.ProviderError](err)
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return keys, nil
	case errors.Is(err, ErrNoCredentials):
		return keys, ErrNoCredentials
	case fromProcess && strings.Contains(process.Error(), "parse failed"):
		// The SDK's message quotes the output, secret and all.
		return keys, errors.New("get credentials: the profile's credential_process printed something other than " +
			"the JSON that AWS defines; run it by hand to see")
	case unreachable || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool():
		return keys, fmt.Errorf("get credentials: %w: %w", ErrUnavailable, err)
	}
	return keys, fmt.Errorf("get credentials: %w", err)
}

// signingKeys hands the SDK's credentials to the S3 client.
type signingKeys struct{ provider aws.CredentialsProvider }

func (s signingKeys) RetrieveWithCredContext(cc *miniocreds.CredContext) (miniocreds.Value, error) {
	keys, err := s.provider.Retrieve(cmp.Or(cc.Context, context.Background()))
	return miniocreds.Value{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		SignerType: miniocreds.SignatureV4,
	}, err
}

func (s signingKeys) Retrieve() (miniocreds.Value, error) {
	return s.RetrieveWithCredContext(&miniocreds.CredContext{})
}

// IsExpired leaves the caching to the SDK.
func (signingKeys) IsExpired() bool { return true }
