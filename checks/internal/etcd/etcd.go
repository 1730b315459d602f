// Package etcd runs a real etcd on loopback, with its default timing, so that its shortest lease is 2 s. The server is
// embedded in the calling program, which starts itself once more for each member.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/culvert/culvert/checks/internal/certificates"
	"github.com/culvert/culvert/checks/internal/port"
)

// With [Options.Auth], this account may read and write the keys that begin with Prefix, and nothing else.
const (
	User     = "culvert"
	Password = "etcd-s3cret-9c41"
	Prefix   = "/culvert"
)

const (
	root, rootPassword = "root", "root-password"
	startLimit         = 2 * time.Minute
)

// quickRedial replaces gRPC's wait of a second or more for a member that is not listening yet.
var quickRedial = []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second},
	MinConnectTimeout: 20 * time.Second,
})}

// Options describe a cluster.
type Options struct {
	// Members is 1 unless set.
	Members int
	// TLS makes the members speak TLS only, and demand a client certificate.
	TLS bool
	// Auth makes them demand a user.
	Auth bool
}

// Cluster is a running etcd. Its methods that kill or start members must not be called at the same time.
type Cluster struct {
	// Endpoints has the host:port of each member.
	Endpoints []string
	// Certificates is set with [Options.TLS].
	Certificates *certificates.Files
	// Client may do anything.
	Client *clientv3.Client

	dir     string
	members []*member
	auth    bool
}

// Start starts an empty cluster and waits until every member serves.
func Start(options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "culvert-etcd-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.start(options); err != nil {
		return nil, errors.Join(fmt.Errorf("start etcd: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(options Options) (err error) {
	if options.TLS {
		if c.Certificates, err = certificates.New(c.dir); err != nil {
			return err
		}
	}
	var peers []string
	for i := range max(options.Members, 1) {
		m := &member{name: fmt.Sprint("member-", i)}
		var clientErr, peerErr error
		m.dir = filepath.Join(c.dir, m.name)
		m.client, clientErr = port.ReserveAddress()
		m.peer, peerErr = port.ReserveAddress()
		if err := errors.Join(clientErr, peerErr); err != nil {
			return err
		}
		c.members, c.Endpoints = append(c.members, m), append(c.Endpoints, m.client)
		peers = append(peers, m.name+"=http://"+m.peer)
	}
	for _, m := range c.members {
		if err := m.configure(strings.Join(peers, ","), c.Certificates); err != nil {
			return err
		}
	}
	if err := c.Revive(); err != nil {
		return err
	}
	if options.Auth {
		if err := c.enableAuth(); err != nil {
			return err
		}
	}
	c.Client, err = c.connect(c.Endpoints...)
	return err
}

func (c *Cluster) connect(endpoints ...string) (_ *clientv3.Client, err error) {
	config := clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop(), DialOptions: quickRedial}
	if c.auth {
		// Connecting logs in, which waits for ever unless it is limited.
		config.Username, config.Password, config.DialTimeout = root, rootPassword, 20*time.Second
	}
	if files := c.Certificates; files != nil {
		info := transport.TLSInfo{
			TrustedCAFile: files.Authority, CertFile: files.Client.Cert, KeyFile: files.Client.Key,
		}
		if config.TLS, err = info.ClientConfig(); err != nil {
			return nil, err
		}
	}
	return clientv3.New(config)
}

func (c *Cluster) enableAuth() error {
	client, err := c.connect(c.Endpoints...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	for name, password := range map[string]string{root: rootPassword, User: Password} {
		err = errors.Join(err, errorOf(client.UserAdd(ctx, name, password)), errorOf(client.RoleAdd(ctx, name)),
			errorOf(client.UserGrantRole(ctx, name, name)))
	}
	c.auth = true
	err = errors.Join(err,
		errorOf(client.RoleGrantPermission(ctx, User, Prefix, clientv3.GetPrefixRangeEnd(Prefix),
			clientv3.PermissionType(clientv3.PermReadWrite))),
		errorOf(client.AuthEnable(ctx)))
	return errors.Join(err, os.WriteFile(c.passwordFile(), []byte(Password+"\n"), 0o600))
}

func errorOf[T any](_ T, err error) error { return err }

func (c *Cluster) passwordFile() string { return filepath.Join(c.dir, "password") }

// Flags returns the flags by which the binary reaches the cluster at endpoints: its own, or those of a [Link].
func (c *Cluster) Flags(endpoints []string) []string {
	flags := []string{"--etcd", strings.Join(endpoints, ",")}
	if files := c.Certificates; files != nil {
		flags = append(flags,
			"--etcd-cacert", files.Authority, "--etcd-cert", files.Client.Cert, "--etcd-key", files.Client.Key)
	}
	if c.auth {
		flags = append(flags, "--etcd-user", User, "--etcd-password-file", c.passwordFile())
	}
	return flags
}

// Leader returns the index in Endpoints of the member that leads. It waits for an election.
func (c *Cluster) Leader() (int, error) {
	for deadline := time.Now().Add(startLimit); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if i := slices.IndexFunc(c.members, c.leads); i >= 0 {
			return i, nil
		}
	}
	return 0, errors.New("etcd has no leader")
}

func (c *Cluster) leads(m *member) bool {
	if !m.process.Running() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	status, err := c.Client.Status(ctx, m.client)
	return err == nil && status.Leader == status.Header.MemberId
}

// KillLeader kills the leader's process, and returns its index in Endpoints without waiting for a successor.
func (c *Cluster) KillLeader() (int, error) {
	leader, err := c.Leader()
	if err == nil {
		c.members[leader].process.End(os.Kill)
	}
	return leader, err
}

// Revive starts the members that are not running, on their data and ports, and waits until each serves.
func (c *Cluster) Revive() error {
	for _, m := range c.members {
		if !m.process.Running() {
			if err := m.start(); err != nil {
				return err
			}
		}
	}
	for _, m := range c.members {
		if err := m.process.Await(func(ctx context.Context) error { return c.read(ctx, m) }); err != nil {
			return fmt.Errorf("etcd member %s: %w", m.name, err)
		}
	}
	return nil
}

// read needs a quorum.
func (c *Cluster) read(ctx context.Context, m *member) error {
	client, err := c.connect(m.client)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return errorOf(client.Get(ctx, Prefix))
}

// Stop ends the cluster and removes its data.
func (c *Cluster) Stop() error {
	if c.Client != nil {
		_ = c.Client.Close() // It reports its own cancellation.
	}
	for _, m := range c.members {
		m.process.End(os.Kill)
	}
	return os.RemoveAll(c.dir)
}
