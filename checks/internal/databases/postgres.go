package databases

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".
)

// Postgres returns an empty PostgreSQL, of Debian's version, that starts when it is first opened.
func Postgres() (*Server, error) { return postgres("postgres", postgresProgram) }

// StartPostgres starts an empty PostgreSQL and waits until it is ready.
func StartPostgres() (*Server, error) { return started(Postgres()) }

// Postgres18 returns an empty PostgreSQL 18 that starts when it is first opened.
func Postgres18() (*Server, error) {
	return postgres("postgres18", func(name string) string { return fromCondaForge("postgres18", name) })
}

// IsPostgres is false for MySQL and MariaDB.
func (s *Server) IsPostgres() bool { return s.kind.driver == "pgx" }

func postgres(name string, program func(name string) string) (*Server, error) {
	return prepare(kind{
		name: name, scheme: "postgresql", driver: "pgx", maintenanceDatabase: "postgres", crash: syscall.SIGQUIT,
		initialize: func(s *Server) error {
			if err := os.WriteFile(s.path("password"), []byte(Password), 0o644); err != nil {
				return err
			}
			return run(s.command(program("initdb"), "--pgdata=data", "--username="+User, "--pwfile=password",
				"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"))
		},
		command: func(s *Server) *exec.Cmd {
			args := []string{"-D", "data", "-h", host, "-p", strconv.Itoa(s.Port), "-k", ""}
			if runtime.GOOS == "linux" {
				// Recovery would otherwise start by syncing each of many thousand files.
				args = append(args, "-c", "recovery_init_sync_method=syncfs")
			}
			if s.offered != nil {
				args = append(args, "--ssl=on", "--ssl_cert_file="+s.offered.Cert, "--ssl_key_file="+s.offered.Key)
			}
			return s.command(program("postgres"), args...)
		},
		client: func(s *Server, database, command string) (line, env []string) {
			return []string{
				program("psql"), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--host=" + host,
				"--port=" + strconv.Itoa(s.Port), "--username=" + User, "--dbname=" + database, "--command=" + command,
			}, []string{"PGPASSWORD=" + Password, "PGCLIENTENCODING=UTF8"}
		},
		dataSource: func(s *Server, database string) string {
			return fmt.Sprintf("postgres://%s:%s@%s:%d/%s?sslmode=disable&timezone=UTC",
				User, Password, host, s.Port, database)
		},
	})
}

// postgresProgram looks where Debian installs, and else leaves the name to the search path.
func postgresProgram(name string) string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return name
}
