package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const globalEndpoint = "s3.amazonaws.com"

// server is where a bucket is served. If the region is empty, the client asks for it.
type server struct {
	*url.URL
	region string
}

// Server returns the URL of the server that the options lead to. It connects to nothing.
func (o Options) Server() (*url.URL, error) {
	if o.Endpoint != "" {
		return parseEndpoint(o.Endpoint)
	}
	loaded, err := LoadConfig(Options{Anonymous: true})
	if err != nil {
		return nil, err
	}
	return parseEndpoint(cmp.Or(configuredEndpoint(loaded, "S3"), globalEndpoint))
}

// findServer calls regionAt only for Amazon, where a bucket need not be in the user's default region.
func findServer(options Options, loaded aws.Config, regionAt func(*url.URL) (string, error)) (server, error) {
	usual := loaded.Region
	if usual == globalRegion {
		usual = ""
	}
	text := cmp.Or(options.Endpoint, configuredEndpoint(loaded, "S3"))
	if text == "" && usual != "" {
		if options.Region != "" {
			return amazonServer(loaded, options.Region)
		}
		near, err := amazonServer(loaded, usual)
		if err != nil {
			return near, err
		}
		region, err := regionAt(near.URL)
		if err != nil {
			return near, err
		}
		return amazonServer(loaded, cmp.Or(region, usual))
	}
	endpoint, err := parseEndpoint(cmp.Or(text, globalEndpoint))
	if err != nil {
		return server{}, err
	}
	if s3utils.IsAmazonEndpoint(*endpoint) {
		usual = s3utils.GetRegionFromURL(*endpoint)
	}
	return server{endpoint, cmp.Or(options.Region, usual)}, nil
}

// configuredEndpoint prefers the environment to the profile, and in each a service's endpoint to the general one.
func configuredEndpoint(loaded aws.Config, service string) string {
	ctx := context.Background()
	if ignore, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, loaded.ConfigSources); ignore {
		return ""
	}
	environment, profile := sourcesOf(loaded)
	fromEnvironment, _, _ := environment.GetServiceBaseEndpoint(ctx, service)
	fromProfile, _, _ := profile.GetServiceBaseEndpoint(ctx, service)
	return cmp.Or(fromEnvironment, environment.BaseEndpoint, fromProfile, profile.BaseEndpoint)
}

func sourcesOf(loaded aws.Config) (environment config.EnvConfig, profile config.SharedConfig) {
	for _, source := range loaded.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			environment = source
		case config.SharedConfig:
			profile = source
		}
	}
	return environment, profile
}

func amazonServer(loaded aws.Config, region string) (server, error) {
	// All services of a region share a domain, and the SDK shows it only within their endpoints.
	sibling, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(context.Background(),
		sts.EndpointParameters{Region: &region})
	if err != nil {
		return server{}, fmt.Errorf("%q is not a region; check AWS_REGION and the profile: %w", region, err)
	}
	service := "s3"
	if environment, profile := sourcesOf(loaded); cmp.Or(environment.UseFIPSEndpoint, profile.UseFIPSEndpoint) ==
		aws.FIPSEndpointStateEnabled {
		service = "s3-fips"
	}
	return server{&url.URL{Scheme: "https", Host: service + strings.TrimPrefix(sibling.URI.Host, "sts")}, region}, nil
}

// regionAt asks where the bucket is. Amazon tells anyone, even as it refuses or redirects, so this needs no right.
func (f *FS) regionAt(endpoint *url.URL) (string, error) {
	ctx, cancel := context.WithTimeout(f.open, patience)
	defer cancel()
	address := endpoint.JoinPath(f.bucket)
	// A name with dots would not match the certificate.
	if s3utils.IsVirtualHostSupported(*endpoint, f.bucket) {
		address = &url.URL{Scheme: endpoint.Scheme, Host: f.bucket + "." + endpoint.Host}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address.String(), nil)
	if err != nil {
		return "", err
	}
	response, err := f.transport.RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("ask %s for the bucket's region: %w: %w", endpoint.Host, ErrUnavailable, err)
	}
	return response.Header.Get("X-Amz-Bucket-Region"), response.Body.Close()
}

func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil ||
		strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("an endpoint has the form [http[s]://]HOST[:PORT], with no path or credentials in it")
	}
	return endpoint, nil
}
