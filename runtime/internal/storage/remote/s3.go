// Package remote spells locations on S3 and HDFS in one way, for the Canonical of a [storage.Location].
package remote

import (
	"strings"

	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

// Bucket names a bucket by its server, whether the job or the environment chose that.
func Bucket(settings s3.Options, bucket string) func(string) (string, string) {
	return func(path string) (system, name string) {
		server, err := settings.Server()
		// All of Amazon's endpoints lead to the same buckets. An endpoint that cannot be used fails at the connection.
		if err != nil || strings.HasSuffix(strings.ToLower(server.Hostname()), ".amazonaws.com") {
			return "s3://" + bucket, path
		}
		// A server's two usual ports serve the same buckets.
		return "s3://" + storage.Address(strings.TrimSuffix(server.Host, ":80"), "443") + "/" + bucket, path
	}
}
