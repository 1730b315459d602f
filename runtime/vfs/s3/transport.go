package s3

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/minio/minio-go/v7"
)

// transport does what the client library has no call for.
type transport struct{ *http.Transport }

func newTransport(loaded aws.Config) (transport, error) {
	base, err := minio.DefaultTransport(true)
	if err != nil {
		return transport{}, err
	}
	// These are the authorities of AWS_CA_BUNDLE or the profile's ca_bundle.
	if client, ok := loaded.HTTPClient.(*awshttp.BuildableClient); ok {
		if roots := client.GetTransport().TLSClientConfig.RootCAs; roots != nil {
			base.TLSClientConfig.RootCAs = roots
		}
	}
	return transport{base}, nil
}

// bareETagKey is the key, in a request's context, of an If-Match to send without the quotes that the library adds.
type bareETagKey struct{}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if etag, ok := request.Context().Value(bareETagKey{}).(string); ok {
		// The signature need cover only Host and the X-Amz headers.
		request = request.Clone(request.Context())
		request.Header.Set("If-Match", etag)
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK || request.Header.Get("X-Amz-Copy-Source") == "" {
		return response, err
	}
	return withOutcomeOfCopy(response)
}

// withOutcomeOfCopy corrects the status of a copy, which a server sends before it knows the outcome. The library then
// repeats one that failed, and reports the server's reason.
func withOutcomeOfCopy(response *http.Response) (*http.Response, error) {
	const mostBytes = 1 << 20
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, mostBytes))
	if err != nil {
		return nil, err
	}
	var result struct{ ETag string }
	if xml.Unmarshal(body, &result) != nil || result.ETag == "" {
		response.StatusCode, response.Status = http.StatusInternalServerError, "the copy failed"
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
