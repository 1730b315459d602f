package remote

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path"
	"slices"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/culvert/culvert/runtime/internal/storage"
)

// Cluster names a cluster by the first of its NameNodes, and a file from the root. Own is the job's settings, which lie
// over those of the environment. Settings that cannot be read fail at the connection.
func Cluster(authority string, own hadoopconf.HadoopConf, remoteUser string) func(string) (string, string) {
	return func(name string) (string, string) {
		conf := hadoopconf.HadoopConf{}
		environment, _ := hadoopconf.LoadFromEnvironment()
		maps.Copy(conf, environment)
		maps.Copy(conf, own)
		if !path.IsAbs(name) {
			name = path.Join("/user", cmp.Or(remoteUser, os.Getenv("HADOOP_USER_NAME"), processUser()), name)
		}
		return "hdfs://" + slices.Min(nameNodesOf(conf, authority)), name
	}
}

func processUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
}

// nameNodesOf returns at least one address. A NameNode of a known name service stands for all of that service.
func nameNodesOf(conf hadoopconf.HadoopConf, authority string) []string {
	if authority == "" {
		authority, _, _ = strings.Cut(strings.TrimPrefix(conf["fs.defaultFS"], "hdfs://"), "/")
	}
	named := addresses(strings.Split(authority, ","))
	for _, service := range append([]string{authority}, strings.Split(conf["dfs.nameservices"], ",")...) {
		members := addresses(conf.NamenodesForNameservice(strings.TrimSpace(service)))
		if len(members) > 0 && service == authority || slices.Contains(members, named[0]) {
			return members
		}
	}
	return named
}

func addresses(hosts []string) (all []string) {
	for _, host := range hosts {
		all = append(all, storage.Address(host, "8020"))
	}
	return all
}
