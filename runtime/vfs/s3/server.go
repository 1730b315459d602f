package s3

import (
	"cmp"
	"net/url"
	"os"
)

// Server returns the URL of the server that the options lead to. It connects to nothing.
func (o Options) Server() (*url.URL, error) {
	profile, err := loadProfile()
	if err != nil {
		return nil, err
	}
	return parseEndpoint(cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"], "s3.amazonaws.com"))
}
