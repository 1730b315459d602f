// Package hdfsfile is the HdfsFile source and sink: package file on HDFS. docs/object-stores.md describes the options.
package hdfsfile

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/internal/storage/remote"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/hdfs"
)

const noKerberos = "Kerberos is not supported."

var (
	defaultFS = option.String("fs.defaultFS", "The cluster, as hdfs://HOST:PORT or hdfs://NAMESERVICE. "+
		"It is needed unless path is such a URL.")
	sitePath = option.String("hdfs_site_path",
		"An hdfs-site.xml that lists the NameNodes of the name service.").Tuning()
	remoteUser = option.String("remote_user",
		"Who to act as; HADOOP_USER_NAME or the process's user if not set.").Tuning()
)

// Storage returns the storage of HdfsFile.
func Storage() file.Storage {
	return file.Storage(storage.New("HdfsFile", "in HDFS", locate,
		defaultFS, sitePath, remoteUser,
		option.Unsupported("kerberos_principal", noKerberos), option.Unsupported("kerberos_keytab_path", noKerberos),
		// Alone it turns nothing on.
		option.Ignored("krb5_path"),
	))
}

func locate(options *option.Set, path string) (storage.Location, error) {
	cluster := defaultFS.Get(options)
	if scheme, rest, isURL := storage.CutScheme(path); isURL {
		authority, within, _ := strings.Cut(rest, "/")
		if path = "/" + within; authority != "" || scheme != "hdfs" {
			cluster = scheme + "://" + authority
		}
	}
	rest, isHDFS := strings.CutPrefix(cluster, "hdfs://")
	authority, _, _ := strings.Cut(rest, "/")
	switch {
	case strings.HasPrefix(cluster, "file:"):
		return storage.Within("HdfsFile", vfs.Local())(options, path)
	case cluster == "":
		return storage.Location{}, errors.New(`it is in no cluster; set fs.defaultFS = "hdfs://HOST:PORT"`)
	case !isHDFS || strings.Contains(authority, "@"):
		return storage.Location{}, errors.New("its cluster must be hdfs://HOST[:PORT], hdfs://NAMESERVICE or file:///")
	}
	site, user := sitePath.Get(options), remoteUser.Get(options)
	connect := func(context.Context) (vfs.FS, error) {
		nameNodes, err := resolve(authority, site)
		if err != nil {
			return nil, connector.Permanent(fmt.Errorf("hdfs_site_path: %w", err))
		}
		fsys, _, err := hdfs.Connect("hdfs://"+nameNodes, hdfs.Options{User: user})
		if err != nil {
			return nil, err
		}
		return fsys, nil
	}
	canonical := func(name string) (string, string) {
		// A file that cannot be read fails at the connection.
		conf, _ := readSite(site)
		return remote.Cluster(authority, conf, user)(name)
	}
	return storage.Location{System: "hdfs://" + authority, Path: path, Connect: connect, Canonical: canonical}, nil
}

// resolve replaces a name service by its NameNodes, if the site file has them.
func resolve(authority, site string) (string, error) {
	conf, err := readSite(site)
	if nameNodes := conf.NamenodesForNameservice(authority); len(nameNodes) > 0 {
		return strings.Join(nameNodes, ","), nil
	}
	return authority, err
}

func readSite(site string) (hadoopconf.HadoopConf, error) {
	if site == "" {
		return hadoopconf.HadoopConf{}, nil
	}
	content, err := os.ReadFile(site)
	if err != nil {
		return nil, err
	}
	var parsed struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	if err := xml.Unmarshal(content, &parsed); err != nil {
		return nil, fmt.Errorf("%s: %w", site, err)
	}
	conf := hadoopconf.HadoopConf{}
	for _, property := range parsed.Properties {
		conf[strings.TrimSpace(property.Name)] = strings.TrimSpace(property.Value)
	}
	if strings.EqualFold(conf["hadoop.security.authentication"], "kerberos") {
		return nil, fmt.Errorf("%s asks for Kerberos, which is not supported", site)
	}
	return conf, nil
}
