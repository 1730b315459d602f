package etcd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/culvert/culvert/checks/internal/certificates"
	"github.com/culvert/culvert/checks/internal/child"
)

// memberVariable names a member's configuration file. A program that finds it set becomes that member, so that a
// member is a process that can be killed: one that is stopped from within first hands its leadership on.
const memberVariable = "CULVERT_CHECKS_ETCD_MEMBER"

func init() {
	file := os.Getenv(memberVariable)
	if file == "" {
		return
	}
	config, err := embed.ConfigFromFile(file)
	if err == nil {
		_, err = embed.StartEtcd(config)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// Standard input closes when the parent ends, however it ends.
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

type member struct {
	name, dir    string
	client, peer string
	process      *child.Process
}

func (m *member) configure(peers string, files *certificates.Files) error {
	scheme, security := "http", ""
	if files != nil {
		scheme = "https"
		security = fmt.Sprintf(
			"client-transport-security: {client-cert-auth: true, trusted-ca-file: %q, cert-file: %q, key-file: %q}\n",
			files.Authority, files.Server.Cert, files.Server.Key)
	}
	text := fmt.Sprintf(`name: %s
data-dir: data
initial-cluster: %s
listen-peer-urls: http://%s
initial-advertise-peer-urls: http://%[3]s
listen-client-urls: %s://%s
advertise-client-urls: %[4]s://%[5]s
enable-grpc-gateway: false
bcrypt-cost: 4
log-level: warn
%s`, m.name, peers, m.peer, scheme, m.client, security)
	return errors.Join(os.Mkdir(m.dir, 0o700), os.WriteFile(filepath.Join(m.dir, "etcd.yaml"), []byte(text), 0o600))
}

func (m *member) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Dir, cmd.Env = m.dir, []string{memberVariable + "=etcd.yaml"}
	// The command keeps this end of the pipe open until the member has exited.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	m.process, err = child.Start(cmd, filepath.Join(m.dir, "log"))
	return err
}
