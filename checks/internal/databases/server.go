// Package databases runs real PostgreSQL, MySQL and MariaDB servers on loopback, each with its own data directory and
// port, and otherwise with default settings. checks/integration/install/databases.sh installs them.
package databases

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/culvert/culvert/checks/internal/certificates"
	"github.com/culvert/culvert/checks/internal/child"
	"github.com/culvert/culvert/checks/internal/installed"
	"github.com/culvert/culvert/checks/internal/port"
)

// The account that may do anything on a server.
const (
	User     = "culvert"
	Password = "s3cret-Tr0ub4dor"
)

const host = "127.0.0.1"

// Server is a database server. Its methods that stop or start it must not be called at the same time.
type Server struct {
	Port int

	kind kind
	dir  string
	// start starts the server the first time that it is called.
	start func() error
	// owner runs the server in root's place, which PostgreSQL refuses.
	owner   *syscall.Credential
	process *child.Process
	// offered is nil unless the server speaks TLS.
	offered *certificates.KeyPair
}

// kind is what differs between the servers.
type kind struct {
	name, scheme, driver, maintenanceDatabase string
	initialize                                func(*Server) error
	command                                   func(*Server) *exec.Cmd
	client                                    func(s *Server, database, command string) (line, env []string)
	dataSource                                func(s *Server, database string) string
	// crash ends the server without letting it write anything more.
	crash syscall.Signal
}

// prepare gives a server its directory and its port.
func prepare(kind kind) (s *Server, err error) {
	s = &Server{kind: kind}
	if s.dir, err = os.MkdirTemp("", "culvert-"+kind.name+"-"); err != nil {
		return nil, err
	}
	if err := errors.Join(s.leaveRoot(), s.choosePort()); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	s.start = sync.OnceValue(func() error {
		err := kind.initialize(s)
		if err == nil {
			err = s.launch()
		}
		if err != nil {
			return fmt.Errorf("start %s (has checks/integration/install/databases.sh run?): %w", kind.name, err)
		}
		return nil
	})
	return s, nil
}

func started(s *Server, err error) (*Server, error) {
	if err != nil {
		return nil, err
	}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// fromCondaForge finds a program where the install script puts it, which for root is a place that nobody can read.
func fromCondaForge(directory, program string) string {
	if os.Geteuid() == 0 {
		return filepath.Join("/var/cache/culvert", directory, "bin", program)
	}
	return installed.Path(filepath.Join(directory, "bin", program))
}

// Name is postgres, postgres18, mariadb or mysql.
func (s *Server) Name() string { return s.kind.name }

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
	if err := s.start(); err != nil {
		return err
	}
	s.Crash()
	return s.launch()
}

func (s *Server) launch() (err error) {
	if s.process, err = child.Start(s.kind.command(s), s.path("log")); err != nil {
		return err
	}
	db, err := sql.Open(s.kind.driver, s.kind.dataSource(s, s.kind.maintenanceDatabase))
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
	if err := s.start(); err != nil {
		return nil, err
	}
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

// Client returns the server's own client, set to run one command in a database. It prints a line for each row.
func (s *Server) Client(ctx context.Context, database, command string) *exec.Cmd {
	line, env := s.kind.client(s, database, command)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}
