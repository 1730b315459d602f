// Package databases runs real PostgreSQL and MariaDB servers on loopback, each with its own data directory and port,
// and otherwise with default settings. checks/integration/install/databases.sh installs them.
package databases

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/culvert/culvert/checks/internal/certificates"
	"github.com/culvert/culvert/checks/internal/child"
	"github.com/culvert/culvert/checks/internal/port"
)

// The account that may do anything on a server.
const (
	User     = "culvert"
	Password = "s3cret-Tr0ub4dor"
)

const host = "127.0.0.1"

// Server is a running server. Its methods that stop or start it must not be called at the same time.
type Server struct {
	Port int

	kind kind
	dir  string
	// owner runs the server in root's place, which PostgreSQL refuses.
	owner   *syscall.Credential
	process *child.Process
	// offered is nil unless the server speaks TLS.
	offered *certificates.KeyPair
}

// kind is what differs between the servers.
type kind struct {
	scheme, driver, maintenanceDatabase string
	initialize                          func(*Server) error
	command                             func(*Server) (*exec.Cmd, error)
	dataSource                          func(s *Server, database string) string
	// crash ends the server without letting it write anything more.
	crash syscall.Signal
}

func start(kind kind) (s *Server, err error) {
	s = &Server{kind: kind}
	if s.dir, err = os.MkdirTemp("", "culvert-"+kind.scheme+"-"); err != nil {
		return nil, err
	}
	steps := []func(*Server) error{(*Server).leaveRoot, (*Server).choosePort, kind.initialize, (*Server).Restart}
	for _, step := range steps {
		if err := step(s); err != nil {
			err = fmt.Errorf("start %s (has checks/integration/install/databases.sh run?): %w", kind.scheme, err)
			return nil, errors.Join(err, s.Stop())
		}
	}
	return s, nil
}

func (s *Server) leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(uidErr, gidErr, os.Chown(s.dir, uid, gid))
}

func (s *Server) choosePort() (err error) {
	s.Port, err = port.Reserve()
	return err
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, child.EndingWithParent(s.kind.crash)
	cmd.SysProcAttr.Credential = s.owner
	return cmd
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, output)
	}
	return nil
}

// Restart crashes the server if it is running, starts it again on the same port, and waits until it has recovered.
func (s *Server) Restart() error {
	s.Crash()
	cmd, err := s.kind.command(s)
	if err != nil {
		return err
	}
	if s.process, err = child.Start(cmd, s.path("log")); err != nil {
		return err
	}
	db, err := s.Open(s.kind.maintenanceDatabase)
	if err != nil {
		return err
	}
	defer db.Close()
	return s.process.Await(db.PingContext)
}

// OfferTLS restarts the server with a certificate for 127.0.0.1, and returns the file of its authority.
func (s *Server) OfferTLS() (authority string, err error) {
	files, err := certificates.New(s.dir)
	if err != nil {
		return "", err
	}
	if s.offered = &files.Server; s.owner != nil {
		uid, gid := int(s.owner.Uid), int(s.owner.Gid)
		err = errors.Join(os.Chown(s.offered.Cert, uid, gid), os.Chown(s.offered.Key, uid, gid))
	}
	return files.Authority, errors.Join(err, s.Restart())
}

// Crash ends the server at once, so that it must recover from its log.
func (s *Server) Crash() { s.process.End(s.kind.crash) }

// Stop ends the server and removes its data.
func (s *Server) Stop() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// URL returns the JDBC URL of a database.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("jdbc:%s://%s:%d/%s", s.kind.scheme, host, s.Port, database)
}

// Options returns the options by which a Jdbc block reaches a database as [User].
func (s *Server) Options(database string) string {
	return fmt.Sprintf("url = %q, username = %q, password = %q", s.URL(database), User, Password)
}

// Open connects to a database as [User], in UTC. One call to Exec may hold several statements.
func (s *Server) Open(database string) (*sql.DB, error) {
	return sql.Open(s.kind.driver, s.kind.dataSource(s, database))
}

// Create makes an empty database, whose name must need no quotes, and opens it.
func (s *Server) Create(database string) (*sql.DB, error) {
	maintenance, err := s.Open(s.kind.maintenanceDatabase)
	if err != nil {
		return nil, err
	}
	defer maintenance.Close()
	if _, err := maintenance.Exec("CREATE DATABASE " + database); err != nil {
		return nil, err
	}
	return s.Open(database)
}
