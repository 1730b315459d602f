package storage

import (
	"net"
	"os"
	"path"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
)

// Place is the same for every spelling of a location. It follows from Path as it is now, which need not exist.
func (l Location) Place() connector.Place {
	system, name := l.System, l.Path
	if l.Canonical != nil {
		system, name = l.Canonical(l.Path)
	}
	place := connector.Place{System: system, Name: l.Path}
	if l.System != "" {
		place.Name = l.System + path.Join("/", l.Path)
	}
	if name = path.Join("/", name); name != "/" {
		place.Path = strings.Split(name[1:], "/")
	}
	return place
}

// Address spells a server's HOST[:PORT] in one way. All names of this machine count as one.
func Address(address, defaultPort string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), defaultPort
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	own, _ := os.Hostname()
	switch ip := net.ParseIP(host); {
	case ip.IsLoopback() || ip.IsUnspecified() || strings.EqualFold(host, own):
		host = "localhost"
	case ip != nil:
		host = ip.String()
	}
	return net.JoinHostPort(host, port)
}
