// Package s3file is the S3File source and sink: package file on Amazon S3 or a compatible server.
// docs/object-stores.md describes the options.
package s3file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/internal/storage/remote"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

const propertyPrefix = "fs.s3a."

var (
	bucketOption = option.String("bucket", "The bucket, as s3a://NAME. It is needed unless path is such a URL.")
	endpoint     = option.String("fs.s3a.endpoint",
		"The server's URL or host; from AWS_ENDPOINT_URL, or Amazon's, if not set.")
	accessKey = option.String("access_key",
		"The access key; from the environment or the shared files if not set.").Secret()
	secretKey = option.String("secret_key", "The secret key.").Secret()
	provider  = option.String("fs.s3a.aws.credentials.provider",
		"The Java classes that say where credentials come from.").Tuning()
	hadoopProperties = option.StringMap("hadoop_s3_properties",
		"Settings of Hadoop's S3A, such as fs.s3a.session.token.").Secret()
)

// unsupported lists the starts of S3A's settings that change what is stored, as whom, or by what route.
var unsupported = []string{
	"server-side-encryption", "encryption.", "acl.default", "create.storage.class", "assumed.role.", "proxy.",
	"requester.pays.",
}

// Storage returns the storage of S3File.
func Storage() file.Storage {
	return file.Storage(storage.New("S3File", "in Amazon S3 or a compatible server", locate,
		bucketOption, endpoint, accessKey, secretKey, provider, hadoopProperties))
}

func locate(options *option.Set, path string) (storage.Location, error) {
	bucket, path, err := split(bucketOption.Get(options), path)
	if err != nil {
		return storage.Location{}, err
	}
	settings := settingsOf(options, bucket)
	system := "s3://" + bucket
	if settings.Endpoint != "" {
		system = strings.TrimSuffix(settings.Endpoint, "/") + "/" + bucket
	}
	connect := func(context.Context) (vfs.FS, error) {
		fsys, _, err := s3.Connect("s3://"+bucket, settings)
		if err != nil {
			return nil, err
		}
		return fsys, nil
	}
	canonical := remote.Bucket(settings, bucket)
	return storage.Location{System: system, Path: path, Connect: connect, Canonical: canonical}, nil
}

// split returns the name of the bucket and the path within it. A path that is a URL names its own bucket.
func split(bucket, path string) (name, within string, err error) {
	scheme, rest, isURL := storage.CutScheme(path)
	if isURL {
		name, path, _ = strings.Cut(rest, "/")
	} else if scheme, name, isURL = strings.Cut(strings.TrimSuffix(bucket, "/"), "://"); !isURL {
		scheme, name = "s3", scheme
	}
	switch {
	case !slices.Contains([]string{"s3", "s3a", "s3n"}, scheme):
		return "", "", fmt.Errorf("S3File does not reach %s:// paths", scheme)
	case name == "":
		return "", "", errors.New("it is in no bucket; set bucket = \"s3a://NAME\"")
	case strings.ContainsAny(name, "/:@"):
		return "", "", errors.New("its bucket must have the form s3a://NAME, with no path, port or credentials")
	}
	return name, "/" + path, nil
}

func settingsOf(options *option.Set, bucket string) s3.Options {
	hadoop := propertiesFor(hadoopProperties.Get(options), bucket)
	for _, name := range slices.Sorted(maps.Keys(hadoop)) {
		refused := slices.ContainsFunc(unsupported, func(start string) bool { return strings.HasPrefix(name, start) })
		if refused && hadoop[name] != "" && hadoop[name] != "false" {
			hadoopProperties.Errorf(options, "%s%s is not supported", propertyPrefix, name)
		}
	}
	settings := s3.Options{
		Endpoint: cmp.Or(endpoint.Get(options), hadoop["endpoint"]), Region: hadoop["endpoint.region"],
		PathStyle: hadoop["path.style.access"] == "true", VirtualHosts: hadoop["path.style.access"] == "false",
		AccessKey:     cmp.Or(accessKey.Get(options), hadoop["access.key"]),
		SecretKey:     cmp.Or(secretKey.Get(options), hadoop["secret.key"]),
		SessionToken:  hadoop["session.token"],
		Unconditional: hadoop["create.conditional.enabled"] == "false",
	}
	if settings.Endpoint != "" && !strings.Contains(settings.Endpoint, "://") &&
		hadoop["connection.ssl.enabled"] == "false" {
		settings.Endpoint = "http://" + settings.Endpoint
	}
	if strings.Contains(settings.Endpoint, "@") {
		endpoint.Errorf(options, "it may not hold credentials").WithFix("set access_key and secret_key")
	}
	if (settings.AccessKey == "") != (settings.SecretKey == "") {
		accessKey.Errorf(options, "access_key and secret_key are needed together")
	}
	if err := applyProviders(&settings, cmp.Or(provider.Get(options), hadoop["aws.credentials.provider"])); err != nil {
		provider.Errorf(options, "%v", err)
	}
	return settings
}

// propertiesFor returns S3A's settings without their prefix. Those for this bucket take the place of the general ones.
func propertiesFor(all map[string]string, bucket string) map[string]string {
	properties := map[string]string{}
	for _, prefix := range []string{propertyPrefix, propertyPrefix + "bucket." + bucket + "."} {
		for key, value := range all {
			if name, ok := strings.CutPrefix(key, prefix); ok {
				properties[name] = value
			}
		}
	}
	return properties
}

// applyProviders reads a list of Java classes. The job, the environment and the shared files are always tried.
func applyProviders(settings *s3.Options, classes string) error {
	named := strings.Fields(strings.ReplaceAll(classes, ",", " "))
	for i, class := range named {
		switch class[strings.LastIndex(class, ".")+1:] {
		case "SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider", "ProfileCredentialsProvider",
			"EnvironmentVariableCredentialsProvider", "WebIdentityTokenCredentialsProvider":
		case "AnonymousAWSCredentialsProvider":
			settings.Anonymous = i == 0
		case "InstanceProfileCredentialsProvider", "IAMInstanceCredentialsProvider", "ContainerCredentialsProvider",
			"EC2ContainerCredentialsProviderWrapper",
			"DefaultAWSCredentialsProviderChain", "DefaultCredentialsProvider":
			settings.MachineRole = true
		default:
			return fmt.Errorf("%s is not supported; use SimpleAWSCredentialsProvider, "+
				"InstanceProfileCredentialsProvider or AnonymousAWSCredentialsProvider", class)
		}
	}
	return nil
}
