package s3file

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

func TestEveryWayToNameABucket(t *testing.T) {
	for options, path := range map[string]string{
		`bucket = "s3a://data"`: "a/b", `bucket = "s3n://data/"`: "a/b", `bucket = data`: "a/b",
		`bucket = other`: "s3://data/a/b",
	} {
		location, err := locate(jobfile.MustOptions(options), path)
		require.NoError(t, err)
		assert.Equal(t, "s3://data/a/b", location.System+location.Path)
	}
}

func TestSettings(t *testing.T) {
	for text, want := range map[string]s3.Options{
		``: {},
		`access_key = a, secret_key = b, fs.s3a.endpoint = host`: {
			AccessKey: "a", SecretKey: "b", Endpoint: "host",
		},
		`fs.s3a.aws.credentials.provider = com.amazonaws.auth.InstanceProfileCredentialsProvider`: {
			MachineRole: true,
		},
		`fs.s3a.aws.credentials.provider = org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider`: {
			Anonymous: true,
		},
		`hadoop_s3_properties { fs.s3a.create.conditional.enabled = false }`: {
			Unconditional: true,
		},
		`fs.s3a.aws.credentials.provider = com.amazonaws.auth.WebIdentityTokenCredentialsProvider`: {},
		`hadoop_s3_properties { "fs.s3a.endpoint" = general, "fs.s3a.bucket.data.endpoint" = own,
		  fs.s3a.connection.ssl.enabled = false, fs.s3a.path.style.access = true, fs.s3a.fast.upload = true }`: {
			Endpoint: "http://own", PathStyle: true,
		},
	} {
		options := jobfile.MustOptions(text)
		assert.Equal(t, want, settingsOf(options, "data"), text)
		assert.NoError(t, options.Err())
	}
}

func TestMistakesAreNamedWithoutTheirSecrets(t *testing.T) {
	for text, reason := range map[string]string{
		``:                                    "no bucket",
		`bucket = "oss://data"`:               "oss://",
		`bucket = "s3a://me:hunter2@data"`:    "no path, port or credentials",
		`bucket = data, secret_key = hunter2`: "needed together",
		`bucket = data, fs.s3a.endpoint = "http://me:hunter2@host"`:               "may not hold credentials",
		`bucket = data, fs.s3a.aws.credentials.provider = my.Vault`:               "my.Vault is not supported",
		`bucket = data, hadoop_s3_properties { fs.s3a.encryption.key = hunter2 }`: "encryption.key is not supported",
	} {
		options := jobfile.MustOptions(text)
		_, err := locate(options, "/a")
		if err == nil {
			err = options.Err()
		}
		require.ErrorContains(t, err, reason)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
