package s3

import "net/url"

// LimitParts lets a test reach the limits of an upload with small objects.
func (f *FS) LimitParts(bytes int64, most int) { f.parts = partLimits{bytes, bytes, most} }

// RegionAt asks an endpoint where the bucket is.
func (f *FS) RegionAt(endpoint *url.URL) (string, error) { return f.regionAt(endpoint) }

// Route returns the endpoint and region that a bucket in bucketRegion is reached at, and the host that is asked for
// that region. It sends nothing.
func Route(options Options, bucketRegion string) (route [3]string, err error) {
	options.Anonymous = true
	loaded, err := LoadConfig(options)
	if err != nil {
		return route, err
	}
	var asked string
	at, err := findServer(options, loaded, func(endpoint *url.URL) (string, error) {
		asked = endpoint.Host
		return bucketRegion, nil
	})
	if err != nil {
		return route, err
	}
	return [3]string{at.String(), at.region, asked}, nil
}
