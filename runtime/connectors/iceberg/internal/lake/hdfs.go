package lake

import (
	"fmt"
	"strings"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/storage/remote"
	"github.com/culvert/culvert/runtime/vfs/hdfs"
)

// cluster is one HDFS.
type cluster struct {
	readOnly
	fsys      *hdfs.FS
	host      string
	canonical func(path string) (system, name string)
}

func (s *Session) connectHDFS(host string) (storage, error) {
	if s.clusters[host] == nil {
		addresses := host
		if nodes := hadoopconf.HadoopConf(s.hadoop).NamenodesForNameservice(host); len(nodes) > 0 {
			addresses = strings.Join(nodes, ",")
		}
		connected, _, err := hdfs.Connect("hdfs://"+addresses+"/", hdfs.Options{User: s.properties["hdfs.user"]})
		if err != nil {
			return nil, err
		}
		s.clusters[host], s.opened = connected, append(s.opened, connected)
	}
	canonical := remote.Cluster(host, s.hadoop, s.properties["hdfs.user"])
	return cluster{fsys: s.clusters[host], host: host, canonical: canonical}, nil
}

func (c cluster) list(dir, _ string) ([]string, error) {
	_, _, path := splitLocation(dir)
	entries, err := c.fsys.List(path)
	return namesOf(entries), err
}

func (c cluster) Open(location string) (iceio.File, error) {
	scheme, host, path := splitLocation(location)
	if scheme != "" && scheme != "hdfs" || host != "" && c.host != "" && host != c.host {
		return nil, connector.Permanent(
			fmt.Errorf("%s is not on hdfs://%s, where the table's metadata is", location, c.host))
	}
	info, err := c.fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	content, err := c.fsys.Open(path)
	if err != nil {
		return nil, err
	}
	return newRemoteFile(content, info), nil
}
