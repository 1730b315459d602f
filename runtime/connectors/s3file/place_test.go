package s3file

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/jobfile"
)

func TestEverySpellingOfABucketIsOnePlace(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://localhost:9000")
	for options, want := range map[string]string{
		`bucket = data`: "s3://localhost:9000/data",
		`bucket = "s3n://data", fs.s3a.endpoint = "127.0.0.1:9000/"`:    "s3://localhost:9000/data",
		`bucket = data, fs.s3a.endpoint = "http://Store.example:80"`:    "s3://store.example:443/data",
		`bucket = data, fs.s3a.endpoint = "store.example"`:              "s3://store.example:443/data",
		`bucket = data, fs.s3a.endpoint = "s3.eu-west-1.amazonaws.com"`: "s3://data",
	} {
		location, err := locate(jobfile.MustOptions(options), "/a//b/")
		require.NoError(t, err)
		assert.Equal(t, want, location.Place().System, options)
		assert.Equal(t, []string{"a", "b"}, location.Place().Path)
	}
}
